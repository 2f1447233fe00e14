"""Compares two builds, overlooking how registers and labels happen to be numbered.

Lines are aligned with those numbers masked. An aligned instruction has still changed if a register
that it reads is written by other instructions than before, or if it jumps somewhere else.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import NamedTuple

from lanewise.tools.explore import names
from lanewise.tools.explore.model import LAYERS, Build, Kernel, Listing, Row

# Past this many lines, difflib may skip those that are too common to tell anything.
_LONGEST_EXACT = 2000
Key = tuple[str, ...]


class Change(NamedTuple):
    """A row of each side, or of one. Marks are the indices of the tokens that differ."""

    old: int | None
    new: int | None
    is_same: bool = False
    old_marks: tuple[int, ...] = ()
    new_marks: tuple[int, ...] = ()


class Pair(NamedTuple):
    old: Kernel | None
    new: Kernel | None
    layers: dict[str, list[Change]]

    @property
    def kernel(self) -> Kernel:
        kernel = self.new or self.old
        assert kernel
        return kernel


def compare(old: Build, new: Build) -> list[Pair]:
    pairs = []
    for before, after in _paired(old.kernels, new.kernels):
        layers = {
            name: _changes(name, *(x.layer(name) if x else Listing() for x in (before, after)))
            for name in LAYERS
        }
        pairs.append(Pair(before, after, layers))
    return pairs


def _paired(old: list[Kernel], new: list[Kernel]) -> list[tuple[Kernel | None, Kernel | None]]:
    """By symbol, or else by name. If one is left on each side, it has been renamed."""
    partners: dict[int, Kernel] = {}
    left = list(old)

    def match(identity: Callable[[str], str]) -> None:
        for at, kernel in enumerate(new):
            same = (x for x in left if identity(x.symbol) == identity(kernel.symbol))
            if at not in partners and (found := next(same, None)):
                partners[at] = found
                left[:] = [x for x in left if x is not found]

    for identity in str, names.title, names.bare:
        match(identity)
    if len(left) == 1 == len(new) - len(partners):
        match(lambda _: "")
    return [*((partners.get(at), x) for at, x in enumerate(new)), *((x, None) for x in left)]


def _masked(row: Row, layer: str) -> Iterator[tuple[int, str]]:
    """The tokens that count, by index."""
    registers = {*row.reads, *row.writes}
    for at, token in enumerate(row.tokens):
        text = (token.plain or token.text).strip()
        if not text or text == ".reuse":
            continue
        if layer == "source":
            yield at, text
        elif token.style == "label":
            yield at, "label"
        elif token.style == "register" or text in registers:
            yield at, re.sub(r"\d+$", "", text)
        elif token.style == "number" and at and row.tokens[at - 1].text.endswith("<"):
            yield at, "count"  # of registers
        elif token.style != "comment":
            yield at, re.sub(r"^.+(?=_param_\d+$)|(?<=^__local_depot)\d+", "", text)


def _aligned(old: list[Key], new: list[Key]) -> Iterator[tuple[int | None, int | None]]:
    matcher = SequenceMatcher(None, old, new, autojunk=max(len(old), len(new)) > _LONGEST_EXACT)
    if old == new:
        yield from enumerate(range(len(new)))
        return
    for tag, a, a_end, b, b_end in matcher.get_opcodes():
        if tag != "replace":
            yield from zip_longest(range(a, a_end), range(b, b_end))
            continue
        # Within a changed stretch, put lines that start alike side by side.
        starts = [key[:1] for key in old[a:a_end]], [key[:1] for key in new[b:b_end]]
        for _, c, c_end, d, d_end in SequenceMatcher(None, *starts).get_opcodes():
            yield from zip_longest(range(a + c, a + c_end), range(b + d, b + d_end))


def _changes(layer: str, old: Listing, new: Listing) -> list[Change]:
    places, tokens = [], []
    for listing in old, new:
        found = {at: dict(_masked(x, layer)) for at, x in enumerate(listing.rows) if not x.is_noise}
        tokens.append({at: row for at, row in found.items() if row or layer == "source"})
        places.append(list(tokens[-1]))
    keys = [[tuple(row.values()) for row in side.values()] for side in tokens]
    changes = []
    for i, j in _aligned(*keys):
        a, b = None if i is None else places[0][i], None if j is None else places[1][j]
        if a is None or b is None:
            changes.append(Change(a, b))
        else:
            marks = _marks(tokens[0][a], tokens[1][b])
            changes.append(Change(a, b, not any(marks), *marks))
    return _rewired(changes, old.rows, new.rows)


def _marks(old: dict[int, str], new: dict[int, str]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    texts, old_marks, new_marks = (list(old.values()), list(new.values())), [], []
    if texts[0] != texts[1]:
        for tag, a, a_end, b, b_end in SequenceMatcher(None, *texts, autojunk=False).get_opcodes():
            if tag != "equal":
                old_marks += list(old)[a:a_end]
                new_marks += list(new)[b:b_end]
    return tuple(old_marks), tuple(new_marks)


def _rewired(changes: list[Change], old: list[Row], new: list[Row]) -> list[Change]:
    """Finds the lines that only look the same."""
    forward = {x.old: x.new for x in changes if x.old is not None and x.new is not None}
    kept_old = {x.old for x in changes if x.is_same}
    kept_new = {x.new for x in changes if x.is_same}

    def agree(before: tuple[int, ...], after: tuple[int, ...]) -> bool:
        """Rows that have changed themselves cannot be told apart, and are not held against it."""
        return {forward[x] for x in before if x in kept_old} == kept_new.intersection(after)

    def marks(row: Row, registers: list[str], jumps: bool) -> tuple[int, ...]:
        return tuple(
            at
            for at, token in enumerate(row.tokens)
            if token.text in registers or (jumps and token.style == "label")
        )

    result = []
    for change in changes:
        a, b = change.old, change.new
        if change.is_same and a is not None and b is not None:
            operands = zip(old[a].reads, new[b].reads, old[a].writers, new[b].writers, strict=False)
            moved = [(x, y) for x, y, before, after in operands if not agree(before, after)]
            source, goal = old[a].target, new[b].target
            jumps = source in kept_old and goal in kept_new and forward.get(source or 0) != goal
            if moved or jumps:
                old_marks = marks(old[a], [x for x, _ in moved], jumps)
                change = Change(a, b, False, old_marks, marks(new[b], [y for _, y in moved], jumps))
        result.append(change)
    return result
