"""The context that the Python API works in, and its errors. On the CPU, a fault renews it."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import os
import sys
import weakref
from _thread import RLock
from collections import deque
from collections.abc import Iterator
from typing import Any

from lanewise.api import drivers, statuses
from lanewise.api.binding import Client
from lanewise.cpu.abi import Fault
from lanewise.device import watch
from lanewise.device.status import NOT_INITIALIZED
from lanewise.errors import CudaError, LanewiseError

_FAULTS = frozenset(Fault)
_NAME_BYTES = 256
_FORKED = 'a forked process cannot use the device: use multiprocessing\'s "spawn" method'

driver = Client(drivers.address)


class DeviceError(LanewiseError):
    """A call that the device refused. `code` and `name` are the driver API's."""

    def __init__(self, code: int, detail: str = "") -> None:
        super().__init__(code, detail)
        self.code, self.detail = code, detail
        self.name = (statuses.driver_name(code) or b"error %d" % code).decode()

    def __str__(self) -> str:
        text = self.detail or (statuses.driver_text(self.code) or b"").decode()
        return f"{text} ({self.name})"


class KernelFault(DeviceError):
    """A kernel has failed. Streams, events and the values of modules' variables are lost."""


class Session:
    def __init__(self) -> None:
        driver.cuInit(0)
        self.is_alive, self._process = True, os.getpid()
        self.is_gpu = drivers.nvidia() is not None
        # On a GPU other libraries' arrays are in the primary context. The virtual device's is
        # left alone, because a fault in that one is for good.
        if self.is_gpu:
            self.handle: int = driver.cuDevicePrimaryCtxRetain(0)
        else:
            self.handle = driver.cuCtxCreate(None, 0, 0)
            driver.cuCtxPopCurrent()
        self.tool = watch.tool()
        self._litter: deque[tuple[str, int]] = deque()

    def call(self, function: str, *arguments: object, what: str = "") -> Any:
        """A driver function, with inputs and outputs as `binding.Client` has them."""
        with self.entered(what):
            return getattr(driver, function)(*arguments)

    def require_alive(self) -> None:
        if not self.is_alive:
            raise LanewiseError("this object was lost in a kernel's fault; make it again")

    @contextlib.contextmanager
    def entered(self, what: str = "") -> Iterator[None]:
        self.require_alive()
        self.tool.called_from_python(what)
        try:
            # With no other context to disturb, ours stays current, which spares later calls.
            if (before := driver.cuCtxGetCurrent()) != self.handle:
                driver.cuCtxSetCurrent(self.handle)
            try:
                for litter in self._litter, _freed:
                    while litter:
                        with contextlib.suppress(IndexError):  # another thread took the last
                            function, handle = litter.popleft()
                            getattr(driver, function)(handle)
                yield
            finally:
                if before not in (0, self.handle) and before not in _ended:
                    driver.cuCtxSetCurrent(before)
        except CudaError as error:
            raise self.failure(error.code, error.detail) from None

    def own(self, owner: object, destroyer: str, handle: int) -> None:
        """Destroys the handle in the first call after its owner has gone.

        Not at once, since the collector may interrupt the virtual driver itself.
        """
        weakref.finalize(owner, self._litter.append, (destroyer, handle)).atexit = False

    def allocate(self, owner: object, function: str, size: int, *flags: int, what: str = "") -> int:
        """Memory that lasts as long as its owner, even past a fault: NumPy may be viewing it."""
        address: int = self.call(function, max(size, 1), *flags, what=what)
        if not self.is_gpu:
            from lanewise.device.memory import space

            space().covering(address, 1).context = 0
        freer = "cuMemFreeHost" if function == "cuMemHostAlloc" else "cuMemFree"
        weakref.finalize(owner, _freed.append, (freer, address)).atexit = False
        return address

    def failure(self, code: int, detail: str = "") -> DeviceError:
        if code == NOT_INITIALIZED and os.getpid() != self._process:
            return DeviceError(code, _FORKED)
        if code not in _FAULTS:
            return DeviceError(code, detail)
        with _lock:
            if self.is_alive:
                self.is_alive = False
                detail = detail if self.is_gpu else self._end()
        return KernelFault(code, detail)

    def _end(self) -> str:
        """Frees the virtual device's context, and says what the fault was."""
        from lanewise.device.contexts import Context

        text = Context.of(self.handle).fault_text()
        _ended.add(self.handle)
        driver.cuCtxDestroy(self.handle)
        return text


_lock = RLock()
_sessions: list[Session] = []  # the newest only
_freed: deque[tuple[str, int]] = deque()
_ended: set[int] = set()  # contexts that threads may still have current


def current() -> Session:
    with _lock:
        if not (_sessions and _sessions[0].is_alive):
            if _sessions and _sessions[0].is_gpu:
                raise LanewiseError("after a kernel's fault, NVIDIA's driver needs a new process")
            try:
                _sessions[:] = [Session()]
            except CudaError as error:
                raise DeviceError(error.code, error.detail) from None
            _ended.discard(_sessions[0].handle)
        return _sessions[0]


def synchronize() -> None:
    """Waits for all launches and copies, prints what kernels have, and raises any fault."""
    current().call("cuCtxSynchronize")


def is_gpu() -> bool:
    return (_sessions[0] if _sessions else current()).is_gpu


def device_name() -> str:
    name = ctypes.create_string_buffer(_NAME_BYTES)
    current().call("cuDeviceGetName", name, _NAME_BYTES, 0)
    return name.value.decode()


def settle() -> KernelFault | None:
    """Waits for any work that there is, and gives a fault instead of raising it."""
    try:
        if _sessions and _sessions[0].is_alive:
            synchronize()
    except KernelFault as fault:
        return fault
    except DeviceError:  # this is a forked child, which has no device
        pass
    return None


@atexit.register
def _finish() -> None:
    """So that the last kernels' text, and their faults, are not lost."""
    if fault := settle():
        print(f"lanewise: unreported at exit: {fault}", file=sys.stderr)
