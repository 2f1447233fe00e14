"""The instructions that compute."""

from __future__ import annotations

from lanewise.sass.lifter.kernel import Kernel, Unliftable, lifts, lowered, modifiers
from lanewise.sass.syntax import PT, Instruction, Operand

_MODES = ("RM", "RP", "RZ")
_LOGIC = ("AND", "OR", "XOR")
_RELATIONS = ("EQ", "NE", "LT", "LE", "GT", "GE")
_WHOLE = {"TRUNC": ".rzi", "FLOOR": ".rmi", "CEIL": ".rpi"}
_INTEGERS = ("S32", "U32", "S64", "U64")
_UNIT = {"RCP": "rcp", "SQRT": "sqrt", "RSQ": "rsqrt", "EX2": "ex2", "LG2": "lg2", "SIN": "sin",
         "COS": "cos", "TANH": "tanh", "RCP64H": "rcp", "RSQ64H": "rsqrt"}  # fmt: skip
_TURNS_A_RADIAN = "0f3E22F983"


def _rounding(instruction: Instruction) -> str:
    return lowered(instruction, "rm", "rp", "rz") or ".rn"


def _one_of(instruction: Instruction, choices: tuple[str, ...], default: str) -> str:
    return next(filter(instruction.has, choices), default).lower()


def _holder(type: str) -> str:
    return "b64" if type.endswith("64") else "b32"


def _require_unused(*operands: Operand) -> None:
    if any(operand.values[0] != PT for operand in operands):
        raise Unliftable


@lifts("MOV", "UMOV", "ULDC")
def move(k: Kernel, instruction: Instruction, d: Operand, a: Operand) -> None:
    k.write(d, *k.words(a, 2 if modifiers(instruction, "64") else 1))


def _add(k: Kernel, outputs: list[Operand], terms: list[str], carries: list[str]) -> None:
    """`outputs` are the sum and any carry. A term has 64 bits if it may itself carry."""
    d, *flags = outputs
    terms = terms + [k.make("selp.b32", 1, 0, carry) for carry in carries]
    total, *others = (t if t.startswith("%d") else k.wide("cvt.u64.u32", t) for t in terms)
    for term in others:
        total = k.wide("add.u64", total, term)
    low, high = k.split(total)
    _require_unused(*flags[1:])
    k.write(d, low)
    for flag in flags[:1]:
        k.write(flag, k.test("setp.ne.u32", high, 0))


def _sort(operands: tuple[Operand, ...]) -> tuple[list[Operand], list[Operand], list[Operand]]:
    """The sum with its carries out, the sources, and the carries in."""
    first = next(at for at, operand in enumerate(operands) if at and operand.kind != "P")
    sources = [operand for operand in operands[first:] if operand.kind != "P"]
    return list(operands[:first]), sources, list(operands[first + len(sources) :])


@lifts("IADD3")
def add_three(k: Kernel, instruction: Instruction, *operands: Operand) -> None:
    modifiers(instruction, "X")
    outputs, sources, carries = _sort(operands)
    if len(outputs) == 1 and not carries:
        a, b, c = map(k.word, sources)
        return k.write(outputs[0], k.make("add.u32", k.make("add.u32", a, b), c))
    terms = [
        k.wide("sub.u64", 1 << 32, k.wide("cvt.u64.u32", k.raw(x)))
        if x.prefix == "-"
        else k.word(x)
        for x in sources
    ]
    return _add(k, outputs, terms, list(map(k.truth, carries)))


@lifts("LEA")
def add_scaled(k: Kernel, instruction: Instruction, *operands: Operand) -> None:
    modifiers(instruction, "HI", "X")
    outputs, (a, b, *high, count), carries = _sort(operands)
    if instruction.has("HI"):
        scaled = k.make("shf.l.wrap.b32", k.word(a), k.word(high[0]), k.word(count))
    else:
        scaled = k.make("shl.b32", k.word(a), k.word(count))
    _add(k, outputs, [scaled, k.word(b)], list(map(k.truth, carries)))


