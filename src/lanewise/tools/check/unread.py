"""Which failed calls of the host went unnoticed."""

from __future__ import annotations

import re
from collections.abc import Iterator

from lanewise.api import statuses
from lanewise.cpu.abi import Fault
from lanewise.device.status import INVALID_VALUE
from lanewise.tools.check.findings import Finding, Party
from lanewise.tools.check.table import Table
from lanewise.tools.recording import Entry, Recording
from lanewise.tools.sources import HostCode

# x86-64 instructions that read %eax, and the ends of functions that hand it on.
_USES_RESULT = re.compile(
    rb"(?<![\x44\x48\x49\x4c\x4d])(\x89[\x00-\x07\x40-\x47\x80-\x87\xc1-\xc7]|\x85\xc0|\x83[\xc0\xc8\xe0\xe8\xf8]"
    rb"|[\x01\x09\x39][\x00-\x07\x40-\x47\xc1-\xc7]|\x3b[\x00-\x07\x40-\x47]|\xff\xc8|\x8d[\x48\x50\x88\x90])"
    rb"|\x48\x98|\x63[\xc0-\xf8]|^[\x3d\x05\x2d\xa9\x50]"
)
_RETURNS = re.compile(rb"(\x48\x83\xc4.|\x48\x81\xc4....|\x41?[\x58-\x5f]|\xc9)*\xc3", re.DOTALL)
_LOOKAHEAD = 16
_LIKELY_CAUSES = {
    "a launch": "is the grid empty, the block over 1024 threads, or its shared memory over 48 KiB?",
    "cudaMemcpy": "do the bytes fit in the allocation, and are the two sides the right way round?",
    "cudaMemset": "is it device memory, and do the bytes fit in the allocation?",
}


def unnoticed(recording: Recording, table: Table, code: HostCode) -> Iterator[Entry]:
    """The last error stays until it is read, so reading it answers for earlier ones too."""
    failures = recording.entries("failure")
    answered = {entry["number"] for entry in failures if table.errors_read[entry["number"]]}
    for entry in reversed(failures):
        if entry["number"] in answered:
            answered.add(entry["follows"])
    bad_frees = [entry["frames"] for entry in recording.entries("bad free")]
    for entry in failures:
        has_own_finding = entry["frames"] in bad_frees or entry["status"] in set(Fault)
        is_dropped = entry["is_launch"] or _drops_result(entry["frames"], code)
        if is_dropped and not (entry["number"] in answered or has_own_finding):
            yield entry


def explain(failure: Entry, party: Party) -> Finding:
    name, text = (
        (lookup(failure["status"]) or b"?").decode()
        for lookup in (statuses.runtime_name, statuses.runtime_text)
    )
    what, hint = party.action, "test what each call returns"
    if failure["is_launch"]:
        what, hint = "a launch", "call cudaGetLastError() after a launch"
    if failure["status"] == INVALID_VALUE:
        hint += "".join(f"; {text}" for sign, text in _LIKELY_CAUSES.items() if sign in what)
    message = f"{what} failed with {name} ({text}), and nothing read the error"
    return Finding("unread-error", message, hint, party)


def _drops_result(frames: list[int], code: HostCode) -> bool:
    """Judged by the code after the call. In doubt, the result counts as read."""
    for frame in frames:
        after = code.bytes_at(frame, _LOOKAHEAD)
        if not _RETURNS.match(after):
            return bool(after) and not _USES_RESULT.search(after)
    return False
