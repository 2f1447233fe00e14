"""`mma`, and the instructions that move its fragments."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from lanewise.ptx.types import BITS
from lanewise.ssa.build import (
    emit,
    eq,
    fadd,
    fma,
    load,
    ne,
    real,
    resize,
    select,
    shuffle,
    special,
    store,
    trap,
    ult,
)
from lanewise.ssa.ir import Value, constant
from lanewise.ssa.meanings import meaning, rounding
from lanewise.ssa.meanings.dots import Arithmetic
from lanewise.ssa.meanings.formats import F16, FORMATS, narrow, widen
from lanewise.ssa.meanings.mbarrier import shared_address
from lanewise.ssa.meanings.products import Tile, multiply
from lanewise.ssa.meanings.vectors import as_list, elements, registers
from lanewise.ssa.routines import Group, Pace, Registers, call, inline
from lanewise.ssa.translate import Pointer, Statement

_MODES = ("satfinite", "xor", "and", *rounding.MODES)
_ROW_BYTES = 16


def join_warp() -> Value:
    """Waits for all of the warp, and gives the lane's number."""
    emit("warp_sync", 0, constant(-1, 32), attr="aligned")
    return special("laneid")


def shape_of(statement: Statement) -> tuple[int, int, int]:
    shapes = (re.fullmatch(r"m(\d+)n(\d+)k(\d+)", modifier) for modifier in statement.modifiers)
    rows, columns, depth = map(int, next(filter(None, shapes)).groups())
    return rows, columns, depth


def arithmetic_of(statement: Statement) -> Arithmetic:
    """Instructions name the types of D, A, B and C, less those that go without saying."""
    types = [modifier for modifier in statement.modifiers if modifier in BITS]
    d, a, b, c = (types[0], "f16", "f16", types[1]) if len(types) == 2 else (*types, types[0])[:4]
    return Arithmetic(d, a, b, c, statement.choice(_MODES))


@meaning("mma")
def multiply_add(statement: Statement, a: Any, b: Any, c: Any, *sparsity: Value) -> list[Value]:
    if any(modifier.startswith("kind::") for modifier in statement.modifiers):
        raise statement.unsupported()
    join_warp()
    (rows, _, depth), arithmetic = shape_of(statement), arithmetic_of(statement)
    if (rows, arithmetic.a) == (8, "f16"):
        return _by_quad_pairs(statement, arithmetic, a, b, c)
    operands = [as_list(a), as_list(b), c]
    if sparsity:
        return multiply(
            Tile(arithmetic, rows, 8, depth, sparsity[1].known), *operands, sparsity[:1]
        )
    return multiply(Tile(arithmetic, rows, 8, depth), *operands)


def _by_quad_pairs(
    statement: Statement, arithmetic: Arithmetic, a: list[Value], b: list[Value], c: list[Value]
) -> list[Value]:
    """Volta's four products of 8 by 8 by 4, which an H100 works out with plain f32 arithmetic."""
    lane, layouts = special("laneid"), [x for x in statement.modifiers if x in ("row", "col")]

    def holder(line: Value, member: Value | int) -> Value:
        return lane & 12 | (line & 4) << 2 | member

    def held(values: list[Value], source: Value, index: Value) -> Value:
        found = shuffle(values[0], source)
        for number, value in enumerate(values[1:], 1):
            found = select(eq(index, number), shuffle(value, source), found)
        return found

    def factors(fragment: list[Value], line: Value, is_along_depth: bool) -> list[Value]:
        values = [widen(value, F16) for value in elements(fragment, "f16")]
        if is_along_depth:
            return [shuffle(value, holder(line, line & 3)) for value in values]
        return [held(values, holder(line, step), line & 3) for step in range(4)]

    addends = [widen(value, FORMATS[arithmetic.c]) for value in elements(c, arithmetic.c)]
    results = []
    for index in range(8):
        row, column = lane & 3 | lane >> 2 & 4, constant(index, 32)
        if arithmetic.d == "f32":
            row, column = row & 5 | index & 2, lane & 2 | index & 5
        addend, total = addends[index], real(0.0 if arithmetic.d == "f32" else -0.0, 32)
        if arithmetic.c != arithmetic.d:
            addend = held(addends, holder(row, row & 3), column)
        pairs = factors(a, row, layouts[0] == "row"), factors(b, column, layouts[1] == "col")
        for x, y in zip(*pairs, strict=True):
            total = fma(x, y, total)
        results.append(narrow(fadd(total, addend), FORMATS[arithmetic.d]))
    return registers(results)


def transpose(register: Value) -> Value:
    """Of an 8 by 8 matrix, where lane `4 * g + t` has the `t`th pair of row `g`."""
    lane = special("laneid")
    beside = shuffle(register, lane ^ 4)
    upper, lower = register & 0xFFFF | beside << 16, beside >> 16 | register & 0xFFFF_0000
    squares = select(eq(lane & 4, 0), upper, lower)  # each of 2 by 2 is now transposed
    return shuffle(squares, (lane & 3) * 8 + (lane & 4) + (lane >> 3))


def load_fragment(
    statement: Statement, body: Callable[..., list[Value]], *arguments: Any, gives: Group
) -> list[Value]:
    """Loads in a routine, where each four lanes' neighbouring words are one access."""
    if statement.translation.consumer.inlines_loads:
        return inline(body, *arguments)
    return call(body, *arguments, gives=gives, pace=Pace(row=4))


def _rows(statement: Statement, pointer: Pointer) -> tuple[Value, int]:
    """Lane `8 * i + r` points to row `r` of matrix `i`. Gives those rows, and how many matrices."""
    lane = join_warp()
    if not statement.has("m8n8"):
        raise statement.unsupported()
    count = int(statement.choice(("x1", "x2", "x4"))[1])
    row = resize(shared_address(statement, pointer), 32)
    trap(ne(row & _ROW_BYTES - 1, 0) & ult(lane, 8 * count), "MISALIGNED_ADDRESS")
    return row, count


def _places(row_of: Callable[[Value], Value], count: int) -> list[Value]:
    """The lane's word in each matrix."""
    lane = special("laneid")
    starts = [row_of((lane >> 2) + 8 * matrix) for matrix in range(count)]
    return [resize((start & -_ROW_BYTES) + (lane & 3) * 4, 64) for start in starts]


def _load_matrices(rows: Registers, count: int, transposes: bool) -> list[Value]:
    words = [load("shared", place, 32) for place in _places(partial(rows.of_lane, 0), count)]
    return list(map(transpose, words)) if transposes else words


@meaning("ldmatrix")
def load_matrices(statement: Statement, pointer: Pointer) -> list[Value]:
    row, count = _rows(statement, pointer)
    transposes = statement.has("trans")
    return load_fragment(
        statement, _load_matrices, [row], count, transposes, gives=Group(32, count)
    )


@meaning("stmatrix")
def store_matrices(statement: Statement, pointer: Pointer, source: Value | list[Value]) -> None:
    row, count = _rows(statement, pointer)
    for place, word in zip(_places(partial(shuffle, row), count), as_list(source), strict=True):
        store("shared", place, transpose(word) if statement.has("trans") else word)


@meaning("movmatrix")
def transpose_matrix(_: Statement, register: Value) -> Value:
    join_warp()
    return transpose(register)
