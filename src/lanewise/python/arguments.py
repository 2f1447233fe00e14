"""Python values as kernel arguments. Each parameter gets a converter, which checks as it goes."""

from __future__ import annotations

import ctypes
import dataclasses
import enum
import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanewise.python import exchange, layouts
from lanewise.python.arrays import DeviceArray, Managed
from lanewise.python.session import Session
from lanewise.python.signatures import Parameter

Converter = Callable[[Any, "Borrowed"], Any]
_CODES = {
    **{"b1": "?", "i1": "b", "u1": "B", "i2": "h", "u2": "H", "i4": "i", "u4": "I"},
    **{"i8": "q", "u8": "Q", "f2": "e", "f4": "f", "f8": "d"},
}
_ADDRESS_BYTES = 8
_ndarray = np.ndarray


class Borrowed(list[Any]):
    """Arrays that the launch must be waited for, with the stream it goes to."""

    __slots__ = ("copies", "stream")
    stream: int
    copies: list[int]  # for each array to be copied: its slot, id, size, and whether back too


def converter(parameter: Parameter, slot: int, owner: Session) -> tuple[str, Converter]:
    """A `struct` code, and what makes a value for it. `slot` is where that lies in the message."""
    dtype, size = parameter.dtype, parameter.size
    if parameter.passing.endswith("pointer"):
        return "Q", _pointer(parameter, slot, owner)
    if dtype is None:
        return f"{size}s", _untyped(parameter, slot, owner)
    if code := _CODES.get(dtype.str[1:]):
        return code, _real(dtype) if dtype.kind == "f" else _integer(dtype)
    return f"{size}s", lambda value, _: _aggregate(value, dtype)


def _describe(value: object) -> str:
    kind = type(value).__name__
    return f"an array of {value.dtype}" if isinstance(value, np.ndarray | DeviceArray) else kind


def _real(dtype: np.dtype[Any]) -> Converter:
    most = float(np.finfo(dtype).max)

    def convert(value: Any, _: Borrowed) -> float:
        if type(value) is not float:
            if type(value) is not int and not isinstance(value, numbers.Real):
                raise TypeError(f"it takes a real number, not {_describe(value)}")
            value = float(value)
        if not -most <= value <= most:
            with np.errstate(over="ignore"):  # it may round to the largest, or be infinite
                rounded = float(dtype.type(value))
            if math.isinf(rounded) and math.isfinite(value):
                raise OverflowError(f"{value} is too large for {dtype}")
        return value  # type: ignore[no-any-return]

    return convert


def _integer(dtype: np.dtype[Any]) -> Converter:
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)

    def convert(value: Any, _: Borrowed) -> int:
        if type(value) is not int:
            value = value.value if isinstance(value, enum.Enum) else value
            if not isinstance(value, numbers.Integral | np.bool_):
                raise TypeError(f"it takes an integer, not {_describe(value)}")
            value = int(value)
        if not least <= value <= most:
            raise OverflowError(f"{value} is not between {least} and {most}")
        return value  # type: ignore[no-any-return]

    return convert


def _pointer(parameter: Parameter, slot: int, owner: Session) -> Converter:
    wanted, must_write = parameter.dtype, parameter.passing == "pointer"
    may_write = parameter.passing != "const pointer"
    element_bytes = 1 if wanted is None else wanted.itemsize or 1
    is_text = parameter.spelling in ("char*", "const char*", "char const*")  # of either sign
    accepted: set[np.dtype[Any]] = {np.dtype(np.uint8)} if is_text else set()

    def check(array: NDArray[Any] | DeviceArray) -> None:
        dtype = array.dtype
        if dtype not in accepted:
            if dtype.hasobject or not (wanted is None or layouts.fits(dtype, wanted)):
                expected = "plain data" if wanted is None else wanted.base
                raise TypeError(f"it takes an array of {expected}, not of {dtype}")
            if dtype.itemsize % element_bytes == 0:
                accepted.add(dtype)
            elif array.nbytes % element_bytes:
                raise ValueError(
                    f"the array is not a whole number of {element_bytes}-byte elements"
                )

    def check_view(array: NDArray[Any]) -> bool:
        """Whether the kernel's writes are to be kept."""
        if array.dtype not in accepted:
            check(array)
        flags = array.flags
        if not flags.c_contiguous:
            raise ValueError("the array is not C-contiguous; see `np.ascontiguousarray`")
        if must_write and not flags.writeable:
            raise ValueError("the array is read-only, and the parameter is not `const`")
        return may_write and flags.writeable

    def convert(value: Any, borrowed: Borrowed) -> int:
        # The commonest array that is copied, which a call to `check_view` would slow by a third.
        if (
            type(value) is _ndarray
            and value.base is None
            and value.dtype in accepted
            and value.flags.carray
        ):
            borrowed.append(value)
            borrowed.copies += slot, id(value), value.nbytes, may_write
            return 0
        if type(value) is DeviceArray:
            if value.dtype not in accepted:
                check(value)
            return value._usable_address() if value._base.session else value.address
        if not isinstance(value, _ndarray):
            if value is None or isinstance(value, ctypes.c_void_p):
                return value.value or 0 if value else 0
            is_number = np.isscalar(value) and type(value) is not bytes
            foreign = None if is_number else exchange.view_of(value, borrowed.stream)
            if foreign is None:
                raise TypeError(f"it takes an array, not {_describe(value)}")
            value = foreign.view
            if foreign.is_on_gpu:
                check_view(value)
                if foreign.stream:
                    owner.call("cuStreamSynchronize", foreign.stream)
                borrowed.append(value)
                return int(value.ctypes.data)
        writes = check_view(value)
        borrowed.append(value)
        if value.base is not None and Managed.holds(value):
            return int(value.ctypes.data)
        borrowed.copies += slot, id(value), value.nbytes, writes
        return 0

    return convert


