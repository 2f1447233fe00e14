"""Copies between a box of a tensor and shared memory, and changes to tensor maps.

A box is moved a row at a time, and a row a chunk at a time.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any, NamedTuple

from lanewise.ssa.build import (
    TRUE,
    ashr,
    eq,
    load,
    ne,
    pack,
    resize,
    select,
    slt,
    smax,
    smin,
    store,
    trap,
    udiv,
    ule,
    umax,
    urem,
)
from lanewise.ssa.builder import Cell, when
from lanewise.ssa.descriptors import (
    MOST_RANK,
    STORED_ELEMENTS,
    TENSOR_ELEMENTS,
    TENSOR_MAP,
    TENSOR_MAP_BYTES,
    Field,
    element_fields,
)
from lanewise.ssa.ir import Value, constant
from lanewise.ssa.meanings import meaning
from lanewise.ssa.meanings.atomics import OPERATIONS
from lanewise.ssa.meanings.bulk import (
    CHUNK,
    copy_bytes,
    each_receiver,
    load_chunk,
    reduce_range,
    swizzle,
)
from lanewise.ssa.meanings.floating import OUT_OF_BOUNDS_NAN
from lanewise.ssa.meanings.formats import F32, TF32_UNUSED, holds_nan, narrow_to_tf32
from lanewise.ssa.meanings.mbarrier import complete_bytes
from lanewise.ssa.meanings.memory import space_of
from lanewise.ssa.meanings.repetition import counting, lane_by_lane
from lanewise.ssa.translate import Pointer, Statement

_SHARED_ALIGNMENT = 128
_REDUCIBLE = {
    "add": "u32 s32 u64 f16 bf16 f32 f32.ftz tf32 tf32.ftz f64",
    **dict.fromkeys(["min", "max"], "u32 s32 u64 s64 f16 bf16"),
    **dict.fromkeys(["inc", "dec"], "u32"),
    **dict.fromkeys(["and", "or", "xor"], "u32 s32 u64 s64"),
}


class _Chunk(NamedTuple):
    shared: Value  # the address in shared memory
    address: Value  # in the tensor
    inside: Value  # how many of its bytes the tensor has


class _Map:
    """`tensor["field"]`, or `tensor["field", axis]`. Numbers have 32 bits or more."""

    def __init__(self, space: str, address: Value) -> None:
        self._space, self._address = space, address

    def _word(self, key: str | tuple[str, int]) -> tuple[Value, int, Field]:
        """The address of the word that holds it, and the place there."""
        name, axis = (key, 0) if isinstance(key, str) else key
        index, shift = divmod(TENSOR_MAP[name].starts[axis], 32)
        return self._address + 4 * index, shift, TENSOR_MAP[name]

    def __getitem__(self, key: str | tuple[str, int]) -> Value:
        address, shift, (_, bits, bias, is_signed) = self._word(key)
        word = load(self._space, address, max(bits, 32))
        if is_signed:
            return ashr(word << 32 - bits - shift, 32 - bits)
        return (word >> shift & (1 << bits) - 1) + bias

    def put(self, key: str | tuple[str, int], stored: Value) -> None:
        address, shift, field = self._word(key)
        stored, mask = resize(stored, max(field.bits, 32)), (1 << field.bits) - 1 << shift
        if field.bits < 32:
            stored = load(self._space, address, 32) & ~mask | stored << shift & mask
        store(self._space, address, stored)

    def stride(self, axis: int) -> Value:
        return pack([self["strides", axis - 1], self["stride_tops", axis - 1]]) * CHUNK

    def element_bytes(self) -> Value:
        sizes = sum(TENSOR_ELEMENTS[name] << 4 * at for at, name in enumerate(STORED_ELEMENTS))
        return resize(sizes >> resize(self["element_type"], 64) * 4, 32) & 15


class _Box:
    def __init__(self, tensor: _Map, corner: list[Value], offsets: list[Value] | None) -> None:
        """`offsets` makes it a column of pixels (im2col)."""
        self.tensor, self._corner, self._offsets = tensor, corner, offsets
        self._axes = range(1, len(corner))
        self._steps = [tensor["element_strides", axis] for axis in range(len(corner))]
        self._lasts = [tensor["last_indices", axis] for axis in range(len(corner))]
        # Interleaved, the first axis counts slices of channels, and a box is one slice deep.
        is_sliced, steps = ne(tensor["interleave"], 0), self._steps
        self._element_bytes = select(is_sliced, 8 << tensor["interleave"], tensor.element_bytes())
        self._skipped = select(is_sliced, steps[0] - 1, 0)
        self._row_bytes = (
            udiv(tensor["box", 0] + self._skipped, self._skipped + 1) * self._element_bytes
        )
        if offsets is None:
            self._counts = [udiv(tensor["box", i] + steps[i] - 1, steps[i]) for i in self._axes]
            if len(corner) > 2:
                self._counts[-2] = select(is_sliced, 1, self._counts[-2])
        else:
            self._counts = [tensor["pixels"]]
        self._rows = constant(1, 32)
        for count in self._counts:
            self._rows *= count
        self.size = self._rows * self._row_bytes

    @contextmanager
    def chunks(self, shared: Value) -> Iterator[_Chunk]:
        tensor, element_bytes = self.tensor, resize(self._element_bytes, 64)
        first = resize(self._corner[0], 64, signed=True) * element_bytes
        end = (resize(self._lasts[0], 64) + 1) * element_bytes
        origin, strides = tensor["data"], list(map(tensor.stride, self._axes))
        mask = (1 << tensor["swizzle"]) - 1
        pitch = select(eq(mask, 0), self._row_bytes, umax(self._row_bytes, (mask + 1) * CHUNK))
        trap(ne(first & CHUNK - 1, 0), "ILLEGAL_INSTRUCTION")
        trap(ne(shared & _SHARED_ALIGNMENT - 1, 0), "MISALIGNED_ADDRESS")
        walk = self._tile_rows if self._offsets is None else self._pixels
        with walk() as (row, coordinates):
            start, has_row = origin, TRUE
            for at, last, stride in zip(coordinates, self._lasts[1:], strides, strict=True):
                start += resize(at, 64) * stride
                has_row &= ~slt(at, 0) & ule(at, last)
            with counting(self._row_bytes, CHUNK) as byte:
                place = first + resize(byte + (byte & -self._element_bytes) * self._skipped, 64)
                inside = resize(smax(smin(end - place, CHUNK), 0), 32)
                yield _Chunk(
                    resize(swizzle(resize(shared, 32) + row * pitch + byte, mask), 64),
                    start + place,
                    select(has_row & ~slt(place, 0), inside, 0),
                )

    @contextmanager
    def _tile_rows(self) -> Iterator[tuple[Value, list[Value]]]:
        with counting(self._rows) as row:
            coordinates, rest = [], row
            for axis, count in zip(self._axes, self._counts, strict=True):
                index = rest if axis == self._axes[-1] else urem(rest, count)
                coordinates.append(self._corner[axis] + index * self._steps[axis])
                rest = udiv(rest, count)
            yield row, coordinates

    @contextmanager
    def _pixels(self) -> Iterator[tuple[Value, list[Value]]]:
        """Steps through the bounding box like an odometer, whose last wheel is the image."""
        wheels = [Cell(at) for at in self._corner[1:]]
        shifts: Sequence[Value | int] = [*(self._offsets or ()), *[0] * MOST_RANK]
        with counting(self._rows) as row:
            yield row, [wheel.value + shift for wheel, shift in zip(wheels, shifts, strict=False)]
            turns = TRUE
            for axis, wheel in enumerate(wheels[:-1]):
                moved = wheel.value + select(turns, self._steps[axis + 1], 0)
                turns &= slt(self._lasts[axis + 1] + self.tensor["upper_corner", axis], moved)
                wheel.value = select(turns, self.tensor["lower_corner", axis], moved)
            wheels[-1].value += resize(turns, 32)


def _holds(tensor: _Map, name: str) -> Value:
    return reduce(operator.and_, (eq(tensor[f], n) for f, n in element_fields(name).items()))


def _read_box(box: _Box, shared: Value) -> None:
    nans = pack([constant(OUT_OF_BOUNDS_NAN, 16)] * 4)
    filling = select(ne(box.tensor["fills_with_nan"], 0), nans, 0)
    rounds = ne(box.tensor["rounds"], 0)
    with box.chunks(shared) as chunk:
        with when(eq(chunk.inside, CHUNK)):
            store("shared", chunk.shared, *load_chunk("global", chunk.address))
        with when(ne(chunk.inside, CHUNK)):
            store("shared", chunk.shared, filling, filling)
            copy_bytes(chunk.shared, chunk.address, chunk.inside)
        with when(rounds), counting(chunk.inside, 4) as index:
            place = chunk.shared + resize(index, 64)
            value = load("shared", place, 32)
            nan = F32.nan & -1 << TF32_UNUSED
            store("shared", place, select(holds_nan(value, F32), nan, narrow_to_tf32(value, "rn")))


def _write_box(box: _Box, shared: Value) -> None:
    """The card writes a chunk whole, even where a row ends inside it."""
    with box.chunks(shared) as chunk, when(ne(chunk.inside, 0)):
        store("global", chunk.address, *load_chunk("shared", chunk.shared))


def _reduce_box(box: _Box, shared: Value, operation: str) -> None:
    cases = {name: _holds(box.tensor, name) for name in _REDUCIBLE[operation].split()}
    trap(~reduce(operator.or_, cases.values()), "ILLEGAL_INSTRUCTION")
    with box.chunks(shared) as chunk, when(ne(chunk.inside, 0)):
        for name, applies in cases.items():
            with when(applies):
                size, type_name = constant(CHUNK, 32), name.removeprefix("t")
                reduce_range("global", chunk.address, chunk.shared, size, operation, type_name)


def copy_tensor(statement: Statement, to: Pointer, from_: Pointer, *rest: Any) -> None:
    reads = statement.space == "shared"
    shared, described = (to, from_) if reads else (from_, to)
    corner = [resize(at, 32) for at in described.rest[0]]
    offsets = [resize(shift, 32) for shift in rest[1]] if statement.has("im2col") else []
    signals = [rest[0].address] if reads else []
    signals += rest[-1:] if statement.has("multicast::cluster") else []
    space = described.variable.space if described.variable else "generic"
    operands = described.address, shared.address, *corner, *offsets, *signals
    with lane_by_lane(*operands) as (address, start, *scalars):
        corner, offsets, signals = (
            [scalars.pop(0) for _ in group] for group in (corner, offsets, signals)
        )
        tensor, is_column = (
            _Map(space, address),
            statement.has("im2col", "im2col_no_offs"),
        )
        fits = eq(tensor["rank"], len(corner)) & eq(tensor["is_im2col"], int(is_column))
        trap(~fits | eq(tensor["is_encoded"], 0), "ILLEGAL_INSTRUCTION")
        if not reads:
            trap(slt(reduce(operator.or_, corner), 0), "ILLEGAL_INSTRUCTION")
        box = _Box(tensor, corner, offsets if is_column else None)
        if reads:
            with each_receiver(signals[1:], start, signals[0]) as (start, barrier):
                _read_box(box, start)
                complete_bytes(barrier, box.size)
        elif statement.has("reduce"):
            _reduce_box(box, start, statement.choice(OPERATIONS))
        else:
            _write_box(box, start)


# For each field that can be replaced: where it is kept, and what is added to the operand.
_FIELDS = {
    "global_address": ("data", 0),
    "rank": ("rank", 0),
    "box_dim": ("box", -1),
    "global_dim": ("last_indices", -1),
    "element_stride": ("element_strides", -1),
    "interleave_layout": ("interleave", 0),
    "swizzle_mode": ("swizzle", 0),
    "fill_mode": ("fills_with_nan", 0),
}
_PTX_ELEMENTS = (*STORED_ELEMENTS, "tf32", "tf32.ftz")  # not in the driver's order


@meaning("tensormap")
def change_map(statement: Statement, pointer: Pointer, *operands: Any) -> None:
    if statement.has("cp_fenceproxy"):
        for offset in range(0, TENSOR_MAP_BYTES, CHUNK):
            chunk = load_chunk("shared", operands[0].address + offset)
            store("global", pointer.address + offset, *chunk)
        return
    tensor, value = _Map(space_of(statement, pointer), pointer.address), operands[-1]
    axis = operands[0].known if len(operands) > 1 else 0
    if field := statement.choice(tuple(_FIELDS)):
        name, bias = _FIELDS[field]
        tensor.put((name, axis), value + bias)
    elif statement.has("global_stride"):
        if axis < MOST_RANK - 1:  # no axis follows the last
            tensor.put(("strides", axis), value >> 4)
            tensor.put(("stride_tops", axis), value >> 36)
    elif statement.has("elemtype") and value.known < len(_PTX_ELEMENTS):
        for name, number in element_fields(_PTX_ELEMENTS[value.known]).items():
            tensor.put(name, constant(number, 32))
    else:
        raise statement.unsupported()
