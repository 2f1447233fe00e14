"""A kernel bound to one layout of its threads, and cut into regions whose shapes are known."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from lanewise.cpu import abi
from lanewise.cpu.addresses import (
    factor_pointers,
    join_volatile_vectors,
    narrow_addresses,
)
from lanewise.cpu.bind import Binding
from lanewise.cpu.divergence import Divergence, parts_for_good
from lanewise.cpu.geometry import Geometry
from lanewise.cpu.guards import select_for_guards
from lanewise.cpu.interior import prove_static_bounds
from lanewise.cpu.local_memory import interleave_local_memory
from lanewise.cpu.overlap import limit_overlap
from lanewise.cpu.regions import Region, cut_regions
from lanewise.cpu.waits import count_between_barriers, is_plain
from lanewise.ssa.ir import Function
from lanewise.ssa.loops import close_loops
from lanewise.ssa.nans import sink_nan_fixes
from lanewise.ssa.pipeline import dump, stage
from lanewise.ssa.printer import format_function
from lanewise.ssa.simplify import simplify
from lanewise.ssa.spaces import resolve_spaces

NEVER = abi.TOP_SCALE + 1


class Version(NamedTuple):
    regions: list[Region]
    shapes: Divergence


class Draft(NamedTuple):
    function: Function
    binding: Binding
    general: Version

    @property
    def size(self) -> int:
        return sum(len(block.body) for block in self.function.blocks)


class Plan(NamedTuple):
    """A kernel at one width."""

    binding: Binding
    general: Version
    is_tuned: bool = True
    better_from: int = NEVER  # the scale that would give better code
    interior: Version | None = None
    guard: Version | None = None


def _passes(binding: Binding) -> list[Callable[[Function], None]]:
    return [
        binding.bind_inputs,
        resolve_spaces,  # while conversions to generic addresses can still be seen
        binding.bind_operations,
        select_for_guards,
        simplify,
        count_between_barriers,
        join_volatile_vectors,
        factor_pointers,
        narrow_addresses,  # after factoring, so that it reaches through loops
        simplify,
        partial(interleave_local_memory, binding=binding),  # needs the addresses' bounds
        sink_nan_fixes,
        simplify,
        partial(prove_static_bounds, binding=binding),
        limit_overlap,
    ]


def prepare(function: Function, binding: Binding) -> Version:
    for step in _passes(binding):
        with stage(getattr(step, "func", step).__name__, lambda: [function]):
            step(function)
    return analyse(function, binding.geometry)


def keeps_step(function: Function, version: Version) -> bool:
    parts = any(parts_for_good(flow, counting_exits=False) for flow in version.shapes.flows)
    return not parts and all(is_plain(v) for v in function.values() if v.op == "barrier")


def analyse(function: Function, geometry: Geometry) -> Version:
    with stage("cut_regions", lambda: functions):
        regions = cut_regions(function)
        functions = [region.function for region in regions]
    with stage("close_loops", lambda: functions):
        for item in functions:
            close_loops(item)
    with stage("divergence"):
        shapes = Divergence(regions, geometry)
    dump("divergence", lambda: "\n".join(format_function(f, shapes.shapes) for f in functions))
    return Version(regions, shapes)
