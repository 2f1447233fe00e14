"""What texture objects, surface objects and tensor maps hold. The driver writes; kernels read.

Importing this loads no compiler. Enumerations are numbered as in the driver API.
"""

from __future__ import annotations

from collections.abc import Sequence
from ctypes import Structure, c_int32, c_uint8, c_uint32, c_uint64
from enum import IntEnum
from typing import NamedTuple

MOST_LEVELS = 18
MOST_RANK = 5
SRGB_BITS = 8  # the precision of a texel once it is linear
# The bytes of each CUtensorMapDataType, in order, up to sm_90's last.
TENSOR_ELEMENTS = {
    "u8": 1, "u16": 2, "u32": 4, "s32": 4, "u64": 8, "s64": 8, "f16": 2, "f32": 4, "f64": 8,
    "bf16": 2, "f32.ftz": 4, "tf32": 4, "tf32.ftz": 4,
}  # fmt: skip


class Number(IntEnum):
    UNSIGNED = 0
    SIGNED = 1
    FLOAT = 2


class AddressMode(IntEnum):
    WRAP = 0
    CLAMP = 1
    MIRROR = 2
    BORDER = 3


class Level(Structure):
    """Texel (x, y, z) is at `data + z * layer_pitch + y * row_pitch + x * texel_bytes`."""

    _fields_ = (
        ("data", c_uint64),  # a device address
        ("row_pitch", c_uint64),
        ("layer_pitch", c_uint64),
        ("width", c_uint32),
        ("height", c_uint32),  # at least 1
        ("depth", c_uint32),  # at least 1; counts layers, and a cube's six faces, too
        ("reported_sides", c_uint32 * 3),  # by `txq` or `suq`
    )


class Texture(Structure):
    """In device memory, at the address that is the object's handle. A surface is the same.

    The driver has resolved what the program asked for into what the card does: wrap and mirror
    without normalised coordinates are clamp, and linear memory has a border of zeros.
    """

    _fields_ = (
        ("texel_bytes", c_uint32),
        ("channels", c_uint32),
        ("channel_bytes", c_uint32),
        ("number", c_uint32),  # a Number
        ("reads_normalised", c_uint32),  # 8- and 16-bit integers become floats in [0, 1] or [-1, 1]
        ("srgb_channels", c_uint32),  # the rest are alpha
        ("coordinate_places", c_uint32),  # bits of fraction if they are normalised, or else 0
        ("filters_linearly", c_uint32),
        ("address_modes", c_uint32 * 3),
        ("border", c_uint8 * 16),  # a texel
        ("zeros", c_uint8 * 16),  # what whole coordinates find outside
        ("is_linear_memory", c_uint32),
        ("level_count", c_uint32),
        ("filters_levels_linearly", c_uint32),
        ("level_bias", c_int32),  # these three in 256ths
        ("least_level", c_int32),
        ("most_level", c_int32),
        ("levels", Level * MOST_LEVELS),
        # For sRGB: each byte's value as an f16 and, above it, the f32 exponent it is filtered at.
        ("linear_light", c_uint32 * 256),
    )


class Field(NamedTuple):
    """Bits of a tensor map."""

    starts: Sequence[int]  # one for each axis
    bits: int
    bias: int = 0  # added to what is stored
    is_signed: bool = False


# The 128 bytes of a CUtensorMap. What `tensormap.replace` can change lies where the card has it,
# so machine code does the same on either device.
TENSOR_MAP_BYTES = 128
TENSOR_MAP = {
    "data": Field([0], 64),  # a device address
    "rank": Field([68], 3, 1),
    "element_type": Field([71], 4),  # its place in STORED_ELEMENTS
    "interleave": Field([75], 2),  # 0 none, 1 16 bytes, 2 32 bytes
    "swizzle": Field([77], 2),  # 0 none, 1 32 bytes, 2 64 bytes, 3 128 bytes
    "fills_with_nan": Field([79], 1),
    "rounds": Field([80], 1),  # to tf32
    "strides": Field(range(96, 224, 32), 32),  # of dimensions 1 and up, in units of 16 bytes
    "stride_tops": Field(range(224, 240, 4), 4),  # the bits above those
    "last_indices": Field(range(256, 416, 32), 32),  # each size less one: a size may be 2**32
    "element_strides": Field(range(416, 431, 3), 3, 1),
    "box": Field(range(440, 480, 8), 8, 1),  # for im2col, the channels of a pixel
    # The rest is the virtual device's own.
    "is_encoded": Field([512], 1),
    "is_im2col": Field([513], 1),
    "pixels": Field([528], 16),  # in a column
    "lower_corner": Field(range(544, 592, 16), 16, is_signed=True),
    "upper_corner": Field(range(592, 640, 16), 16, is_signed=True),
}
STORED_ELEMENTS = ("u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f32.ftz", "f64", "bf16")


def element_fields(name: str) -> dict[str, int]:
    """How a tensor map holds this type."""
    return {"element_type": STORED_ELEMENTS.index(name.removeprefix("t")), "rounds": name[0] == "t"}
