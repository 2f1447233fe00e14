"""Which line of PTX, or of source, each word of machine code comes from."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

from lanewise.binary.lines import Place
from lanewise.sass.words import WORD_SIZE
from lanewise.tools.explore import flow
from lanewise.tools.explore.listings.ptx import Line, PtxListing
from lanewise.tools.explore.model import Origin, Row, Spot

T = TypeVar("T")


def _spread(rows: list[Row], starts: Mapping[int, T]) -> Iterator[tuple[Row, T]]:
    """A line table names only the offset where each stretch starts."""
    current = None
    for at, row in enumerate(rows):
        current = starts.get(at * WORD_SIZE, current)
        if current and not row.is_noise:
            yield row, current


def link_to_ptx(rows: list[Row], ptx: PtxListing, places: Mapping[int, Line]) -> None:
    for row, line in _spread(rows, places):
        row.partner = ptx.row_at.get(line)
    _adopt_orphans(rows, ptx)
    for row in rows:
        if row.partner is not None:
            row.origin = ptx.rows[row.partner].origin


def link_to_source(rows: list[Row], ptx: list[Row], places: Mapping[int, Place]) -> None:
    """A cubin's table has no inlining. The PTX tells it, for lines that are inlined only once."""
    callers: dict[Place, set[Origin]] = defaultdict(set)
    for row in ptx:
        if row.origin:
            callers[row.origin[0][:2]].add(row.origin[1:])
    for row, (file, line) in _spread(rows, places):
        spot = Spot(os.path.abspath(file), line)
        chains = callers[spot[:2]]
        row.origin = (spot, *(min(chains) if len(chains) == 1 else ())) * bool(line)


def _adopt_orphans(rows: list[Row], ptx: PtxListing) -> None:
    """The back end makes special registers, constants and jumps on behalf of no one line."""
    specials: dict[str, int] = {}
    branches: dict[str, int] = {}  # by their guards
    for at, instruction in reversed(ptx.instructions.items()):
        row = ptx.rows[at]
        specials |= {f"SR_{x.text[1:].upper()}": at for x in row.tokens if x.style == "special"}
        if instruction.opcode == "bra" and row.reads:
            branches[row.reads[0]] = at
    ending = next((at for at, x in ptx.instructions.items() if x.opcode in ("ret", "exit")), None)
    readers = flow.readers_of(rows)
    for at, row in reversed(list(enumerate(rows))):
        if row.partner is not None or row.is_noise:
            continue
        words = [token.text for token in row.tokens]
        guards = (rows[writer] for writer in row.writers[0]) if row.is_guarded else ()
        if words[-1] in specials:
            row.partner = specials[words[-1]]
        elif row.writes and words[0] != "ULDC":  # which serves the whole kernel
            row.partner = _first_partner(readers[at])
        elif (test := _first_partner(guards)) is not None:
            row.partner = next((branches[x] for x in ptx.rows[test].writes if x in branches), test)
        elif words == ["EXIT"]:
            row.partner = ending


def _first_partner(rows: Iterable[Row]) -> int | None:
    return next((row.partner for row in rows if row.partner is not None), None)
