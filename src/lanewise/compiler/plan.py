"""From options to a list of steps. A .cu file takes this course, the branches side by side:

for each target:  clang -> IR -> edit -> clang -> PTX --+-> fatbin --+
for the host:     clang -> IR -> edit -> clang -> object ------------+-> object with fatbin
"""

from __future__ import annotations

import errno
import os
import re
import shlex
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from lanewise import cache, files
from lanewise.binary import host
from lanewise.compiler import device_code, host_ir, llvm_text, make_rules, symbols, toolchain
from lanewise.compiler.flags import Flags
from lanewise.compiler.front_end import FrontEnd
from lanewise.compiler.linker import Linker, is_shared_library
from lanewise.compiler.machine_code import make_cubin
from lanewise.compiler.options import INPUT
from lanewise.compiler.session import Session, Step
from lanewise.compiler.targets import Target
from lanewise.errors import LanewiseError, UnsupportedError

_LANGUAGES = {
    ".cu": "cu",
    **dict.fromkeys((".cpp", ".cc", ".cxx", ".c++", ".C"), "c++"),
    ".c": "c",
    ".ptx": "ptx",
    **dict.fromkeys((".o", ".obj", ".a", ".lib"), "binary"),
}
_PRINTING_PHASES = ("E", "M", "MM")
_SUFFIXES = {"ptx": ".ptx", "cubin": ".cubin", "fatbin": ".fatbin", "c": ".o"}  # an output a file
_DEFAULT_OUTPUTS = {"dlink": "a_dlink.o", "lib": "a.a", "link": "a.out", "run": "a.out"}


class Source(NamedTuple):
    path: str
    language: str
    scratch: str  # starts the names of its intermediate files
    files: list[str]  # those that compiling it has read


class Made(NamedTuple):
    """A file, and the steps after which it exists."""

    path: str
    after: list[Step]


