"""Generated files that outlive the cache, because executables and build systems name them."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Iterable, Mapping

from lanewise import cache, files
from lanewise.errors import LanewiseError

PACKAGE_PARENT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_STAMP = ".stamp"


def root() -> str:
    """One folder for each Python environment, so an upgrade in place keeps it."""
    base = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    home = os.environ.get("LANEWISE_HOME") or os.path.join(base, "lanewise")
    identity = cache.key(sys.prefix, PACKAGE_PARENT)[:12]
    path = existing = os.path.abspath(os.path.join(home, identity))
    while not os.path.exists(existing):
        existing = os.path.dirname(existing)
    if existing == path or os.access(existing, os.W_OK) or os.environ.get("LANEWISE_HOME"):
        return path
    return os.path.join(cache.root(), "home", identity)  # a container's user may have no home


def table_files() -> list[str]:
    tables = os.path.join(os.path.dirname(__file__), "table")
    names = sorted(name for name in os.listdir(tables) if name.endswith((".txt", ".py")))
    return [os.path.join(tables, name) for name in names]


def stamp(*paths: str) -> str:
    return " ".join(f"{status.st_size}:{status.st_mtime_ns}" for status in map(os.stat, paths))


def folder(name: str, version: str, make: Callable[[], Mapping[str, bytes | str]]) -> str:
    """The folder, holding what `make` gives for this version: bytes, or a link's target."""
    path = os.path.join(root(), name)
    with contextlib.suppress(OSError, ValueError), open(os.path.join(path, _STAMP)) as file:
        recorded, sizes, *names = file.read().split()
        if recorded == version and sizes == _sizes(path, names):
            return path
    contents = make()
    try:
        os.makedirs(path, exist_ok=True)
        for file_name, content in contents.items():
            _update(os.path.join(path, file_name), content)
        record = " ".join([version, _sizes(path, contents), *contents])
        _update(os.path.join(path, _STAMP), record.encode())
    except OSError as error:
        raise LanewiseError(
            f"cannot write to {path}: {error.strerror}\n"
            "hint: set LANEWISE_HOME to a folder that you can write to"
        ) from None
    return path


def _sizes(path: str, names: Iterable[str]) -> str:
    """Tells when a file is missing, or was cut short by a crash."""
    return str(sum(os.lstat(os.path.join(path, name)).st_size for name in names))


def _update(path: str, content: bytes | str) -> None:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        if file.read() == content:
            return
    if isinstance(content, str):
        os.symlink(content, partial := f"{path}.{os.urandom(6).hex()}")
        os.replace(partial, path)
    else:
        files.emit(path, content)
