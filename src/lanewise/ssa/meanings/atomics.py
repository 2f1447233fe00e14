"""Atomic operations and fences."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from lanewise.ssa.build import emit, eq, fadd, select, smax, smin, ult, umax, umin
from lanewise.ssa.builder import expression
from lanewise.ssa.ir import Function, Value
from lanewise.ssa.meanings import meaning
from lanewise.ssa.meanings.bitwise import LOGIC
from lanewise.ssa.meanings.floating import calculate, extreme
from lanewise.ssa.meanings.formats import F32, FORMATS, Format, canonical, each, flush, narrow
from lanewise.ssa.meanings.memory import space_of
from lanewise.ssa.meanings.rounding import is_nan
from lanewise.ssa.operations import Atomic
from lanewise.ssa.translate import Pointer, Statement

OPERATIONS = ("add", "and", "or", "xor", "exch", "cas", "inc", "dec", "min", "max")
INTEGER_UPDATES: dict[str, Callable[..., Value]] = {
    **LOGIC,
    "add": lambda old, a: old + a,
    "exch": lambda _, a: a,
    "cas": lambda old, expected, new: select(eq(old, expected), new, old),
    "inc": lambda old, limit: select(ult(old, limit), old + 1, 0),
    "dec": lambda old, limit: select(ult(old - 1, limit), old - 1, limit),
    "umin": umin,
    "umax": umax,
    "smin": smin,
    "smax": smax,
}


def integer_update_name(operation: str, type_name: str) -> str:
    return type_name[0] + operation if operation in ("min", "max") else operation


@cache
def _update(operation: str, type_name: str, widths: tuple[int, ...]) -> tuple[str, Function]:
    if type_name not in FORMATS:
        name = integer_update_name(operation, type_name)
        return name, expression(widths, INTEGER_UPDATES[name])
    format = FORMATS[type_name]

    def combine(old: Value, a: Value) -> Value:
        if operation == "add":
            return narrow(calculate("add", format, [old, a]), format)
        return extreme(operation, format, old, a)

    return f"{operation}.{type_name}", expression(widths, lambda *x: each(format.bits, combine, *x))


@cache
def _global_add(format: Format, generic: bool) -> Function:
    """Global memory has adders of its own: for f32 they flush, for f64 they leave a NaN as it is.

    With a generic address, a last operand says that the memory is shared after all.
    """

    def update(old: Value, a: Value, *shared: Value) -> Value:
        if format == F32:
            total = canonical(flush(fadd(flush(old, F32), flush(a, F32)), F32))
        else:
            total = select(is_nan(a), a, select(is_nan(old), old, fadd(old, a)))
        return select(shared[0], canonical(fadd(old, a)), total) if shared else total

    return expression((format.bits, format.bits, *[1] * generic), update)


def atomic(space: str, address: Value, operation: str, type_name: str, *operands: Value) -> Value:
    """Applies one of OPERATIONS to one element, and gives what was there."""
    bits = operands[0].bits
    if operation == "add" and type_name in ("f32", "f64") and space != "shared":
        name = f"global.add.{type_name}"
        update = _global_add(FORMATS[type_name], space == "generic")
        if space == "generic":
            operands = (*operands, emit("in_space", 1, address, attr="shared"))
    else:
        name, update = _update(operation, type_name, (bits,) * (len(operands) + 1))
    return emit("atomic", bits, address, *operands, attr=Atomic(space, name, update))


@meaning("atom", "red")
def read_modify_write(
    statement: Statement, pointer: Pointer, first: Value | list[Value], *rest: Value
) -> list[Value]:
    space, operation = space_of(statement, pointer), statement.choice(OPERATIONS)
    others = rest[: operation == "cas"]  # any other is a cache policy
    size = statement.bits // 8
    return [
        atomic(space, pointer.address + index * size, operation, statement.type, element, *others)
        for index, element in enumerate(first if isinstance(first, list) else [first])
    ]


@meaning("membar", "fence", reads_operands=True)
def fence(statement: Statement) -> None:
    """One worker runs all of a block, and no proxy keeps a copy of memory."""
    if statement.has("gl", "gpu", "sys", "cluster"):
        emit("fence", 0)
