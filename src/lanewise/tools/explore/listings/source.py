"""The source of one kernel: its own file whole, then the lines that it uses of other files."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from lanewise.tools.explore.lexers import SassLexer, lines_of
from lanewise.tools.explore.model import Kernel, Listing, Row, Spot, Token
from lanewise.tools.sources import Place, is_library, source_lines

_CONTEXT, _LONGEST_WHOLE_FILE, _LONGEST_LINE = 3, 5000, 1000
_NO_LINES = (
    "This code does not say which source lines it comes from. "
    "Build it with `-lineinfo`, or explore the `.cu` file."
)


def name_of(file: str, names: dict[str, str]) -> str:
    """A library's header goes by the name that includes it."""
    if is_library(file) and "/include/" in file:
        return f"<{file.rpartition('/include/')[2]}>"
    return names.get(file) or Place(file).path


class Sources:
    """Kernels share the rows of a file, so that each is highlighted once."""

    def __init__(self, names: dict[str, str]) -> None:
        self._names = names
        self._runs: dict[tuple[str, range], list[Row]] = {}

    def listing(self, kernel: Kernel) -> Listing:
        used: dict[str, set[int]] = defaultdict(set)
        for row in kernel.ptx.rows + kernel.sass.rows:
            for spot in reversed(row.origin):
                used[spot.file].add(spot.line)
        if not used:
            return Listing(absence=_NO_LINES)
        home = next(iter(used))
        files = sorted(used, key=lambda file: (file != home, is_library(file)))
        missing = [f"`{name_of(x, self._names)}`" for x in files if not source_lines(x)]
        lack = f"Not found on this machine: {', '.join(missing)}." * bool(missing)
        rows = []
        for file in filter(source_lines, files):
            if len(files) > 1:
                rows.append(Row("", (Token("heading", name_of(file, self._names)),)))
            rows += self._excerpts(file, used[file], file == home and not is_library(file))
        caption = name_of(home, self._names)
        return Listing(rows, caption, notes=[lack] * bool(lack)) if rows else Listing(absence=lack)

    def _excerpts(self, file: str, used: set[int], is_whole: bool) -> Iterator[Row]:
        everything = range(1, len(source_lines(file)) + 1)
        near = {line + step for line in used for step in range(-_CONTEXT, _CONTEXT + 1)}
        if is_whole and len(everything) <= _LONGEST_WHOLE_FILE:
            near = set(everything)
        wanted = sorted(line for line in near if line in everything)
        for count, (_, run) in enumerate(groupby(enumerate(wanted), lambda x: x[1] - x[0])):
            numbers = [line for _, line in run]
            key = file, range(numbers[0], numbers[-1] + 1)
            if key not in self._runs:
                self._runs[key] = _highlighted(*key)
            yield from [Row("", (Token("comment", "⋯"),))] * bool(count)
            yield from self._runs[key]


def _highlighted(file: str, numbers: range) -> list[Row]:
    from pygments.lexers.c_like import CudaLexer

    lines = source_lines(file)
    before = "\n".join(lines[: numbers.start - 1])
    opening = "/*\n" if before.rfind("/*") > before.rfind("*/") else "\n"  # in a comment
    text = opening + "\n".join(lines[number - 1][:_LONGEST_LINE] for number in numbers)
    _, *lexed = lines_of(SassLexer() if file.endswith(".sass") else CudaLexer(), text)
    rows = []
    for number, words in zip(numbers, lexed, strict=False):
        cut = [Token("comment", " …")] * (len(lines[number - 1]) > _LONGEST_LINE)
        tokens = (*(Token(*word) for word in words), *cut)
        rows.append(Row(str(number), tokens, origin=(Spot(file, number),)))
    return rows
