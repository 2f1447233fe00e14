"""Stream capture."""

from __future__ import annotations

import ctypes

from lanewise.api import caller, table
from lanewise.api.driver.common import name_of
from lanewise.api.driver.graph import nodes_in
from lanewise.device import contexts, status
from lanewise.device.capture import Capture
from lanewise.device.contexts import Stream
from lanewise.device.graphs import Graph
from lanewise.device.status import require
from lanewise.errors import CudaError
from lanewise.native.dialect import i32, u64


def _mode(number: int) -> int:
    name_of("CUstreamCaptureMode", number)
    return number


def _capture_of(stream: Stream) -> Capture:
    if stream.capture is None:
        raise CudaError(status.ILLEGAL_STATE)
    return stream.capture


def cuStreamBeginCapture(stream: int, mode: int) -> None:
    Capture(Stream.named(stream), _mode(mode), None, [])


def cuStreamBeginCaptureToGraph(
    stream: int, handle: int, dependencies: int, _edges: int, count: int, mode: int
) -> None:
    graph = Graph.of(handle)
    Capture(Stream.named(stream), _mode(mode), graph, nodes_in(graph, dependencies, count))


def cuStreamEndCapture(handle: int, result: int) -> None:
    stream = Stream.named(handle)
    capture = _capture_of(stream)
    if result:
        caller.word(result, writes=True).value = 0
    graph = capture.end(stream)
    if result:
        u64[result] = graph.handle


def cuStreamIsCapturing(handle: int) -> int:
    stream = Stream.named(handle)
    require(not (stream.is_legacy and stream.queue.diverted), status.CAPTURE_IMPLICIT)
    name = "NONE" if not stream.capture else "ACTIVE" if stream.capture.is_valid else "INVALIDATED"
    return table.members("CUstreamCaptureStatus")[name]


def cuStreamGetCaptureInfo(handle: int) -> tuple[int, ...]:
    state, stream = cuStreamIsCapturing(handle), Stream.named(handle)
    if not stream.capture:
        return state, 0, 0, 0, 0, 0
    count = len(stream.frontier)
    # The nodes, then their plain edges. They last until the next such call.
    stream.lent = (ctypes.c_uint64 * (2 * count + 1))(*(node.handle for node in stream.frontier))
    start = ctypes.addressof(stream.lent)
    return (
        state,
        stream.capture.serial,
        stream.capture.graph.handle,
        start,
        start + 8 * count,
        count,
    )


def cuStreamUpdateCaptureDependencies(
    handle: int, nodes: int, _edges: int, count: int, flags: int
) -> None:
    stream = Stream.named(handle)
    capture = _capture_of(stream)
    added = nodes_in(capture.graph, nodes, count)
    if name_of("CUstreamUpdateCaptureDependencies_flags", flags).startswith("SET"):
        stream.frontier = []
    capture.join(stream, added)


def cuThreadExchangeStreamCaptureMode(mode: int) -> None:
    caller.check(mode, 4, writes=True)
    thread = contexts.thread()
    i32[mode], thread.capture_mode = thread.capture_mode, _mode(i32[mode])
