"""Joins the compiler to the generated headers and libraries, which it cannot import."""

from __future__ import annotations

import os
import shlex
import sys
from functools import cache as once

from lanewise import cache
from lanewise.api import headers, installation, library
from lanewise.compiler import toolchain

_PROGRAMS = {"nvcc": "lanewise cc", "bin2c": "lanewise.compiler.bin2c"}


def runtime() -> toolchain.Runtime:
    return toolchain.Runtime(headers.include_dir, library.library_dir, toolkit_dir, _native_sm)


@once
def toolkit_dir() -> str:
    """A folder with the layout that CMake and Makefiles expect of CUDA_HOME."""
    # CCCL's folders replace ours of the same name, which only add to it in .cu files.
    includes = [headers.include_dir(), toolchain.OWN_HEADERS, toolchain.cccl_headers()]
    links = {
        name: os.path.join(folder, name)
        for folder in includes
        for name in os.listdir(folder)
        if name[0] != "."
    }
    links["cccl"] = toolchain.cccl_headers()
    installation.folder("toolkit/include", cache.key(*sorted(links.values())), lambda: links)
    version = cache.key(installation.stamp(__file__), library.library_dir())
    installation.folder("toolkit/lib", version, _libraries)
    installation.folder("toolkit/nvvm/libdevice", version, dict)  # CMake checks that it exists
    programs = installation.folder("toolkit/bin", version, _programs)
    for name in _PROGRAMS:
        os.chmod(os.path.join(programs, name), 0o755)
    return installation.folder("toolkit", version, lambda: {"lib64": "lib"})


def _libraries() -> dict[str, str]:
    """CMake links without a run-time search path, so its names all lead to a static library.

    Each of those opens its shared library by its full path when the program starts.
    """
    targets = {
        "libcudart.so": "libcudart_static.a",
        "libcudart_static.a": "libcudart_static.a",
        **{name: name for name in library.EMPTY_ARCHIVES},
        "libcuda.so": "libcuda_static.a",
        "libcuda_static.a": "libcuda_static.a",
        "libnvrtc.so": "libnvrtc_static.a",
        "libnvrtc_static.a": "libnvrtc_static.a",
        "libnvfatbin.so": "libnvfatbin_static.a",
        "libnvfatbin_static.a": "libnvfatbin_static.a",
        library.NVRTC_NAME: library.NVRTC_NAME,  # for clients that open it from CUDA_HOME
    }
    return {name: os.path.join(library.library_dir(), target) for name, target in targets.items()}


def _programs() -> dict[str, bytes]:
    python = shlex.quote(sys.executable)
    return {
        name: os.fsencode(f'#!/bin/sh\nexec {python} -P -m {module} "$@"\n')
        for name, module in _PROGRAMS.items()
    }


def _native_sm() -> int:
    """That of the first card, or with none that of the virtual device."""
    from lanewise.api import drivers, survey
    from lanewise.device import hardware

    if not drivers.nvidia():
        return hardware.capability()
    return int(str(survey.devices()[0]["computeCapability"]).replace(".", ""))