def _untyped(parameter: Parameter, slot: int, owner: Session) -> Converter:
    """The value's own type says what it is. Only its size can be checked."""
    size, as_pointer = parameter.size, _pointer(parameter, slot, owner)

    def convert(value: Any, borrowed: Borrowed) -> bytes:
        if isinstance(value, np.generic | ctypes.Structure | ctypes.Union):
            data = value.tobytes() if isinstance(value, np.generic) else bytes(value)
        elif isinstance(value, int):
            if not -(1 << 8 * size - 1) <= value < 1 << 8 * size:
                raise OverflowError(f"{value} does not fit in {size} bytes")
            data = value.to_bytes(size, "little", signed=value < 0)
        elif isinstance(value, float) and size in (2, 4, 8):
            data = np.array(value, f"f{size}").tobytes()
        elif size == _ADDRESS_BYTES:
            data = as_pointer(value, borrowed).to_bytes(size, "little")
        else:
            raise TypeError(f"it takes a number or a struct, not {_describe(value)}")
        if len(data) != size:
            raise TypeError(f"it takes {size} bytes, and {_describe(value)} has {len(data)}")
        return data

    return convert


def _aggregate(value: Any, dtype: np.dtype[Any]) -> bytes:
    """A struct, from one with the same layout, or from its members."""
    if isinstance(value, ctypes.Structure | ctypes.Union) and not dtype.names:
        value = np.void(bytes(value))
    elif isinstance(value, ctypes.Structure):
        value = np.frombuffer(bytes(value), np.dtype(type(value)))[0]
    if isinstance(value, np.generic | np.ndarray) and dtype != layouts.BFLOAT16:
        if value.nbytes != dtype.itemsize or not layouts.fits(value.dtype, dtype):
            raise TypeError(f"it takes one {dtype}, not {value.size} of {value.dtype}")
        return value.tobytes()
    if dtype == layouts.BFLOAT16:
        bits = int(np.float32(_real(np.dtype(np.float32))(value, Borrowed())).view(np.uint32))
        is_nan = value != value
        return (0x7FFF if is_nan else bits + 0x7FFF + (bits >> 16 & 1) >> 16).to_bytes(2, "little")
    if dtype.shape:
        parts = [(f"[{i}]", np.dtype((dtype.base, dtype.shape[1:]))) for i in range(dtype.shape[0])]
        places = [(name, kind, index * kind.itemsize) for index, (name, kind) in enumerate(parts)]
    elif dtype.fields:
        places = [(name, *field[:2]) for name, field in dtype.fields.items()]
    else:
        raise TypeError(f"it takes a NumPy or ctypes value of {dtype.itemsize} bytes")
    data = bytearray(dtype.itemsize)
    members = _members(value, [name for name, _, _ in places])
    for (name, kind, offset), member in zip(places, members, strict=True):
        try:
            data[offset : offset + kind.itemsize] = _member(member, kind)
        except (TypeError, OverflowError) as error:
            raise type(error)(f"member `{name}`: {error}") from None
    return bytes(data)


def _members(value: Any, names: list[str]) -> list[Any]:
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, complex):
        value = value.real, value.imag
    if isinstance(value, Mapping) and set(value) == set(names):
        return [value[name] for name in names]
    if isinstance(value, tuple | list) and len(value) == len(names):
        return list(value)
    if names[0] == "[0]":
        raise TypeError(f"it takes {len(names)} values")
    raise TypeError(f"it takes a struct, a tuple or a dict with the members {', '.join(names)}")


def _member(value: Any, dtype: np.dtype[Any]) -> bytes:
    if dtype.str[1:] not in _CODES:
        return _aggregate(value, dtype)
    if dtype == np.uint64:  # it may be a pointer
        value = _address(value)
    convert = _real(dtype) if dtype.kind == "f" else _integer(dtype)
    return np.array(convert(value, Borrowed()), dtype).tobytes()


def _address(value: Any) -> Any:
    if isinstance(value, DeviceArray):
        return value._usable_address()
    if isinstance(value, np.ndarray):
        raise TypeError("a struct cannot point to a NumPy array; see `lanewise.to_device`")
    return 0 if value is None else value


def dimensions(value: Any, what: str) -> tuple[int, int, int]:
    sides = value if isinstance(value, tuple | list) else [value]
    if not (0 < len(sides) <= 3 and all(isinstance(side, numbers.Integral) for side in sides)):
        raise TypeError(f"the {what} must be one to three integers, not {value!r}")
    if not all(0 < side < 2**31 for side in sides):
        raise ValueError(f"the {what} cannot be {value!r}")
    x, y, z, *_ = *map(int, sides), 1, 1
    return x, y, z
