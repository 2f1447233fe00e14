"""Find clang, CCCL, and the host's C++ library and linker."""

from __future__ import annotations

import contextlib
import marshal
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import cache as once
from itertools import pairwise
from typing import NamedTuple

from lanewise import cache
from lanewise.errors import LanewiseError

CUDA_VERSION = (13, 0, 88)  # of the toolkit that we stand in for
OWN_HEADERS = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "include")
CLOSED_LIBRARY = r"(?:cu(?:blas|fft|rand|sparse|solver|dnn)|npp)\w*"  # as its files are named
MACHINE = os.uname().machine
_BUNDLED_TARGET = f"{MACHINE}-linux-gnu.2.28"


class Runtime(NamedTuple):
    """What the compiler needs from the layers above it. Each is slow, so is asked for late."""

    include_dir: Callable[[], str]
    library_dir: Callable[[], str]
    toolkit_dir: Callable[[], str]  # laid out as build systems expect of a CUDA toolkit
    native_sm: Callable[[], int]


class Host(NamedTuple):
    compiler: list[str]  # compiles .c and .cpp files, and links
    include_dirs: list[str]  # its search path, with clang's intrinsics in place of its own
    macros: list[str]  # the -D options that its C++ library needs

    @property
    def is_bundled(self) -> bool:
        return self.compiler[0] == zig()


def clang() -> list[str]:
    return [zig(), "clang", "-resource-dir", _zig_lib(), "--cuda-path=/dev/null", "-nocudalib"]


def host_object_command(ir: str, output: str) -> list[str]:
    """For the small pieces of LLVM IR that we write ourselves."""
    options = (f"--target={MACHINE}-linux-gnu", "-fPIC", "-O1", "-w", "-Qunused-arguments")
    return [*clang(), *options, "-c", ir, "-o", output]


def is_cmake_probe(source: str) -> bool:
    """CMake learns from this one file which compiler it has, and how that links."""
    return os.path.basename(source) == "CMakeCUDACompilerId.cu"


def zig() -> str:
    return os.path.join(_installed("ziglang", "ziglang"), "zig")


def cccl_headers() -> str:
    return _installed("cuda/cccl/headers/include", "cuda-cccl")


def gcc_run_time() -> list[str]:
    """Where the loader finds these. Most systems have them, even with no compiler."""
    import ctypes

    from lanewise.native.system import function_address, library_holding

    paths = []
    for name, symbol in ("libstdc++.so.6", "_Znwm"), ("libgcc_s.so.1", "_Unwind_Resume"):
        with contextlib.suppress(OSError):
            paths.append(library_holding(function_address(ctypes.CDLL(name), symbol)))
    return paths


def identity(program: str) -> str:
    status = os.stat(program)
    return f"{program} {status.st_size} {status.st_mtime_ns}"


def find_host(ccbin: str) -> Host:
    """The system's compiler where there is one, so that our objects link with its; else zig's."""
    if ccbin:
        program = shutil.which("g++", path=ccbin) if os.path.isdir(ccbin) else shutil.which(ccbin)
        if not program:
            raise LanewiseError(f"`-ccbin {ccbin}` names no host compiler")
    else:
        program = shutil.which("g++") or shutil.which("clang++")
    if program:
        compiler = [os.path.abspath(program)]
    else:
        os.environ["ZIG_GLOBAL_CACHE_DIR"] = os.path.join(cache.root(), "zig")
        os.environ["ZIG_LOCAL_CACHE_DIR"] = os.environ["ZIG_GLOBAL_CACHE_DIR"]
        compiler = [zig(), "c++", "-target", _BUNDLED_TARGET, "-fno-sanitize=undefined"]
    name = cache.key(identity(compiler[0]), identity(zig()), identity(__file__))
    return Host(compiler, *marshal.loads(cache.remember("hosts", name, lambda: _probe(compiler))))


def _probe(compiler: list[str]) -> bytes:
    clean = {name: value for name, value in os.environ.items() if not _is_search_path(name)}
    command = [*compiler, "-O2", "-E", "-v", "-x", "c++", os.devnull]
    result = subprocess.run(command, capture_output=True, env=clean | {"LC_ALL": "C"})
    report = os.fsdecode(result.stderr)
    listing = re.search(r"<\.\.\.> search starts here:\n(.*?)\nEnd of search", report, re.DOTALL)
    if not listing:
        raise LanewiseError(f"{compiler[0]} does not work as a C++ compiler:\n{report.strip()}")
    folders = [os.path.normpath(line.strip()) for line in listing[1].splitlines()]
    # A compiler's own folder goes last: only omp.h and the like are wanted from it.
    ours = os.path.join(_zig_lib(), "include")
    theirs = [folder for folder in folders if os.path.exists(f"{folder}/stdarg.h")][:1]
    folders = [ours if folder in theirs else folder for folder in folders] + theirs
    macros = []
    if compiler[0] == zig():
        words = shlex.split(next(line for line in report.splitlines() if " -cc1 -" in line))
        defined = [macro for flag, macro in pairwise(words) if flag == "-D"]
        macros = [f"-D{macro}" for macro in defined if macro != "NDEBUG"]
    return marshal.dumps((list(dict.fromkeys(folders)), macros))


def _is_search_path(variable: str) -> bool:
    return variable == "CPATH" or variable.endswith("_INCLUDE_PATH")


def _zig_lib() -> str:
    return os.path.join(os.path.dirname(zig()), "lib")


@once
def _installed(folder: str, distribution: str) -> str:
    """Found without importing it: `cuda.cccl` takes longer to import than a build takes."""
    for entry in sys.path:
        if os.path.isdir(path := os.path.abspath(os.path.join(entry, folder))):
            return path
    raise LanewiseError(f"compiling needs the package {distribution}; reinstall lanewise with pip")
