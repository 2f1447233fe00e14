"""Allocating and freeing, and what a pointer refers to."""

from __future__ import annotations

from ctypes import c_int32, c_uint32, c_uint64
from typing import Any

from lanewise.api.driver.common import name_of, read_array, write_array
from lanewise.device import contexts, status, watch
from lanewise.device.contexts import active, active_if_any, forbid_during_capture
from lanewise.device.memory import ALIGNMENT, GRANULE, Allocation, Sort, round_up, space
from lanewise.device.status import require
from lanewise.errors import CudaError

_HOST_MEMORY, _DEVICE_MEMORY = 1, 2
_DEVICE_MAP, _ALL_HOST_FLAGS, _ALL_REGISTER_FLAGS = 2, 7, 15
_ATTACH_GLOBAL, _ATTACH_HOST = 1, 2
_READ_WRITE = 3
_NO_DEVICE = -2
_WIDE_ATTRIBUTES = (
    "CONTEXT",
    "DEVICE_POINTER",
    "HOST_POINTER",
    "BUFFER_ID",
    "RANGE_START_ADDR",
    "RANGE_SIZE",
    "ALLOWED_HANDLE_TYPES",
    "MEMPOOL_HANDLE",
    "MAPPING_SIZE",
    "MAPPING_BASE_ADDR",
    "MEMORY_BLOCK_ID",
)


def _allocate(size: int, sort: Sort, flags: int = 0) -> int:
    context = active()
    require(size)
    forbid_during_capture()
    allocation = context.allocate(size, sort)
    allocation.flags = flags
    watch.tool().handed_out(allocation)
    return allocation.start


def cuMemAlloc(size: int) -> int:
    return _allocate(size, Sort.DEVICE)


def cuMemAllocPitch(width: int, height: int, element_bytes: int) -> tuple[int, int]:
    require(element_bytes in (4, 8, 16))
    pitch = round_up(width, ALIGNMENT)
    return cuMemAlloc(pitch * height), pitch


def cuMemAllocManaged(size: int, flags: int) -> int:
    require(flags in (_ATTACH_GLOBAL, _ATTACH_HOST))
    return _allocate(size, Sort.MANAGED, _DEVICE_MAP)


def cuMemHostAlloc(size: int, flags: int = 0) -> int:
    active()
    require(flags <= _ALL_HOST_FLAGS)
    return _allocate(size, Sort.PINNED, flags | _DEVICE_MAP) if size else 0


cuMemAllocHost = cuMemHostAlloc


def allocation_at(pointer: int, *sorts: Sort) -> Allocation:
    """The allocation of one of these sorts that starts exactly there."""
    allocation = space().find(pointer)
    if not (allocation and allocation.start == pointer and allocation.sort in sorts):
        watch.tool().refused(pointer)
        raise CudaError(status.INVALID_VALUE)
    return allocation


def _wait_for_users(allocation: Allocation) -> None:
    """Freeing waits for the device, as on the card."""
    forbid_during_capture()
    context, owner = active_if_any(), contexts.Context.find(allocation.context)
    if owner and owner is not context:
        owner.drain()
    if context:
        context.synchronize()
    elif not owner:
        contexts.drain_all()


def cuMemFree(pointer: int) -> None:
    active_if_any()
    if pointer:
        allocation = allocation_at(pointer, Sort.DEVICE, Sort.MANAGED)
        require(allocation.owner is None or hasattr(allocation.owner, "free"))
        _wait_for_users(allocation)
        if allocation.owner:
            allocation.owner.free(allocation, None)
        else:
            space().free(allocation)


def cuMemFreeHost(pointer: int) -> None:
    active_if_any()
    if pointer:
        allocation = allocation_at(pointer, Sort.PINNED)
        require(allocation.owner is None)
        _wait_for_users(allocation)
        space().free(allocation)


def cuMemHostRegister(pointer: int, size: int, flags: int) -> None:
    context = active()
    require(pointer and size and flags <= _ALL_REGISTER_FLAGS)
    forbid_during_capture()
    allocation = space().register(pointer, size)
    allocation.context, allocation.device = context.handle, context.device
    allocation.flags = flags | _DEVICE_MAP


