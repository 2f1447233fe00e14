"""The last step: an executable, a shared or static library, or the device link's object."""

from __future__ import annotations

import os
import re
import shlex
from typing import TYPE_CHECKING

from lanewise import cache, files
from lanewise.binary import host
from lanewise.compiler import llvm_text, toolchain
from lanewise.compiler.flags import Flags
from lanewise.compiler.options import INPUT
from lanewise.compiler.session import Session

if TYPE_CHECKING:
    from lanewise.compiler.device_link import DeviceLink

_OWN_LIBRARIES = ("cuda", "cudart", "cudart_static", "cudadevrt")
_ABSENT_CLOSED_LIBRARY = re.compile(f"find (-l{toolchain.CLOSED_LIBRARY})")
_UNDEFINED_DRIVER_CALL = re.compile(r"undefined (reference to .|symbol: )cu[A-Z]")
_NEEDS_DRIVER = "hint: the functions of the driver API need -lcuda\n"
_SYSTEM_LIBRARIES = ("-lrt", "-lpthread", "-ldl")
# libc++'s headers declare these, and libstdc++ has them inline. Each sets a table of methods.
_EXCEPTION_CONSTRUCTORS = "".join(
    f"""@_ZTVSt{name} = external global i8
define hidden void @_ZNSt{name}C1Ev(ptr %this) {{
  store ptr getelementptr (i8, ptr @_ZTVSt{name}, i64 16), ptr %this
  ret void
}}
"""
    for name in ("9bad_alloc", "20bad_array_new_length", "8bad_cast")
)


def library_option(flags: Flags) -> str:
    """CMake finds the link command by this text."""
    return shlex.quote(f"-L{flags.runtime.toolkit_dir()}/lib")


def is_shared_library(path: str) -> bool:
    return re.search(r"\.so(\.\d+)*$", path) is not None


