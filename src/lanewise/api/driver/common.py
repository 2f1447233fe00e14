"""Reading and writing the C data that the table's binding leaves as addresses."""

from __future__ import annotations

from collections.abc import Sequence
from ctypes import c_uint64
from functools import cache
from typing import Any

from lanewise.api import caller, table
from lanewise.device import contexts
from lanewise.device.hardware import FILE_DESCRIPTOR
from lanewise.device.status import INVALID_VALUE, require
from lanewise.errors import CudaError, UnsupportedError

HOST = -1  # as a device's number


@cache
def _names(enum: str) -> dict[int, str]:
    return {number: name for name, number in reversed(table.members(enum).items()) if name != "MAX"}


def name_of(enum: str, number: int, otherwise: int = INVALID_VALUE) -> str:
    """An enumerator's name, less its prefix."""
    if number not in _names(enum):
        raise CudaError(otherwise)
    return _names(enum)[number]


def read_array(start: int, count: int, kind: Any = c_uint64) -> list[Any]:
    return list(caller.array(kind, count, start)) if count else []


def write_array(start: int, values: Sequence[Any], kind: Any = c_uint64) -> None:
    if values:
        caller.array(kind, len(values), start, writes=True)[:] = values


def write_text(start: int, room: int, text: str) -> None:
    require(room > 0)
    caller.write(start, text.encode()[: room - 1] + b"\0")


def device_at(location: Any) -> int:
    """The device that a CUmemLocation names, or HOST."""
    kind = name_of("CUmemLocationType", location.type)
    require(kind != "INVALID")
    return contexts.check_device(location.id) if kind == "DEVICE" else HOST


def check_handle_types(kinds: int) -> None:
    if kinds not in (0, FILE_DESCRIPTOR):
        raise UnsupportedError("shareable handles other than file descriptors")
