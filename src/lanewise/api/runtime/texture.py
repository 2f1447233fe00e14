"""Arrays, and the texture and surface objects that view memory."""

from __future__ import annotations

from typing import Any

from lanewise.api import table
from lanewise.api.runtime import channels, fast
from lanewise.api.runtime.context import cu, error
from lanewise.api.structures import assign, ctype

_ARRAY, _MIPMAPPED_ARRAY, _LINEAR, _PITCHED = range(4)
_LINEAR_FILTER = _NORMALIZED_FLOAT = 1
_SIZES = {
    _LINEAR: ("linear", "sizeInBytes"),
    _PITCHED: ("pitch2D", "width", "height", "pitchInBytes"),
}
_SAMPLING_FIELDS = (
    "addressMode",
    "filterMode",
    "borderColor",
    "maxAnisotropy",
    "mipmapFilterMode",
    "mipmapLevelBias",
    "minMipmapLevelClamp",
    "maxMipmapLevelClamp",
)
_SAMPLING_FLAGS = {
    "sRGB": "CU_TRSF_SRGB",
    "normalizedCoords": "CU_TRSF_NORMALIZED_COORDINATES",
    "disableTrilinearOptimization": "CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION",
    "seamlessCubemap": "CU_TRSF_SEAMLESS_CUBEMAP",
}

cudaCreateChannelDesc = fast.create_channel_description


def _description(element: Any, extent: Any, flags: int) -> Any:
    sizes = extent.width, extent.height, extent.depth
    return ctype("CUDA_ARRAY3D_DESCRIPTOR")(*sizes, *channels.to_driver(element), flags)


def cudaMalloc3DArray(element: Any, extent: Any, flags: int) -> int:
    return int(cu.cuArray3DCreate(_description(element, extent, flags)))


def cudaMallocArray(element: Any, width: int, height: int, flags: int) -> int:
    return cudaMalloc3DArray(element, ctype("cudaExtent")(width, height, 0), flags)


def cudaMallocMipmappedArray(element: Any, extent: Any, levels: int, flags: int) -> int:
    return int(cu.cuMipmappedArrayCreate(_description(element, extent, flags), levels))


def cudaExternalMemoryGetMappedMipmappedArray(memory: int, wanted: Any) -> int:
    array = _description(wanted.formatDesc, wanted.extent, wanted.flags)
    place = ctype("CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC")(
        wanted.offset, array, wanted.numLevels
    )
    return int(cu.cuExternalMemoryGetMappedMipmappedArray(memory, place))


def cudaFreeArray(array: int) -> None:
    if array:
        cu.cuArrayDestroy(array)


def cudaFreeMipmappedArray(array: int) -> None:
    if array:
        cu.cuMipmappedArrayDestroy(array)


def cudaGetChannelDesc(element: Any, array: int) -> None:
    assign(element, channels.of_array(array))


def cudaArrayGetInfo(element: Any, extent: Any, array: int) -> int:
    found = channels.describe(array)
    if element is not None:
        cudaGetChannelDesc(element, array)
    if extent is not None:
        extent.width, extent.height, extent.depth = found.Width, found.Height, found.Depth
    return int(found.Flags)


def _driver_resource(resource: Any) -> Any:
    converted = ctype("CUDA_RESOURCE_DESC")(resource.resType)
    converted.res.array.hArray = resource.res.array.array  # every kind starts with its address
    if resource.resType in _SIZES:
        member, *sizes = _SIZES[resource.resType]
        ours, theirs = getattr(resource.res, member), getattr(converted.res, member)
        theirs.format, theirs.numChannels = channels.to_driver(ours.desc)
        _copy_fields(theirs, ours, *sizes)
    elif resource.resType not in (_ARRAY, _MIPMAPPED_ARRAY):
        raise error("InvalidValue")
    return converted


def _fetch_resource(resource: Any, getter: Any, handle: int) -> None:
    found = ctype("CUDA_RESOURCE_DESC")()
    getter(found, handle)
    assign(resource, type(resource)(found.resType))
    resource.res.array.array = found.res.array.hArray
    if found.resType in _SIZES:
        member, *sizes = _SIZES[found.resType]
        ours, theirs = getattr(resource.res, member), getattr(found.res, member)
        ours.desc = channels.from_driver(theirs.format, theirs.numChannels)
        _copy_fields(ours, theirs, *sizes)


def _copy_fields(target: Any, source: Any, *names: str) -> None:
    for name in names:
        setattr(target, name, getattr(source, name))


def _element(resource: Any) -> Any:
    if resource.resType in _SIZES:
        return resource.res.linear.desc
    array = resource.res.array.array
    is_plain = resource.resType == _ARRAY
    return channels.of_array(array if is_plain else cu.cuMipmappedArrayGetLevel(array, 0))


def cudaCreateTextureObject(resource: Any, sampling: Any, view: Any) -> int:
    converted, element = _driver_resource(resource), _element(resource)
    sampler = ctype("CUDA_TEXTURE_DESC")()
    _copy_fields(sampler, sampling, *_SAMPLING_FIELDS)
    flags = [flag for field, flag in _SAMPLING_FLAGS.items() if getattr(sampling, field)]
    if sampling.readMode == _NORMALIZED_FLOAT:
        if element.x == 32:
            raise error("InvalidNormSetting")
    elif element.f != channels.FLOAT:
        if sampling.filterMode == _LINEAR_FILTER:
            raise error("InvalidFilterSetting")
        flags.append("CU_TRSF_READ_AS_INTEGER")
    sampler.flags = sum(map(table.value, flags))
    return int(cu.cuTexObjectCreate(converted, sampler, view))


def cudaGetTextureObjectTextureDesc(sampling: Any, texture: int) -> None:
    sampler, resource = ctype("CUDA_TEXTURE_DESC")(), ctype("cudaResourceDesc")()
    cu.cuTexObjectGetTextureDesc(sampler, texture)
    cudaGetTextureObjectResourceDesc(resource, texture)
    _copy_fields(sampling, sampler, *_SAMPLING_FIELDS)
    for field, flag in _SAMPLING_FLAGS.items():
        setattr(sampling, field, bool(sampler.flags & table.value(flag)))
    as_integer = sampler.flags & table.value("CU_TRSF_READ_AS_INTEGER")
    sampling.readMode = not as_integer and _element(resource).f != channels.FLOAT


def cudaGetTextureObjectResourceDesc(resource: Any, texture: int) -> None:
    _fetch_resource(resource, cu.cuTexObjectGetResourceDesc, texture)


def cudaDestroyTextureObject(texture: int) -> None:
    if texture:
        cu.cuTexObjectDestroy(texture)


def cudaCreateSurfaceObject(resource: Any) -> int:
    return int(cu.cuSurfObjectCreate(_driver_resource(resource)))


def cudaGetSurfaceObjectResourceDesc(resource: Any, surface: int) -> None:
    _fetch_resource(resource, cu.cuSurfObjectGetResourceDesc, surface)


def cudaDestroySurfaceObject(surface: int) -> None:
    if surface:
        cu.cuSurfObjectDestroy(surface)


def cudaDeviceGetTexture1DLinearMaxWidth(element: Any, device: int) -> int:
    return int(cu.cuDeviceGetTexture1DLinearMaxWidth(*channels.to_driver(element), device))
