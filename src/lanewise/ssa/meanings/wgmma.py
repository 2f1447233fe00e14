"""`wgmma`. Each of the four warps multiplies its own 16 rows at once, a tile at a time."""

from __future__ import annotations

from itertools import islice, product

from lanewise.ptx.types import BITS
from lanewise.ssa.build import FALSE, emit, eq, load, pack, resize, select, special
from lanewise.ssa.ir import Value, constant
from lanewise.ssa.meanings import meaning
from lanewise.ssa.meanings.bulk import CHUNK, swizzle
from lanewise.ssa.meanings.clusters import in_own_block
from lanewise.ssa.meanings.dots import FP8
from lanewise.ssa.meanings.matrix import (
    arithmetic_of,
    join_warp,
    load_fragment,
    shape_of,
    transpose,
)
from lanewise.ssa.meanings.products import Tile, multiply
from lanewise.ssa.operations import CLUSTER_STRIDE, Barrier
from lanewise.ssa.routines import Group
from lanewise.ssa.translate import Statement

_FP8_PLACES = 13


def _load_operand(
    descriptor: Value,
    shared: Value,
    first: Value,
    is_transposed: bool,
    order: tuple[tuple[int, int], ...],
) -> list[Value]:
    """From a matrix in shared memory: blocks of 8 lines by one chunk, placed as a descriptor says.

    Each pair in `order` asks for a word: of which 8 rows of A or columns of B after the `first`,
    and of which chunk along the depth. `shared` is where the block's shared memory starts.
    """

    def field(shift: int, bits: int) -> Value:
        return resize(descriptor >> shift, 32) & (1 << bits) - 1

    start, leading, stride = (field(at, 14) * CHUNK for at in (0, 16, 32))
    width = -field(62, 2) & 3  # a line has 2**width chunks
    lane, mask, is_plain = special("laneid"), (1 << width) - 1, eq(width, 0)

    def along(chunk: Value, between_lines: Value) -> Value:
        return (chunk >> width) * between_lines + (chunk & mask) * CHUNK

    def word(block: Value, step: int) -> Value:
        if is_transposed:
            offset = along(block, select(is_plain, stride, leading))
            offset += select(is_plain, leading, stride) * step
        else:
            offset = block * stride + along(constant(step, 32), leading)
        line = swizzle(start + offset + ((lane >> 2) * CHUNK << width), mask, field(49, 3))
        address = (shared & -CHUNK) + (line & CLUSTER_STRIDE - CHUNK) + (lane & 3) * 4
        found = load("shared", resize(address, 64), 32)
        return transpose(found) if is_transposed else found

    return [word(first + block, step) for block, step in order]


@meaning("wgmma", reads_operands=True)
def warpgroup_matrix(statement: Statement) -> None:
    if statement.has("wait_group"):
        # After this, any one thread may tell a producer that all four warps are done with a buffer.
        none = constant(0, 32)
        emit("barrier", 0, none, none, FALSE, attr=Barrier(scope="warpgroup"))
    elif statement.has("mma_async"):
        statement.write(0, _multiply(statement))


def _multiply(statement: Statement) -> list[Value]:
    join_warp()
    sums, a, descriptor, *rest = map(statement.read, range(len(statement.operands)))
    (_, columns, depth), arithmetic = shape_of(statement), arithmetic_of(statement)
    bits = BITS[arithmetic.a]
    if arithmetic.a in FP8:
        arithmetic = arithmetic._replace(places=_FP8_PLACES)
    metadata, selector = [], None
    if statement.has("sp"):
        metadata, selector, rest = [rest[:1]], rest[1].known, rest[2:]
    keeps, scales, flips = rest[0], rest[1:3], [flip.known == 1 for flip in rest[3:]] or [False]

    def operand(described: Value, first: Value, flip: bool, *order: tuple[int, int]) -> list[Value]:
        place = described, in_own_block(constant(0, 32)), first
        gives = Group(32, len(order))
        return load_fragment(statement, _load_operand, *place, flip, order, gives=gives)

    if not isinstance(a, list):
        a = operand(a, (special("warpid") & 3) * 2, flips[0], (0, 0), (1, 0), (0, 1), (1, 1))
    if scales and scales[0] is not scales[1]:
        signs = pack([constant(1 << bits - 1, bits)] * (32 // bits))
        a = [register ^ signs for register in a]
    kept, results = iter([select(keeps, register, 0) for register in sums]), []
    for left in range(0, columns, 16):
        tile = Tile(arithmetic, 16, min(columns - left, 16), depth, selector)
        order = product(range(tile.columns // 8), range(depth * bits // 8 // CHUNK))
        b = operand(descriptor, constant(left // 8, 32), flips[-1], *order)
        results += multiply(tile, a, b, list(islice(kept, tile.results.length)), *metadata)
    return results
