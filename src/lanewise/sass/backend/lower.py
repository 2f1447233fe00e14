"""Expands the core operations that are no single instruction, or that the card spells otherwise."""

from __future__ import annotations

from collections.abc import Callable

from lanewise.sass.backend import routines
from lanewise.sass.backend.native import exchange, machine
from lanewise.sass.backend.overlay import conversions
from lanewise.sass.backend.overlay.memory import SYSTEM_SCOPE
from lanewise.sass.backend.overlay.warp import SHUFFLE
from lanewise.sass.backend.target import Refusal
from lanewise.ssa.build import (
    emit,
    eq,
    fcmp,
    fneg,
    load,
    pack,
    resize,
    select,
    slt,
    store,
    ult,
    unpack,
)
from lanewise.ssa.builder import Cell, expand, loop
from lanewise.ssa.graph import sort_blocks
from lanewise.ssa.ir import Function, Value, constant, given
from lanewise.ssa.meanings.rounding import is_nan
from lanewise.ssa.operations import Atomic

_ATOMIC_SPACES = ("global", "shared", "generic")
_ROUNDINGS = {"rint": "", "trunc": ".TRUNC", "floor": ".FLOOR", "ceil": ".CEIL"}
_INTEGER_ATOMICS = {
    "add": "ADD", "and": "AND", "or": "OR", "xor": "XOR", "exch": "EXCH", "cas": "CAS",
    "inc": "INC", "dec": "DEC", "umin": "MIN", "umax": "MAX", "smin": "MIN.S", "smax": "MAX.S",
}  # fmt: skip
_GLOBAL_FLOAT_ATOMICS = {
    "global.add.f32": "ADD.F32.FTZ.RN",
    "global.add.f64": "ADD.F64.RN",
    "add.f16x2": "ADD.F16x2.RN",
    "add.bf16x2": "ADD.BF16x2.RN",
}


def atomic_modifiers(kind: Atomic, bits: int) -> str | None:
    """None if the card lacks this atomic."""
    name = kind.name.removesuffix(SYSTEM_SCOPE)
    if kind.space == "global" and name in _GLOBAL_FLOAT_ATOMICS:
        return _GLOBAL_FLOAT_ATOMICS[name]
    if name not in _INTEGER_ATOMICS or bits < 32 or kind.space not in _ATOMIC_SPACES:
        return None
    if kind.space != "global" and bits > 32 and name not in ("cas", "exch"):
        return None
    spelling = _INTEGER_ATOMICS[name]
    return f"{spelling}{bits}" if spelling.endswith(".S") else spelling + f".{bits}" * (bits > 32)


def _replay(function: Function, arguments: list[Value]) -> list[Value]:
    """Builds the body of a function of one block again, here."""
    known = {given("argument", item.bits, index): item for index, item in enumerate(arguments)}
    *steps, end = function.blocks[0].body
    for step in steps:
        args = [known.get(arg, arg) for arg in step.args]
        known[step] = emit(step.op, step.bits, *args, attr=step.attr)
    return [known.get(arg, arg) for arg in end.args]


def _atomic(value: Value, address: Value, *operands: Value) -> Value | None:
    """What the card lacks is a loop of compare-and-swap on the word that holds the element."""
    kind = value.attr
    if atomic_modifiers(kind, value.bits):
        return None
    if kind.space == "local":
        old = load("local", address, value.bits)
        store("local", address, *_replay(kind.update, [old, *operands]))
        return old
    if kind.space not in _ATOMIC_SPACES:
        raise Refusal(value.site)
    bits = max(value.bits, 32)
    shift = resize(address & 3, bits) << 3 if value.bits < 32 else constant(0, bits)
    address = address & -4 if value.bits < 32 else address
    swap = kind._replace(name="cas" + SYSTEM_SCOPE * kind.name.endswith(SYSTEM_SCOPE))
    seen = Cell(load(kind.space, address, bits, volatile=True))
    with loop() as leave_if:
        expected = seen.value
        (new,) = _replay(kind.update, [resize(expected >> shift, value.bits), *operands])
        kept = expected & ~((1 << value.bits) - 1 << shift)
        wanted = kept | resize(new, bits) << shift
        seen.value = emit("atomic", bits, address, expected, wanted, attr=swap)
        leave_if(eq(seen.value, expected))
    return resize(seen.value >> shift, value.bits)


def expand_atomics(function: Function) -> None:
    _apply(function, {"atomic": _atomic})


def _divide(value: Value, a: Value, b: Value) -> Value:
    signed, bits = value.op[0] == "s", max(value.bits, 32)
    routine = routines.divide_signed if signed else routines.divide_unsigned
    results = routine(resize(a, bits, signed), resize(b, bits, signed))
    return resize(results[value.op.endswith("rem")], value.bits)


def _integer_extreme(value: Value, a: Value, b: Value) -> Value | None:
    if value.bits <= 32:
        return None
    less = (slt if value.op[0] == "s" else ult)(a, b)
    return select(less, a, b) if value.op.endswith("min") else select(less, b, a)


