"""The table's types as ctypes sees them. Pointers and handles are plain integers."""

from __future__ import annotations

import ctypes
from functools import cache
from typing import Any

from lanewise.api import table

_SCALARS: dict[str, Any] = {
    "void": None,
    "char": ctypes.c_char,
    "unsigned char": ctypes.c_uint8,
    "unsigned short": ctypes.c_uint16,
    "int": ctypes.c_int32,
    "unsigned": ctypes.c_uint32,
    "uint32_t": ctypes.c_uint32,
    "long": ctypes.c_int64,
    "long long": ctypes.c_int64,
    "unsigned long long": ctypes.c_uint64,
    "uint64_t": ctypes.c_uint64,
    "size_t": ctypes.c_uint64,
    "float": ctypes.c_float,
}


class Dim3(ctypes.Structure):
    _fields_ = [(axis, ctypes.c_uint32) for axis in "xyz"]


@cache
def ctype(name: str) -> Any:
    """The ctypes class of a C type, such as `CUDA_MEMCPY3D` or `const void*`."""
    if "*" in name:
        return ctypes.c_uint64
    name = name.removeprefix("const ")
    if name == "dim3":
        return Dim3
    row = table.definition(name)
    if row is None:
        return _SCALARS[name]
    if row.kind in ("struct", "union"):
        return (
            _aggregate(row.kind, name, table.fields(row)) if row.name == name else ctype(row.name)
        )
    if row.kind == "type":
        return _SCALARS[row.body]
    return ctypes.c_int32 if row.kind == "enum" else ctypes.c_uint64


def is_aggregate(name: str) -> bool:
    kind = ctype(name)
    return kind is not None and issubclass(kind, ctypes.Structure | ctypes.Union)


def copy_of(struct: Any) -> Any:
    return type(struct).from_buffer_copy(struct)


def assign(struct: Any, source: Any) -> None:
    """Overwrites a whole struct, with zeros where the source is shorter."""
    size = ctypes.sizeof(struct)
    ctypes.memmove(ctypes.addressof(struct), bytes(source).ljust(size, b"\0"), size)


def _aggregate(kind: str, name: str, fields: tuple[table.Field, ...]) -> Any:
    members = []
    for field in fields:
        member = _aggregate(field.type, name, field.fields) if field.fields else ctype(field.type)
        members.append(
            (field.name or "_unnamed", member * field.length if field.length else member)
        )
    unnamed = [member_name for member_name, _ in members if member_name == "_unnamed"]
    base = ctypes.Union if kind == "union" else ctypes.Structure
    return type(name, (base,), {"_anonymous_": unnamed, "_fields_": members})
