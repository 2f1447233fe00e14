"""Correctly rounded float arithmetic, in every format."""

from __future__ import annotations

from collections.abc import Callable

from lanewise.ssa.build import (
    eq,
    fabs,
    fadd,
    fcmp,
    fdiv,
    fma,
    fmax,
    fmin,
    fmul,
    fneg,
    fsqrt,
    fsub,
    ne,
    real,
    select,
    ult,
)
from lanewise.ssa.ir import Value
from lanewise.ssa.meanings import meaning, rounding
from lanewise.ssa.meanings.formats import (
    BF16,
    F16,
    F64,
    FORMATS,
    Format,
    canonical,
    each,
    flush,
    holds_nan,
    narrow,
    rectify,
    saturate,
    widen,
)
from lanewise.ssa.meanings.rounding import Rounded, is_nan, magnitude_below
from lanewise.ssa.translate import Statement

# What an out-of-bounds tensor copy fills in, and `fma.oob` looks for.
OUT_OF_BOUNDS_NAN = 0x7FF7

_OPERATIONS: dict[str, tuple[Callable[..., Value], Callable[..., Rounded]]] = {
    "add": (fadd, rounding.add),
    "sub": (fsub, rounding.subtract),
    "mul": (fmul, rounding.multiply),
    "fma": (fma, rounding.multiply_add),
    "div": (fdiv, rounding.divide),
    "sqrt": (fsqrt, rounding.square_root),
}


def elementwise(statement: Statement, compute: Callable[..., Value], *operands: Value) -> Value:
    """Applies `compute` to each element of the operands, flushed if the statement says `.ftz`."""
    format = FORMATS[statement.types[-1]]

    def apply(*elements: Value) -> Value:
        flushes = statement.has("ftz")
        return compute(*(flush(element, format) if flushes else element for element in elements))

    return each(format.bits, apply, *operands)


def _rounded(name: str, mode: str, operands: list[Value]) -> Value:
    nearest, with_sides = _OPERATIONS[name]
    if mode == "rn":
        return nearest(*operands)
    sides = with_sides(*operands)
    result = sides.toward(mode)
    if mode == "rm" and name in ("add", "sub", "fma"):
        # Rounding down, an exact zero is negative unless both terms are +0.
        *factors, last = operands
        signs = factors[0] ^ factors[1] if name == "fma" else factors[0]
        signs |= ~last if name == "sub" else last
        return select(eq(sides.value, 0) & ~sides.too_small, signs & 1 << result.bits - 1, result)
    return result


def calculate(name: str, format: Format, operands: list[Value], mode: str = "rn") -> Value:
    """An f32 or f64 that `narrow` takes to the correctly rounded result."""
    wide = [widen(operand, format) for operand in operands]
    if name == "fma" and format in (F16, BF16):
        return rounding.multiply_add_short(*wide, may_overflow=format == BF16).toward("odd")
    # The other operations can safely be rounded twice, as f32 has over twice the precision.
    return _rounded(name, mode, wide)


def _underflows(name: str, format: Format, operands: list[Value], mode: str) -> Value | None:
    """Whether `.ftz` flushes the result, where that differs from its being subnormal.

    The card decides after rounding to full precision, so some results that would round up to the
    least normal number are flushed. Twice the result has that precision.
    """
    if name not in ("mul", "fma", "div"):
        return None
    if format == F16:
        return magnitude_below(calculate(name, F16, operands), 2.0**-14 * (1 - 2.0**-12))
    doubled = [x if index == 1 else fadd(x, x) for index, x in enumerate(operands)]
    return magnitude_below(_rounded(name, mode, doubled), 2.0**-125)


def arithmetic(statement: Statement, name: str, *operands: Value) -> Value:
    format, mode = FORMATS[statement.type], statement.choice(rounding.MODES, "rn")

    def compute(*elements: Value) -> Value:
        result = calculate(name, format, list(elements), mode)
        if statement.has("sat"):
            result = saturate(result)
        result = narrow(result, format)
        if statement.has("ftz"):
            tiny = _underflows(name, format, list(elements), mode)
            result = canonical(flush(result, format, tiny))
        if statement.has("relu"):
            result = rectify(result, format)
        if statement.has("oob"):
            for factor in elements[:2]:
                result = select(eq(factor & format.nan, OUT_OF_BOUNDS_NAN), 0, result)
        return result

    return elementwise(statement, compute, *operands)


def reciprocal(statement: Statement, a: Value) -> Value:
    return arithmetic(statement, "div", real(1, a.bits), a)


def extreme(name: str, format: Format, a: Value, b: Value) -> Value:
    """`min` or `max`, ignoring one NaN."""
    result = (fmin if name == "min" else fmax)(widen(a, format), widen(b, format))
    return (
        select(is_nan(result), b | F64.quiet, result) if format == F64 else narrow(result, format)
    )


def minimum_or_maximum(statement: Statement, *operands: Value) -> Value:
    format = FORMATS[statement.type]
    if len(operands) > 2:
        raise statement.unsupported(f"`{statement.opcode}` of three operands")

    def compute(a: Value, b: Value) -> Value:
        if statement.has("abs"):
            a, b = a & format.nan, b & format.nan
        result = extreme(statement.opcode, format, a, b)
        if statement.has("NaN"):
            return select(holds_nan(a, format) | holds_nan(b, format), format.nan, result)
        return result

    def with_sign(result: Value, signs: Value) -> Value:
        return select(holds_nan(result, format), result, result | signs & format.sign)

    result = elementwise(statement, compute, *operands)
    if statement.has("xorsign"):
        return each(format.bits, with_sign, result, operands[0] ^ operands[1])
    return result


def change_sign(statement: Statement, operand: Value) -> Value:
    format, negates = FORMATS[statement.type], statement.opcode == "neg"

    def compute(a: Value) -> Value:
        if format.bits == 16:
            changed = a ^ format.sign if negates else a & format.nan
            return select(holds_nan(a, format), format.nan, changed)
        changed = fneg(a) if negates else fabs(a)
        return (
            select(is_nan(a), a | F64.quiet, changed) if format == F64 else narrow(changed, format)
        )

    return elementwise(statement, compute, operand)


@meaning("copysign")
def copy_sign(statement: Statement, sign: Value, magnitude: Value) -> Value:
    format = FORMATS[statement.type]
    return sign & format.sign | magnitude & format.nan


@meaning("testp")
def classify(statement: Statement, a: Value) -> Value:
    format = FORMATS[statement.type]
    if statement.has("number", "notanumber"):
        return ~is_nan(a) if statement.has("number") else is_nan(a)
    if statement.has("infinite"):
        return fcmp("oeq", fabs(a), real(float("inf"), a.bits))
    if statement.has("finite"):
        return rounding.is_finite(a)
    subnormal = ult(a & format.nan, format.least_normal) & ne(a & format.nan, 0)
    return subnormal if statement.has("subnormal") else rounding.is_finite(a) & ~subnormal
