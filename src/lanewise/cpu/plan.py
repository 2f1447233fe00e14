"""The SSA half of the CPU back end: from a PTX kernel to regions whose shapes are known."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from lanewise.cpu import abi, target
from lanewise.cpu.addresses import (
    factor_pointers,
    join_volatile_vectors,
    narrow_addresses,
    share_counters,
)
from lanewise.cpu.bind import Binding
from lanewise.cpu.cheapen import cheapen
from lanewise.cpu.divergence import Divergence, crossing_syncs, parts_for_good
from lanewise.cpu.geometry import WARP, Geometry, lay_out, other_orders
from lanewise.cpu.guards import select_for_guards
from lanewise.cpu.interior import prove_static_bounds, specialise
from lanewise.cpu.local_memory import interleave_local_memory
from lanewise.cpu.narrow import keep_in_words
from lanewise.cpu.neighbours import join_neighbours
from lanewise.cpu.overlap import limit_overlap
from lanewise.cpu.probes.prober import Prober
from lanewise.cpu.quotients import split_on_quotients
from lanewise.cpu.regions import Region, cut_regions
from lanewise.cpu.spins import suspend_spin_loops
from lanewise.cpu.striding import stride_together
from lanewise.cpu.tallies import defer_additions
from lanewise.cpu.waits import count_between_barriers, is_plain, lower_waits
from lanewise.cpu.width import (
    WIDTHS,
    choose_widths,
    is_clearly_better,
    may_be_reordered,
    needs_warps,
)
from lanewise.errors import LanewiseError
from lanewise.ptx import syntax
from lanewise.ssa.inline import Program
from lanewise.ssa.ir import Function
from lanewise.ssa.loops import close_loops
from lanewise.ssa.nans import sink_nan_fixes
from lanewise.ssa.pipeline import dump, stage
from lanewise.ssa.printer import format_function
from lanewise.ssa.recursion import flatten
from lanewise.ssa.simplify import remove_dead_values, simplify
from lanewise.ssa.spaces import resolve_spaces
from lanewise.ssa.translate import VIRTUAL_DEVICE

# The scale from which a kernel of up to so many operations is tuned. Loops lower it by one.
_TUNED_FROM = ((2500, 2), (6000, 3), (20_000, 4))


class Version(NamedTuple):
    regions: list[Region]
    shapes: Divergence


class Plan(NamedTuple):
    """A kernel at one width."""

    binding: Binding
    general: Version
    tuned_from: int = 0  # the scale; 0 if it is tuned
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
    return _analyse(function, binding.geometry)


# What a tuned version then goes through. These choose by the shapes, which follow each change.
Lowering = Callable[[Function, Divergence], None]
_LOWERING = (
    split_on_quotients,  # only in the version that runs most
    share_counters,
    join_neighbours,
    keep_in_words,  # after joining, which leaves narrow values in words
    cheapen,
)


def plan(
    module: syntax.Module, kernel: syntax.Function, variant: abi.Variant, isa: target.InstructionSet
) -> list[Plan]:
    """One plan, or two for the runtime to race."""
    prober = _prober(module, variant)
    with stage("translate", lambda: list(program.functions.values())):
        consumer = prober.consumer if prober else VIRTUAL_DEVICE
        program = Program(module, kernel, abi.SERVICES, consumer)
    with stage("flatten", lambda: [flat]):
        flat = flatten(program)
    if prober:
        with stage("add_probes", lambda: [flat]):
            prober.add_probes(flat)

    symbols: list[str] = []

    def bind(geometry: Geometry) -> tuple[Function, Binding, Version]:
        function, binding = flat.copy(), Binding(module, kernel, variant, geometry, symbols)
        return function, binding, prepare(function, binding)

    geometry = lay_out(variant, WARP)
    first = function, binding, general = bind(geometry)
    crossing = {site for flow in general.shapes.flows for site in crossing_syncs(flow)}
    in_step = geometry.ranks == 1 and not crossing and _keeps_step(function, general)
    if prober:
        binding.spots = list(prober.spots)
        prober.allow_for(function, crossing, in_step)
    forced, tuned_from = _forced_width(), _scale_to_tune(function, general)
    was_cut = any(region.takes_turns for region in general.regions)
    if suspend_spin_loops(function) or was_cut or not in_step:
        with stage("lower_waits", lambda: [function]):
            lower_waits(function, geometry, crossing, keeps_barriers=in_step)
            simplify(function)
        general, tuned_from = _analyse(function, geometry), max(tuned_from, abi.TOP_SCALE)
        if forced or variant.scale >= tuned_from:
            return [Plan(binding, _lower(general, _LOWERING[1:]))]
    if variant.scale < tuned_from and not (forced and tuned_from <= abi.TOP_SCALE):
        return [Plan(binding, general, tuned_from)]
    widths = [WARP]
    # One warp with no barrier may well count on running in step. Tools see whole warps.
    may_split = geometry.threads > WARP or len(general.regions) > 1
    if may_split and not (prober or needs_warps(function)):
        for order in other_orders(variant.block) if may_be_reordered(general.shapes) else ():
            other = bind(lay_out(variant, WARP, order))
            if _keeps_step(other[0], other[2]) and is_clearly_better(
                other[2].shapes, general.shapes, isa
            ):
                first, general, geometry = other, other[2], other[1].geometry
        widths = [forced] if forced else choose_widths(general.shapes, geometry, isa)
    layouts = (lay_out(variant, width, geometry.order) for width in widths)
    bound = [first if other == geometry else bind(other) for other in layouts]
    return [_tune(*item) for item in bound if _keeps_step(item[0], item[2])] or [_tune(*first)]


def _scale_to_tune(function: Function, general: Version) -> int:
    size = sum(len(block.body) for block in function.blocks)
    has_loops = any(flow.forest.loops for flow in general.shapes.flows)
    scales = (min(scale - has_loops, abi.TOP_SCALE) for most, scale in _TUNED_FROM if size <= most)
    return next(scales, abi.TOP_SCALE + 1)


def _prober(module: syntax.Module, variant: abi.Variant) -> Prober | None:
    if not variant.probes:
        return None
    from lanewise.cpu.probes.checking import Checker
    from lanewise.cpu.probes.counting import Counter

    return Counter(module) if "profile" in variant.probes else Checker(module, variant.probes)


def _tune(function: Function, binding: Binding, general: Version) -> Plan:
    if not binding.spots and (size := defer_additions(function)):
        binding.tally_bytes, general = size, _analyse(function, binding.geometry)
    with stage("specialise", lambda: list(special or ())):
        special = specialise(function, binding)
    if not special:
        return Plan(binding, _lower(general))
    geometry = binding.geometry
    with stage("stride_together", lambda: list(filter(None, [striding]))):
        is_useful = geometry.gangs > 1 and not binding.spots
        striding = stride_together(special.function) if is_useful else None
    for candidate in filter(None, (striding, special.function)):
        if _keeps_step(candidate, interior := _analyse(candidate, geometry)):
            guard = _analyse(special.guard, geometry)
            return Plan(binding, _lower(general, _LOWERING[1:]), 0, _lower(interior), guard)
    return Plan(binding, _lower(general))


def _lower(version: Version, steps: Sequence[Lowering] = _LOWERING) -> Version:
    regions, shapes = version
    functions = [region.function for region in regions]
    for step in steps:
        before = {value for function in functions for value in function.values()}
        with stage(step.__name__, lambda: functions):
            for function in functions:
                step(function, shapes)
                remove_dead_values(function)
        if not all(before.issuperset(function.values()) for function in functions):
            shapes = Divergence(regions, shapes.geometry)
    return Version(regions, shapes)


def _forced_width() -> int | None:
    setting, choices = os.environ.get("LANEWISE_WIDTH"), list(map(str, WIDTHS))
    if setting and setting not in choices:
        raise LanewiseError(f"LANEWISE_WIDTH is `{setting}`, not one of {', '.join(choices)}")
    return int(setting) if setting else None


def _keeps_step(function: Function, version: Version) -> bool:
    parts = any(parts_for_good(flow, counting_exits=False) for flow in version.shapes.flows)
    return not parts and all(is_plain(v) for v in function.values() if v.op == "barrier")


def _analyse(function: Function, geometry: Geometry) -> Version:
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
