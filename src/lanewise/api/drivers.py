"""The choice between NVIDIA's driver and the virtual one, made once a process."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from functools import cache

from lanewise.api import table
from lanewise.api.binding import Client, Library
from lanewise.api.library import DRIVER_NAME, MARKER, wants_present_gpu
from lanewise.cpu.abi import NESTING_SERVICES
from lanewise.device.status import NEWER_DRIVER_NEEDED, NO_DEVICE, NOT_INITIALIZED, NOT_SUPPORTED
from lanewise.errors import CudaError
from lanewise.native import system

VIRTUAL = Library("lanewise.api.driver")

CHOICES = ("auto", "cpu", "gpu")
_LOADING_ERRORS = (200, 209, 218, 302, 303, 500)
_NO_DEVICE_RUNTIME = (
    "kernels that launch kernels, or call the runtime API, need NVIDIA's device runtime on a GPU\n"
    "hint: set LANEWISE_DEVICE=cpu, or build with nvcc"
)
_BEFORE_INITIALISATION = ("cuInit", "cuGetError", "cuGetProcAddress", "cuDriverGetVersion")
_SYSTEM_FOLDERS = ("/usr/lib64", "/usr/lib/x86_64-linux-gnu", "/usr/lib", "/usr/lib/wsl/lib")
# Older drivers have these under an earlier name, with the same arguments.
_EARLIER_NAMES = {
    "cuEventElapsedTime_v2": "cuEventElapsedTime",
    "cuDeviceGetUuid_v2": "cuDeviceGetUuid",
}


def address(symbol: str) -> int:
    """Where the chosen driver has an exported function."""
    library = nvidia()
    return _address_in(library, symbol) if library else VIRTUAL.address(symbol)


def is_too_early(symbol: str) -> bool:
    """Whether NVIDIA's driver would refuse this call for want of cuInit.

    Choosing a driver initialises it, which would hide that mistake from the program.
    """
    if symbol.startswith(_BEFORE_INITIALISATION) or not (library := candidate()):
        return False
    is_chosen = nvidia.cache_info().currsize
    return (
        not is_chosen and library.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == NOT_INITIALIZED
    )


def explained(failure: CudaError, code: bytes) -> CudaError:
    """Why PTX or a fatbin did not load, where NVIDIA's driver cannot know."""
    from lanewise.binary import fatbin

    if nvidia() and failure.code in _LOADING_ERRORS:
        texts = [image.data for image in fatbin.read(code)] if fatbin.is_fatbin(code) else [code]
        if any(name.encode() in text for text in texts for name in NESTING_SERVICES):
            return CudaError(NOT_SUPPORTED, _NO_DEVICE_RUNTIME)
    return failure


def _choice() -> str:
    return os.environ.get("LANEWISE_DEVICE") or "auto"


def gpu_is_likely() -> bool:
    """A guess that initialises nothing. If so, NVIDIA's library now holds the driver's name."""
    return wants_present_gpu() and candidate() is not None


@cache
def candidate() -> ctypes.CDLL | None:
    """NVIDIA's driver, if it is installed and wanted. It may yet prove not to work."""
    return None if _choice() == "cpu" else next(_installed_drivers(), None)


@cache
def nvidia() -> ctypes.CDLL | None:
    """NVIDIA's driver, initialised, or None if the virtual device is to be used."""
    choice = _choice()
    if choice not in CHOICES:
        problem = f"LANEWISE_DEVICE is `{choice}`; it must be auto, cpu or gpu"
        raise CudaError(NOT_INITIALIZED, problem)
    code, reason = NO_DEVICE, f"NVIDIA's driver ({DRIVER_NAME}) was not found"
    if library := candidate():
        try:
            Client(lambda symbol: _address_in(library, symbol)).cuInit(0)
            return library
        except CudaError as error:
            code = error.code
            reason = f"NVIDIA's driver gives {table.member_name('CUresult', code) or code}"
    if choice == "gpu":
        raise CudaError(code, f"a GPU was asked for, but {reason}")
    return None


def _address_in(library: ctypes.CDLL, symbol: str) -> int:
    for name in (symbol, _EARLIER_NAMES.get(symbol, symbol)):
        if hasattr(library, name):
            return system.function_address(library, name)
    raise CudaError(NEWER_DRIVER_NEEDED, f"NVIDIA's driver is too old to have {symbol}")


def _installed_drivers() -> Iterator[ctypes.CDLL]:
    """Searches as the dynamic loader does, which by name alone might give our own library."""
    folders = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    for folder in (*folders, *_cached_folders(), *_SYSTEM_FOLDERS):
        try:
            library = ctypes.CDLL(os.path.join(folder, DRIVER_NAME))
        except OSError:
            continue
        if not hasattr(library, MARKER):
            yield library


def _cached_folders() -> list[str]:
    try:
        with open("/etc/ld.so.cache", "rb") as file:
            *before, _ = file.read().split(f"/{DRIVER_NAME}\0".encode())
    except OSError:
        return []
    return [os.fsdecode(text.rpartition(b"\0")[2]) for text in before]
