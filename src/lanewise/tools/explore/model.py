"""What is shown of a build. `listings/` fills this in, and `html` and `text` draw it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from lanewise.binary.compatibility import Offer

LAYERS = ("source", "ptx", "sass")


class Spot(NamedTuple):
    file: str
    line: int
    column: int = 0  # in bytes, from 1; 0 if it is not known


# Where code comes from: its own line, then each call that it was inlined into.
Origin = tuple[Spot, ...]


class Token(NamedTuple):
    style: str
    text: str
    meaning: str = ""  # code is in backticks, as in all explanations
    plain: str = ""  # for a mangled name, what to show in its place


class Field(NamedTuple):
    """Some of the 128 bits of a SASS word."""

    runs: tuple[tuple[int, int], ...]  # the first bit and the length of each
    name: str
    value: str
    doc: str


@dataclass(eq=False)
class Row:
    """A line of a listing. Rows name each other by index."""

    number: str  # a line number or an address; empty for a heading or a gap
    tokens: tuple[Token, ...]
    is_noise: bool = False  # for tools and not for people, so hidden at first
    origin: Origin = ()
    summary: str = ""
    remarks: tuple[str, ...] = ()
    # For an instruction:
    kind: str = ""  # one of `sass.glossary.KINDS`
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    writers: tuple[tuple[int, ...], ...] = ()  # for each of `reads`, the rows that may set it
    is_guarded: bool = False
    successors: tuple[int, ...] = ()
    target: int | None = None  # the row that it names, to jump to
    # For SASS:
    partner: int | None = None  # the row of PTX that it was made from
    word: int | None = None
    fields: tuple[Field, ...] = ()
    awaited: tuple[tuple[int, tuple[int, ...]], ...] = ()  # scoreboards, and rows that hold them

    @property
    def text(self) -> str:
        return "".join(token.plain or token.text for token in self.tokens)


@dataclass
class Listing:
    rows: list[Row] = field(default_factory=list)
    caption: str = ""
    absence: str = ""  # why there are no rows
    notes: list[str] = field(default_factory=list)

    @property
    def mix(self) -> Counter[str]:
        return Counter(row.kind for row in self.rows if row.kind and not row.is_noise)


@dataclass
class Resources:
    registers: int | None = None
    shared: int = 0
    has_dynamic_shared: bool = False
    local: int = 0
    spilled: int | None = None
    most_threads: int | None = None


class LineCounts(NamedTuple):
    share: float  # of the kernel's cost
    cells: list[str]  # by `profile.formats.COLUMNS`
    hints: list[str]


@dataclass
class Run:
    """What `--profile` counted for a kernel."""

    facts: list[str]
    hints: list[str]
    threads: int
    shared: int
    lines: dict[Row, LineCounts]


@dataclass
class Kernel:
    """Or a device function that no kernel calls."""

    symbol: str
    is_kernel: bool
    unit: str  # the name of the file that it is in
    offers: list[Offer]
    source: Listing = field(default_factory=Listing)
    ptx: Listing = field(default_factory=Listing)
    sass: Listing = field(default_factory=Listing)
    resources: Resources = field(default_factory=Resources)
    run: Run | None = None

    def layer(self, name: str) -> Listing:
        listing: Listing = getattr(self, name)
        return listing


@dataclass
class Build:
    title: str
    kernels: list[Kernel]
    warnings: str = ""
    names: dict[str, str] = field(default_factory=dict)  # to show in place of some paths
    was_run: bool = False
