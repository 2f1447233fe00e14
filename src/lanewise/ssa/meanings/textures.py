"""Reading texture objects, whose format and sampling are known only as the kernel runs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from lanewise.ssa.build import (
    FALSE,
    TRUE,
    ashr,
    ballot,
    emit,
    eq,
    fmul,
    load,
    ne,
    real,
    resize,
    select,
    slt,
    smax,
    smin,
    ult,
    umin,
)
from lanewise.ssa.builder import Cell, choose, either, when
from lanewise.ssa.descriptors import Number, Texture
from lanewise.ssa.ir import Value, constant
from lanewise.ssa.meanings import filtering, meaning
from lanewise.ssa.meanings.filtering import FRACTION_BITS, ONE, OUTSIDE, Axis, Channel, Sum, Weights
from lanewise.ssa.meanings.formats import F16, narrow
from lanewise.ssa.meanings.records import Record
from lanewise.ssa.meanings.repetition import counting
from lanewise.ssa.meanings.vectors import as_list, registers
from lanewise.ssa.routines import Group, Pace, Registers, call, results
from lanewise.ssa.translate import Pointer, Statement

_GEOMETRIES = {"1d": 1, "2d": 2, "3d": 3, "a1d": 1, "a2d": 2, "cube": 3, "acube": 3}
SIDES = ("width", "height", "depth")
_FACES, _CORNERS, _TEXEL_WORDS = 6, 4, 4
_GATHER_ORDER = 0b01_00_10_11  # each corner's place among the results, from the right
_RESULTS, _PACE = Group(32, 4), Pace(vectors=4)
_ZERO = constant(0, 32)


class Place(NamedTuple):
    """An instruction's coordinates, and its layer if it names one."""

    coordinates: list[Value]
    layer: Value | None


def _geometry_of(statement: Statement, pointer: Pointer) -> str:
    geometry = statement.choice(tuple(_GEOMETRIES))
    if not geometry or len(pointer.rest) > 1:  # several samples a texel, or a separate sampler
        raise statement.unsupported()
    return geometry


def place_of(statement: Statement, pointer: Pointer) -> Place:
    geometry = _geometry_of(statement, pointer)
    numbers = [resize(number, 32) for number in as_list(pointer.rest[0])]
    layer = numbers.pop(0) if geometry[0] == "a" else None
    return Place(numbers[: _GEOMETRIES[geometry]], layer)


def descriptor(pointer: Pointer) -> Record:
    return Record(Texture, "global", pointer.address)


def row_address(level: Record, y: Value, z: Value) -> Value:
    return level["data"] + resize(y, 64) * level["row_pitch"] + resize(z, 64) * level["layer_pitch"]


def _texel_word(level: Record, indexes: list[Value], size: Value, start: Value) -> Value:
    """Up to four bytes of a texel, from `start` on. Offsets of 32 bits are quicker, if they do."""
    (x, y, z), data = indexes, level["data"] + resize(start, 64)
    row, layer = level["row_pitch"], level["layer_pitch"]
    extent = row * resize(level["height"], 64) + layer * resize(level["depth"] - 1, 64)
    offset = x * size + y * resize(row, 32) + z * resize(layer, 32) + (resize(data, 32) & 3)

    def near() -> Value:
        return load("global", (data & -4) + resize(offset >> 2, 64) * 4, 32)

    def far() -> Value:
        return load("global", row_address(level, y, z) + resize(x * size + start, 64) & -4, 32)

    return choose(ult(extent, 2**31), near, far) >> (offset & 3) * 8


class _Request(NamedTuple):
    """What every instruction that reads texels gives its routine."""

    geometry: str
    handle: Value
    coordinates: Iterable[Value]
    layer: Iterable[Value] | None
    offsets: Iterable[Value] | None

    @staticmethod
    def of(statement: Statement, pointer: Pointer, optional: Sequence[Any]) -> _Request:
        """A depth to compare with changes nothing, since CUDA makes no depth textures."""
        coordinates, layer = place_of(statement, pointer)
        offsets = next((operand for operand in optional if isinstance(operand, list)), None)
        geometry, layers = _geometry_of(statement, pointer), None if layer is None else [layer]
        return _Request(geometry, pointer.address, coordinates, layers, offsets)


