"""Arrays, with and without mipmaps: the memory behind textures and surfaces."""

from __future__ import annotations

import re
from typing import Any

from lanewise.api.driver.common import name_of
from lanewise.device.arrays import Array, Format, Geometry, MipmappedArray
from lanewise.device.contexts import active, forbid_during_capture, require_usable
from lanewise.device.status import require
from lanewise.errors import UnsupportedError
from lanewise.ssa.descriptors import Number

_SPARSE_OR_DEFERRED = 64 | 128
_FLOATS = {"HALF": 2, "FLOAT": 4}


def format_of(code: int, channels: int) -> Format:
    name = name_of("CUarray_format", code)
    require(channels in (1, 2, 4))
    if name in _FLOATS:
        return Format(Number.FLOAT, _FLOATS[name], channels)
    match = re.fullmatch(r"(UNSIGNED|SIGNED|UNORM|SNORM)_INT(\d+)(?:X(\d))?", name)
    if not match:
        raise UnsupportedError(f"the array format {name}")
    require(int(match[3] or channels) == channels)
    number = Number.SIGNED if name[0] == "S" else Number.UNSIGNED
    return Format(number, int(match[2]) // 8, channels, "NORM" in name)


def _geometry(description: Any) -> Geometry:
    sizes = (getattr(description, name, 0) for name in ("Width", "Height", "Depth", "Flags"))
    geometry = Geometry(*sizes)
    if geometry.flags & _SPARSE_OR_DEFERRED:
        raise UnsupportedError("sparse arrays and deferred mapping")
    geometry.check()
    return geometry


def _array(description: Any, geometry: Geometry) -> Array:
    context = active()
    forbid_during_capture()
    format = format_of(description.Format, description.NumChannels)
    return Array(context, geometry, format, description.Format)


def cuArrayCreate(description: Any) -> int:
    return _array(description, _geometry(description)).handle


def cuArrayDestroy(handle: int) -> None:
    array = Array.of(handle)
    require_usable(array.context)
    if not array.is_level:
        array.destroy()


def cuArrayGetDescriptor(description: Any, handle: int) -> None:
    array = Array.of(handle)
    description.Format, description.NumChannels = array.code, array.format.channels
    description.Width, description.Height, depth, flags = array.geometry
    if hasattr(description, "Depth"):
        description.Depth, description.Flags = depth, flags


cuArray3DCreate, cuArray3DGetDescriptor = cuArrayCreate, cuArrayGetDescriptor


def cuMipmappedArrayCreate(description: Any, count: int) -> int:
    geometry = _geometry(description)
    numbers = range(min(max(count, 1), geometry.level_count()))
    levels = [_array(description, geometry.level(number)) for number in numbers]
    return MipmappedArray(active(), levels).handle


def cuMipmappedArrayGetLevel(handle: int, number: int) -> int:
    levels = MipmappedArray.of(handle).levels
    require(number < len(levels))
    return levels[number].handle


def cuMipmappedArrayDestroy(handle: int) -> None:
    array = MipmappedArray.of(handle)
    require_usable(array.context)
    array.destroy()
