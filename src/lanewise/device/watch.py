"""Where a tool such as `lanewise check` looks on. `LANEWISE_TOOL` names it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from lanewise.errors import LanewiseError

if TYPE_CHECKING:
    from lanewise.cpu.abi import Kernel
    from lanewise.device.functions import Function
    from lanewise.device.launching import Code
    from lanewise.device.memory import Allocation
    from lanewise.device.queues import Queue

TOOLS = ("check", "profile")


class Tool:
    """By itself, it sees nothing and changes nothing. Native code tells it `queues.News`."""

    probes: tuple[str, ...] = ()  # for `abi.Variant`

    def start(self) -> None:
        """The device exists now."""

    def routines(self) -> dict[str, int]:
        """The native functions that probes call."""
        return {}

    def loaded(self, function: Function, code: Code, kernel: Kernel) -> None:
        """A kernel is compiled for one more shape of launch."""

    def was_text(self, module: int, sources: Mapping[str, str]) -> None:
        """The module with this handle was compiled from texts that are in no file, by name."""

    def called_from_python(self, what: str = "") -> None:
        """The Python API is about to call the driver. Reports name `what`, or else its function."""

    def in_front_of(self, symbol: str, target: int) -> int:
        """What the program is to call for an API function."""
        return target

    def gap_after(self, size: int) -> int:
        """How many addresses to leave unused after an allocation."""
        return 0

    def added(self, allocation: Allocation) -> None:
        """Any memory, whose contents may come from anywhere."""

    def handed_out(self, allocation: Allocation) -> None:
        """The memory just added is the program's own, to fill and to free."""

    def made_heap(self, allocation: Allocation) -> None:
        """The memory just added is for `malloc` in kernels."""

    def refused(self, pointer: int) -> None:
        """A call needed the start of an allocation, and this is none of the right sort."""

    def freeing(self, allocation: Allocation, queue: Queue) -> None:
        """It is freed when the queue has done what it holds now."""

    def removed(self, allocation: Allocation) -> None:
        """The program has freed it."""

    def retire(self, allocation: Allocation) -> list[tuple[int, int]]:
        """No work can use it any more. Gives the ranges of the window that are free again."""
        return [(allocation.start, allocation.extent)] if allocation.has_own_range else []

    def made_stream(self, queue: Queue) -> None:
        """Any stream, each context's legacy one first."""

    def seen_complete(self, queue: Queue, ticket: int) -> None:
        """The host has asked, and was told that the queue has reached the ticket."""


@cache
def tool() -> Tool:
    if not (name := os.environ.get("LANEWISE_TOOL")):
        return Tool()
    if name not in TOOLS:
        raise LanewiseError(f"LANEWISE_TOOL is `{name}`, not one of {', '.join(TOOLS)}")
    made: Tool = import_module(f"lanewise.tools.{name}.observer").Observer()
    return made
