"""Takes findings from processes as they go on, so that each is blamed on the work that made it."""

from __future__ import annotations

import os
from collections.abc import Sequence

from lanewise.tools.check.findings import Finding
from lanewise.tools.check.report import findings_of
from lanewise.tools.check.table import Table
from lanewise.tools.recording import Recording, stems

_FIELDS = vars(Table)
_MISTAKES = ("bad free", "failure")  # the journal's events that can be findings by themselves


class Follower:
    def __init__(self, folder: str, groups: Sequence[str]) -> None:
        self._folder, self._groups = folder, groups
        self._recordings: dict[str, Recording] = {}

    def take(self) -> list[Finding]:
        """Those since the last call. The processes forget them, so a repeat is found afresh."""
        found = []
        for stem in stems(self._folder):
            recording = self._recordings.setdefault(stem, Recording(stem))
            has_ended = not os.path.exists(f"/proc/{recording.process}")
            recording.catch_up()
            has_sightings = any(recording.table(_FIELDS["count"].offset, _FIELDS["count"].size))
            if has_sightings or any(map(recording.entries, _MISTAKES)):
                found += findings_of([recording], self._groups)
                self._forget(recording)
            if has_ended:
                self._recordings.pop(stem).remove()
        return found

    def _forget(self, recording: Recording) -> None:
        for event in _MISTAKES:
            recording.entries(event).clear()
        with open(recording.table_path, "r+b") as table:
            for name in "sightings", "count", "dropped":
                table.seek(_FIELDS[name].offset)
                table.write(bytes(_FIELDS[name].size))
