"""What both tools do inside the program: they keep a journal of its kernels."""

from __future__ import annotations

from collections.abc import Mapping
from ctypes import addressof
from itertools import count
from weakref import WeakKeyDictionary

from lanewise.cpu.abi import Kernel
from lanewise.device.functions import Function, triple
from lanewise.device.launching import Code
from lanewise.device.modules import Module
from lanewise.device.watch import Tool
from lanewise.tools.ending import wait_at_exit
from lanewise.tools.recording import Recorder


class RecordingTool(Tool):
    def __init__(self, table_bytes: int) -> None:
        self.recorder = Recorder(table_bytes)
        self._sources: WeakKeyDictionary[Module, int] = WeakKeyDictionary()
        self._numbers = count(1)

    def start(self) -> None:
        wait_at_exit()

    def was_text(self, module: int, sources: Mapping[str, str]) -> None:
        number = self._sources[Module.of(module)] = next(self._numbers)
        self.recorder.write("sources", number=number, files=sources)

    def record_kernel(self, function: Function, code: Code, kernel: Kernel, **more: object) -> None:
        self.recorder.write(
            "kernel",
            origin=addressof(code),
            name=function.name,
            block=triple(code.block),
            spots=kernel.spots,
            sources=self._sources.get(function.module),
            **more,
        )
