"""The table by which kernels find registered host memory. They may be reading it at any time."""

from __future__ import annotations

from lanewise.device.ranges import MOST_RANGES, machine
from lanewise.native import system
from lanewise.native.dialect import i64
from lanewise.native.system import PAGE

_ROW_BYTES = 16
_NOWHERE = 2**63 - 1  # the start of a row that is not in use


class HostRanges:
    def __init__(self) -> None:
        self._end = machine.host_ranges = system.map_pages((MOST_RANGES + 1) * _ROW_BYTES)
        self._rows: dict[int, int] = {}  # by the start of each range
        self._spare: list[int] = []

    def add(self, start: int, size: int) -> None:
        """The card maps whole pages."""
        if not self._spare:
            i64[self._end] = _NOWHERE
            self._spare.append(self._end)
            self._end += _ROW_BYTES
        row = self._rows[start] = self._spare.pop()
        i64[row + 8] = start + size + PAGE - 1 & -PAGE
        i64[row] = start & -PAGE

    def remove(self, start: int) -> None:
        self._spare.append(self._rows.pop(start))
        i64[self._spare[-1]] = _NOWHERE
