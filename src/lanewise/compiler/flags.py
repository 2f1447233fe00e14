"""Translate nvcc's options into those of clang and of the host compiler."""

from __future__ import annotations

import os
import re
import sys
from functools import cached_property

from lanewise.compiler import alignment, ptxas_options, targets, toolchain
from lanewise.compiler.options import UNKNOWN, Options
from lanewise.compiler.targets import Target
from lanewise.compiler.toolchain import Runtime

# Where clang is stricter or noisier than nvcc.
_LENIENCE = (
    *("-fno-strict-return", "-fno-finite-loops", "-Qunused-arguments"),
    *("-Wno-c++11-narrowing", "-Wno-register", "-Wno-reserved-user-defined-literal"),
    *("-Wno-vla-cxx-extension", "-Wno-missing-template-arg-list-after-template-kw"),
    *("-Wno-invalid-constexpr", "-Wno-cuda-compat", "-Wno-unknown-cuda-version"),
    *("-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument"),
    *("-Wno-unknown-pragmas", "-Wno-pass-failed"),
)
# The host options that change how a file parses, which the device pass must therefore share.
_SHAPES_THE_LANGUAGE = re.compile(
    r"-W(?![lap],|error)|-w$|-pedantic|-pthread$|-std=|-m(?!cmodel)|-ftemplate-|-fconstexpr-|-fms-"
    r"|-f(no-)?(exceptions|rtti|(un)?signed-char|short-(enums|wchar)|char8_t|permissive|wrapv)$"
    r"|-f(file|macro|debug)-prefix-map|-f(no-)?(color-diagnostics|diagnostics-)|-ferror-limit"
)
_ONLY_FOR_LINKING = re.compile(r"-Wl,|-[lL]|-(static|shared|rdynamic|pie|no-pie|fuse-ld)")
# GCC's objects hold its own IR under -flto, which ours cannot join; the rest clang lacks.
_ONLY_FOR_GCC = re.compile(r"-flto|-f(no-)?fat-lto|-fno-gnu-unique|-fconcepts|-fopt-info")
# clang would call its own coverage library, which is not there.
COVERAGE = ("--coverage", "-coverage", "-fprofile-arcs", "-ftest-coverage")
_PREPROCESSOR = {
    "-D": "define-macro",
    "-U": "undefine-macro",
    "-I": "include-path",
    "-isystem": "system-include",
    "-include": "pre-include",
}
_SEARCH_FLAGS = ("-I", "-isystem", "-iquote", "-idirafter")
_PER_THREAD = "-DCUDA_API_PER_THREAD_DEFAULT_STREAM"
_OPENMP_VERSION = 201511


