"""The instruction set of a target, read from `encodings.txt`. A row is parsed when first needed."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from operator import attrgetter
from typing import NamedTuple

from lanewise.errors import UnsupportedError
from lanewise.sass.forms import Form, Mismatch, remember
from lanewise.sass.notation import parse_form, shape_of
from lanewise.sass.syntax import Instruction, SassError, shape
from lanewise.sass.words import OPCODE, REUSE, STAY

PATH = os.path.join(os.path.dirname(__file__), "encodings.txt")
_MOST_SHAPES_SHOWN = 8
_KIND = attrgetter("kind")


class Row(NamedTuple):
    code: int
    opcode: str
    targets: dict[int, bool]  # for each SM number, whether ptxas was seen to emit the form
    text: str


def parse_rows(text: str) -> tuple[list[Row], dict[str, str]]:
    """The rows, and the named lists that they refer to."""
    target_sets = cache(lambda sms: {int(s.rstrip("?")): s[-1] != "?" for s in sms.split(",")})
    rows = [
        Row(int(code, 16), opcode, target_sets(targets), form)
        for code, targets, form, opcode in re.findall(
            r"(?m)^(\w+) (\S+) +((?:@\w+ )?(\w+).*)", text
        )
    ]
    return rows, dict(re.findall(r"(?m)^(\$\w+) = (.*)", text))


@cache
def _contents() -> tuple[list[Row], dict[str, str]]:
    with open(PATH, encoding="ascii") as file:
        return parse_rows(file.read())


@cache
def targets() -> list[int]:
    return sorted({sm for row in _contents()[0] for sm in row.targets})


@cache
def _form(text: str) -> Form:
    return parse_form(text, _contents()[1])


class Table:
    def __init__(self, sm: int) -> None:
        self.sm = sm
        self._by_code: dict[int, list[Row]] = defaultdict(list)
        self._by_opcode: dict[str, list[Row]] = defaultdict(list)
        self._by_kinds: dict[tuple[str, ...], list[Form]] = {}  # the opcode, then its operands'
        rows = [row for row in _contents()[0] if sm in row.targets]
        for row in sorted(rows, key=lambda row: not row.targets[sm]):
            self._by_code[row.code].append(row)
            self._by_opcode[row.opcode].append(row)

    @property
    def opcodes(self) -> list[str]:
        return sorted(self._by_opcode)

    def forms(self, opcode: str) -> Iterator[tuple[Form, bool]]:
        """Each form, and whether ptxas was seen to emit it."""
        for row in self._by_opcode.get(opcode, ()):
            yield _form(row.text), row.targets[self.sm]

    def decode(self, word: int, address: int = 0) -> tuple[Instruction, Form] | None:
        """None for a word that no form describes."""
        if not word & STAY.mask:
            word &= ~REUSE.mask  # a warp that yields loses its operand cache
        for row in self._by_code.get(word & OPCODE.mask, ()):
            form = _form(row.text)
            if instruction := form.decode(word, address):
                return instruction, form
        return None

    def encode(self, instruction: Instruction, address: int = 0) -> tuple[int, Form]:
        """The word, less its control fields. Labels must have been replaced by addresses."""
        key, complaints = (instruction.opcode, *map(_KIND, instruction.operands)), []
        if (forms := self._by_kinds.get(key)) is None:
            forms = self._shaped(instruction.opcode, shape(instruction.operands))
            remember(self._by_kinds, key, forms)
        for form in forms:
            try:
                return form.encode(instruction, address), form
            except Mismatch as mismatch:
                complaints.append(mismatch)
        if complaints:
            raise SassError(str(max(complaints, key=lambda mismatch: mismatch.progress)))
        shapes = dict.fromkeys(shape_of(row.text) for row in self._by_opcode[instruction.opcode])
        count = len(instruction.operands)
        nearest = sorted(shapes, key=lambda kinds: abs(len(kinds) - count))[:_MOST_SHAPES_SHOWN]
        hint = "; ".join(", ".join(kind or "name" for kind in kinds) or "none" for kinds in nearest)
        raise SassError(f"`{instruction.opcode}` has no such operands\nhint: it takes {hint}")

    def _shaped(self, opcode: str, kinds: tuple[str, ...]) -> list[Form]:
        if opcode not in self._by_opcode:
            from difflib import get_close_matches

            hint = "".join(
                f"\nhint: did you mean `{name}`?"
                for name in get_close_matches(opcode, self.opcodes, 1)
            )
            raise SassError(f"the tables have no `{opcode}` for sm_{self.sm}{hint}")
        rows = (row for row in self._by_opcode[opcode] if shape_of(row.text) == kinds)
        # Where two forms spell the same, take one that ptxas uses, and then the narrower.
        ranked = sorted(
            rows, key=lambda row: (-row.targets[self.sm], -_form(row.text).fixed.mask.bit_count())
        )
        return [_form(row.text) for row in ranked]


@cache
def table_for(sm: int) -> Table:
    if sm not in targets():
        known = ", ".join(f"sm_{number}" for number in targets())
        raise UnsupportedError(f"there are no encoding tables for sm_{sm}, only for {known}")
    return Table(sm)
