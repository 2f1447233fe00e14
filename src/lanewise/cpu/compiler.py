"""The LLVM half of the CPU back end: from a plan to IR text, and on to machine code."""

from __future__ import annotations

import marshal
import sys
from collections import Counter
from ctypes import sizeof
from typing import Any, NamedTuple

from lanewise import cache
from lanewise.cpu import abi, runtime, target
from lanewise.cpu.halves import SOFT_HALVES
from lanewise.cpu.kernels import remembered
from lanewise.cpu.plan import plan
from lanewise.cpu.regions import pause_of
from lanewise.cpu.routines import images_of
from lanewise.cpu.schedule import Schedule
from lanewise.cpu.spins import may_wait
from lanewise.cpu.text import Unit
from lanewise.cpu.values import CONTEXT, Values
from lanewise.cpu.versions import Plan, Version
from lanewise.native import host, llvm
from lanewise.native.loader import Image
from lanewise.ptx import syntax
from lanewise.ssa.operations import CLUSTER_STRIDE
from lanewise.ssa.pipeline import dump, stage
from lanewise.ssa.routines import Routine

# The emitter recurses once for each level of the dominator tree.
_RECURSION_LIMIT = 100_000
_LONG = 20_000  # lines of IR, past which LLVM's time grows faster than they do
# The scale from which more than so many lines of IR are optimised. Below it, that would take longer
# than the launch could win back.
_OPTIMISED_FROM = ((_LONG, abi.TOP_SCALE), (1500, 2))
_PATIENCE, _LEAST_PATIENCE = 40_000, 25_000_000  # nanoseconds: for each line, and in all


class Lowered(NamedTuple):
    """A kernel as LLVM IR, and what the device must know of it."""

    ir: str
    facts: abi.Kernel  # all but its entry
    report: str  # how it was vectorised
    effort: int  # the level of LLVM's code generator
    routines: tuple[Routine, ...]  # that it calls


