"""Streams, events, host functions, and waiting for and writing words of memory."""

from __future__ import annotations

from functools import partial
from typing import Any

from lanewise.api import caller, table
from lanewise.api.driver import fast
from lanewise.api.driver.common import name_of, read_array
from lanewise.api.driver.context import named_context
from lanewise.api.structures import assign, ctype
from lanewise.device import contexts, events, status
from lanewise.device.callbacks import Callback, Condition, Test
from lanewise.device.contexts import Context, Stream, active
from lanewise.device.copies import Extent, Fill, Region
from lanewise.device.events import Event, RecordEvent, SharedEvent, WaitForEvent
from lanewise.device.memory import space
from lanewise.device.status import require
from lanewise.device.tasks import HostCall, WaitForValue, hold_back

_EXTERNAL = 1  # the event is recorded or awaited by a node of the graph being captured
_MOST_BATCHED = 256
_NO_POLICY = -1
_STREAM_ATTRIBUTES = (
    "ACCESS_POLICY_WINDOW",
    "SYNCHRONIZATION_POLICY",
    "PRIORITY",
    "MEM_SYNC_DOMAIN_MAP",
    "MEM_SYNC_DOMAIN",
)


def cuStreamCreate(flags: int, priority: int = 0) -> int:
    context = active()
    require(flags in (0, contexts.NON_BLOCKING))
    return Stream(context, flags, priority).handle


def cuStreamDestroy(handle: int) -> None:
    contexts.require_initialised()
    Stream.of(handle)
    Stream.named(handle).destroy()


def cuStreamSynchronize(handle: int) -> None:
    Stream.named(handle).synchronize()


def _answer(context: Context, is_complete: bool) -> None:
    if is_complete or context.domain.fault:
        context.report()
    require(is_complete, status.NOT_READY)


def cuStreamQuery(handle: int) -> None:
    stream = Stream.named(handle)
    stream.refuse_capture()
    contexts.forbid_during_capture()
    _answer(stream.context, stream.is_idle())


def cuStreamGetFlags(handle: int) -> int:
    return Stream.named(handle).flags


def cuStreamGetPriority(handle: int) -> int:
    return Stream.named(handle).priority


def cuStreamGetId(handle: int) -> int:
    return Stream.named(handle).serial


def cuStreamGetDevice(handle: int) -> int:
    return Stream.named(handle).context.device


def cuStreamGetCtx(handle: int) -> int:
    return Stream.named(handle).context.handle


def cuStreamGetCtx_v2(handle: int) -> tuple[int, int]:
    return cuStreamGetCtx(handle), 0


def _attribute_name(attribute: int) -> str:
    name = name_of("CUlaunchAttributeID", attribute)
    require(name in _STREAM_ATTRIBUTES)
    return name


def cuStreamGetAttribute(handle: int, attribute: int, value: Any) -> None:
    stream, name = Stream.named(handle), _attribute_name(attribute)
    assign(value, stream.attributes.get(attribute, b""))
    if name == "PRIORITY":
        value.priority = stream.priority
    elif name == "SYNCHRONIZATION_POLICY":
        value.syncPolicy = value.syncPolicy or _NO_POLICY


def cuStreamSetAttribute(handle: int, attribute: int, value: Any) -> None:
    """They are all hints."""
    stream = Stream.named(handle)
    if _attribute_name(attribute) == "PRIORITY":
        stream.set_priority(value.priority)
    stream.attributes[attribute] = bytes(value)


def cuStreamCopyAttributes(to: int, source: int) -> None:
    Stream.named(to).attributes = dict(Stream.named(source).attributes)
    Stream.named(to).priority = Stream.named(source).priority


def cuLaunchHostFunc(handle: int, function: int, data: int) -> None:
    caller.check(function)
    Stream.named(handle).enqueue(HostCall(Callback(function, data)))


def cuStreamAddCallback(handle: int, function: int, data: int, flags: int) -> None:
    stream = Stream.named(handle)
    require(caller.check(function) and not flags)
    stream.refuse_capture()
    stream.enqueue(HostCall(Callback(function, data, True, handle)))


def _wait_for_value(size: int, handle: int, word: int, value: int, flags: int) -> None:
    stream = Stream.named(handle)
    require(not flags & table.value("CU_STREAM_WAIT_VALUE_FLUSH"), status.NOT_SUPPORTED)
    require(flags <= max(Test) and word % size == 0)
    space().covering(word, size)
    stream.enqueue(WaitForValue(Condition(space().host_address(word), size == 8, flags, value)))


