"""A function as `source` reads it, and its attributes, which name labels until it is assembled."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from lanewise.binary import attributes
from lanewise.binary.attributes import Attribute
from lanewise.binary.cubin import Function, Relocation, Symbol
from lanewise.sass.assemble import Assembly, Item, Line, LineError, address_of
from lanewise.sass.syntax import SassError
from lanewise.sass.words import WORD_SIZE


@dataclass
class Body:
    """A function that is being read."""

    function: Function
    line: int
    pinned: int = 0  # the highest address
    items: list[Item] = field(default_factory=list)
    labels: set[str] = field(default_factory=set)
    symbols: list[Symbol] = field(default_factory=list)
    attributes: list[tuple[int, Attribute]] = field(default_factory=list)  # with their lines
    relocations: list[tuple[int, Relocation, str]] = field(default_factory=list)  # and addends
    addresses: dict[str, int] = field(default_factory=dict)


def with_addresses(attribute: Attribute, labels: dict[str, int]) -> Attribute:
    symbols = range(len(attribute.values))[attributes.kind_of(attribute).symbols]
    if attribute.format != attributes.WORDS:
        labels = {}
    values = (
        address_of(value, labels) if isinstance(value, str) and index not in symbols else value
        for index, value in enumerate(attribute.values)
    )
    return attribute._replace(values=tuple(values))


def with_jump_targets(body: Body) -> list[Item]:
    """Tells each indirect branch where its attribute says that it can go."""
    names = [item for item in body.items if isinstance(item, str)]
    numbering = {name: index for index, name in enumerate(names)}
    tables: dict[int, list[int]] = {}
    for line, attribute in body.attributes:
        try:
            tables |= attributes.jump_tables([with_addresses(attribute, numbering)])
        except SassError as error:
            raise LineError(str(error), line) from None
    items, targets = [], tuple[str, ...]()
    for item in body.items:
        if isinstance(item, str) and numbering[item] in tables:
            targets = tuple(names[at] for at in tables[numbering[item]] if at < len(names))
        elif isinstance(item, Line) and targets:
            item, targets = item._replace(targets=targets), ()
        items.append(item)
    return items


def implied_attributes(function: Function, assembly: Assembly) -> Iterator[Attribute]:
    """Those that follow from the code, unless the text gives them."""
    instructions = [(i * WORD_SIZE, s.instruction) for i, s in enumerate(assembly.flow.statements)]
    exits = [at for at, instruction in instructions if instruction and instruction.opcode == "EXIT"]
    barriers = [
        int(each.operands[0].values[0]) + 1 if each.operands[0].kind == "I" else 16
        for _, each in instructions
        if each and each.opcode == "BAR" and each.operands
    ]
    implied = {
        "NUM_BARRIERS": sorted(barriers)[-1:],
        "EXIT_INSTR_OFFSETS": exits[: attributes.MOST_WORDS],
    }
    for name, values in implied.items():
        if values and not attributes.find(function.attributes, name):
            yield attributes.named(name, *values)
