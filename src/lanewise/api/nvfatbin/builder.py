"""A fatbin's images, checked as they are added. They are stored uncompressed."""

from __future__ import annotations

import itertools
import os
import re

from lanewise.api import caller, table
from lanewise.api.binding import c_string
from lanewise.api.nvfatbin import RESULTS
from lanewise.binary import fatbin
from lanewise.compiler.toolchain import CUDA_VERSION
from lanewise.errors import CudaError
from lanewise.native.dialect import u64

_WITHOUT_EFFECT = re.compile(
    rb"-(64|c|cuda|g|host=linux|compress=(true|false)|compress-all|compress-mode=\w+)"
)
_COMMENT = re.compile(rb"//[^\n]*|/\*.*?\*/", re.DOTALL)
_handles = itertools.count(16, 16)
_builders: dict[int, list[fatbin.Image]] = {}


def _error(name: str) -> CudaError:
    return CudaError(-RESULTS[name])


def _images(handle: int) -> list[fatbin.Image]:
    if handle not in _builders:
        raise _error("NULL_POINTER")
    return _builders[handle]


def _image(kind: int, code: int, size: int, arch: bytes, name: bytes | None) -> fatbin.Image:
    if not code or not size:
        raise _error("EMPTY_INPUT" if code else "NULL_POINTER")
    target = re.fullmatch(rb"(\d{2,3})(a?)", arch)
    if not target:
        raise _error("INVALID_ARCH")
    data, version = caller.read(code, size), fatbin.CUBIN_VERSION
    return fatbin.Image(
        kind, int(target[1]), data, bool(target[2]), version, os.fsdecode(name or b"")
    )


def nvFatbinVersion() -> tuple[int, int]:
    return CUDA_VERSION[:2]


def nvFatbinGetErrorString(result: int) -> int:
    return c_string((table.member_name("nvFatbinResult", result) or "unknown error").encode())


def nvFatbinCreate(options: int, count: int) -> int:
    for option in caller.texts(options, count):
        if not _WITHOUT_EFFECT.fullmatch(option):
            raise _error("UNRECOGNIZED_OPTION")
    handle = next(_handles)
    _builders[handle] = []
    return handle


def nvFatbinDestroy(place: int) -> None:
    _images(caller.word(place, writes=True).value)
    del _builders[u64[place]]
    u64[place] = 0


def nvFatbinAddPTX(
    handle: int, code: int, size: int, arch: bytes, name: bytes | None, options: bytes | None
) -> None:
    images, image = _images(handle), _image(fatbin.PTX, code, size, arch, name)
    image.data, image.options = image.data.partition(b"\0")[0], os.fsdecode(options or b"")
    text = _COMMENT.sub(b" ", image.data)
    version = re.search(rb"\.version\s+(\d{1,3})\.(\d{1,3})", text)
    target = re.search(rb"\.target\s+sm_(\d+a?)", text)
    if not version or not target:
        raise _error("MISSING_PTX_ARCH" if version else "MISSING_PTX_VERSION")
    if target[1] != arch:
        raise _error("PTX_ARCH_MISMATCH")
    image.version = int(version[1]), int(version[2])
    images.append(image)


def nvFatbinAddCubin(handle: int, code: int, size: int, arch: bytes, name: bytes | None) -> None:
    _images(handle).append(_image(fatbin.CUBIN, code, size, arch, name))


def nvFatbinSize(handle: int) -> int:
    return len(fatbin.write(_images(handle)))


def nvFatbinGet(handle: int, start: int) -> None:
    caller.write(start, fatbin.write(_images(handle)))