def _write_value(size: int, handle: int, word: int, value: int, flags: int) -> None:
    stream = Stream.named(handle)
    name_of("CUstreamWriteValue_flags", flags)
    stream.enqueue(Fill(Region(word, on_device=True), Extent(size), value, size))


cuStreamCreateWithPriority = cuStreamCreate
cuStreamWaitValue32, cuStreamWaitValue64 = partial(_wait_for_value, 4), partial(_wait_for_value, 8)
cuStreamWriteValue32, cuStreamWriteValue64 = partial(_write_value, 4), partial(_write_value, 8)


def cuStreamBatchMemOp(stream: int, count: int, operations: int, flags: int) -> None:
    """Barriers and flushes need nothing: each operation here sees all that came before it."""
    Stream.named(stream)
    require(not flags and count < _MOST_BATCHED)
    for each in read_array(operations, count, ctype("CUstreamBatchMemOpParams")):
        verb, _, bits = name_of("CUstreamBatchMemOpType", each.operation).partition("_VALUE_")
        if bits:
            fields = each.waitValue  # those of a write are laid out alike
            value = fields.value64 if bits == "64" else fields.value
            enqueue = _wait_for_value if verb == "WAIT" else _write_value
            enqueue(int(bits) // 8, stream, fields.address, value, fields.flags)


def _event(handle: int) -> Event:
    event = Event.of(handle)
    contexts.require_usable(event.context)
    return event


def cuEventCreate(flags: int) -> int:
    context = active()
    require(flags <= events.BLOCKING_SYNC | events.DISABLE_TIMING | events.INTERPROCESS)
    require(flags & events.DISABLE_TIMING or not flags & events.INTERPROCESS)
    return (SharedEvent if flags & events.INTERPROCESS else Event)(context, flags).handle


def cuEventDestroy(handle: int) -> None:
    _event(handle).destroy()


def cuEventRecord(handle: int, stream_handle: int, flags: int = 0) -> None:
    stream, event = Stream.named(stream_handle), Event.of(handle)
    require(flags <= _EXTERNAL)
    require(event.context is stream.context, status.INVALID_HANDLE)
    if flags:
        require(stream.is_capturing(), status.ILLEGAL_STATE)
        stream.enqueue(RecordEvent(event))
    else:
        event.record(stream)


cuEventRecordWithFlags = cuEventRecord


def cuStreamWaitEvent(stream_handle: int, handle: int, flags: int) -> None:
    stream, event = Stream.named(stream_handle), Event.of(handle)
    require(flags <= _EXTERNAL)
    if flags:
        require(stream.is_capturing(), status.ILLEGAL_STATE)
        stream.enqueue(WaitForEvent(event))
    else:
        event.hold_back(stream)


def cuEventQuery(handle: int) -> None:
    event = _event(handle)
    _answer(event.context, event.is_complete())


def cuEventSynchronize(handle: int) -> None:
    _event(handle).synchronize()


def cuEventElapsedTime(start_handle: int, end_handle: int) -> float:
    start, end = _event(start_handle), _event(end_handle)
    is_complete = start.is_complete() & end.is_complete()
    is_timed = not (start.flags | end.flags) & events.DISABLE_TIMING
    require(is_timed and start.point and end.point, status.INVALID_HANDLE)
    require(start.context is end.context, status.INVALID_HANDLE)
    _answer(end.context, is_complete)
    return (end.stamp.time - start.stamp.time) / 1e6


def _streams_of(context: Context) -> list[Stream]:
    streams = [
        context.legacy,
        *(each for each in list(context.possessions) if isinstance(each, Stream)),
    ]
    require(not any(stream.capture for stream in streams), status.CAPTURE_UNSUPPORTED)
    return streams


def cuCtxRecordEvent(context_handle: int, handle: int) -> None:
    context, event = named_context(context_handle), Event.of(handle)
    require(event.context is context, status.INVALID_HANDLE)
    streams = _streams_of(context)
    gatherer = Stream(context, contexts.NON_BLOCKING)
    for stream in streams:
        hold_back(gatherer, stream.queue, stream.queue.newest)
    event.record(gatherer)
    gatherer.destroy()


def cuCtxWaitEvent(context_handle: int, handle: int) -> None:
    context, event = named_context(context_handle), Event.of(handle)
    require(not event.captured, status.CAPTURE_UNSUPPORTED)
    for stream in _streams_of(context):
        event.hold_back(stream)


FAST_PATHS = fast.fronts(cuStreamSynchronize="synchronize_stream")
