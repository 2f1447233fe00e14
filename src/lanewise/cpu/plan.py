"""The SSA half of the CPU back end: from a PTX kernel to regions whose shapes are known."""

from __future__ import annotations

from lanewise.cpu import abi, target
from lanewise.cpu.bind import Binding
from lanewise.cpu.divergence import crossing_syncs
from lanewise.cpu.geometry import AS_ON_THE_CARD, WARP, Order, lay_out
from lanewise.cpu.probes.prober import Prober
from lanewise.cpu.spins import suspend_spin_loops
from lanewise.cpu.tuning import forced_width, lower, scale_to_tune, tune
from lanewise.cpu.versions import Draft, Plan, analyse, keeps_step, prepare
from lanewise.cpu.waits import lower_waits
from lanewise.ptx import syntax
from lanewise.ssa.inline import Program
from lanewise.ssa.pipeline import stage
from lanewise.ssa.recursion import flatten
from lanewise.ssa.simplify import simplify
from lanewise.ssa.translate import VIRTUAL_DEVICE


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

    def bind(width: int, order: Order) -> Draft:
        geometry = lay_out(variant, width, order)
        function, binding = flat.copy(), Binding(module, kernel, variant, geometry, symbols)
        return Draft(function, binding, prepare(function, binding))

    first = function, binding, general = bind(WARP, AS_ON_THE_CARD)
    geometry, tuned_from = binding.geometry, scale_to_tune(first)
    crossing = {site for flow in general.shapes.flows for site in crossing_syncs(flow)}
    in_step = geometry.ranks == 1 and not crossing and keeps_step(function, general)
    if prober:
        binding.spots = list(prober.spots)
        prober.allow_for(function, crossing, in_step)
    was_cut = any(region.takes_turns for region in general.regions)
    takes_turns = suspend_spin_loops(function) or was_cut or not in_step
    if takes_turns:
        with stage("lower_waits", lambda: [function]):
            lower_waits(function, geometry, crossing, keeps_barriers=in_step)
            simplify(function)
        general, tuned_from = analyse(function, geometry), max(tuned_from, abi.TOP_SCALE)
    if (abi.TOP_SCALE if forced_width() else variant.scale) < tuned_from:
        return [Plan(binding, general, is_tuned=False, better_from=tuned_from)]
    return [Plan(binding, lower(general))] if takes_turns else tune(first, bind, variant.scale, isa)


def _prober(module: syntax.Module, variant: abi.Variant) -> Prober | None:
    if not variant.probes:
        return None
    from lanewise.cpu.probes.checking import Checker
    from lanewise.cpu.probes.counting import Counter

    return Counter(module) if "profile" in variant.probes else Checker(module, variant.probes)
