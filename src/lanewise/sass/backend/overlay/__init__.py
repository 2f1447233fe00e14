"""The PTX instructions that the card has, kept whole. The others take their shared meanings.

An overlay takes what a meaning takes. Where a form is not the card's, it calls `shared`.
"""

from __future__ import annotations

from functools import cache, partial
from importlib import import_module

from lanewise.sass.backend.native import effect
from lanewise.sass.backend.overlay.registry import HOPPER_OVERLAYS, OVERLAYS
from lanewise.sass.backend.target import Target
from lanewise.ssa import meanings
from lanewise.ssa.ir import Value
from lanewise.ssa.meanings import Meaning
from lanewise.ssa.translate import Consumer

# Commonest first: each is imported only when an opcode is still missing.
_FAMILIES = (
    "numbers",
    "conversions",
    "memory",
    "warp",
    "clusters",
    "mbarrier",
    "matrices",
    "copies",
    "textures",
    "warpgroup",
)

# A shared meaning may rest on how the virtual device works, so it is used only if listed here.
_PORTABLE = """
    bra brx ret exit trap brkpt call mov cvta stacksave stackrestore alloca
    addc subc madc mul24 mad24 rem sad copysign testp setp set selp slct
    and or xor not cnot lop3 shl shr popc clz brev bfind fns bfe bfi szext bmsk
    vadd vsub vabsdiff vmin vmax vshl vshr vmad vset
    vadd2 vsub2 vavrg2 vabsdiff2 vmin2 vmax2 vset2 vadd4 vsub4 vavrg4 vabsdiff4 vmin4 vmax4 vset4
    prefetch prefetchu applypriority discard createpolicy activemask istypep setmaxnreg
"""
_SHARED = frozenset(_PORTABLE.split())
_COUNTERS = {"clock": "CLOCKLO", "globaltimer": "GLOBALTIMERLO"}


def _meaning_of(opcode: str, is_hopper: bool) -> Meaning | None:
    if opcode in _SHARED:
        return meanings.meaning_of(opcode)
    for family in _FAMILIES:
        if opcode in OVERLAYS or opcode in HOPPER_OVERLAYS:
            break
        import_module(f"{__name__}.{family}")
    return (is_hopper and HOPPER_OVERLAYS.get(opcode)) or OVERLAYS.get(opcode)


def _special_register(name: str) -> Value | list[Value]:
    counter = _COUNTERS.get(name.removesuffix("64").partition("_")[0])
    if counter is None:
        return meanings.special_register(name)
    time = effect(f"CS2R {{d}}, SR_{counter}", bits=64)
    return time >> 32 if name.endswith("_hi") else time


def consumer_for(target: Target) -> Consumer:
    meaning_of = cache(partial(_meaning_of, is_hopper=target.is_hopper))
    return Consumer("the back end", meaning_of, _special_register, inlines_loads=True)
