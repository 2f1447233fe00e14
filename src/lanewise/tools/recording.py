"""What a watched process leaves in a folder: a journal, and a table that native code fills in.

Both are current at every moment, so a program that crashes or is killed loses nothing.
"""

from __future__ import annotations

import json
import os
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from lanewise.errors import LanewiseError
from lanewise.native import system
from lanewise.tools.sources import Place, Unsaved

FOLDER_VARIABLE = "LANEWISE_TOOL_FOLDER"
BUILD_FLAGS = {
    "check": ["-lineinfo", "-Xcompiler=-g1,-fno-omit-frame-pointer"],
    "profile": ["-lineinfo"],
}
Entry = dict[str, Any]


class Recorder:
    def __init__(self, table_bytes: int) -> None:
        if not (folder := os.environ.get(FOLDER_VARIABLE)):
            raise LanewiseError(f"LANEWISE_TOOL needs {FOLDER_VARIABLE}")
        stem = os.path.join(folder, f"{time.time_ns()}-{os.getpid()}")
        table = os.open(f"{stem}.table", os.O_RDWR | os.O_CREAT, 0o600)
        os.ftruncate(table, table_bytes)
        self.table = system.map_pages(table_bytes, flags=system.SHARED, file=table)
        os.close(table)
        self._journal = os.open(f"{stem}.journal", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)

    def write(self, event: str, **facts: object) -> None:
        os.write(self._journal, json.dumps({"event": event, **facts}).encode() + b"\n")


class Recording:
    """`unsaved` gives the name and the text to show for files made only to be built."""

    def __init__(self, stem: str, unsaved: Mapping[str, str] | None = None) -> None:
        self.table_path, self._journal_path = f"{stem}.table", f"{stem}.journal"
        self.process = stem.rpartition("-")[2]
        self._unsaved, self._position = unsaved or {}, 0
        self._entries: defaultdict[str, list[Entry]] = defaultdict(list)
        self._sources: dict[int | None, dict[str, Unsaved]] = {}

    def catch_up(self) -> None:
        with open(self._journal_path, "rb") as file:
            file.seek(self._position)
            for line in (line for line in file if line.endswith(b"\n")):
                self._position += len(line)
                if (entry := json.loads(line))["event"] == "sources":
                    files = {name: Unsaved(name, text) for name, text in entry["files"].items()}
                    self._sources[entry["number"]] = files
                self._entries[entry["event"]].append(entry)

    def entries(self, event: str) -> list[Entry]:
        return self._entries[event]

    def place(self, file: str, line: int, kernel: Entry | None = None) -> Place:
        own = self._sources.get(kernel.get("sources"), {}) if kernel else {}
        return Place(own.get(file) or self._unsaved.get(file, file), line)

    def table(self, start: int, size: int) -> bytes:
        with open(self.table_path, "rb") as file:
            file.seek(start)
            return file.read(size)

    def remove(self) -> None:
        os.remove(self._journal_path)
        os.remove(self.table_path)


def stems(folder: str) -> list[str]:
    """One for each process that used the device, oldest first."""
    paths = (os.path.splitext(os.path.join(folder, name)) for name in sorted(os.listdir(folder)))
    return [stem for stem, suffix in paths if suffix == ".journal"]


def recordings(folder: str, unsaved: Mapping[str, str] | None = None) -> Iterator[Recording]:
    for stem in stems(folder):
        recording = Recording(stem, unsaved)
        recording.catch_up()
        yield recording


def environment(tool: str, folder: str) -> dict[str, str]:
    """The variables under which a program records."""
    return {"LANEWISE_TOOL": tool, FOLDER_VARIABLE: folder, "LANEWISE_DEVICE": "cpu"}
