"""Whole files, in and out. No reader waits for an endless one, and no writer leaves half of one."""

from __future__ import annotations

import contextlib
import os
import stat
import sys
from collections.abc import Iterator

from lanewise.errors import LanewiseError

LARGEST_TEXT = 256 << 20  # also the most that is taken from a pipe or a device
_OPEN_FILES = ("/dev/std", "/dev/fd/", "/proc/")


def read(path: str, most: int | None = None) -> bytes:
    with open(path, "rb") as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            most = most or LARGEST_TEXT
            if len(data := file.read(most + 1)) <= most:
                return data
        elif most is None or status.st_size <= most:
            return file.read()
    raise LanewiseError(f"{path} is larger than the limit of {most >> 20} MiB")


def decoded(data: bytes) -> str:
    """Text as an editor saved it: UTF-8, or UTF-16 with a byte order mark."""
    return data.decode(
        "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace"
    )


@contextlib.contextmanager
def replacing(path: str) -> Iterator[str]:
    """Where to write, so that `path` changes all at once or not at all.

    `make` would take half a file for one that is up to date.
    """
    folder, name = os.path.split(target := os.path.realpath(path))
    # An empty file is often a temporary one, which its maker will read through an open handle.
    is_special = os.path.exists(path) and not (os.path.isfile(path) and os.path.getsize(path))
    if is_special or path.startswith(_OPEN_FILES) or not os.access(folder, os.W_OK):
        yield path
        return
    partial = os.path.join(folder, f".{os.urandom(4).hex()}.{name[-48:]}")
    try:
        yield partial
        with contextlib.suppress(FileNotFoundError):  # a tool may be asked to make nothing
            os.replace(partial, target)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(partial)


def emit(path: str, data: bytes) -> None:
    """Write to a file, or to standard output if the path is empty or `-`."""
    if path in ("", "-"):
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        return
    try:
        with replacing(path) as partial, open(partial, "wb") as file:
            file.write(data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
