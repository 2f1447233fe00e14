"""An H100 SXM by its data sheet, and what a kernel would take of it."""

from __future__ import annotations

from lanewise import cache
from lanewise.cpu.abi import MULTIPROCESSORS as MULTIPROCESSORS
from lanewise.cpu.abi import SHARED_START
from lanewise.device.hardware import CAPACITIES, SHARED_GRANULE, WARP
from lanewise.errors import LanewiseError

CLOCK = 1.98e9
CYCLES = MULTIPROCESSORS * CLOCK  # a second
BANDWIDTH = 3.35e12
PEAKS = {"fp32": 256 * CYCLES, "fp64": 128 * CYCLES, "fp16": 512 * CYCLES, "tensor": 989e12}
ISSUED_A_CYCLE, SECTORS_A_CYCLE = 4, 4
_THREADS, _BLOCKS, _SHARED_KIB = CAPACITIES[90]
_WARPS = _THREADS // WARP
_QUARTERS, _QUARTER_REGISTERS, _REGISTER_UNIT = 4, 16384, 8


def _units(amount: int, unit: int) -> int:
    return -(-amount // unit)


def occupancy(threads: int, registers: int | None, shared_bytes: int) -> tuple[float, str]:
    """The share of a multiprocessor's warps that can be resident, and what limits it."""
    warps = _units(threads, WARP)
    shared = _units(shared_bytes + SHARED_START, SHARED_GRANULE) * SHARED_GRANULE
    blocks = {
        "block size": min(_WARPS // warps, _BLOCKS),
        "shared memory": (_SHARED_KIB << 10) // shared,
    }
    if registers:
        each = _units(registers, _REGISTER_UNIT) * _REGISTER_UNIT * WARP
        blocks["registers"] = _QUARTER_REGISTERS // each * _QUARTERS // warps
    limit = min(blocks, key=blocks.__getitem__)
    return blocks[limit] * warps / _WARPS, limit


def registers_of(ptx: bytes, name: str) -> int | None:
    """As our back end allocates them. None if it cannot compile the kernel."""

    def count() -> bytes:
        from lanewise.ptx.parser import parse
        from lanewise.sass.backend.module import compile_module

        try:
            module = parse(ptx, "<kernel>", lazy=True)
            for other in module.functions.values():
                other.is_kernel &= other.name == name
            cubin, _ = compile_module(module, 90, module.target.endswith("a"))
        except LanewiseError:
            return b"0"
        return b"%d" % cubin.functions[0].registers

    key = cache.key(ptx, name, cache.fingerprint("ptx", "ssa", "sass"))
    return int(cache.remember("registers", key, count)) or None
