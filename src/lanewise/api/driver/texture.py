"""Arrays, and texture and surface objects."""

from __future__ import annotations

import re
from functools import cache, partial
from typing import Any

from lanewise.api.binding import say_once
from lanewise.api.driver.common import name_of
from lanewise.api.structures import assign, copy_of
from lanewise.device.arrays import CUBEMAP, Array, Format, Geometry, MipmappedArray, View
from lanewise.device.contexts import active, forbid_during_capture, require_usable
from lanewise.device.hardware import limit
from lanewise.device.memory import space
from lanewise.device.status import require
from lanewise.device.texels import border_texel, coordinate_places, fixed_level, linear_light
from lanewise.errors import UnsupportedError
from lanewise.ssa.descriptors import AddressMode, Level, Number, Texture

_READ_AS_INTEGER, _NORMALISED_COORDINATES, _SRGB, _SEAMLESS = 1, 2, 16, 64
_SPARSE_OR_DEFERRED = 64 | 128
_FLOATS = {"HALF": 2, "FLOAT": 4}


def _format(code: int, channels: int) -> Format:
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
    format = _format(description.Format, description.NumChannels)
    return Array(context, geometry, format, description.Format)


def cuArrayCreate(description: Any) -> int:
    return _array(description, _geometry(description)).handle


def cuArrayDestroy(handle: int) -> None:
    require_usable(Array.of(handle).context)
    if not Array.of(handle).is_level:
        Array.of(handle).destroy()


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
    return MipmappedArray(
        active(), [_array(description, geometry.level(n)) for n in numbers]
    ).handle


def cuMipmappedArrayGetLevel(handle: int, number: int) -> int:
    levels = MipmappedArray.of(handle).levels
    require(number < len(levels))
    return levels[number].handle


def cuMipmappedArrayDestroy(handle: int) -> None:
    require_usable(MipmappedArray.of(handle).context)
    MipmappedArray.of(handle).destroy()


def _level(array: Array, *, is_surface: bool) -> Level:
    level: Level = copy_of(array.level)
    level.reported_sides[:] = array.geometry.reported_sides(is_surface=is_surface)
    return level


def _resource(resource: Any, *, is_surface: bool = False) -> tuple[str, Format, list[Level]]:
    kind = name_of("CUresourcetype", resource.resType)
    require(not resource.flags)
    if kind == "ARRAY":
        array = Array.of(resource.res.array.hArray)
        return kind, array.format, [_level(array, is_surface=is_surface)]
    if kind == "MIPMAPPED_ARRAY":
        levels = MipmappedArray.of(resource.res.mipmap.hMipmappedArray).levels
        return kind, levels[0].format, [_level(array, is_surface=False) for array in levels]
    memory = resource.res.linear if kind == "LINEAR" else resource.res.pitch2D
    format = _format(memory.format, memory.numChannels)
    if kind == "LINEAR":
        pitch, width, height = memory.sizeInBytes, memory.sizeInBytes // format.texel_bytes, 1
        require(width <= limit("MAXIMUM_TEXTURE1D_LINEAR_WIDTH"))
    else:
        pitch, width, height = memory.pitchInBytes, memory.width, memory.height
        require(0 < width <= limit("MAXIMUM_TEXTURE2D_LINEAR_WIDTH"))
        require(0 < height <= limit("MAXIMUM_TEXTURE2D_LINEAR_HEIGHT"))
        require(width * format.texel_bytes <= pitch <= limit("MAXIMUM_TEXTURE2D_LINEAR_PITCH"))
        require(pitch % limit("TEXTURE_PITCH_ALIGNMENT") == 0)
    require(memory.devPtr % limit("TEXTURE_ALIGNMENT") == 0)
    space().covering(memory.devPtr, 1)
    reported = width, height * (kind != "LINEAR"), 0
    return kind, format, [Level(memory.devPtr, pitch, pitch * height, width, height, 1, reported)]


