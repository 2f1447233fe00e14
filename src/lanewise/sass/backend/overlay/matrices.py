"""A warp's matrix products, and the instructions that move their fragments."""

from __future__ import annotations

from typing import Any, NamedTuple

from lanewise.ptx.types import BITS
from lanewise.sass.backend.native import WHOLE_WARP, exchange, machine
from lanewise.sass.backend.overlay.mbarrier import word_of
from lanewise.sass.backend.overlay.registry import overlay
from lanewise.sass.backend.overlay.warp import among
from lanewise.ssa.build import emit, pack, resize, smax, smin, unpack
from lanewise.ssa.ir import Value, constant
from lanewise.ssa.meanings.matrix import arithmetic_of, shape_of
from lanewise.ssa.meanings.vectors import as_list
from lanewise.ssa.translate import Pointer, Statement

Fragment = list[Value]
_NIBBLES = 0x0F0F0F0F


class _Tile(NamedTuple):
    """A product that is 8 columns wide."""

    rows: int
    depth: int
    d: str  # the types
    a: str
    b: str
    c: str
    mode: str
    sparsity: tuple[Value, ...] = ()  # the metadata and the selector

    @property
    def name(self) -> str:
        shape = ".SP" * bool(self.sparsity) + f".{self.rows}8{self.depth}"
        if self.a == "f64":
            return f"DMMA.{self.rows}x8x{self.depth}" + f".{self.mode.upper()}" * (
                self.mode not in ("", "rn")
            )
        if self.a == "b1":
            return f"BMMA{shape}.AND.POPC"
        if self.d == "s32":
            return f"IMMA{shape}.{self.a}.{self.b}{'.SAT' * bool(self.mode)}".upper()
        return f"HMMA{shape}.{self.d}{f'.{self.a}' * (self.a != 'f16')}".upper()


def _native(tile: _Tile, a: Fragment, b: Fragment, c: Fragment) -> Fragment:
    factors = "{r}.ROW, {r}.COL" if tile.d == "s32" else "{r}, {r}"
    text, sums = f"{tile.name} {{d}}, {factors}, {{r}}", pack(c)
    if tile.sparsity:
        text += f", {{r}}, {tile.sparsity[1].attr:#x}"
    return unpack(
        exchange(text, sums.bits, WHOLE_WARP, pack(a), pack(b), sums, *tile.sparsity[:1]), c[0].bits
    )


def _from_zero(tile: _Tile, c: Fragment, *passes: tuple[Fragment, Fragment]) -> Fragment:
    sums = [constant(0, 32)] * len(c)
    for a, b in passes:
        sums = _native(tile, a, b, sums)
    return sums


