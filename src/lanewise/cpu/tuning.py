"""What a kernel that runs long enough gets: a choice of layouts, a second version, more passes."""

from __future__ import annotations

import os
from collections.abc import Callable

from lanewise.cpu import abi, target
from lanewise.cpu.addresses import share_counters
from lanewise.cpu.cheapen import cheapen
from lanewise.cpu.costs import is_clearly_better
from lanewise.cpu.divergence import Divergence, parts_for_good
from lanewise.cpu.geometry import WARP, Order, other_orders
from lanewise.cpu.interior import specialise
from lanewise.cpu.narrow import keep_in_words, shorten_phis
from lanewise.cpu.neighbours import join_neighbours
from lanewise.cpu.ordering import may_be_reordered, needs_warps
from lanewise.cpu.quotients import split_on_quotients
from lanewise.cpu.striding import stride_together
from lanewise.cpu.tallies import defer_additions
from lanewise.cpu.versions import NEVER, Draft, Plan, Version, analyse, keeps_step
from lanewise.cpu.width import WIDTHS, choose_widths
from lanewise.errors import LanewiseError
from lanewise.ssa.ir import Function
from lanewise.ssa.pipeline import stage
from lanewise.ssa.simplify import remove_dead_values

# The scale from which a kernel of up to so many operations is tuned. Loops lower it by one.
_TUNED_FROM = ((2500, 2), (6000, 3), (20_000, 4))
_LARGEST_RACED = 600  # past which only the top scale compiles a width that is likely to lose

# These choose by the shapes, which follow each change.
_LOWERING = (
    share_counters,
    join_neighbours,
    keep_in_words,  # after joining, which leaves narrow values in words
    shorten_phis,
    cheapen,
)


def scale_to_tune(draft: Draft) -> int:
    has_loops = any(flow.forest.loops for flow in draft.general.shapes.flows)
    scales = (scale - has_loops for most, scale in _TUNED_FROM if draft.size <= most)
    scale = next(scales, None)
    return NEVER if scale is None else min(scale, abi.TOP_SCALE)


def forced_width() -> int | None:
    setting, choices = os.environ.get("LANEWISE_WIDTH"), list(map(str, WIDTHS))
    if setting and setting not in choices:
        raise LanewiseError(f"LANEWISE_WIDTH is `{setting}`, not one of {', '.join(choices)}")
    return int(setting) if setting else None


def tune(
    first: Draft, bind: Callable[[int, Order], Draft], scale: int, isa: target.InstructionSet
) -> list[Plan]:
    """For a kernel that runs in step. `first` has it in warps, and `bind` gives other layouts."""
    geometry = first.binding.geometry
    # One warp with no barrier may well count on running in step. Tools see whole warps.
    is_lone_warp = geometry.threads <= WARP and len(first.general.regions) == 1
    if is_lone_warp or first.binding.spots or needs_warps(first.function):
        return [_specialise(first)]
    for order in other_orders(geometry.block) if may_be_reordered(first.general.shapes) else ():
        other = bind(WARP, order)
        if _keeps_step(other) and is_clearly_better(
            other.general.shapes, first.general.shapes, isa
        ):
            first, geometry = other, other.binding.geometry
    forced = forced_width()
    widths = [forced] if forced else choose_widths(first.general.shapes, geometry, isa)
    is_hasty = len(widths) > 1 and first.size > _LARGEST_RACED and scale < abi.TOP_SCALE

    def at_width(width: int) -> Draft:
        if geometry.at_width(width) == geometry:
            return first
        other = bind(width, geometry.order)
        # What a warp shares, such as `tid / 32`, varies across a wider gang.
        is_spoiled = width > WARP and is_clearly_better(
            first.general.shapes, other.general.shapes, isa
        )
        return first if is_spoiled and not forced else other

    drafts = map(at_width, widths[: 1 if is_hasty else None])
    plans = map(_specialise, list(filter(_keeps_step, drafts)) or [first])
    return [item._replace(better_from=abi.TOP_SCALE if is_hasty else NEVER) for item in plans]


def _keeps_step(draft: Draft) -> bool:
    was_cut = any(region.takes_turns for region in draft.general.regions)
    return not was_cut and keeps_step(draft.function, draft.general)


def _parts_warps(function: Function, version: Version) -> bool:
    """Whether lanes that skip a barrier may run on alone, to where they count on their warp."""
    flows = version.shapes.flows
    return needs_warps(function) and any(parts_for_good(f, counting_exits=True) for f in flows)


def _specialise(draft: Draft) -> Plan:
    function, binding, general = draft
    geometry = binding.geometry
    if not binding.spots and (size := defer_additions(function)):
        binding.tally_bytes, general = size, analyse(function, geometry)
    with stage("specialise", lambda: list(special or ())):
        special = specialise(function, binding)
    if special:
        with stage("stride_together", lambda: [striding] if striding else []):
            is_useful = geometry.gangs > 1 and not binding.spots
            striding = stride_together(special.function) if is_useful else None
        for candidate in filter(None, (striding, special.function)):
            interior = analyse(candidate, geometry)
            if candidate is striding and _parts_warps(candidate, interior):
                continue
            if keeps_step(candidate, interior):
                interior, guard = lower(interior, runs_most=True), analyse(special.guard, geometry)
                return Plan(binding, lower(general), interior=interior, guard=guard)
    return Plan(binding, lower(general, runs_most=True))


def lower(version: Version, runs_most: bool = False) -> Version:
    regions, shapes = version
    functions = [region.function for region in regions]
    for step in (split_on_quotients, *_LOWERING) if runs_most else _LOWERING:
        before = {value for function in functions for value in function.values()}
        with stage(step.__name__, lambda: functions):
            for function in functions:
                step(function, shapes)
                remove_dead_values(function)
        if not all(before.issuperset(function.values()) for function in functions):
            shapes = Divergence(regions, shapes.geometry)
    return Version(regions, shapes)