class Plan:
    def __init__(self, session: Session, flags: Flags, folder: str) -> None:
        self.steps: list[Step] = []
        self.libraries: list[str] = []  # those that -l options name
        self._session = session
        self._flags = flags
        self._options = flags.options
        self._folder = folder
        self._phase = flags.options.phase
        self._alone: list[tuple[str, Made]] = []  # PTX that no device link will complete
        self.sources = self._classify(flags.options.all(INPUT))
        self.output = self._output_path(_DEFAULT_OUTPUTS.get(self._phase, ""))
        if self._phase in _DEFAULT_OUTPUTS:
            self._combine()
        else:
            self._translate_each()

    def _classify(self, paths: list[str]) -> list[Source]:
        if not paths:
            raise LanewiseError("no input files; `--help` lists the options")
        sources, taken = list[Source](), set[str]()
        for path in paths:
            stem, suffix = os.path.splitext(os.path.basename(path))
            language = "binary" if is_shared_library(path) else _LANGUAGES.get(suffix)
            if language != "binary":
                language = self._options.last("x") or language
            if not os.path.isfile(path) and not self._options.has("dryrun"):
                code = errno.EISDIR if os.path.isdir(path) else errno.ENOENT
                if path != os.devnull:
                    raise OSError(code, os.strerror(code), path)
            if suffix in (".cubin", ".fatbin"):
                raise UnsupportedError(f"{path}: only PTX can be linked, not a {suffix[1:]}")
            if not language:
                raise LanewiseError(f"{path}: unknown kind of file; if it is CUDA, add `-x cu`")
            scratch = os.path.join(self._folder, stem)
            if scratch in taken:
                scratch += f".{len(sources)}"
            taken.add(scratch)
            sources.append(Source(path, language, scratch, [path]))
        return sources

    def _output_path(self, default: str) -> str:
        path = self._options.last("output-file") or (default and self._in_output_folder(default))
        if os.path.isfile(path):
            for source in self.sources:
                if os.path.exists(source.path) and os.path.samefile(path, source.path):
                    raise LanewiseError(f"the output {path} would overwrite an input")
        return path

    def _in_output_folder(self, name: str) -> str:
        return os.path.join(self._options.last("output-directory"), name)

    def _add(self, title: str, action: Callable[[], object], *after: Step) -> Step:
        self.steps.append(Step(title, action, after))
        return self.steps[-1]

    def _command(self, command: list[str], *after: Step) -> Step:
        return self._add(shlex.join(command), partial(self._session.run, command), *after)

    # Phases that make one output from all the inputs.

    def _combine(self) -> None:
        objects = [self._object(source, source.scratch + ".o").path for source in self.sources]
        ready = self._check_symbols()
        linker = Linker(self._session, self._flags, self._folder, objects)
        if self._phase == "dlink":
            link = partial(linker.device_link_only, self.output)
            self._add(f"link the device code into {self.output}", link, ready)
        elif self._phase == "lib":
            title = shlex.join(linker.archiver(self.output))
            self._add(title, partial(linker.archive, self.output), ready)
        else:
            title = shlex.join(linker.host_linker(self.output))
            ready = self._add(title, partial(linker.link, self.output), ready)
            self.libraries = linker.libraries
            for source in self.sources:
                self._side_rule(source, Made(self.output, [ready]))

    # Phases that make one output from each source.

    def _translate_each(self) -> None:
        if len(self.sources) > 1 and self._options.has("output-file", "dependency-output"):
            raise LanewiseError(f"`-{self._phase}` with `-o` or `-MF` takes one input file")
        for source in self.sources:
            device = ["cu", "ptx"]
            allowed = {"ptx": ["cu"], "cubin": device, "fatbin": device, "c": [*device, "c++", "c"]}
            if source.language not in allowed.get(self._phase, ["cu", "c++", "c"]):
                raise LanewiseError(f"{source.path}: `-{self._phase}` does not apply to this file")
            stem = os.path.splitext(os.path.basename(source.path))[0]
            if self._phase in _PRINTING_PHASES:
                self._preprocess(source, stem)
                continue
            output = self._output_path(stem + _SUFFIXES[self._phase])
            makers = {"ptx": self._only_ptx, "cubin": self._cubin, "fatbin": self._fatbin}
            make = makers.get(self._phase, self._object)
            self._side_rule(source, make(source, output))
        self._check_symbols()

    def _check_symbols(self) -> Step:
        """Waits for everything so far."""

        def check() -> None:
            symbols.check_complete([(path, llvm_text.read(ptx.path)) for path, ptx in self._alone])

        return self._add("check the device symbols", check, *self.steps)

    def _preprocess(self, source: Source, stem: str) -> None:
        earlier = self.steps[-1:]  # so that files are printed in order
        if source.language == "cu":
            passes = [self._front_end(source, x, "ii") for x in [*self._flags.targets[::-1], None]]
        else:
            passes = [self._host_compiler(source, "-E", source.scratch + ".ii")]
        after = [*earlier, *(step for made in passes for step in made.after)]

        def emit() -> None:
            if self._phase == "E":
                files.emit(self.output, _merged([files.read(made.path) for made in passes]))
            else:
                target = make_rules.escape(self._in_output_folder(f"{stem}.o"))
                rule = self._rule(source, target, self._phase == "M")
                files.emit(self._options.last("dependency-output", self.output), rule)

        step = self._add(f"print the result for {source.path}", emit, *after)
        if self._phase == "E":
            self._side_rule(source, Made(self.output or f"{stem}.o", [step]))

    def _side_rule(self, source: Source, made: Made) -> None:
        every = self._options.has("generate-dependencies-with-compile")
        if every or self._options.has("generate-nonsystem-dependencies-with-compile"):
            path = self._options.last("dependency-output", os.path.splitext(made.path)[0] + ".d")
            target = make_rules.escape(made.path)
            self._add(
                f"write {path}",
                lambda: files.emit(path, self._rule(source, target, every)),
                *made.after,
            )

    def _rule(self, source: Source, default_target: str, with_system: bool) -> bytes:
        system = tuple(f"{folder}/" for folder in self._flags.system_dirs if not with_system)
        headers = sorted(x for x in set(source.files) - {source.path} if not x.startswith(system))
        target = self._options.last("dependency-target-name", default_target)
        phony = self._options.has("generate-dependency-targets")
        return os.fsencode(make_rules.write(target, [source.path, *headers], phony))

    def _only_ptx(self, source: Source, output: str) -> Made:
        if len(self._flags.targets) > 1:
            raise LanewiseError("`-ptx` takes one architecture")
        (ptx,) = self._device_passes(source)
        step = self._add(
            f"write {output}", lambda: files.emit(output, files.read(ptx.path)), *ptx.after
        )
        return Made(output, [step])

    def _cubin(self, source: Source, output: str) -> Made:
        cards = [card for each in self._flags.targets for card in self._flags.machine_targets(each)]
        if len(cards) > 1:
            raise LanewiseError("`-cubin` takes one architecture")
        if self._options.relocatable:
            raise UnsupportedError("the back end makes no relocatable cubins; leave out `-rdc`")
        (ptx,) = self._device_passes(source)

        def make() -> None:
            text, name = files.read(ptx.path), os.path.basename(ptx.path)
            files.emit(output, make_cubin(self._session, self._flags, text, name, cards[0]))

        return Made(output, [self._add(f"compile {output}", make, *ptx.after)])

    # The steps for one source.

    def _unit(self, source: Source) -> str | None:
        """Tells a relocatable file from every other, even from one of the same name and text."""
        if not self._options.relocatable:
            return None
        names = (source.path, self._options.last("output-file"), os.getcwd())
        return cache.key(*names, *self._flags.macros(source.path))[:16]

    def _front_end(self, source: Source, target: Target | None, suffix: str) -> Made:
        stem = f"{source.scratch}.{f'compute_{target}' if target else 'host'}"
        output, unit = f"{stem}.{suffix}", self._unit(source)

        def parse() -> None:
            front_end = FrontEnd(self._session, self._flags, source.path, target, stem)
            if suffix == "ii":
                source.files.extend(front_end.preprocess(output))
                return
            extra = [f"-cuid={unit}"] if unit else []
            if not target:
                files.emit(f"{stem}.placeholder", bytes(8))  # for the fatbin, which is not made yet
                extra += ["-Xclang", "-fcuda-include-gpubinary", "-Xclang", f"{stem}.placeholder"]
            source.files.extend(front_end.to_ir(output, extra))

        side = f"-arch compute_{target}" if target else "the host"
        return Made(output, [self._add(f"parse {source.path} for {side}", parse)])

    def _device_passes(self, source: Source) -> list[Made]:
        if source.language == "ptx":
            check = self._add(f"check {source.path}", partial(device_code.check, source.path))
            return [Made(source.path, [check])]
        results, unit = [], self._unit(source)
        for target in self._flags.targets:
            ir = self._front_end(source, target, "ll")
            output = f"{source.scratch}.compute_{target}.ptx"
            arguments = (self._session, self._flags, target, ir.path, output, unit)
            step = self._add(f"make {output}", partial(device_code.make_ptx, *arguments), *ir.after)
            results.append(Made(output, [step]))
        if not unit and self._phase != "ptx":
            self._alone += [(source.path, made) for made in results]
        return results

    def _fatbin(self, source: Source, output: str) -> Made:
        texts = self._device_passes(source)

        def pack() -> None:
            ptx = [llvm_text.read(made.path) for made in texts]
            is_linked = (
                self._phase == "fatbin" if source.language == "ptx" else not self._unit(source)
            )
            arguments = self._session, self._flags, source.path, ptx, is_linked
            files.emit(output, device_code.make_fatbin(*arguments))

        after = [step for made in texts for step in made.after]
        return Made(output, [self._add(f"pack {output}", pack, *after)])

    def _object(self, source: Source, output: str) -> Made:
        if source.language == "binary":
            return Made(source.path, [])
        if source.language in ("c", "c++"):
            return self._host_compiler(source, "-c", output)
        fatbin = self._fatbin(source, source.scratch + ".fatbin")
        bare = f"{source.scratch}.host.o"
        relocatable = self._options.relocatable or source.language == "ptx"
        section = host.RELOCATABLE_FATBIN_SECTION if relocatable else host.FATBIN_SECTION
        if source.language == "ptx":
            ir = Made(f"{source.scratch}.host.ll", [])
            text = f'@code = internal constant i64 0, section "{section}", align 8\n'
            text += '@llvm.used = appending global [1 x ptr] [ptr @code], section "llvm.metadata"'
            edit = self._add(f"write {ir.path}", partial(llvm_text.write, ir.path, text))
        else:
            ir = self._front_end(source, None, "ll")

            def edit_ir() -> None:
                llvm_text.write(ir.path, host_ir.edit(llvm_text.read(ir.path), self._unit(source)))

            edit = self._add(f"edit {ir.path}", edit_ir, *ir.after)
        back_end = [*toolchain.clang(), *self._flags.host_back_end(), "-c", ir.path, "-o", bare]
        compiled = self._command(back_end, edit)

        def embed() -> None:
            files.emit(
                output, host.with_section(files.read(bare), section, files.read(fatbin.path))
            )

        return Made(output, [self._add(f"embed it in {output}", embed, compiled, *fatbin.after)])

    def _host_compiler(self, source: Source, phase: str, output: str) -> Made:
        rule = source.scratch + ".host.d"
        command = [*self._flags.host_compile(source.language), "-MD", "-MF", rule, "-MT", "x"]
        command += [phase, source.path, "-o", output]

        def run() -> None:
            try:
                self._session.run(command)
            except BaseException:  # it cannot be renamed into place, since notes take its name
                if os.path.isfile(output):
                    os.unlink(output)
                raise

        compiled = self._add(shlex.join(command), run)
        noted = self._add(
            f"read {rule}", lambda: source.files.extend(make_rules.read(rule)), compiled
        )
        return Made(output, [noted])


def _merged(passes: list[bytes]) -> bytes:
    """nvcc prints a device pass alone. ccache must also notice a change in the other passes."""
    first, *others = passes
    if not others:
        return first
    marker = re.compile(rb'^# \d+ ("[^<].*").*\n', re.MULTILINE)
    seen = set(marker.findall(first))
    names = dict.fromkeys(name for text in others for name in marker.findall(text))
    digest = cache.key(*(marker.sub(b"", text) for text in others))
    unseen = b"".join(b"# 1 %s\n" % name for name in names if name not in seen)
    return first + unseen + f"#pragma lanewise other passes {digest}\n".encode()
