"""Compiles each routine by itself, once for this machine, with the passes that kernels get."""

from __future__ import annotations

import marshal
from collections.abc import Callable, Iterable
from functools import partial

from lanewise import cache
from lanewise.cpu import abi, target
from lanewise.cpu.bind import Binding
from lanewise.cpu.calls import parameter_types, symbol_of
from lanewise.cpu.control import Control
from lanewise.cpu.geometry import WARP, Geometry
from lanewise.cpu.kernels import remembered
from lanewise.cpu.statements import Statements
from lanewise.cpu.text import Unit
from lanewise.cpu.values import CONTEXT, Values
from lanewise.cpu.versions import prepare
from lanewise.native import host
from lanewise.native.loader import Image
from lanewise.ptx.parser import parse
from lanewise.ssa.ir import Site, Value
from lanewise.ssa.routines import SPACE, Routine
from lanewise.ssa.simplify import simplify

_NO_KERNEL = ".version 8.0\n.target sm_90\n.address_size 64\n.entry routine() { ret; }"
_NARROWEST_SLICE = 8


class _RoutineValues(Values):
    def site(self, site: Site | None, what: str) -> str:
        return "%site"

    def field(self, name: str, type_: str = "i64") -> str:
        return "null" if name == SPACE else super().field(name, type_)

    def _input(self, value: Value) -> list[str]:
        return [f"%argument.{value.attr}"] if value.op == "argument" else super()._input(value)


class _Unscheduled:
    """A routine waits for nobody."""

    def emit(self, value: Value, mask: str) -> None:
        raise AssertionError(f"a routine cannot hold `{value.op}`")

    def exit(self, mask: str) -> None:
        pass


def _define(routine: Routine, isa: target.InstructionSet) -> Unit:
    lanes = routine.pace.vectors * max(isa.vector_bits // 32, _NARROWEST_SLICE)
    width = min(lanes or WARP, WARP)
    geometry = Geometry((WARP, 1, 1), (1, 1, 1), width, min(routine.pace.row, width))
    module, function = parse(_NO_KERNEL), routine.function.copy()
    variant = abi.Variant(geometry.block)
    binding = Binding(module, module.functions["routine"], variant, geometry, [])
    simplify(function)
    shapes = prepare(function, binding).shapes
    values = _RoutineValues(unit := Unit(), shapes, geometry, isa, is_hot=True)
    control = Control(shapes.flows[0], values, Statements(values, binding, _Unscheduled()))
    values.each_gang(partial(control.emit, values.masks.full))
    formals = [f"ptr {CONTEXT}", "i64 %site", "i64 %argument.results"]
    formals += [f"{type_} %argument.{n}" for n, type_ in enumerate(parameter_types(routine))]
    signature = f"void @{symbol_of(routine)}({', '.join(formals)}) null_pointer_is_valid"
    values.writer.finish(signature, "ret void")
    return unit


def images_of(
    routines: Iterable[Routine], isa: target.InstructionSet, assemble: Callable[[Unit], Image]
) -> list[Image]:
    """Of these and of all that they call, each after those that it needs."""

    def build(routine: Routine) -> bytes:
        unit = _define(routine, isa)
        return marshal.dumps([*images_of(unit.routines.values(), isa, assemble), assemble(unit)])

    images: list[Image] = []
    for routine in routines:
        tools = cache.fingerprint("ssa", "cpu", "native")
        key, make = (
            cache.key(routine.identity, isa.name, host.identity(), tools),
            partial(build, routine),
        )
        stored = remembered("routines", key, make)
        images += [image for image in marshal.loads(stored) if image not in images]
    return images
