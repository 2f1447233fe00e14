"""What each PTX instruction computes, written once, in the core operations.

A meaning takes the Statement and the source operands, and returns what the destination gets: a
value, a list for a vector, or a tuple for `d|p`.
"""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

from lanewise.ssa.build import emit, resize, special
from lanewise.ssa.ir import Value, constant

# Modules of this package, commonest first: each is imported only when an opcode is still missing.
FAMILIES = ("control", "memory", "arithmetic", "comparison", "bitwise", "conversion", "atomics",
            "warp", "hints", "mbarrier", "clusters", "copies", "matrix", "wmma", "wgmma",
            "textures", "surfaces", "video")  # fmt: skip

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Meaning(NamedTuple):
    apply: Callable[..., Any]
    reads_operands: bool  # it takes the Statement alone, and reads and writes operands itself


_MEANINGS: dict[str, Meaning] = {}


def meaning(*opcodes: str, reads_operands: bool = False) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        _MEANINGS.update(dict.fromkeys(opcodes, Meaning(function, reads_operands)))
        return function

    return register


def meaning_of(opcode: str) -> Meaning | None:
    for family in FAMILIES:
        if opcode in _MEANINGS:
            break
        import_module(f"{__name__}.{family}")
    return _MEANINGS.get(opcode)


_VECTORS = ("tid", "ntid", "ctaid", "nctaid", "clusterid", "nclusterid", "cluster_ctaid",
            "cluster_nctaid")  # fmt: skip
_LANE_MASKS: dict[str, Callable[[Value], Value]] = {
    "lanemask_eq": lambda lane: 1 << lane,
    "lanemask_lt": lambda lane: ~(-1 << lane),
    "lanemask_le": lambda lane: ~(-2 << lane),
    "lanemask_ge": lambda lane: -1 << lane,
    "lanemask_gt": lambda lane: -2 << lane,
}
_CLOCKS = {"clock": 0, "clock64": 0, "clock_hi": 32, "globaltimer": 0, "globaltimer_lo": 0,
           "globaltimer_hi": 32}  # fmt: skip


def special_register(name: str) -> Value | list[Value]:
    if name in _VECTORS:
        return [*(special(f"{name}.{axis}") for axis in "xyz"), constant(0, 32)]
    if name in _LANE_MASKS:
        return _LANE_MASKS[name](special("laneid"))
    if name in _CLOCKS:
        time = emit("clock", 64)
        if name.startswith("clock"):
            time = (time << 1) - (time >> 6) - (time >> 8)  # cycles, at the reported 1.98 GHz
        time >>= _CLOCKS[name]
        return time if name in ("clock64", "globaltimer") else resize(time, 32)
    return special(name, 64 if name == "gridid" else 32)
