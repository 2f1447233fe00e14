"""Which variable each address was computed from, so that an overrun into the next is seen."""

from __future__ import annotations

from lanewise.ptx import syntax
from lanewise.ssa.ir import Function, Value, constant, signed

_NUMBER, _UNKNOWN = constant(0, 1), constant(1, 1)
_KEEPS = ("to_generic", "from_generic", "trunc", "zext", "sext")


def is_pointer(value: Value) -> bool:
    """Whether it reads a kernel's argument that is as wide as a pointer."""
    is_argument = value.op == "load" and value.attr.space == "param" and value.bits == 64
    return is_argument and value.args[0].op == "const"


def fixed_place(address: Value) -> tuple[syntax.Variable | None, int]:
    """The variable and the offset in it, if the address is a constant."""
    if address.op in _KEEPS:
        return fixed_place(address.args[0])
    if address.op in ("add", "or") and (known := address.args[1].known) is not None:
        variable, offset = fixed_place(address.args[0])
        return variable, offset + signed(known, address.bits)
    is_variable = address.op == "symbol" and isinstance(address.attr, syntax.Variable)
    return address.attr if is_variable else None, 0


def variables_behind(function: Function) -> dict[Value, Value]:
    """Maps a value to the `symbol` that it is an offset from on every path, or the `is_pointer`."""
    found: dict[Value, Value] = {}

    def of(value: Value) -> Value | None:
        if value.op == "symbol" and isinstance(value.attr, syntax.Variable):
            return value
        return found.get(value, _NUMBER if value.block is None else None)

    def derive(value: Value) -> Value | None:
        if is_pointer(value):
            return value
        if value.op in ("phi", "select"):
            sources = {of(arg) for arg in value.args[value.op == "select" :]} - {None}
            return _UNKNOWN if len(sources) > 1 else next(iter(sources), None)
        if value.op not in (*_KEEPS, "add", "sub", "or"):
            return _NUMBER
        first, *rest = map(of, value.args)
        second = rest[0] if rest else _NUMBER
        if first is None or second is None:
            return None
        if value.bits < 64 and is_pointer(first):  # so it was a number after all
            first = _NUMBER
        if is_pointer(second) and first.op == "symbol":
            second = _NUMBER
        if second is _NUMBER:
            is_offset = value.op != "or" or first is _NUMBER or value.args[1].op == "const"
            return first if is_offset else _UNKNOWN
        return second if first is _NUMBER and value.op == "add" else _UNKNOWN

    candidates, changed = [value for value in function.values() if value.bits >= 32], True
    found.update((value, _NUMBER) for value in function.values() if value.bits < 32)
    while changed:
        changed = False
        for value in candidates:
            if found.get(value) is not _UNKNOWN and (new := derive(value)) is not found.get(value):
                found[value] = _UNKNOWN if value in found or new is None else new
                changed = True
    addresses = (value.args[0] for value in function.values() if value.args)
    pairs = ((address, of(address)) for address in addresses)
    return {address: root for address, root in pairs if root is not None and root.op != "const"}