class _Slice(NamedTuple):
    number: Value
    total: Value
    counts: Value  # in the sum
    is_spread: Value  # some lane's weight is not all in the first corner
    weights: Weights


class _Sampler:
    """Whatever depends on the descriptor is a branch that all lanes take alike.

    A stray handle can name any bytes at all, so no field indexes `Registers` without a bound.
    """

    def __init__(self, request: _Request) -> None:
        self.texture = texture = Record(Texture, "global", request.handle)
        self.coordinates = list(request.coordinates)
        self._offsets = [*(request.offsets or ()), _ZERO, _ZERO, _ZERO]
        self._direction = self.coordinates if "cube" in request.geometry else []
        self._layer, self._is_line = _ZERO, request.geometry == "1d"
        if self._is_line:  # the top edge of a plane; linear memory can only be fetched from
            self._layer = -texture["is_linear_memory"]
            self.coordinates.append(_ZERO)
            self._offsets[1] = ashr(self._offsets[0], 31)  # as the sign spills over on the card
        (self._named_layer,) = request.layer or [_ZERO]
        depth = texture.inner("levels", 0)["depth"]
        if self._direction:
            self._layer, *self.coordinates = filtering.project(*self.coordinates)
            if request.layer:
                self._layer += umin(umin(self._named_layer, 0xFFFF) * _FACES, depth - _FACES)
        elif request.layer:
            self._layer = umin(self._named_layer, depth - 1)
        self._channels = umin(texture["channels"], _RESULTS.length)
        self._words = Registers(Group(32, _CORNERS * _TEXEL_WORDS))
        self._results = results(_RESULTS)
        self._results.assign([_ZERO] * _RESULTS.length)

    def _axes(self, level: Record, is_linear: Value) -> list[list[Value]]:
        """For x, y and z: the two texels, and the weight of the second."""
        places, axes = self.texture["coordinate_places"], []
        for number, at in enumerate(self.coordinates):
            axis = Axis(level[SIDES[number]], self.texture["address_modes", number], places)
            axes.append(axis.locate(at, is_linear, self._offsets[number]))
        return axes + [[index, index, _ZERO] for index in (_ZERO, self._layer)][len(axes) - 1 :]

    def _read(
        self, level: Record, square: list[list[Value]], corners: Value | int, outside: str
    ) -> None:
        """Reads the first corners of a square, whose two x, two y and one z are given."""
        (xs, ys, (z,)), size = square, umin(self.texture["texel_bytes"], 4 * _TEXEL_WORDS)
        across, down = Registers.holding(xs), Registers.holding(ys)
        with counting(corners) as corner:
            indexes = across[corner & 1], down[corner >> 1], z
            is_outside = slt(indexes[0] | indexes[1] | z, 0)
            with counting(size, 4) as start:
                found = _texel_word(level, [smax(index, 0) for index in indexes], size, start)
                other = load("global", self.texture.address_of(outside) + resize(start, 64), 32)
                self._words[corner * _TEXEL_WORDS + (start >> 2)] = select(is_outside, other, found)

    def _channel(self, number: Value) -> Channel:
        texture, is_srgb = self.texture, ult(number, self.texture["srgb_channels"])
        plain = texture["number"], texture["channel_bytes"] * 8, texture["reads_normalised"], _ZERO
        return Channel(*map(partial(select, is_srgb), (Number.FLOAT, 16, 0, 1), plain))

    def _raw(self, corner: Value | int, number: Value, channel: Channel) -> Value:
        """A channel of a texel that has been read, in the low bits of a word."""
        start = number * self.texture["channel_bytes"]
        raw = self._words[(start >> 2 & 3) + corner * _TEXEL_WORDS] >> (start & 3) * 8
        return choose(
            ne(channel.is_srgb, 0), lambda: self.texture["linear_light", raw & 0xFF], lambda: raw
        )

    def _convert(self) -> None:
        with counting(self._channels) as number:
            channel = self._channel(number)
            self._results[number] = filtering.convert(self._raw(0, number, channel), channel)

    def fetch(self, number: Value | None) -> None:
        """At whole coordinates. They are clamped only if a level is named."""
        count = self.texture["level_count"]
        level = self.texture.inner("levels", 0 if number is None else umin(number, count - 1))
        indexes = [at + offset for at, offset in zip(self.coordinates, self._offsets, strict=False)]
        indexes += [_ZERO, self._named_layer if number is None else self._layer][len(indexes) - 1 :]
        sizes = [level[side] for side in SIDES]
        if number is None:
            indexes = [
                select(ult(at, size), at, OUTSIDE) for at, size in zip(indexes, sizes, strict=True)
            ]
        else:
            indexes = [smax(smin(at, size - 1), 0) for at, size in zip(indexes, sizes, strict=True)]
            indexes[0] = select(ult(number, count), indexes[0], OUTSIDE)
        if self._is_line:  # it finds nothing in an array
            indexes[1] = self.texture["is_linear_memory"] - 1
        self._read(level, [[index] for index in indexes], 1, "zeros")
        self._convert()

    def gather(self, component: int) -> None:
        level, number = self.texture.inner("levels", 0), constant(component, 32)
        xs, ys, _ = self._axes(level, constant(1, 32))
        with when(ult(number, self._channels)):
            self._read(level, [xs[:2], ys[:2], [self._layer]], _CORNERS, "border")
            channel = self._channel(number)
            with counting(_CORNERS) as corner:
                raw = self._raw(corner, number, channel)
                self._results[_GATHER_ORDER >> corner * 2 & 3] = filtering.convert(raw, channel)

    def sample(self, detail: Value) -> None:
        """`detail` is the level, with a fraction. Slices are squares of one depth in one level."""
        is_linear = self.texture["filters_linearly"] & 1
        depth_bits = is_linear if len(self.coordinates) == 3 else _ZERO
        first, between, level_bits = self._levels(detail)
        sums = Registers(Group(64, _RESULTS.length)), Registers(_RESULTS)
        with counting(slices := 1 << depth_bits + level_bits) as number:
            is_coarser, is_deeper = number >> depth_bits, ne(number & depth_bits, 0)
            level = self.texture.inner("levels", first + umin(is_coarser, between))
            xs, ys, zs = self._axes(level, is_linear)
            is_spread = ne(ballot(ne(xs[2] | ys[2], 0)), 0)
            square = [xs[:2], ys[:2], [select(is_deeper, zs[1], zs[0])]]
            self._read(level, square, select(is_spread, constant(_CORNERS, 32), 1), "border")
            for blends in either(ne(is_linear | level_bits, 0)):
                if not blends:
                    self._convert()
                    continue
                whole = select(ne(is_coarser, 0), between, ONE - between)
                counts = ne(whole, 0) & (~is_deeper | ne(zs[2], 0))
                nearer = filtering.share(whole, ONE - zs[2])
                weights = Weights(select(is_deeper, whole - nearer, nearer), xs[2], ys[2])
                self._blend(_Slice(number, slices, counts, is_spread, weights), sums)

    def _blend(self, own: _Slice, sums: tuple[Registers, Registers]) -> None:
        with counting(self._channels) as number:
            channel, cells = self._channel(number), [Cell(real(-0.0, 64)), Cell(_ZERO)]
            for is_spread in either(own.is_spread):
                raws = [
                    self._raw(at, number, channel) for at in range(_CORNERS if is_spread else 1)
                ]
                cells[0].value, cells[1].value = filtering.sum_square(channel, own.weights, raws)
            with when(ne(own.total, 1)):
                is_first = eq(own.number, 0)
                before = Sum(
                    select(is_first, real(-0.0, 64), sums[0][number]),
                    select(is_first, 0, sums[1][number]),
                )
                after = filtering.merge(before, Sum(cells[0].value, cells[1].value), channel)
                for held, cell, old, new in zip(sums, cells, before, after, strict=True):
                    held[number] = cell.value = select(own.counts, new, old)
            with when(eq(own.number, own.total - 1)):
                self._results[number] = filtering.finish(cells[0].value, channel)

    def _levels(self, detail: Value) -> tuple[Value, Value, Value]:
        """The finer level, the weight of the next, and 1 if the two are blended."""
        texture = self.texture
        bias, least, most = (texture[name] for name in ("level_bias", "least_level", "most_level"))
        detail = smin(smax(detail + bias, least), most)
        detail = smin(smax(detail, 0), (texture["level_count"] - 1) * ONE)
        blends = texture["filters_levels_linearly"] & 1
        detail = select(ne(blends, 0), detail, detail + ONE // 2 & -ONE)
        return detail >> FRACTION_BITS, detail & ONE - 1, blends

    def detail_from(self, slopes: Sequence[list[Value]]) -> Value:
        level = self.texture.inner("levels", 0)
        if self._direction:
            slopes = [filtering.project_slope(*self._direction, *slope[:3]) for slope in slopes]
        sizes = [
            emit("signed_to_float", 32, level[side]) for side in SIDES[: len(self.coordinates)]
        ]
        steps = [
            fmul(step, size) for slope in slopes for step, size in zip(slope, sizes, strict=False)
        ]
        return filtering.level_of_slopes(*steps)


def _fetch(request: _Request, *level: Registers) -> None:
    _Sampler(request).fetch(level[0][0] if level else None)


def _sample(request: _Request, *detail: Registers) -> None:
    """`detail` is nothing, a level, or two gradients."""
    sampler = _Sampler(request)
    if len(detail) == 2:
        sampler.sample(sampler.detail_from(list(map(list, detail))))
    else:
        sampler.sample(filtering.fixed_level(detail[0][0]) if detail else _ZERO)


def _gather(request: _Request, component: int) -> None:
    _Sampler(request).gather(component)


@meaning("tex")
def sample(statement: Statement, pointer: Pointer, *operands: Any) -> tuple[list[Value], Value]:
    taken = 2 if statement.has("grad") else int(statement.has("level"))
    request, detail = _Request.of(statement, pointer, operands[taken:]), operands[:taken]
    body = _sample
    if statement.types[-1] == "s32":
        body, detail = _fetch, detail[: taken % 2]
    values = call(body, request, *map(as_list, detail), gives=_RESULTS, pace=_PACE)
    if statement.type.startswith("f16"):
        values = [narrow(value, F16) for value in values]
    return registers(values) if statement.type == "f16x2" else values, TRUE  # all is resident


@meaning("tld4")
def gather(statement: Statement, pointer: Pointer, *operands: Any) -> tuple[list[Value], Value]:
    request, component = _Request.of(statement, pointer, operands), statement.choice(tuple("rgba"))
    return call(_gather, request, "rgba".index(component), gives=_RESULTS, pace=_PACE), TRUE


@meaning("txq", "suq")
def query(statement: Statement, pointer: Pointer, number: Value = _ZERO) -> Value:
    """The card's driver refuses the other queries too."""
    if not (side := statement.choice(SIDES)):
        raise statement.unsupported()
    texture = descriptor(pointer)
    level = texture.inner("levels", umin(number, texture["level_count"] - 1))
    return level["reported_sides", SIDES.index(side)]


@meaning("istypep")
def is_reference(*_: Any) -> Value:
    """The handle of an object is none of these."""
    return FALSE
