"""Streams and events."""

from __future__ import annotations

from lanewise.python import session
from lanewise.python.session import DeviceError, Session

_NOT_READY = 600


class Stream:
    """Work in a stream runs in order. It also waits for, and holds up, work given no stream."""

    def __init__(self) -> None:
        self._session = session.current()
        self.handle: int = self._session.call("cuStreamCreate", 0)
        self._session.own(self, "cuStreamDestroy", self.handle)

    def synchronize(self) -> None:
        self._session.call("cuStreamSynchronize", self.handle)

    def is_done(self) -> bool:
        return _is_ready(self._session, "cuStreamQuery", self.handle)

    def wait(self, event: Event) -> None:
        """Holds back this stream's later work until the event has happened."""
        event._session.require_alive()
        self._session.call("cuStreamWaitEvent", self.handle, event.handle, 0)

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


class Event:
    def __init__(self) -> None:
        self._session = session.current()
        self.handle: int = self._session.call("cuEventCreate", 0)
        self._session.own(self, "cuEventDestroy", self.handle)
        self._is_recorded = False

    def record(self, stream: Stream | None = None) -> Event:
        """It happens when the stream's work so far is done."""
        self._session.call("cuEventRecord", self.handle, handle_of(stream))
        self._is_recorded = True
        return self

    def synchronize(self) -> None:
        self._session.call("cuEventSynchronize", self.handle)

    def is_done(self) -> bool:
        return _is_ready(self._session, "cuEventQuery", self.handle)

    def seconds_since(self, start: Event) -> float:
        """Waits for both."""
        if not (start._is_recorded and self._is_recorded):
            raise ValueError("an event has no time until `record` is called")
        start.synchronize()
        self.synchronize()
        return float(self._session.call("cuEventElapsedTime", start.handle, self.handle)) / 1000


def handle_of(stream: Stream | None) -> int:
    if stream is None:
        return 0
    if not isinstance(stream, Stream):
        raise TypeError(f"expected a lanewise.Stream, not {type(stream).__name__}")
    stream._session.require_alive()
    return stream.handle


def _is_ready(owner: Session, query: str, handle: int) -> bool:
    try:
        owner.call(query, handle)
    except DeviceError as error:
        if error.code != _NOT_READY:
            raise
        return False
    return True
