"""Errors in PTX text: collected as data, and shown with the line, a caret and a hint."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from lanewise.errors import LanewiseError

MOST_ERRORS = 20
NUMBERED, GAPS = "variables and labels named with `<n>`", "bytes of gaps in initialisers"
MOST_UNFOLDED = {NUMBERED: 1 << 17, GAPS: 1 << 30}
_WIDEST_LINE = 160


class Diagnostic(NamedTuple):
    path: str
    line: int
    column: int
    length: int
    message: str
    hint: str
    text: str  # the whole source line

    def __str__(self) -> str:
        first = max(0, self.column - _WIDEST_LINE // 2) if len(self.text) > _WIDEST_LINE else 0
        shown = _printable(self.text[first : first + _WIDEST_LINE])
        before = shown[: self.column - 1 - first]
        indent = len(before.expandtabs(4))
        marked = len(shown[: len(before) + self.length].rstrip().expandtabs(4)) - indent
        lines = [
            f"{self.path}:{self.line}:{self.column}: error: {_printable(self.message)}",
            shown.expandtabs(4).rstrip(),
            " " * indent + "^" * max(marked, 1),
        ]
        return "\n".join([*lines, f"hint: {_printable(self.hint)}"] if self.hint else lines)


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\t" else "?" for c in text)


class PtxError(LanewiseError):
    """The text is not valid PTX."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = list(diagnostics)

    def __str__(self) -> str:
        stopped = [f"stopped after {MOST_ERRORS} errors"] * (len(self.diagnostics) >= MOST_ERRORS)
        return "\n".join([*map(str, self.diagnostics), *stopped])


class PtxVersionError(PtxError):
    """The `.version` is newer than any that lanewise knows. Drivers have a code for this."""


class Problem(Exception):
    """Abandons one statement. The parser records it and carries on with the next."""

    def __init__(self, message: str, start: int, end: int, hint: str = "") -> None:
        self.message, self.start, self.end, self.hint = message, start, end, hint


class Report:
    """The problems found so far. Their positions count in `text`, which has lost its comments."""

    def __init__(self, path: str, original: str, text: str) -> None:
        self.path, self.original, self.text = path, original, text
        self.problems: list[Problem] = []
        self._spent = dict.fromkeys(MOST_UNFOLDED, 0)

    def spend(self, what: str, amount: int, start: int, end: int) -> None:
        """Counts what a few characters can ask for any amount of. Too much ends the parse."""
        self._spent[what] += amount
        if self._spent[what] > MOST_UNFOLDED[what]:
            self.add(Problem(f"a module can have at most {MOST_UNFOLDED[what]} {what}", start, end))
            self.raise_if_any()

    def add(self, problem: Problem) -> None:
        self.problems.append(problem)
        if len(self.problems) >= MOST_ERRORS:
            self.raise_if_any()

    def raise_if_any(self, kind: type[PtxError] = PtxError) -> None:
        if self.problems:
            problems, self.problems = sorted(self.problems, key=lambda p: p.start), []
            lines = self.original.split("\n")
            raise kind([self._locate(problem, lines) for problem in problems]) from None

    def _locate(self, problem: Problem, lines: list[str]) -> Diagnostic:
        line = self.text.count("\n", 0, problem.start)
        column = problem.start - self.text.rfind("\n", 0, problem.start)
        length = problem.end - problem.start
        return Diagnostic(
            self.path, line + 1, column, length, problem.message, problem.hint, lines[line]
        )


def quoted(text: str) -> str:
    return f"`{text if len(text) <= 200 else text[:200] + '...'}`"


def one_of(words: Iterable[str], prefix: str = "") -> str:
    """ "`a`, `b` or `c`", cut short if there are many."""
    items = [f"`{prefix}{word}`" for word in words]
    if len(items) > 16:
        items[15:] = ["others"]
    return " or ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def suggestion(word: str, known: Iterable[str], otherwise: str = "") -> str:
    from difflib import get_close_matches

    close = get_close_matches(
        word[:200], [name for name in islice(known, 3000) if len(name) < 200], 1
    )
    return f"did you mean `{close[0]}`?" if close else otherwise
