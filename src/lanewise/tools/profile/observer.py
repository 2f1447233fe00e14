"""The profiler's side in the program."""

from __future__ import annotations

from lanewise import cache
from lanewise.cpu.abi import Kernel
from lanewise.device.functions import Function
from lanewise.device.launching import Code
from lanewise.native import modules, system
from lanewise.tools.observing import RecordingTool
from lanewise.tools.profile import counters
from lanewise.tools.profile.counters import books


class Observer(RecordingTool):
    probes = ("profile",)

    def __init__(self) -> None:
        super().__init__(counters.TABLE_BYTES)
        self._saved: set[str] = set()
        books.table, books.buckets = self.recorder.table, system.map_pages(counters.BUCKETS * 8)
        books.stamps = system.map_pages(2 * counters.PLANE_BYTES)

    def routines(self) -> dict[str, int]:
        return modules.addresses(counters.__name__)

    def loaded(self, function: Function, code: Code, kernel: Kernel) -> None:
        text = function.module.image.text
        if (key := cache.key(text)) not in self._saved:
            self._saved.add(key)
            self.recorder.write("ptx", key=key, text=text.decode("latin-1"))
        shared_bytes = function.signature.shared_bytes
        self.record_kernel(function, code, kernel, ptx=key, shared_bytes=shared_bytes)