def _of_nibbles(tile: _Tile, a: Fragment, b: Fragment, c: Fragment) -> Fragment:
    """The low and the high nibbles are multiplied as bytes, in turn."""

    def as_bytes(fragment: Fragment, type: str, shift: int) -> Fragment:
        words = [word >> shift & _NIBBLES for word in fragment]
        return [word | (word & 0x08080808) * 0x1E for word in words] if type == "s4" else words

    wide = tile._replace(depth=tile.depth // 2, a=tile.a[0] + "8", b=tile.b[0] + "8", mode="")
    passes = [(as_bytes(a, tile.a, shift), as_bytes(b, tile.b, shift)) for shift in (0, 4)]
    if not tile.mode:
        return _native(wide, *passes[1], _native(wide, *passes[0], c))
    pairs = zip(_from_zero(wide, c, *passes), c, strict=True)
    totals = (resize(x, 64, signed=True) + resize(y, 64, signed=True) for x, y in pairs)
    return [resize(smax(smin(total, 2**31 - 1), -(2**31)), 32) for total in totals]


def _of_bytes(tile: _Tile, a: Fragment, b: Fragment, c: Fragment) -> Fragment:
    """An H100 has no such instruction for fp8. As ptxas does, this sums halves of each register."""

    def as_halves(fragment: Fragment, type: str, half: str) -> Fragment:
        text = f"F2FP.F16.{type.upper()}.UNPACK_B {{d}}, {{r}}{half}"
        return [machine(text, 32, word) for word in fragment]

    passes = [(as_halves(a, tile.a, half), as_halves(b, tile.b, half)) for half in ("", ".H1")]
    sums = _from_zero(tile._replace(depth=tile.depth // 2, a="f16", b="f16"), c, *passes)
    add = "FADD {d}, {g}, {f}" if tile.d == "f32" else "HADD2 {d}, {r}, {r}"
    return [machine(add, 32, *pair) for pair in zip(c, sums, strict=True)]


def _multiply(tile: _Tile, a: Fragment, b: Fragment, c: Fragment) -> Fragment:
    if tile.c != tile.d:
        addends = c if tile.c == "f32" else [emit("fconvert", 32, x) for x in unpack(pack(c), 16)]
        sums = _multiply(tile._replace(c="f32", d="f32"), a, b, addends)
        return (
            sums if tile.d == "f32" else unpack(pack([emit("fconvert", 16, x) for x in sums]), 32)
        )
    if tile.mode == "xor":
        return _native(tile, [~x for x in a], b, _native(tile, a, [~x for x in b], c))
    return {"s4": _of_nibbles, "u4": _of_nibbles, "e4m3": _of_bytes, "e5m2": _of_bytes}.get(
        tile.a, _native
    )(tile, a, b, c)


def _tile(statement: Statement, rows: int, depth: int, sparsity: tuple[Value, ...] = ()) -> _Tile:
    found = arithmetic_of(statement)
    mode = "" if found.mode == "satfinite" and found.d != "s32" else found.mode
    return _Tile(rows, depth, found.d, found.a, found.b, found.c, mode, sparsity)


@overlay("mma")
def multiply_add(statement: Statement, a: Any, b: Any, c: Fragment, *sparsity: Value) -> Any:
    rows, _, depth = shape_of(statement)
    tile = _tile(statement, rows, depth, sparsity)
    if (rows, tile.a) == (8, "f16"):  # Volta's, which is plain arithmetic on later cards
        return among(WHOLE_WARP, statement, a, b, c)
    if any(word.startswith("kind::") for word in statement.modifiers) or (
        sparsity and tile.a[0] == "e"
    ):
        raise statement.unsupported()
    return _multiply(tile, as_list(a), as_list(b), c)


def _cut(fragment: Fragment, size: int) -> list[Fragment]:
    return [fragment[start : start + size] for start in range(0, len(fragment), size)]


@overlay("wmma")
def warp_matrix(statement: Statement, *operands: Any) -> Any:
    """A fragment is tiles in a row. A product that is wider than high is done transposed."""
    if not statement.has("mma"):
        return among(WHOLE_WARP, statement, *operands)
    (a, b, c), (rows, columns, depth) = map(as_list, operands), shape_of(statement)
    if columns > rows:
        rows, columns, a, b = columns, rows, b, a
    steps = 2 if statement.has("tf32") else 1
    tile = _tile(statement, min(rows, 16), depth // steps)
    of_b = max(tile.depth * BITS[tile.a] // 4 // b[0].bits, 1)
    corners = [(top, left) for top in range(rows // tile.rows) for left in range(columns // 8)]
    a_tiles, b_tiles, results = _cut(a, of_b * tile.rows // 8), _cut(b, of_b), []
    for (top, left), sums in zip(corners, _cut(c, len(c) // len(corners)), strict=True):
        for step in range(steps):
            sums = _multiply(tile, a_tiles[top * steps + step], b_tiles[left * steps + step], sums)
        results += sums
    return results


def _matrices(statement: Statement) -> tuple[str, int]:
    if not statement.has("m8n8"):
        raise statement.unsupported()
    count = int(statement.choice(("x1", "x2", "x4"))[1])
    return f".16.M{'T' * statement.has('trans')}88" + f".{count}" * (count > 1), count


@overlay("ldmatrix")
def load_matrices(statement: Statement, pointer: Pointer) -> list[Value]:
    (modifiers, count), row = _matrices(statement), word_of(statement, pointer)
    return unpack(exchange(f"LDSM{modifiers} {{d}}, {{s}}", 32 * count, WHOLE_WARP, row), 32)


@overlay("stmatrix")
def store_matrices(statement: Statement, pointer: Pointer, source: Value | list[Value]) -> None:
    row = word_of(statement, pointer)
    text = f"STSM{_matrices(statement)[0]} {{s}}, {{r}}"
    exchange(text, 0, WHOLE_WARP, row, pack(as_list(source)))


@overlay("movmatrix")
def transpose_matrix(_: Statement, register: Value) -> Value:
    return exchange("MOVM.16.MT88 {d}, {r}", 32, WHOLE_WARP, register)