def lower(
    module: syntax.Module, kernel: syntax.Function, variant: abi.Variant, isa: target.InstructionSet
) -> Lowered:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    plans, unit = plan(module, kernel, variant, isa), Unit()
    rival, reports = "0", []
    with stage("widen"):
        for planned in reversed(plans):
            description, schedule = _widen(unit, planned, isa, rival)
            rival = f"ptrtoint (ptr {description} to i64)"
            reports.append(_report(kernel.name, schedule))
    unit.define(f"""
@contest = internal global [{sizeof(runtime.Contest)} x i8] zeroinitializer, align 64
declare void @work(ptr, ptr, ptr)
define void @entry(ptr %worker) nounwind {{
  call void @work(ptr %worker, ptr {description}, ptr @contest)
  ret void
}}""")
    text, report = _text_of(unit, isa), "\n".join(reversed(reports))
    lines, better_from = text.count("\n"), planned.better_from
    effort = 2
    optimised_from = next((scale for most, scale in _OPTIMISED_FROM if lines > most), 0)
    if not planned.is_tuned and variant.scale < optimised_from:
        effort, better_from = 0, min(better_from, optimised_from)
    dump("widen", lambda: text)
    dump("accesses", lambda: report)
    symbols, spots = tuple(planned.binding.symbols), tuple(map(tuple, planned.binding.spots))
    limits = better_from - 1, max(lines * _PATIENCE * (1 + lines // _LONG), _LEAST_PATIENCE)
    facts = abi.Kernel(0, symbols, tuple(unit.sites), _cost(schedule), *limits, spots)
    return Lowered(text, facts, report, effort, tuple(unit.routines.values()))


def _text_of(unit: Unit, isa: target.InstructionSet) -> str:
    if "f16c" not in isa.needs and any("half" in text for text in unit.definitions):
        unit.define(SOFT_HALVES)
    return "\n".join(unit.definitions)


def _widen(
    unit: Unit, planned: Plan, isa: target.InstructionSet, rival: str
) -> tuple[str, Schedule]:
    """Defines the plan's functions. Gives the name of their description, and the fastest one."""
    binding, geometry, schedules = planned.binding, planned.binding.geometry, []
    code = {"general": "0", "interior": "0", "guard": "0", "rival": rival}
    for role in ("general", "interior", "guard"):
        if not (version := getattr(planned, role)):
            continue
        values = Values(unit, version.shapes, geometry, isa, planned.is_tuned)
        name = f"@{role}.{geometry.width}"
        code[role] = f"ptrtoint (ptr {name} to i64)"
        if role == "guard":
            result = _evaluate(values, version)
        else:
            schedules.append(Schedule(values, binding, version.regions))
            schedules[-1].run()
            result = "0"
        values.writer.finish(f"internal i64 {name}(ptr {CONTEXT})", f"ret i64 {result}")
    symbols = binding.symbols
    fields = {
        **code,
        **{f"block_{axis}": extent for axis, extent in zip("xyz", geometry.extents, strict=True)},
        **{f"cluster_{axis}": extent for axis, extent in zip("xyz", geometry.cluster, strict=True)},
        "width": geometry.width,
        "static_shared_bytes": binding.shared.size,
        "shared_stride": CLUSTER_STRIDE,
        "parameter_bytes": binding.parameter_bytes,
        "local_bytes": binding.local_bytes,
        "tally_bytes": binding.tally_bytes,
        "is_probed": bool(binding.spots),
        "starts_in_order": any(may_wait(flow.function) for flow in planned.general.shapes.flows),
        "has_stack": binding.has_stack,
        "frame_bytes": max(schedule.frame.size for schedule in schedules),
        "zeroed_bytes": schedules[0].zeroed_bytes,
        "bank_symbol": symbols.index(abi.CONSTANT_BANK) if abi.CONSTANT_BANK in symbols else -1,
    }
    return unit.record(runtime.Description, fields), schedules[-1]


def _evaluate(values: Values, guard: Version) -> str:
    *steps, end = guard.regions[0].function.blocks[0].body
    for step in steps:
        values.define(step)
    return values.writer.let(f"zext i1 {values.scalar(end.args[0])} to i64")


def _cost(schedule: Schedule) -> int:
    blocks = [block for flow in schedule.flows for block in flow.order]
    targets = [pause.region for block in blocks if (pause := pause_of(block))]
    repeats = schedule.is_resumable or any(flow.forest.loops for flow in schedule.flows)
    if repeats or schedule.values.writer.unit.routines or len(set(targets)) < len(targets):
        return 0
    return (sum(len(block.body) for block in blocks) + 1) * -(
        -schedule.values.geometry.threads // 32
    )


def _report(name: str, schedule: Schedule) -> str:
    geometry = schedule.values.geometry
    style = "taking turns" if schedule.is_resumable else "in step"
    lines = [f"{name}: {geometry.width} lanes in rows of {geometry.row}, {style}"]
    counts = Counter(
        (value.site, f"{kind} {value.attr.space} {value.op}" + ", unchecked" * value.attr.in_bounds)
        for value, kind in schedule.statements.accesses.kinds
        if value.site and value.attr.space in runtime.SPACES
    )
    places: Counter[tuple[str, str]] = Counter()
    for (site, what), count in sorted(counts.items()):
        places[site.place, what] += count
    return "\n".join(lines + [f"  {place}: {n} {what}" for (place, what), n in places.items()])


def llvm_target(isa: target.InstructionSet) -> llvm.Target:
    native = llvm.host_target()
    if host.ARCHITECTURE != "x86_64":
        return native
    # LLVM would clear the upper halves of the registers that the slow paths must keep.
    features = [native.features, "-vzeroupper", "-prefer-256-bit", "+fast-gather"]
    if isa.disabled:
        features.append(f"-{isa.disabled}")
    return native._replace(features=",".join(features))


def _add_passes(manager: Any) -> None:
    """Little is left for LLVM but to put variables in registers and to tidy the branches."""
    manager.add_sroa_pass()
    manager.add_aggressive_dce_pass()
    manager.add_simplify_cfg_pass()
    manager.add_jump_threading_pass()
    manager.add_simplify_cfg_pass()


def assemble(lowered: Lowered, isa: target.InstructionSet) -> list[Image]:
    """Each image may call those before it. The last is the kernel's."""
    routines = images_of(lowered.routines, isa, lambda unit: _compile(_text_of(unit, isa), isa))
    return [*routines, _compile(lowered.ir, isa, lowered.effort)]


def _compile(ir: str, isa: target.InstructionSet, effort: int = 2) -> Image:
    machine = llvm_target(isa)._replace(level=effort)
    dump("llvm", lambda: llvm.optimised_ir(ir, machine, _add_passes))
    dump("assembly", lambda: llvm.assembly(ir, machine, _add_passes))
    # An edit changes the whole file's PTX, but the IR of only some of its kernels.
    key = cache.key(ir, repr(machine), host.identity(), cache.fingerprint("cpu", "native"))
    with stage("llvm"):
        stored = remembered(
            "machine-code", key, lambda: marshal.dumps(llvm.compile_image(ir, machine, _add_passes))
        )
    image: Image = marshal.loads(stored)
    return image