@lifts("IMAD")
def multiply_add(
    k: Kernel, instruction: Instruction, d: Operand, a: Operand, b: Operand, c: Operand
) -> None:
    if "WIDE" not in modifiers(instruction, "WIDE", "U32"):
        return k.write(d, k.make("mad.lo.u32", k.word(a), k.word(b), k.word(c)))
    type = _one_of(instruction, ("U32",), "S32")
    return k.write(d, k.wide(f"mad.wide.{type}", k.word(a), k.word(b), k.number(c, "s64")))


@lifts("IDP")
def dot_product(k: Kernel, instruction: Instruction, d: Operand, *sources: Operand) -> None:
    *shape, a, b = instruction.modifiers.lower().split(".")[1:]
    k.write(d, k.make(f"dp{'.'.join(shape)}.{a[0]}32.{b[0]}32", *map(k.word, sources)))


@lifts("IABS", "POPC", "BREV", "FLO", "PRMT")
def plain(k: Kernel, instruction: Instruction, d: Operand, *sources: Operand) -> None:
    names = {"IABS": "abs.s32", "POPC": "popc.b32", "BREV": "brev.b32", "FLO.U32": "bfind.u32",
             "PRMT": "prmt.b32"}  # fmt: skip
    first, *rest = map(k.word, sources)
    k.write(d, k.make(names[instruction.opcode + instruction.modifiers], first, *rest[::-1]))


@lifts("VIMNMX", "IMNMX")
def extreme(
    k: Kernel, instruction: Instruction, d: Operand, a: Operand, b: Operand, least: Operand
) -> None:
    type = "u32" if modifiers(instruction, "U32") else "s32"
    _require_unused(least)
    k.write(d, k.make(f"{'max' if least.prefix else 'min'}.{type}", k.word(a), k.word(b)))


@lifts("VABSDIFF")
def distance(
    k: Kernel, instruction: Instruction, d: Operand, a: Operand, b: Operand, c: Operand
) -> None:
    type = "u32" if modifiers(instruction, "U32") else "s32"
    k.write(d, k.make(f"sad.{type}", *map(k.word, (a, b, c))))


@lifts("SHF", "USHF")
def funnel_shift(
    k: Kernel, instruction: Instruction, d: Operand, low: Operand, count: Operand, high: Operand
) -> None:
    modifiers(instruction, "L", "R", "W", "HI", *_INTEGERS)
    type = _one_of(instruction, _INTEGERS, "")
    width, amount = int(type[1:]), k.word(count)
    amount = (
        k.make("and.b32", amount, width - 1)
        if instruction.has("W")
        else k.make("min.u32", amount, width)
    )
    name = "shl.b64" if instruction.has("L") else f"shr.{type[0]}64"
    shifted = k.wide(name, k.join(k.word(low), k.word(high)), amount)
    k.write(d, k.split(shifted)[instruction.has("HI")])


@lifts("LOP3")
def logic(k: Kernel, _: Instruction, *operands: Operand) -> None:
    *flags, d, a, b, c, table, other = operands
    result = k.make("lop3.b32", k.word(a), k.word(b), k.word(c), table.values[0])
    for flag in flags:
        k.write(flag, k.test("setp.ne.or.u32", result, 0, k.truth(other)))
    k.write(d, result)


@lifts("PLOP3")
def predicate_logic(
    k: Kernel, _: Instruction, d: Operand, second: Operand, *sources: Operand
) -> None:
    _require_unused(second)
    words = [k.make("selp.b32", -1, 0, k.truth(source)) for source in sources[:3]]
    k.write(d, k.test("setp.ne.u32", k.make("lop3.b32", *words, sources[3].values[0]), 0))


@lifts("SEL")
def choose(k: Kernel, _: Instruction, d: Operand, a: Operand, b: Operand, test: Operand) -> None:
    k.write(d, k.make("selp.b32", k.word(a), k.word(b), k.truth(test)))


