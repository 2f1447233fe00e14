"""Waits for a change to any file of a build."""

from __future__ import annotations

import os
import re

from lanewise.compiler.freshness import stamp_of

_HEADER = re.compile(r"\.(cuh?|h|hh|hpp|hxx|inc|inl)$")
_NAMED_IN_A_MESSAGE = re.compile(r"^(?:In file included from )?([^:\n]+):\d+:", re.MULTILINE)
_LOOK_ANYWAY_MS = 1000  # some file systems, such as Windows's under WSL, send no events


class Watcher:
    """Call `start_build` before each build, so that an edit made during it is not missed."""

    def __init__(self, files: set[str]) -> None:
        """Builds add to `files`."""
        self.files = files
        self._has_failed = False
        self._before: dict[str, object] = {}

    def start_build(self) -> None:
        self._before = {path: stamp_of(path) for path in self.files}

    def note_build(self, error: str) -> None:
        """A build that fails does not say what it read, or which header it lacks."""
        self.files.update(map(os.path.abspath, _NAMED_IN_A_MESSAGE.findall(error)))
        self._has_failed = bool(error)
        self._before = self._now() | self._before

    def wait(self) -> None:
        from watchfiles import watch

        for _ in watch(
            *self._folders() or ["."],
            recursive=False,
            rust_timeout=_LOOK_ANYWAY_MS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        ):
            if any(self._before.get(path) != state for path, state in self._now().items()):
                return

    def _folders(self) -> set[str]:
        return set(filter(os.path.isdir, map(os.path.dirname, self.files)))

    def _now(self) -> dict[str, object]:
        paths = set(self.files)
        for folder in self._folders() if self._has_failed else ():
            paths.update(os.path.join(folder, x) for x in os.listdir(folder) if _HEADER.search(x))
        return {path: stamp_of(path) for path in paths}
