"""Textures and surfaces."""

from __future__ import annotations

from typing import TypeVar

from lanewise.sass.backend.native import SIZES
from lanewise.sass.backend.overlay.textures import (
    BORDERS,
    CHANNELS,
    GEOMETRIES,
    SIDES,
    SURFACES,
)
from lanewise.sass.lifter.kernel import Kernel, Unliftable, lifts, modifiers, vector
from lanewise.sass.syntax import Instruction, Operand

Key = TypeVar("Key")
_GEOMETRIES = {spelling: (name, axes) for name, (spelling, axes) in GEOMETRIES.items()}
_ZERO, _ONE, _INFINITY = "0f00000000", "0f3F800000", "0f7F800000"
_OPERATIONS = ("ADD", "MIN", "MAX", "AND", "OR")
_TYPES = {"S32": "s32", "U64": "u64", "S64": "s64", "SD32": "b32", "SD64": "b64"}
_DATA = {8: "b8", 16: "b16", 32: "b32", 64: "v2.b32", 128: "v4.b32"}


def _padded(words: list[str]) -> str:
    return vector(words + words[-1:] * (len(words) == 3))


def _handle(k: Kernel, operands: tuple[Operand, ...]) -> str:
    (handle,) = (operand for operand in operands if operand.kind == "UR")
    return k.pair(handle)


def _deliver(k: Kernel, texel: list[str], high: Operand, low: Operand, last: Operand) -> None:
    mask = int(last.values[0]) if last.kind == "I" else 15
    wanted = [word for channel, word in enumerate(texel) if mask >> channel & 1]
    k.write(low, *wanted[:2])
    k.write(high, *wanted[2:])


def _offsets(k: Kernel, word: str, axes: int, first: int, spacing: int, bits: int) -> str:
    return _padded([k.make("bfe.s32", word, first + at * spacing, bits) for at in range(axes)])


def _gradients(
    k: Kernel, axes: int, is_layered: bool, has_offsets: bool, *sources: Operand
) -> tuple[list[str], list[str]]:
    """The layer and coordinates, and the operands after those."""
    *place, last = k.words(sources[0], axes + 1)
    slopes = k.words(sources[1], 2 * axes)
    more = [vector(slopes[::2]), vector(slopes[1::2])]
    more += [_offsets(k, last, axes, 16, 4, 4)] if has_offsets else []
    return [k.make("and.b32", last, 0xFFFF)] * is_layered + place, more


def _on_cube(k: Kernel, direction: list[str]) -> list[str]:
    """Machine code has already divided by the longest axis. This makes doing so again harmless."""
    sizes = [k.make("abs.f32", axis) for axis in direction]
    longest = k.make("max.f32", k.make("max.f32", *sizes[:2]), sizes[2])
    is_flat = k.test("setp.eq.f32", k.make("add.f32", *sizes[:2]), _ZERO)
    exact = []
    for axis, size in zip(direction, sizes, strict=True):
        is_major = k.test("setp.eq.and.f32", size, longest, k.test("setp.gt.f32", size, _ZERO))
        exact.append(k.make("selp.b32", k.make("copysign.f32", axis, _ONE), axis, is_major))
    was_infinite = k.test("setp.nan.and.f32", exact[2], exact[2], is_flat)
    return [*exact[:2], k.make("selp.b32", _INFINITY, exact[2], was_infinite)]


@lifts("TEX", "TLD", "TLD4", "TXD")
def sample(
    k: Kernel, instruction: Instruction, high: Operand, low: Operand, *operands: Operand
) -> None:
    found = modifiers(instruction, "LL", "LZ", "CL", "AOFFI", "DC", *"RGBA")
    opcode = instruction.opcode
    ((geometry, axes),) = (_GEOMETRIES[operand.suffix] for operand in operands if not operand.kind)
    if high.kind != "R" or (opcode == "TEX" and "LL" not in found):
        raise Unliftable
    if opcode == "TXD":
        place, more = _gradients(k, axes, geometry[0] == "a", "AOFFI" in found, *operands)
    else:
        extras = [name for name in ("LL", "AOFFI", "DC") if name in found]
        place = k.words(operands[0], axes + (geometry[0] == "a"))
        more = k.words(operands[1], len(extras))
        if "AOFFI" in found:
            at, fields = extras.index("AOFFI"), (8, 6) if opcode == "TLD4" else (4, 4)
            more[at] = _offsets(k, more[at], axes, 0, *fields)
    if "cube" in geometry:
        place[-3:] = _on_cube(k, place[-3:])
    name = {"TLD4": "tld4." + "".join(found[:1]).lower(), "TXD": "tex.grad"}.get(opcode, "tex")
    name += f"{'.level' * ('LL' in found)}.{geometry}.v4.f32.{'s32' if opcode == 'TLD' else 'f32'}"
    texel = [k.fresh() for _ in range(4)]
    k.do(name, vector(texel), f"[{_handle(k, operands)}, {_padded(place)}]", *more)
    _deliver(k, texel, high, low, operands[-1])


@lifts("TXQ")
def query(
    k: Kernel, instruction: Instruction, high: Operand, low: Operand, level: Operand, *rest: Operand
) -> None:
    if (
        modifiers(instruction)
        or rest[0].suffix != "TEX_HEADER_DIMENSION"
        or int(rest[-1].values[0]) > 7
    ):
        raise Unliftable
    sides = [
        k.make(f"txq.level.{side}.b32", f"[{_handle(k, rest)}]", k.word(level)) for side in SIDES
    ]
    _deliver(k, sides, high, low, rest[-1])


def _named(instruction: Instruction, spellings: dict[Key, str]) -> Key:
    """The key whose modifier it has, or else the one that is spelled with none."""
    by_spelling = {spelling[1:]: key for key, spelling in spellings.items()}
    return by_spelling[next(filter(instruction.has, filter(None, by_spelling)), "")]


@lifts("SULD", "SUST", "SURED")
def on_surface(k: Kernel, instruction: Instruction, *operands: Operand) -> None:
    known = (name[1:] for table in (SURFACES, BORDERS, SIZES, CHANNELS) for name in table.values())
    found = modifiers(
        instruction, *known, *_OPERATIONS, *_TYPES, "D", "P", "BA", "STRONG", "SM", "SYS"
    )
    geometry, border = _named(instruction, SURFACES), _named(instruction, BORDERS)
    loads, axes = instruction.opcode == "SULD", GEOMETRIES[geometry][1]
    start, data = operands[loads].values[0], operands[not loads]
    words = [k.register("R", start, at) for at in range(axes + (geometry[0] == "a"))]
    place = f"[{_handle(k, operands)}, {_padded(words[axes:] + words[:axes])}]"
    unit = "b" if "BA" in found else "p"
    if instruction.opcode == "SURED":
        operation = next(name for name in found if name in _OPERATIONS).lower()
        plain = "b32" if unit == "p" or operation in ("and", "or") else "u32"
        type = next((_TYPES[name] for name in found if name in _TYPES), plain)
        return k.do(
            f"sured.{unit}.{operation}.{geometry}.{type}.{border}", place, k.number(data, type)
        )
    bits = 32 * _named(instruction, CHANNELS) if "P" in found else 8 * _named(instruction, SIZES)
    name, count = f"{unit}.{geometry}.{_DATA[bits]}.{border}", max(bits // 32, 1)
    if not loads:
        return k.do("sust." + name, place, vector(k.words(data, count)))
    results = [k.fresh() for _ in range(count)]
    k.do("suld." + name, vector(results), place)
    return k.write(data, *results)
