"""NVRTC's programs, and its options in terms of nvcc's."""

from __future__ import annotations

import ctypes
import itertools
import os
import re
import shlex
from collections.abc import Iterator
from functools import cached_property

from lanewise.api import caller, compiling, table
from lanewise.api.binding import c_string, say_once
from lanewise.api.nvrtc import RESULTS
from lanewise.compiler import targets, toolchain
from lanewise.errors import CompileError, CudaError, LanewiseError, UnsupportedError
from lanewise.native.dialect import u64

# NVRTC's options that nvcc lacks, and that cannot change what a correct program does.
_WITHOUT_EFFECT = re.compile(
    r"--?(minimal|device-int128|device-float128|no-cache|pch[\w-]*"
    r"|(create|use)-pch|instantiate-templates-in-pch|builtin-(move-forward|initializer-list)"
    r"|version-ident|dQ)(=.*)?"
)
_NO_SOURCE_INCLUDE = {"-no-source-include", "--no-source-include"}
_DEFAULT_DEVICE = ("-default-device", "--device-as-default-execution-space")
_OTHER_OUTPUTS = ("-dlto", "--dlink-time-opt", "-optix-ir", "--optix-ir")
_JOINED = re.compile(r"(-[\w-]+) +(.+)", re.DOTALL)  # NVRTC takes "-I folder" as one word
_REAL_TARGET = re.compile(r"(-arch|--gpu-architecture)[= ]sm_")
# Clients such as Jitify learn which headers to supply by reading this very wording in the log.
_NOT_FOUND = re.compile(r"^(.*):(\d+):\d+: fatal error: '(.*)' file not found", re.MULTILINE)
_COULD_NOT_OPEN = r'\1(\2): catastrophic error: could not open source file "\3"'
_RELOCATABLE = {"-dc": "-rdc=true", "--device-c": "-rdc=true", "-dw": "", "--device-w": ""}


class _Program:
    def __init__(self, source: bytes, name: str, headers: dict[str, bytes]) -> None:
        self.source, self.name, self.headers = source, name, headers
        self.expressions: list[bytes] = []
        self.lowered: dict[bytes, bytes] | None = None  # once it has been compiled
        self.log = self.ptx = b"\0"
        self.has_real_target = False

    @cached_property
    def binary(self) -> bytes:
        """Where the back end cannot make a cubin, the driver takes PTX in the same place."""
        try:
            return compiling.machine_code(self.ptx) if self.has_real_target else b""
        except UnsupportedError as error:
            say_once(f"note: nvrtcGetCUBIN gives PTX in place of machine code: {error}")
            return self.ptx


_programs: dict[int, _Program] = {}
_handles = itertools.count(16, 16)


def _error(name: str) -> CudaError:
    return CudaError(RESULTS[name])


def _program(handle: int) -> _Program:
    if handle not in _programs:
        raise _error("INVALID_PROGRAM")
    return _programs[handle]


def nvrtcVersion() -> tuple[int, int]:
    return toolchain.CUDA_VERSION[:2]


def nvrtcGetErrorString(result: int) -> int:
    return c_string((table.member_name("nvrtcResult", result) or "NVRTC_ERROR unknown").encode())


def nvrtcGetNumSupportedArchs() -> int:
    return len(targets.CURRENT)


def nvrtcGetSupportedArchs(start: int) -> None:
    caller.write(start, bytes((ctypes.c_int32 * len(targets.CURRENT))(*targets.CURRENT)))


def nvrtcCreateProgram(source: bytes, name: bytes, count: int, texts: int, names: int) -> int:
    paths = map(os.fsdecode, caller.texts(names, count))
    headers = zip(paths, caller.texts(texts, count), strict=True)
    handle = next(_handles)
    _programs[handle] = _Program(source, os.fsdecode(name or b"default_program"), dict(headers))
    return handle


def nvrtcDestroyProgram(place: int) -> None:
    _program(place and caller.word(place, writes=True).value)
    del _programs[u64[place]]
    u64[place] = 0


def nvrtcAddNameExpression(handle: int, expression: bytes) -> None:
    if _program(handle).lowered is not None:
        raise _error("NO_NAME_EXPRESSIONS_AFTER_COMPILATION")
    _program(handle).expressions.append(expression)


def nvrtcGetLoweredName(handle: int, expression: bytes) -> bytes:
    lowered = _program(handle).lowered
    if lowered is None:
        raise _error("NO_LOWERED_NAMES_BEFORE_COMPILATION")
    if expression not in lowered:
        raise _error("NAME_EXPRESSION_NOT_VALID")
    return lowered[expression]


def _nvcc_options(words: list[str], name: str) -> Iterator[str]:
    if _NO_SOURCE_INCLUDE.isdisjoint(words):
        folder = (os.path.dirname(name) or ".").replace(",", "\\,")
        yield f"-Xcompiler=-iquote {shlex.quote(folder)}"
    for word in words:
        if word in _OTHER_OUTPUTS:
            raise LanewiseError(f"`{word}` is not supported: it asks for a format of NVIDIA's own")
        if word in _DEFAULT_DEVICE:
            yield from ("-include", "lanewise/default_device.h")
        elif word in _RELOCATABLE:
            yield _RELOCATABLE[word]
        elif not (word in _NO_SOURCE_INCLUDE or _WITHOUT_EFFECT.fullmatch(word)):
            yield from joined.groups() if (joined := _JOINED.fullmatch(word)) else [word]


def nvrtcCompileProgram(handle: int, count: int, options: int) -> None:
    program = _program(handle)
    words = [os.fsdecode(word).strip() for word in caller.texts(options, count)]
    try:
        result = compiling.compile_text(
            program.source,
            program.name,
            ["-D__CUDACC_RTC__", *_nvcc_options(words, program.name)],
            headers=program.headers,
            expressions=[os.fsdecode(each) for each in program.expressions],
        )
    except (LanewiseError, OSError) as error:
        program.log = os.fsencode(_NOT_FOUND.sub(_COULD_NOT_OPEN, f"{error}\n\0"))
        raise _error("COMPILATION" if type(error) is CompileError else "INVALID_OPTION") from None
    program.log, program.ptx = os.fsencode(result.log + "\0"), result.ptx + b"\0"
    program.lowered = dict(zip(program.expressions, map(str.encode, result.symbols), strict=True))
    program.has_real_target = bool(_REAL_TARGET.search(" ".join(words)))
    vars(program).pop("binary", None)


def nvrtcGetProgramLogSize(handle: int) -> int:
    return len(_program(handle).log)


def nvrtcGetProgramLog(handle: int, start: int) -> None:
    caller.write(start, _program(handle).log)


def nvrtcGetPTXSize(handle: int) -> int:
    return len(_program(handle).ptx)


def nvrtcGetPTX(handle: int, start: int) -> None:
    caller.write(start, _program(handle).ptx)


def nvrtcGetCUBINSize(handle: int) -> int:
    return len(_program(handle).binary)


def nvrtcGetCUBIN(handle: int, start: int) -> None:
    caller.write(start, _program(handle).binary)
