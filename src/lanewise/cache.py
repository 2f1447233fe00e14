"""The disk cache: private, bounded, written atomically, and safe to delete at any time.

An entry is the file KIND/NAME. It carries a checksum, so a damaged one counts as missing.
"""

from __future__ import annotations

import contextlib
import os
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from hashlib import blake2b

from lanewise import files
from lanewise.errors import LanewiseError

LIMIT_BYTES = 2 << 30
_SWEEPS_PER_FILL = 16
_TALLY_UNIT = 1 << 16  # the tally file grows by one byte for this many bytes stored
_PACKAGE = os.path.dirname(os.path.abspath(__file__))
_CHECKSUM_BYTES = 4


def root() -> str:
    """A folder that only this user can write: the cache holds code that we run."""
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    chosen = os.environ.get("LANEWISE_CACHE") or os.path.join(base, "lanewise")
    # Always a folder of our own inside the chosen one, so that trimming deletes nothing foreign.
    for parent in chosen, os.environ.get("TMPDIR") or "/tmp":
        folder = os.path.join(os.path.abspath(parent), f"lanewise-{os.getuid()}")
        with contextlib.suppress(OSError):
            if not os.path.isdir(folder):
                os.makedirs(folder, mode=0o700, exist_ok=True)
            status = os.lstat(folder)
            private = status.st_uid == os.getuid() and not status.st_mode & 0o022
            if private and os.access(folder, os.W_OK):
                return folder
    raise LanewiseError(f"cannot keep a private cache in {chosen}; set LANEWISE_CACHE")


def keep_bytecode() -> None:
    """A read-only installation that came without it, as uv's do, would be compiled at every start.

    This changes a setting of the whole interpreter, so it is only for one that we have started.
    """
    if not (sys.dont_write_bytecode or os.path.exists(__spec__.cached or "")):
        sys.pycache_prefix = os.path.join(root(), "bytecode")


def key(*parts: str | bytes) -> str:
    digest = blake2b(digest_size=20)
    for part in parts:
        data = os.fsencode(part) if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8, "little"))
        digest.update(data)
    return digest.hexdigest()


@cache
def fingerprint(*packages: str) -> str:
    """Changes whenever a file of these subpackages does, so that no stale output is served."""
    stamps = []
    for package in packages:
        for folder, children, names in os.walk(os.path.join(_PACKAGE, package)):
            children[:] = sorted(child for child in children if child != "__pycache__")
            for name in sorted(names):
                status = os.stat(os.path.join(folder, name))
                stamps.append(f"{name} {status.st_size} {status.st_mtime_ns}")
    return key(_PACKAGE, *stamps)


def remember(kind: str, name: str, make: Callable[[], bytes]) -> bytes:
    """The entry's bytes, made and stored first if they are missing or damaged."""
    data = _load(kind, name)
    if data is None:
        data = make()
        _store(kind, name, data)
    return data


def holds(kind: str, name: str) -> bool:
    return _load(kind, name) is not None


def remember_file(
    kind: str, name: str, make: Callable[[str], bytes], is_current: Callable[[bytes], bool]
) -> tuple[str, bytes]:
    """The path of a cached file, and the note that was stored with it.

    `make` writes the file at the path it is given and returns the note, by which `is_current`
    later judges it. A file never changes once it is named: a rebuilt one gets a new path.
    """
    folder = os.path.join(root(), kind)

    def find() -> tuple[str, bytes] | None:
        if record := _load(kind, name):
            file_name, _, rest = record.partition(b"\0")
            path, note = os.path.join(folder, file_name.decode()), rest[_CHECKSUM_BYTES:]
            if is_current(note) and _file_checksum(path) == rest[:_CHECKSUM_BYTES]:
                return path, note
        return None

    if found := find():
        return found
    with _sole_maker(folder, name):
        if found := find():
            return found
        file_name = f"{name}.{os.urandom(6).hex()}"
        path = os.path.join(folder, file_name)
        try:
            note = make(path)
        except BaseException:
            _remove(path)
            raise
        if superseded := _load(kind, name):
            _remove(os.path.join(folder, superseded.partition(b"\0")[0].decode()))
        _store(kind, name, file_name.encode() + b"\0" + _file_checksum(path) + note)
        _count_stored(os.path.getsize(path))
        return path, note


@contextlib.contextmanager
def _sole_maker(folder: str, name: str) -> Iterator[None]:
    """Under `make -j`, one process builds an entry while the others wait for it."""
    import fcntl

    os.makedirs(folder, mode=0o700, exist_ok=True)
    path = os.path.join(folder, f"{name}.lock")
    with open(path, "wb") as lock:
        with contextlib.suppress(OSError):  # without locks, work is merely done twice
            fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            _remove(path)


def _load(kind: str, name: str) -> bytes | None:
    with contextlib.suppress(OSError), open(os.path.join(root(), kind, name), "rb") as file:
        checksum, data = file.read(_CHECKSUM_BYTES), file.read()
        if checksum == _checksum([data]):
            _mark_used(file.fileno())
            return data
    return None


def _store(kind: str, name: str, data: bytes) -> None:
    path = os.path.join(root(), kind, name)
    with contextlib.suppress(OSError):  # a full disk costs time, nothing else
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        files.emit(path, _checksum([data]) + data)
    _count_stored(len(data))


def _checksum(pieces: Iterable[bytes]) -> bytes:
    value = 1
    for piece in pieces:
        value = zlib.crc32(piece, value)
    return value.to_bytes(_CHECKSUM_BYTES, "little")


def _file_checksum(path: str) -> bytes:
    with contextlib.suppress(OSError), open(path, "rb", buffering=0) as file:
        _mark_used(file.fileno())
        return _checksum(iter(lambda: file.read(1 << 18), b""))
    return b""


def _mark_used(descriptor: int) -> None:
    """Set the access time by hand, as many file systems do not."""
    with contextlib.suppress(OSError):
        os.utime(descriptor, ns=(time.time_ns(), os.fstat(descriptor).st_mtime_ns))


def _remove(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)


def _count_stored(size: int) -> None:
    """Listing the whole cache is slow, so it is trimmed only after enough has been added."""
    with contextlib.suppress(OSError), open(os.path.join(root(), "tally"), "ab") as tally:
        tally.write(bytes(size // _TALLY_UNIT + 1))
        if tally.tell() * _TALLY_UNIT > LIMIT_BYTES // _SWEEPS_PER_FILL:
            tally.truncate(0)
            _trim(LIMIT_BYTES - LIMIT_BYTES // _SWEEPS_PER_FILL)


def _trim(room: int) -> None:
    """Keep the most recently used entries that fit, and the newest whatever its size."""
    entries = []
    for kind in os.scandir(root()):
        for entry in os.scandir(kind) if kind.is_dir(follow_symlinks=False) else ():
            with contextlib.suppress(OSError):
                status = entry.stat(follow_symlinks=False)
                entries.append((status.st_atime_ns, status.st_size, entry.path))
    for _, size, path in sorted(entries, reverse=True):
        if room < 0:
            _remove(path)
        room -= size
