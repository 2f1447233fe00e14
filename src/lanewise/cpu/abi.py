"""What compiled kernels and the virtual device agree on. Importing this loads no compiler.

A kernel's entry is `void entry(Worker*)`. It claims blocks of `worker.launch` until none is left
or the launch has a fault. Any number of workers, from one up, may enter the same launch at any
time; the launch is over when all that entered have returned.
"""

from __future__ import annotations

from ctypes import Structure, c_uint64
from enum import IntEnum
from typing import Any, NamedTuple

# Generic addresses of the state spaces that belong to a block or a thread: a window of 4 GiB each,
# where no host pointer can lie.
SHARED_WINDOW = 0x0100_0001_0000_0000
LOCAL_WINDOW = 0x0100_0002_0000_0000
PARAM_WINDOW = 0x0100_0003_0000_0000

MULTIPROCESSORS = 132
MOST_GRID_X, MOST_GRID_YZ = 2**31 - 1, 65535

# The H100 keeps the first KiB of shared memory for itself.
SHARED_START = 1024

# In `Kernel.symbols`: the module's `.const` variables, which lie in one allocation of this size.
CONSTANT_BANK = "<constant bank>"
CONSTANT_BANK_BYTES = 65536

# Functions that the device supplies, in the order of `Machine.services`. Each is called once a
# thread as `uint64 service(Worker*, uint64 a0, ..., uint64 a4)`, with the PTX function's arguments.
SERVICES = (
    *("vprintf", "__assertfail", "malloc", "free", "cudaGraphSetConditional"),
    *("__lanewise_launch_buffer", "__lanewise_launch", "__lanewise_transfer"),
    *("__lanewise_swap_error", "__lanewise_ask"),
)
NESTING_SERVICES = SERVICES[5:]  # the device-side runtime API


class Fault(IntEnum):
    """Why a launch stopped, as the driver API numbers it."""

    ILLEGAL_ADDRESS = 700
    DEADLOCK = 702
    ASSERT = 710
    STACK_OVERFLOW = 714
    ILLEGAL_INSTRUCTION = 715
    MISALIGNED_ADDRESS = 716
    INVALID_ADDRESS_SPACE = 717
    INVALID_PC = 718
    TRAP = 719


SITE_RADIX = 1 << 12


def place_of(fault: int, site: int, sites: tuple[str, ...]) -> str:
    """Reads `Launch.fault_site`: an index into `Kernel.sites`, or for a deadlock one a digit."""
    numbers = [site]
    while fault == Fault.DEADLOCK and numbers[0] >= SITE_RADIX:
        numbers[:1] = divmod(numbers[0], SITE_RADIX)
    return " and ".join(dict.fromkeys(sites[n] for n in numbers if n < len(sites)))


def _words(*names: str) -> list[tuple[str, type[c_uint64]]]:
    return [(name, c_uint64) for name in names]


class Machine(Structure):
    """One virtual device. Kernels read it when they start.

    Device, managed and pinned memory lie in one window. Every byte of it must be readable and
    writable at its address plus `backing_offset`. The window is never under 1 MiB.
    """

    _fields_ = _words(
        "window_start",  # a multiple of 4096
        "window_bytes",
        "backing_offset",
        "host_ranges",  # address of (start, end) pairs of registered host memory, then (0, 0)
        "services",  # address of the function pointers that SERVICES names
        "stack_bytes",  # each thread's limit, for recursion
    )


MOST_SHARES = 8
SHARE_WORDS = 8  # a cache line, so that a core claims blocks without disturbing the others


class Launch(Structure):
    _fields_ = (
        *_words(
            "machine",  # address of the Machine
            "parameters",  # address of the arguments, aligned to 64 and laid out as PTX says
            "symbols",  # address of the device addresses of `Kernel.symbols`
            "grid_x",
            "grid_y",
            "grid_z",
            "dynamic_shared_bytes",
            "grid_id",
            "environment",  # %envreg1 and %envreg2, high and low: a cooperative launch's workspace
            "chunk",  # how many blocks a worker claims at a time, at least 1
            "shares",  # into how many parts the grid is cut, so that a core gets the same each time
            "next_block",  # starts at 0
            "fault",  # starts at 0; whoever stores a Fault here stops the launch
            "fault_site",  # see `place_of`
            "spent",  # 0, or the address of a count to which workers add their nanoseconds
        ),
        # The blocks claimed of each share, with a line's gap around each count. They start at 0.
        ("claimed", c_uint64 * (SHARE_WORDS * (MOST_SHARES + 2))),
    )


class Worker(Structure):
    """One host thread's side of a launch. The device fills in the first two fields."""

    _fields_ = _words(
        "launch",  # address of the Launch
        "arena",  # ARENA_BYTES of address space, aligned to 4096, committed as it is touched
        # The kernel fills in the rest before it calls a service.
        "read_byte",  # int64 (*)(Worker*, uint64 generic address): the byte, or -1 if unreadable
        "block_x",
        "block_y",
        "block_z",
        "thread_x",
        "thread_y",
        "thread_z",
    )


ARENA_BYTES = 1 << 32


class Variant(NamedTuple):
    """What a kernel's code is specialised on."""

    block: tuple[int, int, int]
    cluster: tuple[int, int, int] | None = None  # None for a launch without explicit clusters
    scale: int = 2  # how much effort the code deserves, up to TOP_SCALE
    probes: tuple[str, ...] = ()  # what a tool wants to see: ("profile",), or some of CHECKS
    is_vast: bool = False  # whether the grid may have more than MODEST_THREADS along x


# Up to here, a thread's index in the grid and its small multiples are known not to wrap.
MODEST_THREADS = 1 << 28

CHECKS = ("memory", "uninitialised", "races", "sync")


# A small launch is over sooner than its code could be tuned. Its scale is how many of these it
# reaches, and rises when the kernel is used enough.
SCALE_THREADS = (1 << 10, 1 << 15, 1 << 20)
TOP_SCALE = len(SCALE_THREADS)


class Kernel(NamedTuple):
    """Loaded code, valid for the life of the process."""

    entry: int
    symbols: tuple[str, ...]  # the `.global` variables that it uses, and CONSTANT_BANK
    sites: tuple[str, ...]  # descriptions of the places where it can fault
    cost: int  # a rough count of vector instructions a block; 0 if loops leave it unknown
    scale: int  # the highest that would give no better code
    patience: int  # the nanoseconds of use that would repay compiling it at the top scale
    spots: tuple[tuple[Any, ...], ...] = ()  # `probes.records.Spot`s, which `Probe.spot` counts