class Flags:
    def __init__(self, options: Options, runtime: Runtime) -> None:
        self.options = options
        self.runtime = runtime
        self.host = toolchain.find_host(
            options.last("compiler-bindir", os.environ.get("NVCC_CCBIN", ""))
        )
        self.selection = targets.select(
            options.last("gpu-architecture"),
            options.all("gpu-code"),
            options.all("generate-code"),
            runtime.native_sm,
        )
        self.targets = self.selection.targets or [targets.DEFAULT]
        self.forwarded, self._preprocessor = _sort_host_options(options)
        self.openmp = any(re.fullmatch(r"-fopenmp(=.*)?", word) for word in self.forwarded)
        self.ptxas = ptxas_options.sort(options.all("ptxas-options"))
        fast = options.has("use_fast_math")
        self.flush_to_zero = options.is_true("ftz", fast)
        self.precise_division = options.is_true("prec-div", not fast)
        self.precise_sqrt = options.is_true("prec-sqrt", not fast)
        self.unoptimised = options.has("device-debug") and not options.has("dopt")

    def machine_targets(self, virtual: Target) -> list[Target]:
        """Machine code is left out, unless asked for, where its PTX is embedded anyway."""
        cards = self.selection.machine_code.get(virtual, [])
        if self.options.has("sass") or self.options.phase == "cubin":
            return cards or [virtual]
        return cards if virtual in self.selection.machine_code_only else []

    @property
    def makes_machine_code(self) -> bool:
        return any(map(self.machine_targets, self.targets))

    def values(self, *flags: str) -> list[str]:
        """The values of -I, -include and the like, whether given to us or to the host compiler."""
        return [value for flag, value in self._preprocessor if flag in flags]

    @cached_property
    def cuda_dirs(self) -> list[str]:
        return [toolchain.OWN_HEADERS, self.runtime.include_dir(), toolchain.cccl_headers()]

    @cached_property
    def system_dirs(self) -> list[str]:
        return [*self.cuda_dirs, *self.host.include_dirs]

    @cached_property
    def user_dirs(self) -> list[str]:
        inherited = (os.environ.get(name) for name in ("CPATH", "CPLUS_INCLUDE_PATH"))
        from_environment = [x or "." for value in inherited if value for x in value.split(":")]
        return [*self.values(*_SEARCH_FLAGS), *from_environment]

    def macros(self, source: str) -> list[str]:
        """For a .cu file. They are apart because a precompiled header already holds them."""
        has = self.options.has
        version = zip(("MAJOR", "MINOR", "BUILD"), toolchain.CUDA_VERSION, strict=True)
        conditional = {
            # CMake knows nvcc by this macro, but CCCL would take paths that only nvcc can parse.
            "__NVCC__": toolchain.is_cmake_probe(source),
            "__CUDACC_RDC__": self.options.relocatable,
            "CCCL_DISABLE_CDP": self.options.relocatable,  # so that Thrust works on a GPU too
            "__CUDACC_EXTENDED_LAMBDA__": has("extended-lambda", "expt-extended-lambda"),
            "__CUDACC_RELAXED_CONSTEXPR__": has("expt-relaxed-constexpr"),
            "__CUDACC_DEBUG__": has("device-debug"),
            "__USE_FAST_MATH__": has("use_fast_math"),
            "__CUDA_FTZ": self.flush_to_zero,
            "__CUDA_PREC_DIV=0": not self.precise_division,
            "__CUDA_PREC_SQRT=0": not self.precise_sqrt,
        }
        return [
            *self.host.macros,
            *("-D__CUDACC__", "-D__LANEWISE__"),
            "-DCUDA_VERSION={}{:02}0".format(*toolchain.CUDA_VERSION),  # where CCCL looks for it
            *(f"-D__CUDACC_VER_{part}__={number}" for part, number in version),
            *(f"-D{macro}" for macro, wanted in conditional.items() if wanted),
            *self._user_macros,
            "-U_FORTIFY_SOURCE",  # it would turn printf in a kernel into a call to glibc
        ]

    @cached_property
    def pre_includes(self) -> list[str]:
        return ["cuda_runtime.h", *["lanewise/openmp.h"] * self.openmp]

    def front_end(self, target: Target | None) -> list[str]:
        """clang's options for the pass over a .cu file for `target`, or for the host."""
        gpu = target or self.targets[-1]
        architectures = ",".join(dict.fromkeys(f"{each.sm}0" for each in self.targets))
        per_thread = any(word.startswith(_PER_THREAD) for word in self._user_macros)
        common = [
            *("-x", "cuda", f"--target={toolchain.MACHINE}-linux-gnu", "-nocudainc", "-nostdinc"),
            *(f"--cuda-gpu-arch=sm_{gpu}", f"--cuda-feature={ptx_feature(targets.NEWEST_PTX)}"),
            *("-Xclang", "-target-sdk-version=12.8"),  # which chooses the registration calls
            *(
                "-U__CUDA_ARCH_LIST__",
                f"-D__CUDA_ARCH_LIST__={architectures}",
            ),  # alike in all passes
            *("--no-offload-new-driver", *["-fgpu-rdc"] * self.options.relocatable),
            *["-Xclang", "-fgpu-default-stream=per-thread"] * per_thread,
            f"-std={self.options.last('std', 'gnu++17')}",
            *["-fcolor-diagnostics"] * sys.stderr.isatty(),
        ]
        # Checks such as `out[i] != i * i` overflow, and pass under GCC. -fwrapv keeps them passing.
        host = ["--cuda-host-only", "-fwrapv", *self._host_pass]
        own = self._device_pass(target) if target else host
        return [*common, *own, *_LENIENCE, *self._warnings]

    def device_back_end(
        self, target: Target, version: tuple[int, int], short_pointers: bool
    ) -> list[str]:
        tuning = {
            "nvptx-prec-sqrtf32=0": not self.precise_sqrt,
            f"nvptx-prec-divf32={int(not self.options.has('use_fast_math'))}": (
                not self.precise_division
            ),
        }
        return [
            *("--target=nvptx64-nvidia-cuda", f"-march=sm_{target}"),
            *("-Xclang", "-target-feature", "-Xclang", ptx_feature(version)),
            *["-Xclang", "-fcuda-short-ptr", "-mllvm", "-nvptx-short-ptr"] * short_pointers,
            *("-O0" if self.unoptimised else "-O3", "-fno-crash-diagnostics"),
            "-ffp-contract=off",  # beyond what the IR marks
            *("-fno-vectorize", "-fno-slp-vectorize", "-fno-verbose-asm", "-Wno-pass-failed"),
            *(word for name, on in tuning.items() if on for word in ("-mllvm", f"-{name}")),
        ]

    def host_back_end(self) -> list[str]:
        return [f"--target={toolchain.MACHINE}-linux-gnu", *self._host_pass, *_LENIENCE]

    def host_compile(self, language: str) -> list[str]:
        """The host compiler's command for a .c or .cpp file."""
        standard = [f"-std={value}" for value in self.options.all("std") if language == "c++"]
        return [
            *(*self.host.compiler, "-x", language, *standard, *self._host_code),
            *(word for word in self.forwarded if not _ONLY_FOR_LINKING.match(word)),
            *(*self._user_macros, *self.search_path(self.cuda_dirs)),
            *(word for name in self.values("-include") for word in ("-include", name)),
            *["-w"] * self.options.has("disable-warnings"),
        ]

    def host_link(self) -> list[str]:
        return [*self.host.compiler, *["-pg"] * self.options.has("profile"), *self.forwarded]

    def _device_pass(self, target: Target) -> list[str]:
        has = self.options.has
        fuses = self.options.is_true("fmad", True)
        wants_lines = has("generate-line-info", "device-debug")
        return [
            *("--cuda-device-only", "-fcuda-short-ptr", "-O0" if self.unoptimised else "-O3"),
            *alignment.OPTIONS,
            # Lanes pass a variable that only one of them has set, to be given its value.
            *("-Xclang", "-no-enable-noundef-analysis"),
            f"-ffp-contract={'fast-honor-pragmas' if fuses else 'off'}",
            *["-fgpu-flush-denormals-to-zero"] * self.flush_to_zero,
            *(["-g"] if self.unoptimised else ["-gline-directives-only"] * wants_lines),
            *[f"-D__CUDA_ARCH_SPECIFIC__={target.sm}0"] * target.specific,
            *[f"-D_OPENMP={_OPENMP_VERSION}"] * self.openmp,
            *filter(_SHAPES_THE_LANGUAGE.match, self._host_pass),
        ]

    @cached_property
    def _host_pass(self) -> list[str]:
        usable = [
            "-fopenmp" if word.startswith("-fopenmp=") else word
            for word in self.forwarded
            if not _ONLY_FOR_LINKING.match(word)
            and not _ONLY_FOR_GCC.match(word)
            and word not in COVERAGE
        ]
        return ["-fPIC", *self._host_code, *usable]

    @cached_property
    def _host_code(self) -> list[str]:
        options = self.options
        limits = ("ftemplate-depth", "ftemplate-backtrace-limit")
        return [
            f"-O{options.last('optimize', '0').replace('4', '3')}",
            *["-g"] * options.has("debug"),
            *["-pg"] * options.has("profile"),
            *["-fno-exceptions"] * options.has("no-exceptions"),
            *(f"-{name}={value}" for name in limits for value in options.all(name)),
        ]

    @cached_property
    def _warnings(self) -> list[str]:
        options = self.options
        errors = [f"-Werror={kind}".removesuffix("=all-warnings") for kind in options.all("Werror")]
        named = [f"-{x}" for x in ("Wreorder", "Wno-deprecated-declarations") if options.has(x)]
        return [*errors, *named, *["-w"] * options.has("disable-warnings")]

    @cached_property
    def _user_macros(self) -> list[str]:
        per_thread = self.options.last("default-stream") == "per-thread"
        given = [flag + value for flag, value in self._preprocessor if flag in ("-D", "-U")]
        return [*[_PER_THREAD] * per_thread, *given]

    def search_path(self, system_dirs: list[str], with_users: bool = True) -> list[str]:
        first, last = [], []
        for flag, folder in self._preprocessor if with_users else ():
            if flag not in _SEARCH_FLAGS:
                continue
            if os.path.exists(os.path.join(folder, "cuda_runtime.h")):
                last += ["-idirafter", folder]  # a toolkit: only its other libraries are of use
            elif os.path.normpath(folder) not in self.system_dirs:
                first += [flag, folder]
        return [*first, *(word for folder in system_dirs for word in ("-isystem", folder)), *last]


def ptx_feature(version: tuple[int, int]) -> str:
    return "+ptx{}{}".format(*version)


def _sort_host_options(options: Options) -> tuple[list[str], list[tuple[str, str]]]:
    """The host's options, and apart from them everyone's options for the preprocessor."""
    flag_of = {name: flag for flag, name in _PREPROCESSOR.items()}
    preprocessor = [(flag_of[name], value) for name, value in options.items if name in flag_of]
    others = []
    words = iter(options.all("compiler-options", UNKNOWN))
    for word in words:
        if flag := next(filter(word.startswith, (*_PREPROCESSOR, *_SEARCH_FLAGS)), None):
            preprocessor.append((flag, word.removeprefix(flag) or next(words, "")))
        else:
            others.append(word)
    return others, preprocessor
