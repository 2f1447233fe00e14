"""What differs between the cards that the back end compiles for, and what a kernel asks for."""

from __future__ import annotations

from typing import NamedTuple

from lanewise.sass.words import MOST_REGISTERS
from lanewise.ssa.ir import Site

PREDICATES = 7
FRAME_ALIGN = 16
FIRST_ARGUMENT = 4  # the register, in a call to the driver
VARIABLE_BANK, ADDRESS_BANK = 3, 4
DESCRIPTOR = 60  # the pair of uniform registers that global accesses name
BLOCK_BASE = 59  # the uniform register that holds where this block's shared memory starts
STAGING = 44  # from here to that one, uniform registers are filled anew for each instruction
SMALL_GROUPS, BULK_GROUPS = 0, 1  # the scoreboards that count groups of copies
SYSTEM_CALLS = ("vprintf", "malloc", "free", "__assertfail")


class Target(NamedTuple):
    sm: int
    parameters: int  # offsets in constant bank 0
    descriptor: int
    windows: dict[str, int]  # of the generic address of each space's start
    registers: dict[str, int]  # of special registers
    shared_start: int
    parameter_window: int = 0  # where, in the window of that name, the parameters start

    @property
    def is_hopper(self) -> bool:
        return self.sm >= 90

    def start_of(self, space: str) -> tuple[int, int]:
        """The constant bank of "param" or "const", and the offset in it."""
        return (0, self.parameters) if space == "param" else (VARIABLE_BANK, 0)

    def padded(self, padding: int) -> Target:
        """For a kernel whose first parameter comes this many bytes late."""
        window = self.parameter_window + padding
        return self._replace(parameters=self.parameters + padding, parameter_window=window)


def _registers(environment: int) -> dict[str, int]:
    shapes = [f"{name}.{axis}" for name in ("ntid", "nctaid") for axis in "xyz"]
    return {
        **{name: 4 * at for at, name in enumerate(shapes)},
        **{f"envreg{number}": environment + 4 * number for number in range(32)},
        **{"dynamic_smem_size": 0x2C, "gridid": 0x30, "nsmid": 0x10C},
    }


STACK_TOP, RESERVED_SHARED, IN_CLUSTER = 0x28, 0x114, 0x140
# What the driver keeps at the start of an H100's shared memory, and where cooperative groups meet.
_RESERVED = {"reserved_smem_offset_end": 0x68, "reserved_smem_offset_1": 0x6C}
_CLUSTERS = {f"cluster_nctaid.{axis}": 0x144 + 4 * at for at, axis in enumerate("xyz")}
_CLUSTERS["cluster_nctarank"] = 0x188

_HOPPER_WINDOWS = {"local": 0x20, "const": 0xD0, "param": 0x198}
_AMPERE_WINDOWS = {"shared": 0x18, "local": 0x20, "const": 0x50, "param": 0x40}
_HOPPER_REGISTERS = _registers(0x40) | _CLUSTERS | _RESERVED
_HOPPER = Target(90, 0x210, 0x208, _HOPPER_WINDOWS, _HOPPER_REGISTERS, 0x400)
_AMPERE = Target(80, 0x160, 0x118, _AMPERE_WINDOWS, _registers(0x88), 0, 0x160)
TARGETS = {80: _AMPERE, 86: _AMPERE, 89: _AMPERE, 90: _HOPPER}


def nearest_target(sm: int) -> int:
    """What to show PTX as: its own target if the back end has that, or else an H100's code."""
    return sm if sm in TARGETS else max(sm, 90)


class Options(NamedTuple):
    level: int = 3
    most_registers: int = MOST_REGISTERS
    records_lines: bool = False
    awaits_products: bool = False  # each `wgmma` at once


class Refusal(Exception):
    """Something that has no machine code here. The pipeline names its instruction."""

    def __init__(self, site: Site | None, what: str = "") -> None:
        super().__init__(what)
        self.site, self.what = site, what