def _distance(value: Value, a: Value, b: Value) -> Value | None:
    """LLVM writes the distance between two bytes as the larger less the smaller."""
    if value.bits > 32 or (a.op, b.op) != ("umax", "umin") or set(a.args) != set(b.args):
        return None
    distance = machine("VABSDIFF.U32 {d}, {r}, {r}, RZ", 32, *(resize(x, 32) for x in a.args))
    distance.ceiling = a.ceiling
    return resize(distance, value.bits)


def _float_extreme(value: Value, a: Value, b: Value) -> Value:
    least = value.op == "fmin"
    if value.bits == 32:
        return machine(f"FMNMX {{d}}, {{g}}, {{f}}, {'PT' if least else '!PT'}", 32, a, b)
    first = fcmp("olt" if least else "ogt", a, b) | is_nan(b)
    return select(fcmp("oeq", a, b), a | b if least else a & b, select(first, a, b))


def _count_bits(value: Value, a: Value) -> Value:
    words = unpack(resize(a, max(a.bits, 32)), 32)
    if value.op == "bitreverse":
        mirrored = pack([machine("BREV {d}, {r}", 32, word) for word in reversed(words)])
        return resize(mirrored >> mirrored.bits - a.bits, a.bits)
    if value.op == "popcount":
        count = sum((machine("POPC {d}, {r}", 32, word) for word in words), constant(0, 32))
    else:
        highest = machine("FLO.U32 {d}, {r}", 32, words[0])
        for word in words[1:]:
            highest = select(eq(word, 0), highest, machine("FLO.U32 {d}, {r}", 32, word) + 32)
        count = a.bits - 1 - highest
    return resize(count, a.bits)


def _convert(value: Value, a: Value) -> Value:
    if a.bits == 16:
        return machine("HADD2.F32 {d}, -RZ, {r}.H0_H0", 32, resize(a, 32))
    if value.bits == 16:
        return resize(machine("F2FP.F16.F32.PACK_AB {d}, RZ, {r}", 32, a), 16)
    return machine(f"F2F.F{value.bits}.F{a.bits} {{d}}, {{r}}", value.bits, a)


def _to_integer(value: Value, a: Value) -> Value:
    target = f"{'u' if value.op.endswith('unsigned') else 's'}{value.bits}"
    return machine(conversions.float_to_integer(target, f"f{a.bits}", ".TRUNC"), value.bits, a)


def _to_float(value: Value, a: Value) -> Value:
    a = resize(a, max(a.bits, 32), value.op[0] == "s")
    text = conversions.integer_to_float(f"f{value.bits}", f"{value.op[0]}{a.bits}")
    return machine(text, value.bits, a)


def _round(value: Value, a: Value) -> Value:
    name = f"FRND{'.F64' * (a.bits == 64)}{_ROUNDINGS[value.attr]}"
    return machine(name + " {d}, {r}", a.bits, a)


def _arithmetic(value: Value, *args: Value) -> Value:
    if value.op == "fsub":
        args = args[0], fneg(args[1])
    name = {"fmul": "MUL", "fma": "FMA"}.get(value.op, "ADD")
    text = f"{'F' if value.bits == 32 else 'D'}{name} {{d}}, {{g}}" + ", {f}" * (len(args) - 1)
    return machine(text, value.bits, *args)


def _exchange(value: Value, mask: Value, *args: Value) -> Value | None:
    """A shuffle moves one word."""
    if value.attr != SHUFFLE or value.bits == 32:
        return None
    words = unpack(resize(args[0], max(value.bits, 32)), 32)
    return resize(pack([exchange(SHUFFLE, 32, mask, word, args[1]) for word in words]), value.bits)


_Lowering = Callable[..., Value | None]
_ROUTINES: dict[str, _Lowering] = {
    **dict.fromkeys(("udiv", "urem", "sdiv", "srem"), _divide),
    "fdiv": lambda _, a, b: routines.divide_floats(a, b),
    "fsqrt": lambda _, x: routines.square_root(x),
}
_INSTRUCTIONS: dict[str, _Lowering] = {
    **dict.fromkeys(("umin", "umax", "smin", "smax"), _integer_extreme),
    **dict.fromkeys(("fmin", "fmax"), _float_extreme),
    **dict.fromkeys(("popcount", "clz", "bitreverse"), _count_bits),
    **dict.fromkeys(("float_to_signed", "float_to_unsigned"), _to_integer),
    **dict.fromkeys(("signed_to_float", "unsigned_to_float"), _to_float),
    **dict.fromkeys(("fadd", "fsub", "fmul", "fma"), _arithmetic),
    **dict.fromkeys(("fconvert", "fconvert_payload"), _convert),
    "fround": _round,
    "sub": _distance,
    "exchange": _exchange,
}


def _apply(function: Function, lowerings: dict[str, _Lowering]) -> None:
    if function.has(lowerings):
        expand(function, lambda value: lowerings[value.op](value, *value.args), lowerings)
        sort_blocks(function)


def expand_routines(function: Function) -> None:
    _apply(function, _ROUTINES)


def choose_instructions(function: Function) -> None:
    _apply(function, _INSTRUCTIONS)
