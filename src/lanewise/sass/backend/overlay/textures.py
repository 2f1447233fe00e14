"""Textures and surfaces. The handle of either goes in a pair of uniform registers.

On a card its high word is zero. That word is passed all the same, for the virtual device's sake.
"""

from __future__ import annotations

from typing import Any

from lanewise.ptx.syntax import Pair
from lanewise.sass.backend.native import SIZES, machine, staged
from lanewise.sass.backend.overlay.numbers import function_unit
from lanewise.sass.backend.overlay.registry import overlay, spelled
from lanewise.ssa.build import fabs, fmul, pack, real, resize, umin, unpack
from lanewise.ssa.ir import Value, constant
from lanewise.ssa.meanings.memory import vector_length
from lanewise.ssa.meanings.vectors import as_list
from lanewise.ssa.translate import Pointer, Statement

# How each geometry is spelled, and its count of coordinates without the layer.
GEOMETRIES = {
    "1d": ("1D", 1), "2d": ("2D", 2), "3d": ("3D", 3), "cube": ("CUBE", 3),
    "a1d": ("ARRAY_1D", 1), "a2d": ("ARRAY_2D", 2), "acube": ("ARRAY_CUBE", 3),
}  # fmt: skip
SURFACES = {"1d": ".1D", "2d": ".2D", "3d": ".3D", "a1d": ".1D_ARRAY", "a2d": ".2D_ARRAY"}
BORDERS = {"trap": ".TRAP", "clamp": "", "zero": ".IGN"}
CHANNELS = {1: ".R", 2: ".RG", 4: ""}
SIDES = ("width", "height", "depth")
LAST_LAYER = 0xFFFF
BASE_LEVEL = real(-32, 32)  # below any bias
_ZERO = constant(0, 32)


class _Place:
    def __init__(self, statement: Statement, pointer: Pointer) -> None:
        self.geometry = statement.choice(tuple(GEOMETRIES))
        if not self.geometry or len(pointer.rest) != 1 or isinstance(statement.operands[0], Pair):
            raise statement.unsupported()
        words = [resize(word, 32) for word in as_list(pointer.rest[0])]
        self.layer = words[: self.geometry[0] == "a"]
        self.coordinates = words[len(self.layer) :][: GEOMETRIES[self.geometry][1]]
        self.handle = unpack(pointer.address, 32)


def _on_cube(direction: list[Value]) -> list[Value]:
    longest = direction[0]
    for axis in direction[1:]:
        longest = machine("FMNMX {d}, {g}, {f}, !PT", 32, fabs(longest), fabs(axis))
    return [fmul(axis, function_unit("rcp", longest)) for axis in direction]


def _offsets(shifts: list[Value], spacing: int, bits: int) -> Value:
    """As with ptxas, a lone negative offset spills into the next field."""
    word = resize(shifts[0], 32)
    for axis, shift in enumerate(shifts[1:], 1):
        field = (1 << bits) - 1 << axis * spacing
        word = word & ~field | resize(shift, 32) << axis * spacing & field
    return word


def _extras(statement: Statement, place: _Place, first: int) -> tuple[list[Value], list[Value]]:
    """The offsets and the depth to compare with, from this operand on."""
    given = range(first, len(statement.operands))
    found = {statement.instruction.operand_types[at]: statement.read(at) for at in given}
    shifts = as_list(found.get("s32", []))[: len(place.coordinates)]
    return shifts, as_list(found.get("f32", []))


def _sample(statement: Statement, name: str, place: _Place, *groups: list[Value]) -> list[Value]:
    groups = tuple(filter(None, groups))
    text = f"{name} {{t4}}, {'{r}, ' * len(groups)}{{u}}, 0x0, {GEOMETRIES[place.geometry][0]}"
    texel = staged(text, *groups, place.handle)
    if not statement.type.startswith("f16"):
        return texel
    pairs = [
        machine("F2FP.F16.F32.PACK_AB {d}, {r}, {r}", 32, texel[at + 1], texel[at]) for at in (0, 2)
    ]
    return (
        pairs
        if statement.type == "f16x2"
        else [half for pair in pairs for half in unpack(pair, 16)]
    )