@lifts("P2R")
def pack_predicates(
    k: Kernel, instruction: Instruction, d: Operand, _: Operand, rest: Operand, mask: Operand
) -> None:
    modifiers(instruction)
    word = k.word(rest)
    for bit in (bit for bit in range(PT) if int(mask.values[0]) >> bit & 1):
        word = k.make("bfi.b32", k.make("selp.b32", 1, 0, f"%P{bit}"), word, bit, 1)
    k.write(d, word)


@lifts("R2P")
def unpack_predicates(k: Kernel, _: Instruction, __: Operand, a: Operand, mask: Operand) -> None:
    for bit in (bit for bit in range(PT) if int(mask.values[0]) >> bit & 1):
        k.do("setp.ne.u32", f"%P{bit}", k.make("and.b32", k.word(a), 1 << bit), 0)


@lifts("ISETP")
def compare_integers(k: Kernel, instruction: Instruction, *operands: Operand) -> None:
    relation, *_ = modifiers(instruction, *_RELATIONS, *_LOGIC, "U32", "EX")
    d, second, a, b, other, *lower = operands
    _require_unused(second)
    x, y = k.word(a), k.word(b)
    truth = k.test(f"setp.{relation.lower()}.{_one_of(instruction, ('U32',), 'S32')}", x, y)
    if lower:  # where the high words are equal, the low words decide
        equal = k.test("setp.eq.u32", x, y)
        decided = k.test("and.pred", truth, k.test("not.pred", equal))
        truth = k.test("or.pred", decided, k.test("and.pred", equal, k.truth(lower[0])))
    k.write(d, k.test(f"{_one_of(instruction, _LOGIC, '')}.pred", truth, k.truth(other)))


@lifts("FSETP", "DSETP")
def compare_floats(k: Kernel, instruction: Instruction, *operands: Operand) -> None:
    unordered = (name + "U" for name in _RELATIONS)
    relation, *_ = modifiers(instruction, *_RELATIONS, *unordered, "NUM", "NAN", "FTZ", *_LOGIC)
    d, second, a, b, other = operands
    _require_unused(second)
    type = "f32" if instruction.opcode == "FSETP" else "f64"
    name = (
        f"setp.{relation.lower()}.{_one_of(instruction, _LOGIC, '')}{lowered(instruction, 'ftz')}"
    )
    k.write(d, k.test(f"{name}.{type}", k.number(a, type), k.number(b, type), k.truth(other)))


@lifts("FADD", "FMUL", "FFMA", "DADD", "DMUL", "DFMA")
def arithmetic(k: Kernel, instruction: Instruction, d: Operand, *sources: Operand) -> None:
    modifiers(instruction, "FTZ", "SAT", *_MODES)
    type = "f32" if instruction.opcode[0] == "F" else "f64"
    name = (
        instruction.opcode[1:].lower() + _rounding(instruction) + lowered(instruction, "ftz", "sat")
    )
    values = [k.number(source, type) for source in sources]
    k.write(d, k.make(f"{name}.{type}", *values, type=_holder(type)))


def _halves(
    k: Kernel, instruction: Instruction, sources: tuple[Operand, ...]
) -> tuple[str, list[str]]:
    type = "bf16x2" if instruction.has("BF16_V2") else "f16x2"
    return type, [k.number(source, type) for source in sources]


@lifts("HADD2", "HMUL2", "HFMA2")
def half_arithmetic(k: Kernel, instruction: Instruction, d: Operand, *sources: Operand) -> None:
    if instruction.modifiers == ".F32":
        if sources[0][1:3] != ((255,), "-") or sources[1][2:] != ("", ".H0_H0"):
            raise Unliftable
        return k.write(
            d, k.make("cvt.f32.f16", k.split(k.raw(sources[1]._replace(suffix="")), "b16")[0])
        )
    modifiers(instruction, "BF16_V2", "FTZ", "SAT", "RELU")
    type, values = _halves(k, instruction, sources)
    name = instruction.opcode[1:4].lower() + ".rn" + lowered(instruction, "ftz", "sat", "relu")
    return k.write(d, k.make(f"{name}.{type}", *values))


