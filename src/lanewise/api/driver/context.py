"""Contexts: primary ones, the stack of current ones, limits and peers."""

from __future__ import annotations

from functools import cache
from typing import Any

from lanewise.api.driver import fast
from lanewise.api.driver.common import name_of
from lanewise.device import contexts, current, hardware, status
from lanewise.device.contexts import Context, active, check_device, lock, thread
from lanewise.device.memory import round_up
from lanewise.device.ranges import machine
from lanewise.device.status import require
from lanewise.errors import UnsupportedError

_API_VERSION = 3020
_FLAGS_MASK, _SCHEDULING_MASK, _MAP_HOST = 0xFF, 7, 8
_MOST_STACK_BYTES = 512 << 10
_HEAP_GRANULE, _LEAST_HEAP_BYTES, _MOST_HEAP_BYTES = 64 << 10, 4 << 20, 64 << 30
_FOUR_BYTE_BANKS = 1


class _Primary:
    def __init__(self, device: int) -> None:
        self.context = Context(device)
        self.context.domain.error = status.CONTEXT_IS_DESTROYED
        self.context.is_primary = True
        self.references = 0
        self.is_lost = False  # after a fault, only a new process gets the card back

    @property
    def is_active(self) -> bool:
        return self.context.domain.error != status.CONTEXT_IS_DESTROYED


_primary_of = cache(_Primary)


def _primary(device: int) -> _Primary:
    with lock:
        return _primary_of(check_device(device))


def primary_context(device: int) -> Context:
    """For calls that name a device and need some context on it."""
    primary = _primary(device)
    require(not primary.is_lost, status.DEVICE_UNAVAILABLE)
    if not primary.is_active:
        primary.context.domain.error = 0
    return primary.context


def _checked_flags(flags: int) -> int:
    require(flags <= _FLAGS_MASK and (flags & _SCHEDULING_MASK).bit_count() <= 1)
    return flags


def cuDevicePrimaryCtxRetain(device: int) -> int:
    context = primary_context(device)
    _primary(device).references += 1
    return context.handle


def cuDevicePrimaryCtxRelease(device: int) -> None:
    primary = _primary(device)
    require(primary.references, status.INVALID_CONTEXT)
    primary.references -= 1
    if not primary.references:
        cuDevicePrimaryCtxReset(device)


def cuDevicePrimaryCtxReset(device: int) -> None:
    primary = _primary(device)
    primary.context.flags = 0
    if primary.is_active:
        primary.context.drain()
        primary.is_lost = bool(primary.context.domain.fault)
        primary.context.reset()


def cuDevicePrimaryCtxGetState(device: int) -> tuple[int, int]:
    return _primary(device).context.flags, _primary(device).is_active


def cuDevicePrimaryCtxSetFlags(device: int, flags: int) -> None:
    _primary(device).context.flags = _checked_flags(flags)


def cuCtxCreate(parameters: Any, flags: int, device: int) -> int:
    if parameters and (parameters.numExecAffinityParams or parameters.cigParams):
        raise UnsupportedError("execution affinity and graphics contexts")
    context = Context(check_device(device), _checked_flags(flags))
    cuCtxPushCurrent(context.handle)
    return context.handle


def cuCtxDestroy(handle: int) -> None:
    contexts.require_initialised()
    require(handle)
    context = Context.of(handle)
    require(not context.is_primary, status.INVALID_CONTEXT)
    context.destroy()
    if thread().context == handle:
        cuCtxPopCurrent()


def cuCtxPushCurrent(handle: int) -> None:
    caller = thread()
    require(handle)
    Context.of(handle)
    require(caller.depth < current.MOST_PUSHES, status.OUT_OF_MEMORY)
    caller.pushed[caller.depth], caller.context = caller.context, handle
    caller.depth += 1


def cuCtxPopCurrent() -> int:
    caller = thread()
    popped = caller.context
    require(popped, status.INVALID_CONTEXT)
    caller.context = caller.pushed[caller.depth - 1] if caller.depth else 0
    caller.depth = max(caller.depth - 1, 0)
    return popped


def cuCtxSetCurrent(handle: int) -> None:
    caller = thread()
    if handle:
        caller.context = Context.of(handle).handle
    elif caller.context:
        cuCtxPopCurrent()


def cuCtxGetCurrent() -> int:
    return thread().context


