"""What stands behind the symbols of the generated libraries."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import os

from lanewise.api import drivers, guest, table
from lanewise.api.binding import status_of
from lanewise.api.library import DRIVER_NAME, slot_of
from lanewise.device import watch
from lanewise.native import system

DRIVER = drivers.VIRTUAL


def address(symbol: str) -> int:
    """A C function pointer for an exported symbol, or 0 for "not initialised; ask again".

    If binding fails, so does every call.
    """
    try:
        if table.api_of(symbol) == "driver":
            return 0 if drivers.is_too_early(symbol) else drivers.address(symbol)
        if table.api_of(symbol) == "nvrtc":
            from lanewise.api.nvrtc import NVRTC

            return NVRTC.address(symbol)
        if table.api_of(symbol) == "nvfatbin":
            from lanewise.api.nvfatbin import NVFATBIN

            return NVFATBIN.address(symbol)
        from lanewise.api.runtime.binding import RUNTIME

        return RUNTIME.address(symbol)
    except Exception as error:
        return DRIVER.failing(symbol, error)


def _resolve(name: bytes) -> int:
    target = address(symbol := name.decode())
    try:
        return target and watch.tool().in_front_of(symbol, target)
    except Exception as error:  # nothing may run unwatched, and ctypes would return any address
        status_of(error, "cannot start the tool")
        os._exit(1)


_resolver = guest.as_callback(ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_char_p), _resolve)


def connect(_made_at: bytes, slots: int, count: int, unloading: int) -> int:
    """Called by a library when it first needs Python; gives it `address` as a C function.

    Libraries of earlier releases call it too, so its name and its arguments are fixed.
    """
    guest.settle_in()
    path = system.library_holding(slots)

    # Libraries such as Thrust open the driver by name, with no folder that would lead to ours.
    if not drivers.gpu_is_likely():
        with contextlib.suppress(OSError):
            ctypes.CDLL(os.path.join(os.path.dirname(path), DRIVER_NAME))

    # In a Python program, C++ destructors call in after the interpreter has gone.
    @atexit.register
    def disconnect() -> None:
        from lanewise.api.unloading import replacements

        (ctypes.c_uint64 * count).from_address(slots)[:] = [unloading] * count
        library = ctypes.CDLL(path)
        for name, function in replacements().items():
            if hasattr(library, name):
                slot_of(system.function_address(library, name)).value = function

    return ctypes.c_uint64.from_buffer(_resolver).value
