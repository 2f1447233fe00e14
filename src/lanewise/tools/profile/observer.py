"""The profiler's side in the program."""

from __future__ import annotations

from ctypes import addressof

from lanewise import cache
from lanewise.cpu.abi import Kernel
from lanewise.device.functions import Function, triple
from lanewise.device.launching import Code
from lanewise.device.watch import Tool
from lanewise.native import modules, system
from lanewise.tools.profile import counters
from lanewise.tools.profile.counters import books
from lanewise.tools.recording import Recorder


class Observer(Tool):
    probes = ("profile",)

    def __init__(self) -> None:
        self._recorder = Recorder(counters.TABLE_BYTES)
        self._saved: set[str] = set()
        books.table, books.buckets = self._recorder.table, system.map_pages(counters.BUCKETS * 8)
        books.stamps = system.map_pages(2 * counters.PLANE_BYTES)

    def routines(self) -> dict[str, int]:
        return modules.addresses(counters.__name__)

    def loaded(self, function: Function, code: Code, kernel: Kernel) -> None:
        text = function.module.image.text
        if (key := cache.key(text)) not in self._saved:
            self._saved.add(key)
            self._recorder.write("ptx", key=key, text=text.decode("latin-1"))
        self._recorder.write(
            "kernel",
            origin=addressof(code),
            name=function.name,
            ptx=key,
            block=triple(code.block),
            shared_bytes=function.signature.shared_bytes,
            spots=kernel.spots,
        )
