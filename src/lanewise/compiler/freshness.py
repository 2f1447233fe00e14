"""Decide whether a cached result still matches the files that it was made from.

It is stale if one of them has changed, or if a new file would now be found in place of one.
`lanewise run` reads this before every start, so it imports next to nothing.
"""

from __future__ import annotations

import marshal
import os
from collections.abc import Iterable, Iterator

from lanewise import cache
from lanewise.files import read

# What changes the headers or libraries that a command finds, besides its own words.
_ENVIRONMENT = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH")
SHAPES_A_BUILD = ("PATH", "NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
NEVER_FRESH = b""
_COARSEST_CLOCK_NS = 2_000_000_000  # a file younger than this may change and keep its times
_CLOCK_MACROS = (b"__DATE__", b"__TIME__", b"__TIMESTAMP__")


def environment(*more: str) -> list[str]:
    return [f"{name}={os.environ.get(name)}" for name in (*_ENVIRONMENT, *more)]


def is_inside(path: str, folders: Iterable[str]) -> bool:
    return path.startswith(tuple(os.path.join(folder, "") for folder in folders))


def record(files: Iterable[str], searched: list[str], system: list[str], started_ns: int) -> bytes:
    """Describe `files`, which a tool that began at `started_ns` found by searching folders.

    Files in the `system` folders are known by their times, and all others by their contents.
    """
    stamps, names, folders = {}, set[str](), {*searched}
    for path in files:
        stamp, digest = stamp_of(path), ""
        if stamp is None or stamp[0] > started_ns:
            return NEVER_FRESH
        if not is_inside(path, system):
            text = read(path)
            if any(macro in text for macro in _CLOCK_MACROS) or stamp_of(path) != stamp:
                return NEVER_FRESH
            digest = cache.key(text)
            folders.add(os.path.dirname(path) or ".")
            names.update(_included_names(text))
            if stamp[0] > started_ns - _COARSEST_CLOCK_NS:
                stamp = None
        names.update(_shortest_spelling(path, system).split("/"))
        stamps[path] = stamp, digest
    names -= {"", ".", ".."}
    return marshal.dumps((stamps, names, {folder: _present(folder, names) for folder in folders}))


def is_fresh(description: bytes) -> bool:
    if description == NEVER_FRESH:
        return False
    stamps, names, folders = marshal.loads(description)
    for path, (stamp, digest) in stamps.items():
        untouched = stamp is not None and stamp_of(path) == stamp
        if not untouched and not (os.path.isfile(path) and digest == cache.key(read(path))):
            return False
    return all(_present(folder, names) == present for folder, present in folders.items())


def could_shadow(folders: list[str], description: bytes) -> bool:
    """Whether searching these folders first might find other files than those described."""
    if description == NEVER_FRESH:
        return True
    names = marshal.loads(description)[1]
    return any(os.path.isfile(path) for folder in folders for path in _present(folder, names))


def stamp_of(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size


def _shortest_spelling(path: str, system: list[str]) -> str:
    """How a system header is included. The user's own files are read for their #include lines."""
    spellings = [path[len(folder) :] for folder in system if is_inside(path, [folder])]
    return min(spellings, key=len, default=os.path.basename(path))


def _included_names(text: bytes) -> Iterator[str]:
    import re

    for name in re.findall(rb'include(?:_next)?[ \t(]*["<]([^">\n\0]{1,255})', text):
        yield from os.fsdecode(name).split("/")


def _present(folder: str, names: set[str], depth: int = 8) -> list[str]:
    """The paths under `folder` that are spelt with `names` alone."""
    try:
        found = sorted(names.intersection(os.listdir(folder))) if depth else []
    except OSError:
        return []
    paths = [os.path.join(folder, name) for name in found]
    return paths + [inner for path in paths for inner in _present(path, names, depth - 1)]
