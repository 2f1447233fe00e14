"""`wmma`, whose fragments the manual leaves open. These are an H100's: tiles of `mma`, in a row."""

from __future__ import annotations

import math
from itertools import islice
from typing import Any, NamedTuple

from lanewise.ptx.types import BITS
from lanewise.ssa.build import emit, load_vector, resize, special, store
from lanewise.ssa.builder import either
from lanewise.ssa.ir import Value, constant
from lanewise.ssa.meanings import meaning
from lanewise.ssa.meanings.matrix import (
    arithmetic_of,
    join_warp,
    load_fragment,
    shape_of,
    transpose,
)
from lanewise.ssa.meanings.memory import space_of
from lanewise.ssa.meanings.products import Tile, multiply
from lanewise.ssa.meanings.vectors import as_list, registers
from lanewise.ssa.operations import Access
from lanewise.ssa.routines import LANES, Group, Pace, call, results
from lanewise.ssa.translate import Pointer, Statement

_HALF_REGISTERS = 8  # an operand in f16 is repeated until it fills so many


class _Run(NamedTuple):
    """Elements of a fragment that are neighbours in the matrix too."""

    row: Value
    column: Value
    length: int
    is_across: bool  # they share a row


class _Piece(NamedTuple):
    address: Value
    access: Access
    is_transposed: bool = False


def _runs(matrix: str, shape: tuple[int, int, int], bits: int, lane: Value) -> list[_Run]:
    rows, columns, depth = shape
    if columns > rows:  # the transposed product has the tiles' shape
        twin = {"a": "b", "b": "a"}.get(matrix, matrix)
        runs = _runs(twin, (columns, rows, depth), bits, lane)
        return [_Run(run.column, run.row, run.length, not run.is_across) for run in runs]
    group, member, length = lane >> 2, lane & 3, max(32 // bits, 1)
    halves, steps = range(0, min(rows, 16), 8), range(0, depth, 4 * length)
    tops, lefts = range(0, rows, 16), range(0, columns, 8)
    if matrix == "a":
        return [
            _Run(group + top + half, member * length + step, length, True)
            for top in tops for step in steps for half in halves
        ]  # fmt: skip
    if matrix == "b":
        return [
            _Run(member * length + step, group + left, length, False)
            for left in lefts for step in steps
        ]  # fmt: skip
    return [
        _Run(group + top + half, member * 2 + left, 2, True)
        for top in tops for left in lefts for half in halves
    ]  # fmt: skip


class _Fragment(NamedTuple):
    matrix: str
    shape: tuple[int, int, int]
    bits: int
    by_rows: bool

    @staticmethod
    def of(statement: Statement) -> _Fragment:
        bits = next(BITS[modifier] for modifier in statement.modifiers if modifier in BITS)
        return _Fragment(statement.choice("abcd"), shape_of(statement), bits, statement.has("row"))

    @property
    def sides(self) -> tuple[int, int]:
        rows, columns, depth = self.shape
        return {"a": (rows, depth), "b": (depth, columns)}.get(self.matrix, (rows, columns))

    @property
    def registers(self) -> Group:
        bits = max(self.bits, 32)
        return Group(bits, math.prod(self.sides) * self.bits // bits // LANES)

    def pieces(self, space: str, start: Value, stride: Value) -> list[_Piece]:
        """Where it lies in memory, in the order of its elements."""
        lane, bits, word = special("laneid"), self.bits, self.registers.bits
        pitch, found = resize(stride, 64) * bits >> 3, []

        def at(line: Value, index: Value) -> Value:
            return start + resize(line, 64) * pitch + resize(index * bits >> 3, 64)

        for run in _runs(self.matrix, self.shape, bits, lane):
            major, minor = (run.row, run.column) if self.by_rows else (run.column, run.row)
            if run.is_across == self.by_rows:
                found.append(
                    _Piece(at(major, minor), Access(space, word, run.length * bits // word))
                )
            elif bits == 16:  # the same 8 by 8 elements, as lanes would hold them the other way
                address = at((major & -8) + (lane >> 2), (minor & -8) + (lane & 3) * 2)
                found.append(_Piece(address, Access(space, 32), is_transposed=True))
            else:
                found += [
                    _Piece(at(major + n, minor), Access(space, bits)) for n in range(run.length)
                ]
        return found


def _stride(fragment: _Fragment, given: Value | None) -> Value:
    return constant(fragment.sides[fragment.by_rows], 32) if given is None else given


def _read(fragment: _Fragment, space: str, start: Value, stride: Value) -> list[Value]:
    return registers(
        [
            transpose(value) if is_transposed else value
            for address, access, is_transposed in fragment.pieces(space, start, stride)
            for value in load_vector(address, access)
        ]
    )


def _read_generic(fragment: _Fragment, start: Value, stride: Value) -> None:
    for is_shared in either(emit("in_space", 1, start, attr="shared")):
        space = "shared" if is_shared else "global"
        own = emit("from_generic", 64, start, attr=space)
        results(fragment.registers).assign(_read(fragment, space, own, stride))


def _load(statement: Statement, pointer: Pointer, stride: Value | None = None) -> list[Value]:
    fragment, space = _Fragment.of(statement), space_of(statement, pointer)
    place, gives = (pointer.address, _stride(fragment, stride)), fragment.registers
    if space == "generic" and not statement.translation.consumer.inlines_loads:
        held = call(_read_generic, fragment, *place, gives=gives, pace=Pace(row=4))
    else:
        held = load_fragment(statement, _read, fragment, space, *place, gives=gives)
    is_repeated = statement.has("f16") and not statement.has("c")
    return held * (_HALF_REGISTERS // len(held)) if is_repeated else held


def _store(
    statement: Statement, pointer: Pointer, held: list[Value], stride: Value | None = None
) -> None:
    fragment, space = _Fragment.of(statement), space_of(statement, pointer)
    pieces = fragment.pieces(space, pointer.address, _stride(fragment, stride))
    values = iter(held)
    for address, access, is_transposed in pieces:
        words = islice(values, access.count)
        store(space, address, *(map(transpose, words) if is_transposed else words))


def _multiply(statement: Statement, *operands: Value | list[Value]) -> list[Value]:
    a, b, c = map(as_list, operands)
    (rows, columns, depth), arithmetic = shape_of(statement), arithmetic_of(statement)
    if columns > rows:
        rows, columns, a, b = columns, rows, b, a
    tile = Tile(arithmetic, min(rows, 16), columns, depth, rounds_twice=arithmetic.a == "tf32")
    each = tile.planes // tile.packing  # registers, for 8 rows of A or 8 columns of B
    sums = _groups(c, len(c) * tile.rows // rows)
    pairs = zip(_groups(a, each * tile.rows // 8), sums, strict=False)
    return [x for top, part in pairs for x in multiply(tile, top, b[: each * columns // 8], part)]


def _groups(fragment: list[Value], size: int) -> list[list[Value]]:
    return [fragment[start : start + size] for start in range(0, len(fragment), size)]


@meaning("wmma")
def warp_matrix(statement: Statement, *operands: Any) -> list[Value] | None:
    join_warp()
    if statement.has("store"):
        _store(statement, *operands)
        return None
    return (_load if statement.has("load") else _multiply)(statement, *operands)
