"""Stream-ordered allocation."""

from __future__ import annotations

from ctypes import c_int32, c_uint64
from typing import Any

from lanewise.api.driver.common import (
    HOST,
    check_handle_types,
    device_at,
    name_of,
    read_array,
    write_array,
)
from lanewise.api.driver.memory import allocation_at
from lanewise.api.structures import ctype
from lanewise.device import contexts, status
from lanewise.device.contexts import Stream, check_device
from lanewise.device.memory import Sort, space
from lanewise.device.pools import Allocate, Free, GraphMemory, Pool, SharedPool, default_pool
from lanewise.device.status import require
from lanewise.errors import UnsupportedError

_READ_WRITE = 3
_chosen: dict[tuple[int, Sort], Pool] = {}


def _place(location: Any, kind: int) -> tuple[int, Sort]:
    contexts.require_initialised()
    name = name_of("CUmemAllocationType", kind)
    require(name != "INVALID")
    if name == "MANAGED":
        return max(device_at(location), 0) if location.type else 0, Sort.MANAGED
    device = device_at(location)
    return (0, Sort.PINNED) if device == HOST else (device, Sort.DEVICE)


def _current_pool(device: int, sort: Sort) -> Pool:
    pool = _chosen.get((device, sort))
    return pool if pool and Pool.exists(pool.handle) else default_pool(device, sort)


def _choose(device: int, sort: Sort, handle: int) -> None:
    pool = Pool.of(handle)
    require((pool.device, pool.sort) == (device, sort))
    _chosen[device, sort] = pool


def cuDeviceGetDefaultMemPool(device: int) -> int:
    return default_pool(check_device(device), Sort.DEVICE).handle


def cuDeviceGetMemPool(device: int) -> int:
    return _current_pool(check_device(device), Sort.DEVICE).handle


def cuDeviceSetMemPool(device: int, pool: int) -> None:
    _choose(check_device(device), Sort.DEVICE, pool)


def cuMemGetDefaultMemPool(location: Any, kind: int) -> int:
    return default_pool(*_place(location, kind)).handle


def cuMemGetMemPool(location: Any, kind: int) -> int:
    return _current_pool(*_place(location, kind)).handle


def cuMemSetMemPool(location: Any, kind: int, pool: int) -> None:
    _choose(*_place(location, kind), pool)


def cuMemPoolCreate(properties: Any) -> int:
    check_handle_types(properties.handleTypes)
    device, sort = _place(properties.location, properties.allocType)
    if not properties.handleTypes:
        return Pool(device, sort, properties.maxSize).handle
    if sort != Sort.DEVICE:
        raise UnsupportedError("pools of host or managed memory that are shared between processes")
    return SharedPool(device, properties.maxSize).handle


def cuMemPoolDestroy(handle: int) -> None:
    require(not Pool.of(handle).is_default)
    Pool.of(handle).destroy()


def cuMemAllocFromPoolAsync(size: int, pool_handle: int, stream_handle: int) -> int:
    stream, pool = Stream.named(stream_handle), Pool.of(pool_handle)
    if not size:
        return 0
    if not stream.is_capturing():
        return pool.allocate(size, stream).start
    assert stream.capture
    stream.capture.require_valid()
    memory = GraphMemory(pool.device, size)
    stream.capture.graph.resources[memory] += 1
    stream.enqueue(Allocate(memory))
    return memory.allocation.start


def cuMemAllocAsync(size: int, stream: int) -> int:
    pool = _current_pool(Stream.named(stream).context.device, Sort.DEVICE)
    return cuMemAllocFromPoolAsync(size, pool.handle, stream)


def free_task(pointer: int) -> Free:
    memory = allocation_at(pointer, Sort.DEVICE).owner
    require(isinstance(memory, GraphMemory))
    return Free(memory)


def cuMemFreeAsync(pointer: int, handle: int) -> None:
    stream = Stream.named(handle)
    if not pointer:
        return
    if stream.is_capturing():
        assert stream.capture
        task = free_task(pointer)
        stream.enqueue(task)
        stream.capture.graph.hold(task.memory)
        return
    allocation = allocation_at(pointer, Sort.DEVICE, Sort.MANAGED, Sort.PINNED)
    if allocation.owner is None:
        require(allocation.sort == Sort.DEVICE, status.NOT_SUPPORTED)
        stream.free_in_order(allocation)
    else:
        require(hasattr(allocation.owner, "free"))
        allocation.owner.free(allocation, stream)


def figure_type(name: str) -> Any:
    return c_int32 if name.startswith("REUSE") else c_uint64


def cuMemPoolGetAttribute(handle: int, attribute: int, result: int) -> None:
    pool, name = Pool.of(handle), name_of("CUmemPool_attribute", attribute)
    pool.trim(pool.figures["RELEASE_THRESHOLD"])
    write_array(result, [pool.figures[name]], figure_type(name))


def set_figure(pool: Pool, name: str, source: int) -> None:
    (value,) = read_array(source, 1, figure_type(name))
    require(not name.endswith("_CURRENT"))
    if name.endswith("_HIGH"):
        require(not value)
        value = pool.figures[name.replace("_HIGH", "_CURRENT")]
    pool.figures[name] = value


def cuMemPoolSetAttribute(pool: int, attribute: int, source: int) -> None:
    set_figure(Pool.of(pool), name_of("CUmemPool_attribute", attribute), source)


def cuMemPoolTrimTo(pool: int, kept_bytes: int) -> None:
    Pool.of(pool).trim(kept_bytes)
    space().give_back_pages()


def cuMemPoolGetAccess(pool: int, location: Any) -> int:
    return Pool.of(pool).access.get(device_at(location), 0)


def cuMemPoolSetAccess(handle: int, descriptions: int, count: int) -> None:
    pool = Pool.of(handle)
    for each in read_array(descriptions, count, ctype("CUmemAccessDesc")):
        device = device_at(each.location)
        name_of("CUmemAccess_flags", each.flags)
        is_owner = pool.sort == Sort.DEVICE and device == pool.device
        require(each.flags == _READ_WRITE or not is_owner, status.INVALID_DEVICE)
        pool.access[device] = each.flags