def _with_gradients(statement: Statement, place: _Place, slopes: tuple[Any, ...]) -> list[Value]:
    shifts, depth = _extras(statement, place, 4)
    if len(place.coordinates) > 2 or depth:
        raise statement.unsupported()
    across, down = ([*as_list(slope), _ZERO][: len(place.coordinates)] for slope in slopes)
    last = place.layer
    if shifts:
        last = [(last or [_ZERO])[0] | (_offsets(shifts, 4, 4) & 0xFFF) << 16]
    mixed = [word for pair in zip(across, down, strict=True) for word in pair]
    return _sample(
        statement, "TXD" + ".AOFFI" * bool(shifts), place, place.coordinates + last, mixed
    )


@overlay("tex", "tld4", is_hoppers=True)
def sample(statement: Statement, pointer: Pointer, *operands: Any) -> list[Value]:
    place, is_whole = _Place(statement, pointer), statement.types[-1] == "s32"
    place.layer = [umin(layer, LAST_LAYER) for layer in place.layer]
    level = list(operands[: statement.has("level")])
    shifts, depth = ([], []) if statement.has("grad") else _extras(statement, place, 2 + len(level))
    if place.geometry == "1d" and not is_whole:  # an array of one dimension is a row
        place.geometry, place.coordinates = "2d", [*place.coordinates, _ZERO]
    if statement.has("grad"):
        if is_whole:
            raise statement.unsupported()
        return _with_gradients(statement, place, operands[:2])
    if "cube" in place.geometry:
        place.coordinates = _on_cube(place.coordinates)
    offsets = (
        [_offsets(shifts, *((8, 6) if statement.opcode == "tld4" else (4, 4)))] if shifts else []
    )
    extras = ".AOFFI" * bool(shifts) + ".DC" * bool(depth)
    if statement.opcode == "tld4":
        name = f"TLD4{spelled(statement, *'rgba')}{extras}"
    elif is_whole:
        name = f"TLD.LL{extras}.CL" if level else "TLD.LZ" + extras
    else:
        name, level = "TEX.LL" + extras, level or [BASE_LEVEL]
    return _sample(statement, name, place, place.layer + place.coordinates, level + offsets + depth)


@overlay("txq", "suq", is_hoppers=True)
def query(statement: Statement, pointer: Pointer, level: Value = _ZERO) -> Value:
    if not (side := statement.choice(SIDES)):
        raise statement.unsupported()
    text = "TXQ {t4}, {r}, TEX_HEADER_DIMENSION, {u}, 0x0"
    return staged(text, [level], unpack(pointer.address, 32))[SIDES.index(side)]


def _on_surface(
    statement: Statement,
    pointer: Pointer,
    name: str,
    kind: str,
    data: list[Value],
    results: int = 0,
) -> list[Value]:
    place = _Place(statement, pointer)
    is_shared = statement.opcode == "sured" or statement.has("cg", "cv", "wt")
    order = ".STRONG.SYS" if is_shared else ".STRONG.SM"
    name += SURFACES[place.geometry] + (order + kind if name == "SUST.P" else kind + order)
    name += BORDERS[statement.choice(tuple(BORDERS))]
    text = f"{name} {{d{results}}}, [{{r}}]" if results else name + " [{r}], {r}"
    groups = filter(None, (place.coordinates + place.layer, data, place.handle))
    return staged(text + ", {u}, 0x0", *groups)


@overlay("suld", is_hoppers=True)
def load(statement: Statement, pointer: Pointer) -> list[Value]:
    count = vector_length(statement)
    bits = statement.bits * count
    words = _on_surface(statement, pointer, "SULD.D.BA", SIZES[bits // 8], [], max(bits // 32, 1))
    return unpack(pack(words), statement.bits)[:count]


@overlay("sust", is_hoppers=True)
def store(statement: Statement, pointer: Pointer, source: Value | list[Value]) -> None:
    data = pack([resize(item, statement.bits) for item in as_list(source)])
    words = unpack(resize(data, max(data.bits, 32)), 32)
    if statement.has("p"):
        _on_surface(statement, pointer, "SUST.P", CHANNELS[len(words)], words)
    else:
        _on_surface(statement, pointer, "SUST.D.BA", SIZES[data.bits // 8], words)


@overlay("sured", is_hoppers=True)
def reduce(statement: Statement, pointer: Pointer, source: Value) -> None:
    """With `.p`, the surface's format says whether its numbers have signs."""
    kind = statement.type.upper().replace("B", "SD" if statement.has("min", "max") else "U")
    kind = spelled(statement, "add", "min", "max", "and", "or") + f".{kind}" * (kind != "U32")
    words = unpack(resize(source, statement.bits), 32)
    _on_surface(statement, pointer, "SURED.D" + ".BA" * statement.has("b"), kind, words)
