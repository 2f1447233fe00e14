"""Arrays in device memory, and NumPy arrays in managed memory."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from lanewise.python import exchange, session
from lanewise.python.session import Session
from lanewise.python.streams import Stream, handle_of

Shape = int | Iterable[int]
Index = int | slice | tuple[int | slice, ...]
_ATTACH_GLOBAL = 1


class Holder:
    """Keeps an array's memory allocated."""

    session: Session | None = None  # if the memory goes when that does


class DeviceArray:
    """A C-contiguous array in device memory. `to_device`, `empty` and `zeros` make one."""

    def __init__(
        self, address: int, shape: tuple[int, ...], dtype: np.dtype[Any], base: Holder
    ) -> None:
        self._base = base
        self.address, self.shape, self.dtype = address, shape, dtype
        self.ndim, self.size = len(shape), math.prod(shape)
        self.nbytes = self.size * dtype.itemsize

    def numpy(self, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """A copy on the host, made once earlier work is done."""
        if out is None:
            out = np.empty(self.shape, self.dtype)
        elif (out.shape, out.dtype) != (self.shape, self.dtype) or not out.flags.carray:
            raise ValueError(f"`out` must be a writable, contiguous {self.dtype} {self.shape}")
        self._call("cuMemcpyDtoH", out.ctypes.data, self.address, self.nbytes)
        return out

    def set(self, values: ArrayLike | DeviceArray, stream: Stream | None = None) -> None:
        """Overwrites every element. Host values are broadcast, and their copy is waited for."""
        if isinstance(values, DeviceArray):
            if (values.shape, values.dtype) != (self.shape, self.dtype):
                raise ValueError(f"cannot copy {values!r} to {self!r}")
            source, queue = values._usable_address(), handle_of(stream)
            self._call("cuMemcpyDtoDAsync", self.address, source, self.nbytes, queue)
            return
        if isinstance(values := _on_host(values), np.ndarray):
            values = values.astype(self.dtype, casting="same_kind", copy=False)
        host = np.ascontiguousarray(np.broadcast_to(np.asarray(values, self.dtype), self.shape))
        queue = handle_of(stream)
        self._call("cuMemcpyHtoDAsync", self.address, host.ctypes.data, self.nbytes, queue)
        self._call("cuStreamSynchronize", queue)

    def __getitem__(self, index: Index) -> DeviceArray:
        """A view of a row, or of adjacent rows."""
        if isinstance(index, tuple):
            if any(isinstance(each, slice) for each in index[:-1]):
                raise IndexError("a DeviceArray is contiguous, so only the last index may slice")
            return reduce(operator.getitem, index, self)
        if not self.shape:
            raise IndexError("too many indexes for this DeviceArray")
        if not isinstance(index, slice) and not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"the index {index} is outside {self!r}")
        rows = range(len(self))[index]
        if isinstance(rows, range) and rows.step != 1:
            raise IndexError("a DeviceArray is contiguous, so a slice cannot have a step")
        first, count = (rows.start, (len(rows),)) if isinstance(rows, range) else (rows, ())
        start = self.address + first * math.prod(self.shape[1:]) * self.dtype.itemsize
        return DeviceArray(start, count + self.shape[1:], self.dtype, self._base)

    def __setitem__(self, index: Index, values: ArrayLike | DeviceArray) -> None:
        self[index].set(values)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a DeviceArray with no dimensions has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __int__(self) -> int:
        return int(self.numpy())

    def __float__(self) -> float:
        return float(self.numpy())

    def __eq__(self, other: object) -> Any:
        """By element, as in NumPy. Comparing identities would be quietly false."""
        return self.numpy() == other

    def __ne__(self, other: object) -> Any:
        return self.numpy() != other

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype})"

    def __reduce__(self) -> tuple[Any, ...]:
        return to_device, (self.numpy(),)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a DeviceArray cannot become a NumPy array without a copy")
        return np.asarray(self.numpy(), dtype)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if not session.is_gpu():
            raise AttributeError("only an array on a GPU has __cuda_array_interface__")
        interface = exchange.describe(self.address, self.shape, self.dtype)
        return interface | {
            "descr": self.dtype.descr,
            "strides": None,
            "stream": exchange.LEGACY_STREAM,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return exchange.ON_GPU if session.is_gpu() else exchange.ON_CPU, 0

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> object:
        """Shares the memory, once earlier work is done. The virtual device's is a CPU tensor."""
        self._call("cuCtxSynchronize")
        if session.is_gpu():
            return exchange.export_from_gpu(self._view(self.address), **options)
        from lanewise.device.ranges import host_address

        return self._view(host_address(self.address)).__dlpack__(**options)

    def _usable_address(self) -> int:
        if self._base.session:
            self._base.session.require_alive()
        return self.address

    def _call(self, function: str, *arguments: int) -> None:
        (self._base.session or session.current()).call(function, *arguments)

    def _view(self, address: int) -> NDArray[Any]:
        return exchange.Memory(address, self.shape, self.dtype, self._base).array()


class Allocation(Holder):
    def __init__(self, function: str, size: int, *flags: int, what: str = "") -> None:
        self.address = session.current().allocate(self, function, size, *flags, what=what)
        self.size = size


class Managed(exchange.Memory):
    """The base of a NumPy array that kernels can use where it is."""

    @staticmethod
    def holds(array: NDArray[Any]) -> bool:
        base = array.base
        while isinstance(base, np.ndarray):
            base = base.base
        return isinstance(base, Managed)


def _on_host(values: ArrayLike) -> ArrayLike:
    """DLPack can describe tensors that NumPy cannot ask for, such as those of bfloat16."""
    is_tensor = hasattr(values, "__dlpack__") and not isinstance(values, np.ndarray | DeviceArray)
    foreign = exchange.view_of(values, 0) if is_tensor else None
    return foreign.view if foreign and not foreign.is_on_gpu else values


def _measure(shape: Shape, dtype: DTypeLike) -> tuple[tuple[int, ...], np.dtype[Any], int]:
    kind = np.dtype(dtype)
    sides = (*map(operator.index, shape if isinstance(shape, Iterable) else [shape]), *kind.shape)
    size = math.prod(sides) * kind.base.itemsize
    if min(sides, default=0) < 0 or size >= 2**63:
        raise ValueError(f"an array cannot have the shape {sides}")
    if kind.hasobject:
        raise TypeError("Python objects cannot be put on the device")
    return sides, kind.base, size


def empty(shape: Shape, dtype: DTypeLike = np.float32) -> DeviceArray:
    sides, kind, size = _measure(shape, dtype)
    memory = Allocation("cuMemAlloc", size)
    return DeviceArray(memory.address, sides, kind, memory)


def zeros(shape: Shape, dtype: DTypeLike = np.float32) -> DeviceArray:
    array = empty(shape, dtype)
    array._call("cuMemsetD8", array.address, 0, array.nbytes)
    return array


def to_device(values: ArrayLike, dtype: DTypeLike | None = None) -> DeviceArray:
    host = np.asarray(_on_host(values), dtype)
    array = empty(host.shape, host.dtype)
    array.set(host)
    return array


def managed(shape: Shape, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """A NumPy array of zeros that kernels use in place, with no copy."""
    sides, kind, size = _measure(shape, dtype)
    memory = Allocation("cuMemAllocManaged", size, _ATTACH_GLOBAL)
    array = Managed(memory.address, sides, kind, memory).array()
    array.reshape(-1).view(np.uint8)[:] = 0
    return array
