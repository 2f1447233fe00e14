"""Builds as text for a terminal: each source line, with its PTX and SASS side by side below it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest

from lanewise.binary.names import demangle
from lanewise.tools.explore import diff, facts
from lanewise.tools.explore.listings.source import name_of
from lanewise.tools.explore.model import LAYERS, Build, Kernel, Origin, Row

_PTX_WIDTH, _CONTEXT = 52, 2
_LAYER_NAMES = {"source": "Source", "ptx": "PTX", "sass": "SASS"}
_COLOURS = {
    "keyword": "blue",
    "type": "cyan",
    "directive": "magenta",
    "special": "yellow",
    "number": "green",
    "string": "green",
    "label": "yellow",
    "comment": "faint",
}
_CONTROL_CHARACTERS = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f]")


class Printer:
    def __init__(self, in_colour: bool) -> None:
        self.in_colour = in_colour

    def text(self, builds: Sequence[Build]) -> str:
        if len(builds) == 2:
            lines = [f"--- {builds[0].title}", f"+++ {builds[1].title}"]
            lines += (line for pair in diff.compare(*builds) for line in self._pair(pair))
        else:
            lines = [x for kernel in builds[0].kernels for x in self._kernel(kernel, builds[0])]
        return "".join(line.rstrip() + "\n" for line in lines).lstrip("\n")

    def _paint(self, colour: str, text: str) -> str:
        from pygments.console import colorize

        text = _CONTROL_CHARACTERS.sub("\ufffd", text)
        return colorize(colour, text) if self.in_colour and colour else text

    def _code(self, row: Row) -> str:
        tokens = row.tokens[bool(row.tokens and row.tokens[0].text.isspace()) :]
        return "".join(self._paint(_COLOURS.get(x.style, ""), x.plain or x.text) for x in tokens)

    def _kernel(self, kernel: Kernel, build: Build) -> Iterator[str]:
        yield ""
        yield self._paint("bold", demangle(kernel.symbol))
        yield "  " + "; ".join(f"{name} {x}" for name, x in facts.headlines(kernel).items())
        for layer in LAYERS:
            listing = kernel.layer(layer)
            for note in filter(None, [listing.absence, *listing.notes]):
                yield f"  {_LAYER_NAMES[layer]}: {note}"
        if kernel.run:
            yield from (f"  {fact}" for fact in kernel.run.facts)
        yield ""
        sources = {row.origin[0][:2]: row for row in kernel.source.rows if row.origin}
        last: list[tuple[str, int]] = []
        for origin, ptx, sass in _interleaved(kernel):
            chain = [spot[:2] for spot in reversed(origin)] or last
            for depth in range(_first_new(chain, last), len(chain)):
                (file, line), source = chain[depth], sources.get(chain[depth])
                place = self._paint("bold", f"{name_of(file, build.names)}:{line}")
                yield f"{'  ' * depth}{place}  {self._code(source) if source else ''}"
                yield from self._counts(kernel, source)
            last = chain
            yield self._side_by_side(ptx, sass, _PTX_WIDTH if kernel.ptx.rows else 4)
            yield from self._counts(kernel, ptx)

    def _side_by_side(self, ptx: Row | None, sass: Row | None, width: int) -> str:
        left, right = "", f"{self._paint('faint', sass.number)}  {self._code(sass)}" if sass else ""
        if ptx:
            indent = "    " * bool(ptx.kind or ptx.text[:1].isspace())
            left, width = indent + self._code(ptx), width - len(indent + ptx.text.lstrip())
        return left + " " * max(width, 2) + right

    def _counts(self, kernel: Kernel, row: Row | None) -> Iterator[str]:
        if row and kernel.run and (counts := kernel.run.lines.get(row)):
            from lanewise.tools.profile.formats import COLUMNS

            cells = (
                f"{x} {cell}" for x, cell in zip(COLUMNS, counts.cells, strict=True) if cell != "-"
            )
            for text in f"cost {counts.share:.0%}, {', '.join(cells)}", *counts.hints:
                yield self._paint("red", f"    # {text}")

    def _pair(self, pair: diff.Pair) -> Iterator[str]:
        yield ""
        yield self._paint("bold", demangle(pair.kernel.symbol))
        if not (pair.old and pair.new):
            yield f"  only in the {'second' if pair.new else 'first'}"
            return
        before, after = facts.headlines(pair.old), facts.headlines(pair.new)
        for name in after:
            if before.get(name, after[name]) != after[name]:
                yield f"  {name}: {before[name]} -> {after[name]}"
        for layer, changes in pair.layers.items():
            old, new = pair.old.layer(layer), pair.new.layer(layer)
            changed = [at for at, change in enumerate(changes) if not change.is_same]
            count = f"{len(changed)} line{' differs' if len(changed) == 1 else 's differ'}"
            verdict = old.absence or new.absence or (count if changed else "the same")
            yield f"  {_LAYER_NAMES[layer]}: {verdict}"
            if old.absence or new.absence:
                continue
            near = {at + step for at in changed for step in range(-_CONTEXT, _CONTEXT + 1)}
            for is_same, run in groupby(enumerate(changes), lambda item: item[1].is_same):
                shown = [(at, change) for at, change in run if at in near]
                for at, (a, *_) in shown:
                    yield from ["     ..."] * (at > 0 and at - 1 not in near)
                    if a is not None:
                        yield self._diff_line(" " if is_same else "-", old.rows[a])
                for _, (_, b, *_) in shown:
                    if b is not None and not is_same:
                        yield self._diff_line("+", new.rows[b])

    def _diff_line(self, sign: str, row: Row) -> str:
        colour = {"-": "red", "+": "green"}.get(sign, "")
        return self._paint(colour, f"   {sign} {row.text.strip()}")


def _first_new(chain: list[tuple[str, int]], last: list[tuple[str, int]]) -> int:
    """How many of a chain's lines, outermost first, need not be printed again."""
    if chain == last:
        return len(chain)
    pairs = enumerate(zip_longest(chain[:-1], last))
    return next((depth for depth, (new, old) in pairs if new != old), len(chain) - 1)


def _interleaved(kernel: Kernel) -> Iterator[tuple[Origin, Row | None, Row | None]]:
    """In the order of the PTX. SASS that comes from no line of it follows the word before it."""
    ptx = [(at, row) for at, row in enumerate(kernel.ptx.rows) if not row.is_noise]
    sass = [row for row in kernel.sass.rows if not row.is_noise]
    if not any(row.partner is not None for row in sass):
        yield from ((row.origin, row, None) for _, row in ptx)
        yield from ((row.origin, None, row) for row in sass)
        return
    first = next(at for at, row in ptx if row.kind)
    made: dict[int, list[Row]] = defaultdict(list)
    home = -1
    for row in sass:
        home = home if row.partner is None else row.partner
        made[home].append(row)
    for at, row in ptx:
        if at == first:
            yield from (((), None, word) for word in made[-1])
        yield from ((row.origin, *both) for both in zip_longest([row], made[at]))