class Linker:
    def __init__(self, session: Session, flags: Flags, folder: str, objects: list[str]) -> None:
        """`objects` has a file for each input on the command line."""
        self._session = session
        self._flags = flags
        self._options = flags.options
        self._objects = objects
        self._scratch = os.path.join(folder, "device_link")
        self.libraries = self._find_libraries()

    def host_linker(self, output: str, more_objects: tuple[str, ...] = ()) -> list[str]:
        options, runtime = self._options, self._flags.runtime
        command = [*self._flags.host_link(), "-o", output]
        if options.has("relocatable-link"):
            return [*command, "-r", "-nostdlib", *self._in_order(), *more_objects]
        is_probe = any(map(toolchain.is_cmake_probe, options.all(INPUT)))
        linkage = options.last("cudart", "static" if is_probe else "shared")
        if linkage == "static":
            folders = [f"-L{runtime.toolkit_dir()}/lib"]
            own = ["-lcudadevrt", "-lcudart_static"]
        else:
            folder = runtime.library_dir()
            folders = [f"-L{folder}", "-Xlinker", "-rpath", "-Xlinker", folder]
            folders.append("-Wl,--enable-new-dtags")  # RUNPATH, which LD_LIBRARY_PATH overrides
            own = ["-lcudart"] * (linkage == "shared" or "cudart" in options.all("library"))
        # A stub, since a program that needed libcuda.so.1 would load ours, and give it to cuBLAS.
        own += ["-lcuda_static"] * ("cuda" in options.all("library"))
        # Ours come first, since a Makefile may still name the folder of NVIDIA's toolkit.
        folders += [f"-L{folder}" for folder in options.all("library-path")]
        inputs = [*self._in_order(), *more_objects]
        shared = ["-shared"] * options.has("shared")
        return [*command, *shared, *folders, *inputs, *own, *_SYSTEM_LIBRARIES]

    def link(self, output: str) -> None:
        with files.replacing(output) as partial:
            self._link(partial)

    def _link(self, output: str) -> None:
        more_objects: tuple[str, ...] = ()
        inputs = {} if self._options.has("no-device-link") else self._static_inputs()
        section = host.RELOCATABLE_FATBIN_SECTION
        if any(host.may_have_section(data, section) for data in inputs.values()):
            link = self._device_link(inputs)
            if link.is_needed:
                more_objects = (f"{self._scratch}.o",)
                link.write_object(self._scratch, *more_objects)
        command = self.host_linker(output, more_objects)
        if self._flags.host.is_bundled:
            # zig builds its libraries on first use, slowly, and many programs need none of them.
            if not self._options.has("shared"):
                bare = [command[0], "cc", "-rtlib=none", *command[2:]]
                outcome = self._session.attempt(bare)
                if not outcome.succeeded:
                    outcome = self._session.attempt([*bare, *self._language_support()])
                if outcome.succeeded:
                    return self._session.conclude(outcome)
            cache.remember("notices", "c++-library", self._announce_library_build)
        outcome = self._session.attempt(command)
        # Makefiles often name every library of the toolkit, whether they use it or not.
        while absent := set(_ABSENT_CLOSED_LIBRARY.findall(outcome.messages)) & set(command):
            names = " ".join(sorted(absent))
            self._session.warn(f"leaving out {names}: lanewise has none of NVIDIA's libraries")
            command = [word for word in command if word not in absent]
            outcome = self._session.attempt(command)
        hint = _NEEDS_DRIVER * bool(_UNDEFINED_DRIVER_CALL.search(outcome.messages))
        return self._session.conclude(outcome._replace(messages=outcome.messages + hint))

    def _language_support(self) -> list[str]:
        """`new`, exceptions and RTTI from GCC's run-time libraries, which llvmlite needs anyway.

        That is all that the containers ask for. Strings and streams need libc++ itself.
        """
        llvm_text.write(source := f"{self._scratch}.support.ll", _EXCEPTION_CONSTRUCTORS)
        self._session.run(toolchain.host_object_command(source, f"{source}.o"))
        # They may need a newer C library than the one that zig links against.
        return [f"{source}.o", *toolchain.gcc_run_time(), "-Wl,--allow-shlib-undefined"]

    def _announce_library_build(self) -> bytes:
        self._session.show(
            "lanewise: with no g++ here, building libc++; this takes a minute of CPU time, once\n"
            "hint: install g++ to use its library instead\n"
        )
        return b""

    def device_link_only(self, output: str) -> None:
        link = self._device_link(self._static_inputs())
        if self._options.has("fatbin"):
            link.write_fatbin(output)
        else:
            link.write_object(self._scratch, output)

    def archiver(self, output: str) -> list[str]:
        program = self._options.last("archiver-binary")
        own = self._options.all("archive-options")
        return [
            *([program] if program else [toolchain.zig(), "ar"]),
            *own,
            "qcs",
            output,
            *self._objects,
        ]

    def archive(self, output: str) -> None:
        with files.replacing(output) as partial:
            self._session.run(self.archiver(partial))

    def _in_order(self) -> list[str]:
        """As with nvcc, -l options go after all the files, wherever they were written."""
        objects, words, libraries = iter(self._objects), [], []
        for name, value in self._options.items:
            if name == INPUT:
                words.append(next(objects))
            elif name == "linker-options":
                words += ["-Xlinker", value]
            elif name == "library" and value not in _OWN_LIBRARIES:
                libraries.append(f"-l{value}")
        return [*words, *libraries]

    def _find_libraries(self) -> list[str]:
        folders = [
            *self._options.all("library-path"),
            *os.environ.get("LIBRARY_PATH", "").split(":"),
        ]
        found = []
        for name in self._options.all("library"):
            names = [name[1:]] if name.startswith(":") else [f"lib{name}.so", f"lib{name}.a"]
            paths = (os.path.join(folder, file) for folder in folders if folder for file in names)
            if name not in _OWN_LIBRARIES:
                found += [path for path in paths if os.path.isfile(path)][:1]
        return found

    def _static_inputs(self) -> dict[str, bytes]:
        paths = [*self._objects, *self.libraries]
        return {path: files.read(path) for path in paths if not is_shared_library(path)}

    def _device_link(self, inputs: dict[str, bytes]) -> DeviceLink:
        from lanewise.compiler.device_link import DeviceLink  # slow: it loads the PTX table

        return DeviceLink(self._session, self._flags, inputs)
