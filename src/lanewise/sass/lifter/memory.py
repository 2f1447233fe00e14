"""Loads, stores, atomics and fences."""

from __future__ import annotations

from lanewise.sass.backend.target import VARIABLE_BANK
from lanewise.sass.lifter.kernel import SHARED, Kernel, Unliftable, lifts, modifiers, vector
from lanewise.sass.lifter.system import SYSTEM_FUNCTIONS
from lanewise.sass.syntax import Instruction, Operand, padded_values

_OFFSET_BITS = 0xFFFFFF  # of a shared address
_SPACES = {"G": ".global", "S": ".shared", "L": ".local", "": ""}
_SIZES = {"U8": "u8", "S8": "s8", "U16": "u16", "S16": "s16", "64": "v2.b32", "128": "v4.b32"}
_HINTS = ("E", "CONSTANT", "STRONG", "SM", "GPU", "SYS")
_ATOMICS = ("ADD", "AND", "OR", "XOR", "EXCH", "CAS", "INC", "DEC", "MIN", "MAX")
_ATOMIC_TYPES = {"S32": "s32", "S64": "s64", "64": "u64", "128": "b128", "F32": "f32", "F64": "f64",
                 "F16x2": "noftz.f16x2", "BF16x2": "noftz.bf16x2"}  # fmt: skip


def generic(k: Kernel, pointer: str) -> str:
    """The virtual device spaces the blocks of a cluster otherwise, so those are mapped."""
    if not k.makes_shared_pointers:
        return pointer
    (low, high), window = k.split(pointer), k.window("shared")
    place = k.wide("add.u64", window, k.wide("cvt.u64.u32", k.make("and.b32", low, _OFFSET_BITS)))
    mapped = k.wide("mapa.u64", place, k.make("shr.u32", low, 24))
    return k.wide("selp.b64", mapped, pointer, k.test("setp.eq.u32", high, k.split(window)[1]))


def _pointer(k: Kernel, base: object) -> str:
    return k.join(k.register("R", base), k.register("R", base, 1))


def shared_word(k: Kernel, operand: Operand) -> str:
    """The sum of an address of 32 bits."""
    base, *uniform, offset = padded_values(operand)
    word = k.make("add.u32", k.register("R", base), offset)
    return k.make("add.u32", word, k.register("UR", uniform[0])) if uniform else word


def _moved(k: Kernel, word: str) -> str:
    return k.make("add.u32", word, k.make("sub.u32", SHARED, k.target.shared_start))


def in_cluster(k: Kernel, word: str) -> str:
    """A shared address whose top byte may name any block."""
    place = _moved(k, k.make("and.b32", word, _OFFSET_BITS))
    return f"[{k.make('mapa.shared::cluster.u32', place, k.make('shr.u32', word, 24))}]"


def address(k: Kernel, operand: Operand, space: str) -> str:
    *_, base, offset = padded_values(operand)
    if ".U32" in operand.kind or ("UR" in operand.kind.rpartition("[")[2] and space != ".shared"):
        raise Unliftable
    if space == ".global":
        return f"[{_pointer(k, base)}+{offset}]"
    if not space:
        return f"[{generic(k, k.wide('add.u64', _pointer(k, base), offset))}]"
    start = shared_word(k, operand)
    if (
        space == ".shared" and k.target.is_hopper
    ):  # as on the card, the top byte is this block's rank
        start = k.make(
            "sub.u32", start, k.make("shl.b32", k.make("mov.u32", "%cluster_ctarank"), 24)
        )
    return f"[{_moved(k, start) if space == '.shared' else start}]"


def _shape(instruction: Instruction) -> tuple[str, int]:
    """The end of the PTX instruction's name, and how many registers it moves."""
    found = modifiers(instruction, *_SIZES, *_HINTS)
    type = next((_SIZES[name] for name in found if name in _SIZES), "b32")
    return type, int(type[1]) if type[0] == "v" else 1


def _access(k: Kernel, instruction: Instruction, place: Operand) -> tuple[str, str, int]:
    (type, count), space = _shape(instruction), _SPACES[instruction.opcode[2:]]
    # Nothing in the bits tells a volatile shared access from another.
    volatile = ".volatile" * (instruction.has("STRONG") or (space == ".shared" and k.polls))
    return f"{volatile}{space}.{type}", address(k, place, space), count


@lifts("LD", "LDG", "LDS", "LDL")
def load(k: Kernel, instruction: Instruction, d: Operand, place: Operand) -> None:
    name, at, count = _access(k, instruction, place)
    words = [k.fresh() for _ in range(count)]
    k.do("ld" + name, vector(words), at)
    k.write(d, *words)


@lifts("ST", "STG", "STS", "STL")
def store(k: Kernel, instruction: Instruction, place: Operand, data: Operand) -> None:
    name, at, count = _access(k, instruction, place)
    k.do("st" + name, at, vector(k.words(data, count)))


@lifts("LDC")
def load_constant(k: Kernel, instruction: Instruction, d: Operand, place: Operand) -> None:
    (type, count), (bank, base, offset) = _shape(instruction), map(int, padded_values(place))
    if bank not in (0, VARIABLE_BANK):
        if k.addresses[offset] not in SYSTEM_FUNCTIONS:
            raise Unliftable
        k.callee = k.addresses[offset]
        return
    first = 0 if bank else k.target.parameters
    start = k.wide("cvt.u64.u32", k.make("add.u32", k.register("R", base), offset - first))
    words = [k.fresh() for _ in range(count)]
    k.do(f"ld.{'const' if bank else 'param'}.{type}", vector(words), f"[{start}]")
    k.write(d, *words)


@lifts("ATOM", "ATOMG", "ATOMS", "REDG", "RED")
def atomic(k: Kernel, instruction: Instruction, *operands: Operand) -> None:
    found = modifiers(instruction, *_ATOMICS, *_ATOMIC_TYPES, *_HINTS, "FTZ", "RN")
    operation = next(name for name in found if name in _ATOMICS).lower()
    type = next((_ATOMIC_TYPES[name] for name in found if name in _ATOMIC_TYPES), "u32")
    if type == "b128":
        raise Unliftable
    if operation in ("and", "or", "xor", "exch", "cas"):
        type = "b" + type[1:]
    at = next(index for index, operand in enumerate(operands) if "[" in operand.kind)
    space = {"ATOMS": ".shared", "ATOM": ""}.get(instruction.opcode, ".global")
    is_wide = type.endswith("64")
    values = [k.pair(data) if is_wide else k.word(data) for data in operands[at + 1 :]]
    name, place = f"atom{space}.{operation}.{type}", address(k, operands[at], space)
    old = k.make(name, place, *values, type="b64" if is_wide else "b32")
    if at:
        k.write(operands[at - 1], old)


@lifts("QSPC")
def query_space(
    k: Kernel, instruction: Instruction, d: Operand, _: Operand, place: Operand
) -> None:
    pointer = address(k, place, "")[1:-1]
    k.write(d, k.test(f"isspacep{_SPACES[instruction.modifiers.removeprefix('.E.')]}", pointer))


@lifts("MEMBAR")
def fence(k: Kernel, instruction: Instruction) -> None:
    k.do("fence.sc." + modifiers(instruction, "SC", "ALL", "CTA", "GPU", "SYS")[-1].lower())
