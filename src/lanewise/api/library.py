"""The thin C libraries through which programs reach Python. Making them needs no C compiler.

Each exported function jumps through a slot. A slot first leads to the routine in `boot`, which
asks Python for the function's address and stores it there, so later calls cost one jump. Since
functions are asked for by name, a library goes on working after lanewise is upgraded.
"""

from __future__ import annotations

import ctypes
import os
import sys

from lanewise import cache
from lanewise.api import installation, table

RUNTIME_NAME, DRIVER_NAME, NVRTC_NAME = "libcudart.so.13", "libcuda.so.1", "libnvrtc.so.13"
FATBIN_NAME = "libnvfatbin.so.13"
# What programs linked with -lcuda open. Under the driver's own name, cuBLAS would take it for that.
_DRIVER_ALIAS = "liblanewise_driver.so.1"
EMPTY_ARCHIVES = ("libcudadevrt.a", "libnvToolsExt.a", "libcufilt.a")  # headers hold their code
MARKER = "lanewise_library"  # a symbol that tells our libraries from NVIDIA's
# WSL has a device file for any maker's GPU, but this library only for NVIDIA's.
GPU_SIGNS = ("/dev/nvidiactl", f"/usr/lib/wsl/lib/{DRIVER_NAME}")

_MADE_BY = ("library", "boot", "containers", "interpreter", "stacks")
_JUMP_BYTES = 6
_SAVED_REGISTERS = ("rdi", "rsi", "rdx", "rcx", "r8", "r9", "r11")  # an odd count aligns the stack


def library_dir() -> str:
    """A folder that holds the libraries, under their run-time and their link-time names."""
    here = os.path.dirname(__file__)
    sources = [os.path.join(here, f"{name}.py") for name in _MADE_BY]
    stamp = installation.stamp(*sources, *installation.table_files())
    return installation.folder("lib", cache.key(stamp, sys.version, sys.base_prefix), _files)


def search_dir() -> str:
    """The folder for LD_LIBRARY_PATH. With a GPU it lacks our driver, which cuBLAS cannot use."""
    whole = library_dir()
    if not wants_present_gpu():
        return whole
    links = {name: os.path.join(whole, name) for name in (RUNTIME_NAME, NVRTC_NAME, FATBIN_NAME)}
    return installation.folder("without-driver", cache.key(*links.values()), lambda: links)


def wants_present_gpu() -> bool:
    """A guess that loads no driver."""
    return os.environ.get("LANEWISE_DEVICE") != "cpu" and any(map(os.path.exists, GPU_SIGNS))


def slot_of(trampoline: int) -> ctypes.c_uint64:
    """The word that an exported function jumps through."""
    end = trampoline + _JUMP_BYTES
    return ctypes.c_uint64.from_address(end + ctypes.c_int32.from_address(end - 4).value)


def _files() -> dict[str, bytes | str]:
    from lanewise.api import boot, containers, interpreter
    from lanewise.native import llvm, translate

    # Weak, because a program may link both archives.
    routines = translate.translate(boot).replace("define dso_local", "define weak hidden")
    target = llvm.Target(level=1)
    files: dict[str, bytes | str] = dict.fromkeys(EMPTY_ARCHIVES, containers.ARCHIVE_MAGIC)
    if boot.HAS_COPY:
        files[interpreter.COPY_NAME] = boot.COPY.contents
    room = interpreter.THREAD_ROOM * boot.COPY_NEEDS_THREAD_ROOM
    for api, name in zip(
        table.APIS, (RUNTIME_NAME, DRIVER_NAME, NVRTC_NAME, FATBIN_NAME), strict=True
    ):
        symbols, stem = table.symbols(api), name.partition(".")[0]
        opened = _DRIVER_ALIAS if api == "driver" else name
        shared, static = (
            _module_assembly(_trampolines(symbols, name, opened, f"{boot.__name__}:{resolver}"))
            + routines
            for resolver in ("from_python", "from_shared_library")
        )
        static += _module_assembly(_thread_data(room))
        image, member = llvm.compile_image(shared, target), llvm.compile_object(static, target)
        exports = [*symbols, MARKER]
        for each in (name, opened):
            files[each] = containers.shared_object(image, exports, each, api != "driver", room)
        files[f"{stem}.so"] = name
        files[f"{stem}_static.a"] = containers.archive(f"{stem}.o", member, symbols)
    return files


def _module_assembly(lines: list[str]) -> str:
    escaped = (line.replace('"', r"\22") for line in lines)
    return "".join(f'module asm "{line}"\n' for line in escaped)


def _thread_data(contents: bytes) -> list[str]:
    """Kept though nothing names it."""
    data = f".byte {', '.join(map(str, contents))}"
    return (
        ['.section .tdata.lanewise, "awTR", @progbits', ".balign 8", data, ".text"]
        if contents
        else []
    )


def _trampolines(symbols: list[str], name: str, opened: str, resolver: str) -> list[str]:
    path = os.fsencode(os.path.join(installation.root(), "lib", opened))
    lines = [".text"]
    for index, symbol in enumerate(symbols):
        lines += [
            f".globl {symbol}; .type {symbol}, @function",
            f"{symbol}: jmp *.Lslots + {8 * index}(%rip)",
            f".Lfirst{index}: lea .Lname{index}(%rip), %r10",
            f"lea .Lslots + {8 * index}(%rip), %r11; jmp .Lfill",
            f'.Lname{index}: .asciz "{symbol}"',
        ]
    return [
        *lines,
        f".weak {MARKER}; {MARKER}: .Lfill:",
        *(f"push %{register}" for register in _SAVED_REGISTERS),
        f'lea .Lstub(%rip), %rdi; mov %r10, %rsi; call "{resolver}"',
        *(f"pop %{register}" for register in reversed(_SAVED_REGISTERS)),
        "test %rax, %rax; jz .Ltoo_early; mov %rax, (%r11); jmp *%rax",
        f".Ltoo_early: mov ${table.value('CUDA_ERROR_NOT_INITIALIZED')}, %eax; ret",
        f".Lpath: .byte {', '.join(map(str, path))}, 0",
        f'.Lsoname: .asciz "{name}"',
        ".data; .balign 8",
        f".Lstub: .quad dlsym, .Lslots, {len(symbols)}",
        ".quad .Lpath, .Lsoname, 0",
        ".Lslots:",
        *(f".quad .Lfirst{index}" for index in range(len(symbols))),
        ".text",
    ]
