"""The driver as the runtime calls it: a call that needs a context and has none gets one."""

from __future__ import annotations

from _thread import RLock

from lanewise.api import drivers, table
from lanewise.api.binding import Client
from lanewise.api.runtime import fast
from lanewise.device.status import NOT_INITIALIZED
from lanewise.errors import CudaError

_FAULTS = range(700, 720)

lock = RLock()  # guards the runtime's tables
default_device = [0]  # what a thread uses until it chooses
_primary_contexts: dict[int, int] = {}  # by device

bare = Client(drivers.address)


def error(name: str) -> CudaError:
    """A runtime error by its name less `cudaError`."""
    return CudaError(table.members("cudaError")[name])


def recover(status: int) -> bool:
    """Supplies what a call lacked, if that is why it failed."""
    if not fast.lacks_context(status):
        return False
    bare.cuInit(0)
    current = bare.cuCtxGetCurrent()
    if not current or current in _primary_contexts.values():
        use_device(current_device())
    return True


def _initialise(status: int) -> bool:
    return status == NOT_INITIALIZED and not bare.cuInit(0)


cu = Client(drivers.address, recover)
no_context = Client(drivers.address, _initialise)  # for calls that should not create a context


def primary_context(device: int) -> int:
    with lock:
        _, is_active = no_context.cuDevicePrimaryCtxGetState(no_context.cuDeviceGet(device))
        if not (is_active and device in _primary_contexts):
            _primary_contexts[device] = _retain(device)
        return _primary_contexts[device]


def _retain(device: int) -> int:
    try:
        return int(bare.cuDevicePrimaryCtxRetain(device))
    except CudaError as failure:
        # After a kernel's fault, not even a reset gives the process its device back.
        raise (error("DevicesUnavailable") if failure.code in _FAULTS else failure) from None


def use_device(device: int) -> None:
    bare.cuCtxSetCurrent(primary_context(device))


def current_device() -> int:
    current = no_context.cuCtxGetCurrent()
    if not current:
        return default_device[0]
    known = [device for device, context in list(_primary_contexts.items()) if context == current]
    return known[0] if known else int(bare.cuCtxGetDevice())


def current_context() -> int:
    context_id()
    return int(bare.cuCtxGetCurrent())


def context_id() -> int:
    """Unlike its handle, a context's number is never used again."""
    return int(cu.cuCtxGetId(0))
