"""Values that follow from a lane's number alone, so that a shuffle by one is a constant."""

from __future__ import annotations

from lanewise.ssa.ir import Value
from lanewise.ssa.operations import OPERATIONS

_DEEPEST_PATTERN = 24


class Patterns:
    def __init__(self, width: int) -> None:
        self._width = width
        self._known: dict[Value, list[int] | None] = {}

    def of(self, value: Value, depth: int = 0) -> list[int] | None:
        """Each lane's value, if it depends on nothing but the lane's number."""
        if value.op == "const":
            return [value.attr] * self._width
        if value.op == "lane":
            return list(range(self._width))
        fold = OPERATIONS[value.op].fold
        if value not in self._known and fold and depth < _DEEPEST_PATTERN:
            rows = zip(*(self.of(arg, depth + 1) or [] for arg in value.args), strict=False)
            bits = value.args[0].bits
            self._known[value] = [fold(bits, *row) % 2**value.bits for row in rows] or None
        return self._known.get(value)
