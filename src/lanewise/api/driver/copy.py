"""Copies and fills. Each function serves its `Async` twin too, which also names a stream."""

from __future__ import annotations

from functools import partial
from typing import Any

from lanewise.api.driver import fast
from lanewise.api.driver.common import name_of, read_array
from lanewise.api.structures import copy_of, ctype
from lanewise.device import hardware
from lanewise.device.contexts import Context, Stream, active_if_any
from lanewise.device.copies import Copy, Extent, Fill, Region
from lanewise.device.status import require

_HOST, _DEVICE, _ARRAY, _UNIFIED = 1, 2, 3, 4


def _copy(
    to_device: bool, from_device: bool, to: int, source: int, size: int, handle: int | None = None
) -> None:
    active_if_any()
    stream = Stream.named(handle or 0)
    if size:
        task = Copy(Region(to, to_device), Region(source, from_device), Extent(size))
        task.start(stream, is_async=handle is not None)


cuMemcpy = cuMemcpyAsync = partial(_copy, False, False)
cuMemcpyHtoD = cuMemcpyHtoDAsync = partial(_copy, True, False)
cuMemcpyDtoH = cuMemcpyDtoHAsync = partial(_copy, False, True)
cuMemcpyDtoD = cuMemcpyDtoDAsync = partial(_copy, True, True)


def cuMemcpyPeer(to: int, to_context: int, source: int, source_context: int, *rest: int) -> None:
    Context.of(to_context), Context.of(source_context)
    _copy(True, True, to, source, *rest)


def cuMemcpyBatchAsync(
    targets: int,
    sources: int,
    sizes: int,
    count: int,
    _hints: int,
    _firsts: int,
    hint_count: int,
    stream: int,
) -> None:
    require(count and 0 < hint_count <= count and not Stream.named(stream).is_legacy)
    columns = (read_array(each, count) for each in (targets, sources, sizes))
    for to, source, size in zip(*columns, strict=True):
        cuMemcpyAsync(to, source, size, stream)


def _array_region(handle: int, x: int, y: int, z: int, extent: Extent) -> Region:
    from lanewise.device.arrays import Array

    array = Array.of(handle)
    level, texel = array.level, array.format.texel_bytes
    require(x % texel == 0 and extent.width % texel == 0 and x + extent.width <= level.row_pitch)
    require(y + extent.rows <= level.height and z + extent.layers <= level.depth)
    start = level.data + z * level.layer_pitch + y * level.row_pitch + x
    return Region(start, True, level.row_pitch, level.layer_pitch)


def _region(box: Any, side: str, extent: Extent) -> Region:
    """One side of a CUDA_MEMCPY2D, CUDA_MEMCPY3D or CUDA_MEMCPY3D_PEER."""
    x, y, z, pitch, rows = (
        getattr(box, side + n, 0) for n in ("XInBytes", "Y", "Z", "Pitch", "Height")
    )
    memory = name_of("CUmemorytype", getattr(box, side + "MemoryType"))
    if memory == "ARRAY":
        return _array_region(getattr(box, side + "Array"), x, y, z, extent)
    if extent.rows > 1 or extent.layers > 1 or y or z:
        pitch = pitch or x + extent.width
        require(x + extent.width <= pitch <= hardware.limit("MAX_PITCH"))
    if extent.layers > 1 or z:
        rows = rows or y + extent.rows
        require(y + extent.rows <= rows)
    base = getattr(box, side + ("Host" if memory == "HOST" else "Device"))
    require(base)
    return Region(base + (z * rows + y) * pitch + x, memory == "DEVICE", pitch, pitch * rows)


def box_task(box: Any) -> Copy:
    extent = Extent(box.WidthInBytes, box.Height, getattr(box, "Depth", 1))
    require(all(extent))
    task = Copy(_region(box, "dst", extent), _region(box, "src", extent), extent)
    if isinstance(box, ctype("CUDA_MEMCPY3D")):
        task.parameters = copy_of(box)
    return task