@lifts("FMNMX", "HMNMX2")
def float_extreme(
    k: Kernel, instruction: Instruction, d: Operand, a: Operand, b: Operand, least: Operand
) -> None:
    modifiers(instruction, "BF16_V2", "FTZ", "NAN", "XORSIGN")
    _require_unused(least)
    name = ("max" if least.prefix else "min") + lowered(instruction, "ftz", "NaN")
    if instruction.has("XORSIGN"):
        if a.prefix != "|" or b.prefix != "|":
            raise Unliftable
        name, a, b = name + ".xorsign.abs", a._replace(prefix=""), b._replace(prefix="")
    if instruction.opcode == "FMNMX":
        type, values = "f32", [k.number(a, "f32"), k.number(b, "f32")]
    else:
        type, values = _halves(k, instruction, (a, b))
    k.write(d, k.make(f"{name}.{type}", *values))


@lifts("MUFU")
def function_unit(k: Kernel, instruction: Instruction, d: Operand, a: Operand) -> None:
    function, *half = modifiers(instruction, *_UNIT, "F16", "BF16")
    name = _UNIT[function] + ".approx"
    if a.prefix and (half or function.endswith("64H")):
        raise Unliftable
    if function.endswith("64H"):
        whole = k.join(k.make("mov.b32", 0), k.raw(a))
        return k.write(d, k.split(k.wide(name + ".ftz.f64", whole))[1])
    if half:
        name += ".ftz" * ((function, *half) == ("EX2", "BF16")) + "." + half[0].lower()
        result = k.make(name, k.split(k.raw(a), "b16")[0], type="b16")
        return k.write(d, k.make("cvt.u32.u16", result))
    x = k.number(a, "f32")
    if function in ("SIN", "COS"):  # the least angle that PTX's instruction makes these turns of
        x = k.make("copysign.f32", x, k.make("div.rp.f32", k.make("abs.f32", x), _TURNS_A_RADIAN))
    return k.write(d, k.make(name + ".ftz" * (function != "TANH") + ".f32", x))


@lifts("F2I", "I2F", "I2FP", "FRND", "F2F")
def convert(k: Kernel, instruction: Instruction, d: Operand, a: Operand) -> None:
    found = modifiers(instruction, "FTZ", "NTZ", "F32", "F64", *_INTEGERS, *_WHOLE, *_MODES)
    integer, real = _one_of(instruction, _INTEGERS, "S32"), _one_of(instruction, ("F64",), "F32")
    mode = next((_WHOLE[name] for name in found if name in _WHOLE), ".rni")
    if instruction.opcode == "F2F":
        target, source = (name.lower() for name in found if name in ("F32", "F64"))
        mode = _rounding(instruction) if target == "f32" else ""
    elif instruction.opcode.startswith("I"):
        target, source, mode = real, integer, _rounding(instruction)
    else:
        target, source = integer if instruction.opcode == "F2I" else real, real
    name = f"cvt{mode}{lowered(instruction, 'ftz')}.{target}.{source}"
    k.write(d, k.make(name, k.number(a, source), type=_holder(target)))


@lifts("F2FP")
def pack_halves(k: Kernel, instruction: Instruction, d: Operand, *sources: Operand) -> None:
    if len(sources) == 1:
        _, type, _ = modifiers(instruction, "F16", "E4M3", "E5M2", "UNPACK_B")
        half = k.split(k.raw(sources[0]._replace(suffix="")), "b16")[".H1" in sources[0].suffix]
        return k.write(d, k.make(f"cvt.rn.f16x2.{type.lower()}x2", half))
    a, b = sources
    modifiers(instruction, "SATFINITE", "RELU", "F16", "BF16", "F32", "PACK_AB", "RZ")
    name = f"cvt{_rounding(instruction)}{lowered(instruction, 'relu', 'satfinite')}"
    type = _one_of(instruction, ("BF16",), "F16")
    return k.write(d, k.make(f"{name}.{type}x2.f32", k.number(a, "f32"), k.number(b, "f32")))
