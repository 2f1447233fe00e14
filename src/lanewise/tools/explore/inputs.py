"""From a command line to the device code that it names: PTX, cubins, or both."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field

from lanewise import files
from lanewise.binary import compatibility, contents, cubin_reader, fatbin
from lanewise.binary.compatibility import Offer
from lanewise.binary.cubin import Cubin
from lanewise.binary.names import demangle
from lanewise.compiler import device_code, machine_code
from lanewise.compiler.flags import Flags
from lanewise.compiler.options import INPUT, Options
from lanewise.compiler.plan import Plan
from lanewise.compiler.session import Session, StepFailed, plain
from lanewise.compiler.targets import Target
from lanewise.errors import CompileError, LanewiseError
from lanewise.ptx.linker import LinkError, link
from lanewise.ptx.parser import parse
from lanewise.ptx.printer import format_module
from lanewise.sass import table
from lanewise.sass.backend import target as back_end
from lanewise.tools.sources import is_library, source_lines

_H100 = 90
BINARY_STARTS = (b"\x7fELF", b"!<arch>", b"!<thin>", fatbin.MAGIC.to_bytes(4, "little"))


@dataclass
class Text:
    """The PTX of one translation unit."""

    name: str
    data: bytes
    is_annotated: bool = False  # with LLVM's comments, which say what was inlined where
    files: list[str] = field(default_factory=list)  # those that it was compiled from


@dataclass
class Unit:
    """Code that is loaded as one module."""

    name: str
    offers: list[Offer]
    texts: list[Text] = field(default_factory=list)  # several, if they are to be linked
    cubin: Cubin | None = None
    card: Target | None = None  # to make machine code for, if the options say
    options: back_end.Options = field(default_factory=back_end.Options)
    lines: dict[str, list[int]] = field(default_factory=dict)  # of each word, in a .sass file


class _AnnotatingFlags(Flags):
    def device_back_end(
        self, target: Target, version: tuple[int, int], short_pointers: bool
    ) -> list[str]:
        return [*super().device_back_end(target, version, short_pointers), "-fverbose-asm"]


class Loader:
    def __init__(self, words: list[str], scratch: str, files_read: set[str]) -> None:
        """Adds to `files_read` as it goes, so that a caller knows them after a failure too."""
        self.words, self.scratch, self.files_read = words, scratch, files_read
        self.messages: list[str] = []
        self.session = Session(False, self.messages.append)
        self.options = Options(words)
        self.paths = self.options.all(INPUT)
        if self.options.phase != "link" or self.options.has("output-directory", "dryrun"):
            raise LanewiseError("`explore` makes a page; to make other files, use `lanewise cc`")
        if not self.paths:
            raise LanewiseError("name a .cu, .ptx or .sass file, or a binary")
        files_read.update(map(os.path.abspath, self.paths))

    @property
    def warnings(self) -> str:
        return plain("".join(self.messages))

    def units(self) -> list[Unit]:
        units, sources = [], []
        for path in self.paths:
            with open(path, "rb") as file:
                start = file.read(8)
            suffix = os.path.splitext(path)[1].lower()
            if start.startswith(BINARY_STARTS):
                units += self._binary(path)
            elif suffix == ".sass":
                units.append(self._assembled(path))
            elif suffix not in (".c", ".cc", ".cpp", ".cxx") or self.options.last("x") == "cu":
                sources.append(path)  # host files only take part in `--profile`
        return (self._compiled(sources) if sources else []) + units

    def _binary(self, path: str) -> list[Unit]:
        wanted = self.options.last("gpu-architecture").partition("_")[2]
        units = []
        try:
            for part in contents.parts(path):
                for container in part.containers:
                    images = list(contents.images(container))
                    chosen = [x for x in images if wanted in ("", str(x.sm), x.target[3:])]
                    if offers := compatibility.offers(images):
                        units += [_unit_of(part.member or path, offers, chosen)] * bool(chosen)
        except LanewiseError as error:
            raise LanewiseError(f"{path}: {error}") from None
        if not units:
            raise LanewiseError(
                f"{path}: it has no device code{f' for sm_{wanted}' * bool(wanted)}"
            )
        return units

    def _assembled(self, path: str) -> Unit:
        from lanewise.binary import cubin_writer
        from lanewise.sass.assemble import Line, Pin
        from lanewise.sass.source import Assembler

        assembler = Assembler(path, allow_hazards=True)
        image = cubin_writer.write(assembler.assemble("\n".join(source_lines(path))))
        self.messages += (f"{warning}\n" for warning in assembler.warnings)
        offers = compatibility.offers(contents.images(image))
        lines = {
            name: [item.origin for item in body.items if isinstance(item, Line)]
            for name, body in assembler.bodies.items()
            if not any(isinstance(item, Pin) for item in body.items)  # which adds words
        }
        return Unit(path, offers, cubin=cubin_reader.read(image), lines=lines)

    def _compiled(self, paths: list[str], *extra: str) -> list[Unit]:
        from lanewise.api import toolkit

        plans, outputs = [], []
        for number, path in enumerate(paths):
            os.makedirs(folder := os.path.join(self.scratch, str(number)), exist_ok=True)
            outputs.append(os.path.join(folder, "fatbin"))
            options = Options([*self.words, *extra, "-lineinfo", "-fatbin", "-o", outputs[-1]])
            options.items = [item for item in options.items if item[0] != INPUT] + [(INPUT, path)]
            flags = _AnnotatingFlags(options, toolkit.runtime())
            plans.append(Plan(self.session, flags, folder))
        try:
            steps = [step for plan in plans for step in plan.steps]
            self.session.execute(steps, len(os.sched_getaffinity(0)))
        except (StepFailed, LanewiseError) as error:
            raise CompileError((self.warnings + str(error)).rstrip()) from None
        finally:
            read = (path for plan in plans for path in plan.sources[0].files)
            self.files_read.update(os.path.abspath(x) for x in read if not is_library(x))
        virtual = max(flags.targets, key=lambda target: (target.sm <= _H100, target))
        texts = [_text_of(plan, virtual) for plan in plans]
        if not extra and not any(b".entry" in text.data for text in texts):
            return self._compiled(paths, "--keep-device-functions")
        if flags.options.relocatable and (offers := self._linked_offers(flags, plans)):
            units = [Unit(", ".join(paths), offers, texts)]
        else:
            units = [
                Unit(text.name, compatibility.offers(contents.images(files.read(output))), [text])
                for text, output in zip(texts, outputs, strict=True)
            ]
        for unit in units:
            unit.card = max(flags.selection.machine_code.get(virtual, []), default=None)
            unit.options = machine_code.back_end_options(flags)
        return units

    def _linked_offers(self, flags: Flags, plans: list[Plan]) -> list[Offer]:
        """None if the files do not link. Each is then shown by itself."""
        linked = []
        for target in flags.targets:
            texts = [_text_of(plan, target) for plan in plans]
            try:
                linked.append(format_module(link([parse(x.data, x.name) for x in texts])))
            except LinkError as error:
                for fault in error.faults:
                    self.session.warn(str(fault._replace(symbol=demangle(fault.symbol))))
                return []
        image = device_code.make_fatbin(self.session, flags, "", linked)
        return compatibility.offers(contents.images(image))


def _text_of(plan: Plan, target: Target) -> Text:
    source = plan.sources[0]
    if source.language == "ptx":
        return Text(source.path, files.read(source.path))
    data = files.read(f"{source.scratch}.compute_{target}.ptx")
    return Text(source.path, data, True, source.files)


def _unit_of(name: str, offers: list[Offer], images: list[fatbin.Image]) -> Unit:
    """Of several images, the newest that we can read, and the PTX that is nearest to it."""
    cubins = [x for x in images if x.kind == fatbin.CUBIN]
    texts = [x for x in images if x.kind == fatbin.PTX]
    code = max(cubins, key=lambda x: (x.sm in table.targets(), x.sm), default=None)
    if code and texts and code.sm not in table.targets():
        code = None
    limit = code.sm if code else _H100
    text = max(texts, key=lambda x: (x.sm <= limit, x.sm), default=None)
    name = next((re.split("[ \0]", x.name)[0] for x in images if x.name), name)
    unit = Unit(name, offers, [Text(name, text.data)] if text else [])
    if code:
        unit.cubin, unit.card = cubin_reader.read(code.data), Target(code.sm, code.specific)
    return unit
