"""What probes and the routines that they call agree on. Importing this loads no compiler.

A routine is `routine(Context*, Probe*, first thread, mask of lanes, scalar)`. The probe's other
arguments are in the context's buffer, 64 bits a lane, SECOND bytes apart.
"""

from __future__ import annotations

from ctypes import Structure
from enum import IntEnum
from typing import NamedTuple

from lanewise.native.dialect import record

SECOND = 256
UNKNOWN_WORD = 62  # among the bits for a kernel's arguments: some other pointer
DYNAMIC = -1  # as an extent: that of the launch's dynamic shared memory
VARIABLES = 16  # for `check`, a block's notes start with this many words: see `Probe.variable`
SECTOR_BYTES, SECTOR_SHIFT = 32, 5
STAMPED_SECTORS = 1 << 35  # as many as the device's window holds
MEMO_BITS = 12  # a memo holds a key, then a cost and an ideal of this many bits each


class Action(IntEnum):
    READ = 0
    WRITE = 1
    UPDATE = 2


class Scope(IntEnum):
    """The threads for which an access is atomic, or a fence holds."""

    NONE = 0
    BLOCK = 1
    DEVICE = 2


class Space(IntEnum):
    GLOBAL = 0
    SHARED = 1
    LOCAL = 2
    CONST = 3


@record
class Probe(Structure):
    spot: int
    action: int
    space: int
    size: int  # in bytes, for each lane
    element: int  # the bytes that count as one for initialisation; 0 if that is not checked
    scope: int
    extent: int  # of the variable that the address comes from and the scalar points to; or 0
    has_value: int  # the second argument, with the third for 16 bytes, is all that is stored
    detail: int
    # If `row` is not 0, each run of that many lanes probably has addresses `stride` apart.
    row: int
    stride: int
    # For a read that can meet no write: the word of the notes that says how many bytes of its
    # shared array are defined, from the start. Otherwise 0.
    variable: int
    memo: int  # the address of a word for what the last request of this pattern cost, or 0


@record
class Tally(Structure):
    """What `profile` counts for a spot. A stretch of code counts its accesses' requests too."""

    warps: int
    lanes: int
    cost: int  # divergences; or sectors or wavefronts, beyond the first of each request
    ideal: int  # likewise, the least cost of moving as much
    fresh: int  # sectors that the launch had not yet read, or not yet written


@record
class Pad(Structure):
    """A block's notes under `profile`."""

    tallies: int
    reads: int  # 16 bits for each sector: the stamp of the launch that read it last
    writes: int
    stamp: int  # this launch's, four times over


class Spot(NamedTuple):
    """What a report says of a probe."""

    file: str  # empty without line information
    line: int  # of that file, or else of the PTX
    what: str = ""
    variable: str = ""
    work: tuple[tuple[str, int, str, int], ...] = ()  # file, line, kind and amount, for one thread