def _viewed(view: Any, format: Format, levels: list[Level]) -> tuple[Format, list[Level]]:
    name = name_of("CUresourceViewFormat", view.format)
    if match := re.fullmatch(r"(UINT|SINT|FLOAT)_(\d)X(\d+)", name):
        number = Number(("UINT", "SINT", "FLOAT").index(match[1]))
        format, stored = Format(number, int(match[3]) // 8, int(match[2])), format
        require(format.texel_bytes == stored.texel_bytes)
    elif name != "NONE":
        raise UnsupportedError(f"the view format {name}")
    require(view.firstMipmapLevel <= view.lastMipmapLevel < len(levels))
    require(view.firstLayer <= view.lastLayer < levels[0].depth)
    if view.lastLayer:
        for level in levels:
            level.data += view.firstLayer * level.layer_pitch
            level.depth = view.lastLayer - view.firstLayer + 1
    return format, levels[view.firstMipmapLevel : view.lastMipmapLevel + 1]


def _descriptor(format: Format, levels: list[Level]) -> Texture:
    texture = Texture(format.texel_bytes, format.channels, format.channel_bytes, format.number)
    texture.level_count = len(levels)
    texture.levels[: len(levels)] = levels
    return texture


def cuTexObjectCreate(resource: Any, sampler: Any, view: Any) -> int:
    context = active()
    kind, format, levels = _resource(resource)
    if view:
        require(kind.endswith("ARRAY"))
        format, levels = _viewed(view, format, levels)
    texture = _descriptor(format, levels)
    is_small_integer = format.number != Number.FLOAT and format.channel_bytes < 4
    is_promoted = is_small_integer and not sampler.flags & _READ_AS_INTEGER
    texture.reads_normalised = format.is_normalised or is_promoted
    if sampler.flags & _SRGB and is_promoted and format[:2] == (Number.UNSIGNED, 1):
        texture.srgb_channels = max(format.channels - 1, 1)
        texture.linear_light[:] = linear_light()
    if kind == "LINEAR":
        texture.is_linear_memory = True
        texture.address_modes[:] = [AddressMode.BORDER] * 3
    else:
        _set_sampling(
            texture, sampler, is_mipmapped=kind == "MIPMAPPED_ARRAY", is_cube=_is_cube(resource)
        )
    return View(
        context, texture, (copy_of(resource), copy_of(sampler), view and copy_of(view))
    ).handle


def _is_cube(resource: Any) -> bool:
    kind = name_of("CUresourcetype", resource.resType)
    if kind == "MIPMAPPED_ARRAY":
        array = MipmappedArray.of(resource.res.mipmap.hMipmappedArray).levels[0]
    elif kind == "ARRAY":
        array = Array.of(resource.res.array.hArray)
    else:
        return False
    return bool(array.geometry.flags & CUBEMAP)


@cache
def _note_anisotropy() -> None:
    say_once("anisotropic filtering is not applied: gradients select a level as without it")


def _set_sampling(texture: Texture, sampler: Any, *, is_mipmapped: bool, is_cube: bool) -> None:
    if sampler.flags & _NORMALISED_COORDINATES or is_mipmapped or is_cube:
        texture.coordinate_places = coordinate_places(texture.levels[0])
    gives_floats = texture.reads_normalised or texture.number == Number.FLOAT
    is_linear = name_of("CUfilter_mode", sampler.filterMode) == "LINEAR"
    texture.filters_linearly = is_linear and gives_floats
    if is_cube and texture.filters_linearly and sampler.flags & _SEAMLESS:
        raise UnsupportedError("filtering across the seams of a cubemap")
    if is_mipmapped and sampler.maxAnisotropy > 1:
        _note_anisotropy()
    for axis, mode in enumerate(sampler.addressMode):
        repeats = name_of("CUaddress_mode", mode) in ("WRAP", "MIRROR")
        is_clamped = repeats and not texture.coordinate_places
        texture.address_modes[axis] = AddressMode.CLAMP if is_clamped else mode
    texture.border[:] = border_texel(texture, sampler.borderColor)
    if is_mipmapped:
        texture.filters_levels_linearly = bool(sampler.mipmapFilterMode and gives_floats)
        texture.level_bias = fixed_level(sampler.mipmapLevelBias)
        texture.least_level = fixed_level(sampler.minMipmapLevelClamp)
        texture.most_level = fixed_level(sampler.maxMipmapLevelClamp)


def cuSurfObjectCreate(resource: Any) -> int:
    context = active()
    kind, format, levels = _resource(resource, is_surface=True)
    require(kind == "ARRAY")
    return View(context, _descriptor(format, levels), (copy_of(resource),)).handle


def cuTexObjectDestroy(handle: int) -> None:
    active()
    if handle:
        View.of(handle).destroy()


def _description(index: int, result: Any, handle: int) -> None:
    descriptions = View.of(handle).descriptions
    require(result and index < len(descriptions) and descriptions[index])
    assign(result, descriptions[index])


cuSurfObjectDestroy = cuTexObjectDestroy
cuTexObjectGetResourceDesc = cuSurfObjectGetResourceDesc = partial(_description, 0)
cuTexObjectGetTextureDesc = partial(_description, 1)
cuTexObjectGetResourceViewDesc = partial(_description, 2)
