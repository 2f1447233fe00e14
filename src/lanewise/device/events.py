"""Events."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from lanewise.device import scheduler, status, watch
from lanewise.device.callbacks import Condition, Test, raise_word
from lanewise.device.contexts import (
    NON_BLOCKING,
    Context,
    Possession,
    Stream,
    forbid_during_capture,
)
from lanewise.device.queues import Kind, Operation, Queue, Stamp
from lanewise.device.tasks import NodeType, Task, WaitForValue, Work, hold_back
from lanewise.native import system
from lanewise.native.dialect import address, i64

if TYPE_CHECKING:
    from lanewise.device.capture import Capture
    from lanewise.device.graphs import Node

BLOCKING_SYNC, DISABLE_TIMING, INTERPROCESS = 1, 2, 4

# A queue may still write to a destroyed event's stamp, so stamps are reused and never freed.
_spare_stamps: list[Stamp] = []


class Event(Possession):
    def __init__(self, context: Context, flags: int) -> None:
        super().__init__(context)
        self.flags = flags
        try:
            self.stamp = _spare_stamps.pop()
        except IndexError:
            self.stamp = system.immortal(Stamp())
        self._mark = Operation(kind=Kind.MARK, stamp=self.stamp)
        self.point: tuple[Queue, int] | None = None  # where it was last recorded
        self.captured: tuple[Capture, list[Node]] | None = None  # if that was in a capture

    def record(self, stream: Stream) -> None:
        if stream.is_capturing():
            assert stream.capture
            stream.capture.require_valid()
            self.captured = stream.capture, list(stream.frontier)
        else:
            self.point = stream.queue, scheduler.submit(stream.queue, self._mark)
            self.captured = None

    def hold_back(self, stream: Stream) -> None:
        is_capturing = stream.is_capturing()
        if self.captured:
            self.captured[0].join(stream, self.captured[1])
        elif is_capturing and stream.capture:
            stream.capture.require_valid()
            if self.point:
                stream.capture.spoil(status.CAPTURE_ISOLATION)
        elif self.point:
            hold_back(stream, *self.point)

    def is_complete(self) -> bool:
        self._refuse_capture()
        if self.point and self.point[0].oldest <= self.point[1]:
            return False
        if self.point:
            watch.tool().seen_complete(*self.point)
        return True

    def synchronize(self) -> None:
        self._refuse_capture()
        if self.point:
            scheduler.wait(*self.point)
        self.context.report()

    def _refuse_capture(self) -> None:
        if self.captured:
            self.captured[0].refuse_event()
        forbid_during_capture()

    def destroy(self) -> None:
        super().destroy()
        _spare_stamps.append(self.stamp)


class SharedEvent(Event):
    """An event that processes share: one page counts its records, and those that have completed."""

    def __init__(self, context: Context, flags: int, file: int | None = None) -> None:
        super().__init__(context, flags)
        self.file = system.memory_file() if file is None else os.dup(file)
        os.ftruncate(self.file, system.PAGE)
        self._recorded = system.map_pages(system.PAGE, flags=system.SHARED, file=self.file)
        self._completed = self._recorded + 8

    def _completion(self) -> Condition:
        return Condition(self._completed, True, Test.AT_LEAST, i64[self._recorded])

    def record(self, stream: Stream) -> None:
        stream.refuse_capture()
        i64[self._recorded] += 1
        Work(Operation(entry=address(raise_word), seats=1), self._completion()).submit(stream)

    def hold_back(self, stream: Stream) -> None:
        stream.refuse_capture()
        if not self.is_complete():
            WaitForValue(self._completion()).submit(stream)

    def is_complete(self) -> bool:
        return i64[self._completed] >= i64[self._recorded]

    def synchronize(self) -> None:
        waiter = Stream(self.context, NON_BLOCKING)
        try:
            self.hold_back(waiter)
            waiter.synchronize()
        finally:
            waiter.destroy()

    def destroy(self) -> None:
        super().destroy()
        os.close(self.file)  # the page stays mapped, since queues may still write to it


class RecordEvent(Task):
    type = NodeType.EVENT_RECORD

    def __init__(self, event: Event) -> None:
        self.event = event

    def submit(self, stream: Stream) -> None:
        if Event.exists(self.event.handle):
            self.event.record(stream)


class WaitForEvent(Task):
    type = NodeType.WAIT_EVENT

    def __init__(self, event: Event) -> None:
        self.event = event

    def submit(self, stream: Stream) -> None:
        if not self.event.captured:
            self.event.hold_back(stream)
