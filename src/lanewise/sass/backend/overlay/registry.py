"""How overlays are declared, and how they reach the shared meanings."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from lanewise.ssa.builder import active
from lanewise.ssa.ir import Value
from lanewise.ssa.meanings import Meaning, meaning_of
from lanewise.ssa.translate import Statement

_Function = TypeVar("_Function", bound=Callable[..., Any])
OVERLAYS: dict[str, Meaning] = {}
HOPPER_OVERLAYS: dict[str, Meaning] = {}  # these go before the others, where the card has them


def overlay(
    *opcodes: str, is_hoppers: bool = False, reads_operands: bool = False
) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        table = HOPPER_OVERLAYS if is_hoppers else OVERLAYS
        table.update(dict.fromkeys(opcodes, Meaning(function, reads_operands)))
        return function

    return register


def shared(statement: Statement, *operands: Any) -> Any:
    meaning = meaning_of(statement.opcode)
    assert meaning is not None
    return meaning.apply(statement, *operands)


def spelled(statement: Statement, *modifiers: str) -> str:
    """Those of these modifiers that the statement has, as SASS spells them."""
    return "".join([f".{name.upper()}" for name in modifiers if name in statement.modifiers])


@contextmanager
def watching() -> Iterator[list[Value]]:
    """Gives a list that, afterwards, holds what the body built."""
    builder = active()
    built: list[Value] = []
    block, start, blocks = builder.block, len(builder.block.body), len(builder.function.blocks)
    yield built
    built += block.body[start:]
    built += (value for later in builder.function.blocks[blocks:] for value in later.body)
