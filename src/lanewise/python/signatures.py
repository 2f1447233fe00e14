"""What kernels take. The best source is the compiler's note, then a mangled name, then the PTX."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

import numpy as np

from lanewise.binary.names import parsed
from lanewise.python.layouts import dtype_of
from lanewise.tools.sources import as_written

NOTE = b"// lanewise interface: "  # starts the last line of the PTX that `compile` makes
_BUILT_IN = {
    **{"bool": "b1", "char": "i1", "signed char": "i1", "unsigned char": "u1", "void": None},
    **{"short": "i2", "int": "i4", "long": "i8", "long long": "i8", "float": "f4", "double": "f8"},
    **{"unsigned short": "u2", "unsigned int": "u4", "unsigned long": "u8", "__half": "f2"},
    **{"unsigned long long": "u8", "__nv_bfloat16": "bfloat16"},
}
_SPELLING = re.compile(r"(.*?)( const)?( volatile)?(\*?)( restrict| const)*")


class Parameter(NamedTuple):
    name: str
    spelling: str
    passing: str  # "value", "pointer", "const pointer", or "unknown": only the size is
    dtype: np.dtype[Any] | None  # a pointer's target; None if any will do
    size: int = 0

    def __str__(self) -> str:
        return f"{self.spelling} {self.name}".strip()


class Interface:
    def __init__(self, ptx: bytes | None) -> None:
        self._ptx = ptx
        _, found, note = (ptx or b"").rpartition(b"\n" + NOTE)
        self._known = json.loads(note.rstrip(b"\0")) if found else {"kernels": {}, "variables": {}}
        self._tree: Any = None

    def name_of(self, symbol: str) -> str:
        """A kernel's name in C++, with its namespaces and template arguments."""
        if symbol in self._known["kernels"]:
            return str(self._known["kernels"][symbol][0])
        function = parsed(symbol)
        if not function or function.kind != "func":
            return symbol
        return as_written(str(function.name))

    def alias(self, name: str) -> str:
        """The symbol of an instantiation as the user spelt it. Any other name is unchanged."""
        return str(self._known.get("aliases", {}).get(name, name))

    def variable(self, name: str) -> tuple[str, np.dtype[Any] | None]:
        """The symbol and the type of a name in C++. Any other name is taken for a symbol."""
        for symbol, (known, layout) in self._known["variables"].items():
            if name in (symbol, known):
                return symbol, dtype_of(layout)
        return name, None

    def parameters(self, symbol: str, sizes: list[int]) -> list[Parameter]:
        rows = self._known["kernels"].get(symbol, (None, None))[1] or _from_name(symbol)
        if len(rows) != len(sizes):
            rows = [None] * len(sizes)
        return [
            Parameter(row[0], row[1], row[2], row[3] and dtype_of(row[3]), size)
            if row
            else self._from_ptx(symbol, index, size)
            for index, (row, size) in enumerate(zip(rows, sizes, strict=True))
        ]

    def _from_ptx(self, symbol: str, index: int, size: int) -> Parameter:
        if not self._ptx:
            return Parameter("", f"{size} bytes", "unknown", None, size)
        from lanewise.ptx.parser import parse

        self._tree = self._tree or parse(self._ptx, lazy=True)
        declared = self._tree.functions[symbol].parameters[index]
        spelling = f".{declared.type}" + (f"[{size}]" if declared.dimensions else "")
        if declared.pointee:
            return Parameter(declared.name, f"{spelling} .ptr", "unknown", None, size)
        if declared.type in ("f16", "f32", "f64") and not declared.dimensions:
            return Parameter(declared.name, spelling, "value", np.dtype(f"f{size}"), size)
        return Parameter(declared.name, spelling, "unknown", None, size)


def note(interface: dict[str, Any]) -> bytes:
    return b"\n" + NOTE + json.dumps(interface, separators=(",", ":")).encode() + b"\n"


def _from_name(symbol: str) -> list[Any]:
    """Rows as in the note, with None for a struct, whose layout a name does not give."""
    rows: list[Any] = []
    for kind in getattr(parsed(symbol), "arg_tys", ()):
        target, const, _, star, _ = _parts(kind)
        passing = ("const pointer" if const else "pointer") if star else "value"
        is_known = star or _BUILT_IN.get(target)
        rows.append(["", str(kind), passing, _BUILT_IN.get(target)] if is_known else None)
    return rows


def _parts(kind: Any) -> tuple[Any, ...]:
    match = _SPELLING.fullmatch(str(kind))
    assert match
    return match.groups()
