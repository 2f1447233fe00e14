"""Tensor maps, which tell bulk tensor copies what a tensor and its boxes look like."""

from __future__ import annotations

import ctypes
from ctypes import c_int32, c_uint32
from typing import Any

from lanewise.api.driver.common import name_of, read_array
from lanewise.device import status
from lanewise.device.contexts import active
from lanewise.device.hardware import limit
from lanewise.device.status import require
from lanewise.ssa.descriptors import (
    MOST_RANK,
    TENSOR_ELEMENTS,
    TENSOR_MAP,
    TENSOR_MAP_BYTES,
    element_fields,
)

_ELEMENT_BYTES = tuple(TENSOR_ELEMENTS.values())
_FIRST_FLOAT_TYPE = 6
_SWIZZLE_BYTES = (0, 32, 64, 128)
_INTERLEAVE_32, _SWIZZLE_32 = 2, 1
_MOST_BOX, _MOST_PIXELS, _MOST_ELEMENT_STRIDE = 256, 1024, 8
_CORNER_BITS = {3: 16, 4: 8, 5: 5}


Fields = dict[str, Any]  # a number for each, or a list with one for each axis


def _alignment(interleave: int) -> int:
    return 32 if interleave == _INTERLEAVE_32 else 16


def _tensor(
    element_type: int, rank: int, data: int, sizes: int, strides: int, steps: int, *modes: int
) -> Fields:
    active()
    require(limit("TENSOR_MAP_ACCESS_SUPPORTED"), status.NOT_SUPPORTED)
    interleave, swizzle, promotion, fill = modes
    name_of("CUtensorMapInterleave", interleave), name_of("CUtensorMapL2promotion", promotion)
    require(0 <= element_type < len(_ELEMENT_BYTES) and 0 <= swizzle < len(_SWIZZLE_BYTES))
    require(fill == 0 or (fill == 1 and element_type >= _FIRST_FLOAT_TYPE))
    require((3 if interleave else 1) <= rank <= MOST_RANK)
    require(interleave != _INTERLEAVE_32 or swizzle == _SWIZZLE_32)
    lengths, pitches = read_array(sizes, rank), read_array(strides, rank - 1)
    element_strides, alignment = read_array(steps, rank, c_uint32), _alignment(interleave)
    require(data % alignment == 0 and all(0 < length <= 2**32 for length in lengths))
    require(all(pitch % alignment == 0 and pitch < 2**40 for pitch in pitches))
    require(all(0 < step <= _MOST_ELEMENT_STRIDE for step in element_strides))
    return {
        **element_fields(list(TENSOR_ELEMENTS)[element_type]),
        **{"data": data, "rank": rank, "interleave": interleave, "swizzle": swizzle},
        **{"fills_with_nan": fill, "is_encoded": 1},
        "last_indices": [length - 1 for length in lengths],
        "strides": [pitch >> 4 for pitch in pitches],
        "stride_tops": [pitch >> 36 for pitch in pitches],
        "element_strides": element_strides if interleave else [1, *element_strides[1:]],
    }


def _finish(result: Any, tensor: Fields, kind: int, box: list[int]) -> None:
    require(ctypes.addressof(result) % 64 == 0)
    row_bytes, whole = box[0] * _ELEMENT_BYTES[kind], 0
    require(row_bytes % 16 == 0)
    require(tensor["interleave"] or row_bytes <= (_SWIZZLE_BYTES[tensor["swizzle"]] or row_bytes))
    for name, numbers in (tensor | {"box": box}).items():
        starts, bits, bias, _ = TENSOR_MAP[name]
        numbers = numbers if isinstance(numbers, list) else [numbers]
        whole |= sum((n - bias) % 2**bits << at for n, at in zip(numbers, starts, strict=False))
    ctypes.memmove(
        ctypes.addressof(result), whole.to_bytes(TENSOR_MAP_BYTES, "little"), TENSOR_MAP_BYTES
    )


def cuTensorMapEncodeTiled(
    result: Any, kind: int, rank: int, data: int, sizes: int, strides: int, box: int, *rest: int
) -> None:
    tensor = _tensor(kind, rank, data, sizes, strides, *rest)
    sides = read_array(box, rank, c_uint32)
    require(all(0 < side <= _MOST_BOX for side in sides))
    _finish(result, tensor, kind, sides)


def cuTensorMapEncodeIm2col(
    result: Any, kind: int, rank: int, data: int, sizes: int, strides: int, *rest: int
) -> None:
    lower, upper, channels, pixels = rest[:4]
    tensor = _tensor(kind, rank, data, sizes, strides, *rest[4:])
    require(rank in _CORNER_BITS and 0 < channels <= _MOST_BOX and 0 < pixels <= _MOST_PIXELS)
    bound = 1 << _CORNER_BITS[rank] - 1
    for corner, start in (("lower_corner", lower), ("upper_corner", upper)):
        offsets = read_array(start, rank - 2, c_int32)
        require(all(-bound <= offset < bound for offset in offsets))
        tensor[corner] = offsets
    _finish(result, tensor | {"is_im2col": 1, "pixels": pixels}, kind, [channels])


def cuTensorMapReplaceAddress(result: Any, data: int) -> None:
    active()
    whole = int.from_bytes(ctypes.string_at(ctypes.addressof(result), TENSOR_MAP_BYTES), "little")
    is_encoded, interleave = (
        (whole >> field.starts[0]) % 2**field.bits
        for field in (TENSOR_MAP["is_encoded"], TENSOR_MAP["interleave"])
    )
    require(is_encoded and data % _alignment(interleave) == 0)
    ctypes.c_uint64.from_address(ctypes.addressof(result)).value = data