def box_of(task: Copy) -> Any:
    """A CUDA_MEMCPY3D for any copy."""
    if task.parameters:
        return task.parameters
    width, rows, layers = task.extent
    has_direction = task.to.on_device or task.source.on_device
    box = ctype("CUDA_MEMCPY3D")(WidthInBytes=width, Height=rows, Depth=layers)
    for side, region in (("dst", task.to), ("src", task.source)):
        memory = _DEVICE if region.on_device else _HOST if has_direction else _UNIFIED
        setattr(box, side + "MemoryType", memory)
        setattr(box, side + ("Host" if memory == _HOST else "Device"), region.start)
        setattr(box, side + "Pitch", region.row_pitch)
        setattr(box, side + "Height", region.layer_pitch // max(region.row_pitch, 1))
    return box


def cuMemcpy3D(box: Any, handle: int | None = None) -> None:
    stream = Stream.named(handle or 0)
    if box.WidthInBytes and box.Height and getattr(box, "Depth", 1):
        box_task(box).start(stream, is_async=handle is not None)


cuMemcpyPeerAsync = cuMemcpyPeer
cuMemcpy2D = cuMemcpy2DAsync = cuMemcpy2DUnaligned = cuMemcpy3DAsync = cuMemcpy3D
cuMemcpy3DPeer = cuMemcpy3DPeerAsync = cuMemcpy3D


def cuMemcpy3DBatchAsync(count: int, operations: int, flags: int, stream: int) -> None:
    require(count and not flags and not Stream.named(stream).is_legacy)
    batch = read_array(operations, count, ctype("CUDA_MEMCPY3D_BATCH_OP"))
    for task in [box_task(_batched_box(each)) for each in batch]:
        task.start(Stream.named(stream), is_async=True)


def _batched_box(operation: Any) -> Any:
    """A batched copy counts in elements: an array's texels if it has one, and else bytes."""
    from lanewise.device.arrays import Array

    name_of("CUmemcpySrcAccessOrder", operation.srcAccessOrder)
    sides, extent = {"src": operation.src, "dst": operation.dst}, operation.extent
    arrays = {
        side: operand.op.array
        for side, operand in sides.items()
        if name_of("CUmemcpy3DOperandType", operand.type) == "ARRAY"
    }
    unit, *others = {Array.of(each.array).format.texel_bytes for each in arrays.values()} or {1}
    require(not others)
    fields = {"WidthInBytes": extent.width * unit, "Height": extent.height, "Depth": extent.depth}
    for side, operand in sides.items():
        if side in arrays:
            at = arrays[side].offset
            place = {"MemoryType": _ARRAY, "Array": arrays[side].array}
            place |= {"XInBytes": at.x * unit, "Y": at.y, "Z": at.z}
        else:
            linear = operand.op.ptr
            place = {"MemoryType": _UNIFIED, "Device": linear.ptr}
            place |= {"Pitch": linear.rowLength * unit, "Height": linear.layerHeight}
        fields |= {side + name: value for name, value in place.items()}
    return ctype("CUDA_MEMCPY3D")(**fields)


def _row(array: int, offset: int, size: int) -> int:
    return _array_region(array, offset, 0, 0, Extent(size)).start


def cuMemcpyHtoA(array: int, offset: int, source: int, size: int, *stream: int) -> None:
    cuMemcpyHtoD(_row(array, offset, size), source, size, *stream)


def cuMemcpyAtoH(to: int, array: int, offset: int, size: int, *stream: int) -> None:
    cuMemcpyDtoH(to, _row(array, offset, size), size, *stream)


def cuMemcpyAtoA(to: int, to_offset: int, source: int, offset: int, size: int) -> None:
    cuMemcpyDtoD(_row(to, to_offset, size), _row(source, offset, size), size)


cuMemcpyDtoA = cuMemcpyHtoAAsync = cuMemcpyHtoA
cuMemcpyAtoD = cuMemcpyAtoHAsync = cuMemcpyAtoH


def fill_task(element_bytes: int, to: int, pitch: int, value: int, width: int, rows: int) -> Fill:
    require(width and rows and (rows == 1 or width * element_bytes <= pitch))
    region = Region(to, True, pitch if rows > 1 else 0)
    return Fill(region, Extent(width * element_bytes, rows), value, element_bytes)


def _fill_rows(
    element_bytes: int,
    to: int,
    pitch: int,
    value: int,
    width: int,
    rows: int,
    handle: int | None = None,
) -> None:
    stream = Stream.named(handle or 0)
    if width and rows:
        task = fill_task(element_bytes, to, pitch, value, width, rows)
        task.start(stream, is_async=handle is not None)


def _fill(element_bytes: int, to: int, value: int, count: int, handle: int | None = None) -> None:
    _fill_rows(element_bytes, to, 0, value, count, 1, handle)


cuMemsetD8 = cuMemsetD8Async = partial(_fill, 1)
cuMemsetD16 = cuMemsetD16Async = partial(_fill, 2)
cuMemsetD32 = cuMemsetD32Async = partial(_fill, 4)
cuMemsetD2D8 = cuMemsetD2D8Async = partial(_fill_rows, 1)
cuMemsetD2D16 = cuMemsetD2D16Async = partial(_fill_rows, 2)
cuMemsetD2D32 = cuMemsetD2D32Async = partial(_fill_rows, 4)

FAST_PATHS = fast.fronts(
    cuMemcpy="copy",
    cuMemcpyAsync="copy_async",
    cuMemcpyHtoD="copy_in",
    cuMemcpyHtoDAsync="copy_in_async",
    cuMemcpyDtoH="copy_out",
    cuMemcpyDtoHAsync="copy_out_async",
    cuMemcpyDtoD="copy_within",
    cuMemcpyDtoDAsync="copy_within_async",
    cuMemsetD8="fill",
    cuMemsetD8Async="fill_async",
)
