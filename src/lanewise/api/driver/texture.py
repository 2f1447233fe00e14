"""Texture and surface objects: from the API's descriptions to the descriptor that kernels read."""

from __future__ import annotations

import re
from functools import partial
from typing import Any, NamedTuple

from lanewise.api.binding import say_once
from lanewise.api.driver.array import format_of
from lanewise.api.driver.common import name_of
from lanewise.api.structures import assign, copy_of
from lanewise.device.arrays import CUBEMAP, Array, Format, MipmappedArray, View
from lanewise.device.contexts import active
from lanewise.device.hardware import limit
from lanewise.device.memory import space
from lanewise.device.status import require
from lanewise.device.texels import border_texel, coordinate_places, fixed_level, linear_light
from lanewise.errors import UnsupportedError
from lanewise.ssa.descriptors import AddressMode, Level, Number, Texture

_READ_AS_INTEGER, _NORMALISED_COORDINATES, _SRGB, _SEAMLESS = 1, 2, 16, 64


class _Resource(NamedTuple):
    kind: str  # a CUresourcetype
    format: Format
    levels: list[Level]
    is_cube: bool = False


def _level(array: Array, *, is_surface: bool) -> Level:
    level: Level = copy_of(array.level)
    level.reported_sides[:] = array.geometry.reported_sides(is_surface=is_surface)
    return level


def _resource(description: Any, *, is_surface: bool = False) -> _Resource:
    kind = name_of("CUresourcetype", description.resType)
    require(not description.flags)
    if kind == "ARRAY":
        arrays = [Array.of(description.res.array.hArray)]
    elif kind == "MIPMAPPED_ARRAY":
        arrays = MipmappedArray.of(description.res.mipmap.hMipmappedArray).levels
    else:
        return _linear(
            kind, description.res.linear if kind == "LINEAR" else description.res.pitch2D
        )
    levels = [_level(array, is_surface=is_surface) for array in arrays]
    return _Resource(kind, arrays[0].format, levels, bool(arrays[0].geometry.flags & CUBEMAP))


def _linear(kind: str, memory: Any) -> _Resource:
    format = format_of(memory.format, memory.numChannels)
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
    level = Level(memory.devPtr, pitch, pitch * height, width, height, 1, reported)
    return _Resource(kind, format, [level])


def _viewed(resource: _Resource, view: Any) -> _Resource:
    kind, format, levels, _ = resource
    require(kind.endswith("ARRAY"))
    name = name_of("CUresourceViewFormat", view.format)
    if match := re.fullmatch(r"(UINT|SINT|FLOAT)_(\d)X(\d+)", name):
        number = Number(("UINT", "SINT", "FLOAT").index(match[1]))
        format = Format(number, int(match[3]) // 8, int(match[2]))
        require(format.texel_bytes == resource.format.texel_bytes)
    elif name != "NONE":
        raise UnsupportedError(f"the view format {name}")
    require(view.firstMipmapLevel <= view.lastMipmapLevel < len(levels))
    require(view.firstLayer <= view.lastLayer < levels[0].depth)
    if view.lastLayer:
        for level in levels:
            level.data += view.firstLayer * level.layer_pitch
            level.depth = view.lastLayer - view.firstLayer + 1
    chosen = levels[view.firstMipmapLevel : view.lastMipmapLevel + 1]
    return resource._replace(format=format, levels=chosen)


def _descriptor(resource: _Resource) -> Texture:
    format, levels = resource.format, resource.levels
    texture = Texture(format.texel_bytes, format.channels, format.channel_bytes, format.number)
    texture.level_count = len(levels)
    texture.levels[: len(levels)] = levels
    return texture


def cuTexObjectCreate(description: Any, sampler: Any, view: Any) -> int:
    context, resource = active(), _resource(description)
    if view:
        resource = _viewed(resource, view)
    texture, format = _descriptor(resource), resource.format
    is_small_integer = format.number != Number.FLOAT and format.channel_bytes < 4
    is_promoted = is_small_integer and not sampler.flags & _READ_AS_INTEGER
    texture.reads_normalised = format.is_normalised or is_promoted
    if sampler.flags & _SRGB and is_promoted and format[:2] == (Number.UNSIGNED, 1):
        texture.srgb_channels = max(format.channels - 1, 1)
        texture.linear_light[:] = linear_light()
    if resource.kind == "LINEAR":
        texture.is_linear_memory = True
        texture.address_modes[:] = [AddressMode.BORDER] * 3
    else:
        _set_sampling(texture, sampler, resource)
    descriptions = copy_of(description), copy_of(sampler), view and copy_of(view)
    return View(context, texture, descriptions).handle


def _set_sampling(texture: Texture, sampler: Any, resource: _Resource) -> None:
    is_mipmapped, is_cube = resource.kind == "MIPMAPPED_ARRAY", resource.is_cube
    if sampler.flags & _NORMALISED_COORDINATES or is_mipmapped or is_cube:
        texture.coordinate_places = coordinate_places(texture.levels[0])
    gives_floats = texture.reads_normalised or texture.number == Number.FLOAT
    is_linear = name_of("CUfilter_mode", sampler.filterMode) == "LINEAR"
    texture.filters_linearly = is_linear and gives_floats
    if is_cube and texture.filters_linearly and sampler.flags & _SEAMLESS:
        raise UnsupportedError("filtering across the seams of a cubemap")
    if is_mipmapped and sampler.maxAnisotropy > 1:
        say_once("anisotropic filtering is not applied: gradients select a level as without it")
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


def cuSurfObjectCreate(description: Any) -> int:
    context, resource = active(), _resource(description, is_surface=True)
    require(resource.kind == "ARRAY")
    return View(context, _descriptor(resource), (copy_of(description),)).handle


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