def cuMemHostUnregister(pointer: int) -> None:
    active_if_any()
    require(pointer)
    require(space().find(pointer), status.NOT_REGISTERED)
    allocation = allocation_at(pointer, Sort.REGISTERED)
    _wait_for_users(allocation)
    space().free(allocation)


def cuMemHostGetDevicePointer(pointer: int, flags: int) -> int:
    active()
    require(space().covering(pointer, 1).is_host_memory and not flags)
    return pointer


def cuMemHostGetFlags(pointer: int) -> int:
    active()
    allocation = space().covering(pointer, 1)
    require(allocation.is_host_memory or allocation.sort == Sort.MANAGED)
    return allocation.flags


def cuMemGetInfo() -> tuple[int, int]:
    active()
    return space().free_bytes, space().total_bytes


def cuMemGetAddressRange(pointer: int) -> tuple[int, int]:
    active()
    allocation = space().find(pointer)
    if allocation is None:
        raise CudaError(status.NOT_FOUND)
    return allocation.start, allocation.size


def _pointer_attributes(allocation: Allocation, pointer: int) -> dict[str, int]:
    is_managed = allocation.sort == Sort.MANAGED
    mapping = allocation.start - allocation.start % GRANULE
    return {
        "CONTEXT": allocation.context,
        "MEMORY_TYPE": _HOST_MEMORY if allocation.is_host_memory else _DEVICE_MEMORY,
        "DEVICE_POINTER": pointer,
        "HOST_POINTER": pointer if allocation.is_host_memory or is_managed else 0,
        "SYNC_MEMOPS": allocation.notes.get("SYNC_MEMOPS", is_managed),
        "BUFFER_ID": allocation.serial,
        "IS_MANAGED": is_managed,
        "DEVICE_ORDINAL": allocation.device,
        "IS_LEGACY_CUDA_IPC_CAPABLE": allocation.sort == Sort.DEVICE and not allocation.owner,
        "RANGE_START_ADDR": allocation.start,
        "RANGE_SIZE": allocation.size,
        "MAPPED": 1,
        "ACCESS_FLAGS": _READ_WRITE,
        "MEMPOOL_HANDLE": getattr(allocation.owner, "pool_handle", 0),
        "MAPPING_BASE_ADDR": mapping,
        "MAPPING_SIZE": round_up(allocation.start + allocation.size - mapping, GRANULE),
        "MEMORY_BLOCK_ID": mapping // GRANULE,
    }


def _store_attribute(result: int, attribute: int, values: dict[str, int]) -> None:
    name = name_of("CUpointer_attribute", attribute)
    require(name != "P2P_TOKENS", status.NOT_SUPPORTED)
    write_array(result, [values.get(name, 0)], c_uint64 if name in _WIDE_ATTRIBUTES else c_uint32)


def cuPointerGetAttribute(result: int, attribute: int, pointer: int) -> None:
    contexts.require_initialised()
    values = _pointer_attributes(space().covering(pointer, 1), pointer)
    require(values["HOST_POINTER"] or name_of("CUpointer_attribute", attribute) != "HOST_POINTER")
    _store_attribute(result, attribute, values)


def cuPointerGetAttributes(count: int, attributes: int, results: int, pointer: int) -> None:
    contexts.require_initialised()
    allocation = space().find(pointer)
    values = (
        _pointer_attributes(allocation, pointer)
        if allocation
        else {"DEVICE_ORDINAL": _NO_DEVICE, "HOST_POINTER": pointer}
    )
    wanted = read_array(attributes, count, c_int32)
    for attribute, result in zip(wanted, read_array(results, count), strict=True):
        _store_attribute(result, attribute, values)


def cuPointerSetAttribute(value: Any, attribute: int, pointer: int) -> None:
    active()
    require(name_of("CUpointer_attribute", attribute) == "SYNC_MEMOPS")
    space().covering(pointer, 1).notes["SYNC_MEMOPS"] = read_array(value, 1, c_uint32)[0]
