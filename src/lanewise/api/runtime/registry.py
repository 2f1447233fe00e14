"""What a program registers as it starts: its device code, and its kernels' and variables' names.

Device code becomes one of the driver's libraries when a kernel or variable in it is first used.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
from ctypes import addressof

from lanewise.api import caller, drivers
from lanewise.api.runtime import fast, heap
from lanewise.api.runtime.context import context_id, cu, error, lock
from lanewise.device.status import NO_BINARY_FOR_GPU, NOT_FOUND
from lanewise.errors import CudaError
from lanewise.native.dialect import u64

_NO_OPTIONS = (0,) * 6
_IMAGE_OFFSET = 8  # in the wrapper that a compiler puts around a fatbin


class _Binary:
    def __init__(self, wrapper: int) -> None:
        self.handle = ctypes.c_uint64(wrapper)
        self.managed: dict[int, bytes] = {}  # where the host keeps each variable's address
        self._library = 0

    def __enter__(self) -> None:
        """Around calls that may load it: the driver puts that off for as long as it can."""

    def __exit__(self, _kind: object, failure: BaseException | None, _trace: object) -> None:
        if isinstance(failure, CudaError):
            from lanewise.binary import fatbin

            code = fatbin.bytes_at(self.handle.value, caller.read) or b""
            raise drivers.explained(failure, code) from None

    def _image(self) -> int | bytes:
        address: int = u64[self.handle.value + _IMAGE_OFFSET]
        if os.environ.get("LANEWISE_FORCE_SASS") != "1":
            return address
        from lanewise.binary import fatbin

        images = fatbin.read(fatbin.bytes_at(address, caller.read) or b"")
        if not (cubins := [image for image in images if image.kind == fatbin.CUBIN]):
            problem = "LANEWISE_FORCE_SASS is set: build the program with --sass"
            raise CudaError(NO_BINARY_FOR_GPU, problem)
        self._machine_code = fatbin.write(cubins)  # the driver reads it later
        return self._machine_code

    def library(self) -> int:
        with lock, self:
            if not self._library:
                library = cu.cuLibraryLoadData(self._image(), *_NO_OPTIONS)
                for pointer, name in self.managed.items():
                    u64[pointer], _ = cu.cuLibraryGetManaged(library, name)
                    _variables[u64[pointer]] = self, name
                self._library = library
            return self._library

    def variable(self, name: bytes) -> tuple[int, int]:
        find = cu.cuLibraryGetManaged if name in self.managed.values() else cu.cuLibraryGetGlobal
        with self:
            start, size = find(self.library(), name)
        return start, size


_binaries: dict[int, _Binary] = {}  # by handle
_kernels: dict[int, tuple[_Binary, bytes]] = {}  # by the host stub's address
_variables: dict[int, tuple[_Binary, bytes]] = {}  # by the host shadow's address
_known: dict[tuple[int, int], fast.Kernel] = {}  # by stub and context; native code reads them
_forgotten: list[fast.Kernel] = []
_stubs: dict[int, int] = {}  # by the driver's function
library_kernels: set[int] = set()  # `cudaKernel_t`s, which may stand wherever a stub can


def __cudaRegisterFatBinary(wrapper: int) -> int:
    binary = _Binary(wrapper)
    _binaries[addressof(binary.handle)] = binary
    return addressof(binary.handle)


def __cudaRegisterFatBinaryEnd(handle: int) -> None:
    """Loading is lazy, so this may be the last that runs before `main`."""
    heap.set_aside_used_memory()


def __cudaRegisterFunction(handle: int, stub: int, _name: int, name: bytes, *_: int) -> None:
    # A template's stub is shared by every file that uses it; their kernels are the same.
    _kernels.setdefault(stub, (_binaries[handle], name))


def __cudaRegisterVar(handle: int, shadow: int, _name: int, name: bytes, *_: int) -> None:
    _variables.setdefault(shadow, (_binaries[handle], name))


def __cudaRegisterManagedVar(handle: int, pointer: int, _name: int, name: bytes, *_: int) -> None:
    _variables[pointer] = _binaries[handle], name
    _binaries[handle].managed[pointer] = name


def __cudaInitModule(handle: int) -> int:
    """Called before the host first touches a managed variable."""
    context_id()
    _binaries[handle].library()
    return 1


def __cudaGetKernel(stub: int) -> int:
    """The handle serves only for `__cudaLaunchKernel`, so the stub can stand for itself."""
    return stub


def __cudaUnregisterFatBinary(handle: int) -> None:
    """Its code stays loaded: kernels may still be running, and mostly the process is ending.

    It takes no lock, since the thread that holds one may not have survived a fork.
    """
    binary = _binaries.pop(handle, None)
    for entries in (_kernels, _variables):
        for key in [key for key, (owner, _) in list(entries.items()) if owner is binary]:
            del entries[key]
    forget_functions()


def forget_functions() -> None:
    ctypes.memset(fast.state.buckets, 0, ctypes.sizeof(fast.state.buckets))
    _forgotten.extend(_known.values())
    _known.clear()


def function_of(stub: int) -> int:
    """The driver's function for a kernel, in the current context."""
    return fast.known_function(stub) or _look_up(stub)


def stub_of(function: int) -> int:
    return _stubs.get(function, function)


def kernel_of(stub: int) -> int:
    """The driver's kernel, which belongs to no context."""
    if stub in _kernels:
        binary, name = _kernels[stub]
        with binary:
            kernel: int = cu.cuLibraryGetKernel(binary.library(), name)
        library_kernels.add(kernel)
        return kernel
    if stub in library_kernels:
        return stub
    if stub in _stubs:
        return kernel_of(_stubs[stub])
    raise error("InvalidResourceHandle" if stub else "InvalidDeviceFunction")


def _look_up(stub: int) -> int:
    context = context_id()
    with _kernels[stub][0] if stub in _kernels else contextlib.nullcontext():
        function: int = cu.cuKernelGetFunction(kernel_of(stub))
    with lock:
        fast.state.context_id = drivers.address("cuCtxGetId")
        fast.state.launch = drivers.address("cuLaunchKernel")
        if known := _known.get(key := (stub, cu.cuCtxGetCurrent())):  # the context was reset
            if _stubs.get(known.function) == stub:
                del _stubs[known.function]
            known.function, known.context_id = function, context
        else:
            bucket = fast.bucket_of(stub)
            _known[key] = fast.Kernel(stub, context, function, fast.state.buckets[bucket])
            fast.state.buckets[bucket] = addressof(_known[key])
        if stub in _kernels or function not in _stubs:
            _stubs[function] = stub
    return function


def variable_of(shadow: int) -> tuple[int, int]:
    """A device variable's address and size, in the current context."""
    if shadow not in _variables:
        raise error("InvalidSymbol")
    binary, name = _variables[shadow]
    context_id()
    try:
        return binary.variable(name)
    except CudaError as failure:
        raise (error("InvalidSymbol") if failure.code == NOT_FOUND else failure) from None


def variable_part(shadow: int, offset: int, count: int) -> int:
    start, size = variable_of(shadow)
    if offset + count > size:
        raise error("InvalidValue")
    return start + offset