def named_context(handle: int, *, even_if_spoiled: bool = False) -> Context:
    """The given context, or the current one for null."""
    context = _even_if_released(handle)
    error = context.domain.error
    require(not error or (even_if_spoiled and error != status.CONTEXT_IS_DESTROYED), error)
    return context


def _even_if_released(handle: int = 0) -> Context:
    contexts.require_initialised()
    return Context.of(handle) if handle else active(even_if_spoiled=True)


def cuCtxGetDevice(handle: int = 0) -> int:
    return _even_if_released(handle).device


def cuCtxGetId(handle: int) -> int:
    return named_context(handle, even_if_spoiled=True).serial


def cuCtxGetApiVersion(handle: int) -> int:
    named_context(handle)
    return _API_VERSION


def cuCtxGetFlags() -> int:
    context = _even_if_released()
    require(context.domain.error in (0, status.CONTEXT_IS_DESTROYED), context.domain.error)
    return context.flags | _MAP_HOST


def cuCtxSetFlags(flags: int) -> None:
    active().flags = _checked_flags(flags)


def cuCtxSynchronize(handle: int = 0) -> None:
    context = named_context(handle)
    spoiled = [each for each in contexts.captures if each.origin.context is context]
    for capture in spoiled:
        capture.is_valid = False
    require(not spoiled, status.CAPTURE_UNSUPPORTED)
    context.synchronize()


cuCtxGetDevice_v2, cuCtxSynchronize_v2 = cuCtxGetDevice, cuCtxSynchronize


def _limit_name(limit: int) -> str:
    name = name_of("CUlimit", limit)
    require(name in contexts.DEFAULT_LIMITS, status.UNSUPPORTED_LIMIT)
    return name


def cuCtxGetLimit(limit: int) -> int:
    return active().limits[_limit_name(limit)]


def cuCtxSetLimit(limit: int, value: int) -> None:
    context, name = active(), _limit_name(limit)
    contexts.forbid_during_capture()
    require(name not in context.fixed_limits)
    if name == "STACK_SIZE":
        require(value <= _MOST_STACK_BYTES)
        value = round_up(value, 16)
        machine.stack_bytes = max(machine.stack_bytes, value)
    elif name == "MALLOC_HEAP_SIZE":
        value = min(max(round_up(value, _HEAP_GRANULE), _LEAST_HEAP_BYTES), _MOST_HEAP_BYTES)
    elif name == "MAX_L2_FETCH_GRANULARITY":
        require(value <= 128)
    elif name == "PERSISTING_L2_CACHE_SIZE":
        require(value <= hardware.limit("MAX_PERSISTING_L2_CACHE_SIZE"))
    context.set_limit(name, value)


def cuCtxGetCacheConfig() -> int:
    return active().cache_preference


def cuCtxSetCacheConfig(preference: int) -> None:
    name_of("CUfunc_cache", preference)
    active().cache_preference = preference


def cuCtxGetSharedMemConfig() -> int:
    active()
    return _FOUR_BYTE_BANKS


def cuCtxSetSharedMemConfig(config: int) -> None:
    """The card's banks are fixed too."""
    active()
    name_of("CUsharedconfig", config)


def cuCtxGetStreamPriorityRange() -> tuple[int, int]:
    active()
    return contexts.LOWEST_PRIORITY, contexts.HIGHEST_PRIORITY


def cuCtxEnablePeerAccess(handle: int, flags: int) -> None:
    context, peer = active(), Context.of(handle)
    require(not flags)
    require(peer.device != context.device, status.PEER_ACCESS_UNSUPPORTED)
    require(peer.serial not in context.peers, status.PEER_ACCESS_ALREADY_ENABLED)
    context.peers.add(peer.serial)


def cuCtxDisablePeerAccess(handle: int) -> None:
    context, peer = active(), Context.of(handle)
    require(peer.serial in context.peers, status.PEER_ACCESS_NOT_ENABLED)
    context.peers.remove(peer.serial)


def _hint() -> None:
    """A call about a cache or a profiler, which changes no result."""
    active()


cuCtxResetPersistingL2Cache = cuProfilerStart = cuProfilerStop = _hint

FAST_PATHS = fast.fronts(
    cuCtxGetId="get_id",
    cuCtxGetDevice="get_device",
    cuCtxGetCurrent="get_current",
    cuCtxSynchronize="synchronize_context",
)
