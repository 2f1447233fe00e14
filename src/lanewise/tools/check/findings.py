"""Findings as data, how repeats fold, and how known ones are suppressed."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from lanewise.errors import LanewiseError
from lanewise.tools.check.kinds import KINDS
from lanewise.tools.sources import Place

Triple = tuple[int, int, int]
_MARK = "lanewise: ignore"


@dataclass(frozen=True)
class Party:
    """Who did something, and where. The host has no kernel."""

    action: str
    place: Place
    kernel: str = ""
    block: Triple | None = None
    thread: Triple | None = None
    launch: Place = Place()  # noqa: RUF009


@dataclass(frozen=True)
class Memory:
    description: str
    size: int
    offset: int  # of the access
    made: Place = Place()  # noqa: RUF009
    freed: Place = Place()  # noqa: RUF009


@dataclass(frozen=True)
class Finding:
    kind: str
    message: str
    hint: str
    party: Party
    other: Party | None = None
    memory: Memory | None = None
    count: int = 1
    is_error: bool = True

    @property
    def parties(self) -> list[Party]:
        return [self.party, self.other] if self.other else [self.party]

    @property
    def level(self) -> str:
        return "error" if self.is_error else "warning"


def fold(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for each kind and set of lines, whichever came first."""
    folded: dict[object, Finding] = {}
    for finding in findings:
        # `x += 1` races as a read and as a write, and is one mistake.
        action = "" if finding.other else finding.party.action.split()[0]
        parties = frozenset((party.place, party.kernel, action) for party in finding.parties)
        key = (
            finding.kind,
            finding.is_error,
            parties,
            not finding.party.place.line and finding.message,
        )
        first = folded.get(key)
        folded[key] = (
            dataclasses.replace(first, count=first.count + finding.count) if first else finding
        )
    # A second look at an access counts as no sighting, but may be the only one.
    return [dataclasses.replace(each, count=each.count or 1) for each in folded.values()]


class Suppressions:
    """Lines of `KIND [PATTERN]`, and comments in the source that read `lanewise: ignore KIND`."""

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self._rules: list[tuple[str, str]] = []
        for path in paths:
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                for number, line in enumerate(file, 1):
                    if not (words := line.partition("#")[0].strip().split(maxsplit=1)):
                        continue
                    if words[0] != "*" and words[0] not in KINDS:
                        raise LanewiseError(
                            f"{path}:{number}: error: `{words[0]}` is no kind of finding\n"
                            f"hint: the kinds are {', '.join(KINDS)}"
                        )
                    self._rules.append((words[0], words[1] if words[1:] else "*"))

    def cover(self, finding: Finding) -> bool:
        return any(self._cover(finding.kind, party) for party in finding.parties)

    def _cover(self, kind: str, party: Party) -> bool:
        place = party.place
        if kind in place.text.partition(_MARK)[2].replace(",", " ").split():
            return True
        names = (
            party.kernel,
            party.kernel.partition("<")[0],
            place.file,
            f"{place.file}:{place.line}",
        )
        return any(
            fnmatchcase(name, pattern) or fnmatchcase(name, f"*/{pattern}")
            for wanted, pattern in self._rules
            if wanted in ("*", kind)
            for name in names
        )
