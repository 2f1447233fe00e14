"""The lines that `lanewise dump` prints for one file."""

from __future__ import annotations

import argparse
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator

from lanewise import files
from lanewise.binary import compatibility, contents, cubin_reader, description, elf, fatbin
from lanewise.binary.cubin import Cubin, Function
from lanewise.binary.fatbin import Image
from lanewise.binary.lines import source_lines
from lanewise.errors import LanewiseError, UnsupportedError
from lanewise.sass import code, listing
from lanewise.sass.table import table_for
from lanewise.sass.words import WORD_SIZE

_KINDS = {fatbin.CUBIN: ("ELF", "cubin"), fatbin.PTX: ("PTX", "ptx")}


def _demangle(name: str) -> str:
    from lanewise.binary.names import demangle

    return demangle(name)


class Dump:
    def __init__(self, path: str, options: argparse.Namespace) -> None:
        self.path, self.options = path, options
        self.named = _demangle if options.demangle else str
        self.words = self.raw_words = 0
        self.counts: Counter[int] = Counter()
        self.problems: dict[str, None] = {}
        self.matched: set[str] = set()

    def lines(self) -> Iterator[str]:
        options = self.options
        parts = list(contents.parts(self.path, options.all))
        containers = [container for part in parts for container in part.containers]
        if not containers:
            raise LanewiseError("it does not contain device code")
        if options.compat:
            yield from self.compatibility(containers)
        elif options.editable:
            yield from self.editable(containers)
        else:
            for part in parts:
                if part.member:
                    yield f"\nmember {os.path.abspath(self.path)}:{part.member}:"
                yield from self.part(part.containers)
            self.note_what_is_missing()

    def images(self, container: bytes) -> Iterator[Image]:
        wanted = self.options.arch
        for image in contents.images(container):
            if not wanted or image.target in wanted or f"sm_{image.sm}" in wanted:
                yield image

    def part(self, containers: list[bytes]) -> Iterator[str]:
        options = self.options
        only_files = options.lelf or options.lptx or options.xelf or options.xptx
        for container in containers:
            is_bare = not fatbin.is_fatbin(container)
            images = list(self.images(container))
            if (options.sass or options.bits) and all(x.kind == fatbin.PTX for x in images):
                images += self.compiled(images[-1:])
            for image in images:
                self.counts[image.kind] += 1
                if only_files and image.kind == fatbin.CUBIN:
                    yield from self.file(image, is_bare, options.lelf, options.xelf)
                elif only_files and image.kind == fatbin.PTX:
                    yield from self.file(image, is_bare, options.lptx, options.xptx)
                elif not only_files:
                    yield from () if is_bare else description.image_header(image)
                    if image.kind == fatbin.CUBIN:
                        yield from self.cubin(image)
                    elif image.kind == fatbin.PTX and options.ptx:
                        yield image.data.decode(errors="surrogateescape")

    def compiled(self, texts: list[Image]) -> Iterator[Image]:
        """Machine code made on the spot, for the PTX's own target or else for the H100."""
        from lanewise.sass.backend import ptxas, target

        for text in texts:
            sm, name = target.nearest_target(text.sm), text.name
            arch = f"sm_{sm}{'a' * text.specific}"
            note = f"it has only PTX, so this is what our back end makes of it for {arch}"
            print(f"lanewise: note: {self.path}: {note}", file=sys.stderr)
            try:
                output = ptxas.compile_text(
                    text.data, "PTX", arch, target.Options(records_lines=True)
                )
            except UnsupportedError as error:
                self.problems[str(error).replace("error: ", "")] = None
            else:
                yield Image(
                    fatbin.CUBIN, sm, output.image, text.specific, fatbin.CUBIN_VERSION, name
                )

    def note_what_is_missing(self) -> None:
        options = self.options
        has_code = options.sass or options.bits or options.hazards
        if not self.counts and options.arch:
            self.problems[f"it has no code for {', '.join(options.arch)}"] = None
        elif has_code and not self.counts[fatbin.CUBIN]:
            self.problems["it has no machine code; `-ptx` prints its PTX"] = None
        asked = options.xelf + options.xptx + options.fun * (has_code or options.res_usage)
        for name in sorted(set(asked) - self.matched):
            self.problems[f"nothing in it is named `{name}`"] = None

    def file(self, image: Image, is_bare: bool, lists: bool, wanted: list[str]) -> Iterator[str]:
        (kind, extension), number = _KINDS[image.kind], self.counts[image.kind]
        # The name comes from the binary, so it must not lead out of this folder.
        source = image.name.split(" ")[0].replace("\0", "")
        stem = os.path.splitext(os.path.basename(source or self.path))[0]
        name = f"{stem}{'' if source or is_bare else f'.{number}'}.{image.target}.{extension}"
        if matching := {part for part in wanted if part == "all" or part in name}:
            if name in self.matched:  # two units may have one source name
                name = f"{stem}.{number}.{image.target}.{extension}"
            self.matched |= {name, *matching}
            files.emit(name, image.data)
            if image.kind == fatbin.PTX:
                options = f"-arch={image.target} {image.options}"
                yield f"Extracting PTX file and ptxas options {number:4}: {name} {options}"
            else:
                yield f"Extracting ELF file {number:4}: {name}"
        elif lists:
            yield f"{kind} file {number:4}: {name}"

    def cubin(self, image: Image) -> Iterator[str]:
        options = self.options
        if options.res_usage or options.sass or options.bits or options.hazards:
            cubin = cubin_reader.read(image.data)
            functions = self.selected(cubin.functions)
            if options.res_usage:
                yield from description.resource_usage(cubin, functions, self.named)
            try:
                if options.sass or options.bits:
                    yield from self.machine_code(cubin, functions)
                if options.hazards:
                    yield from self.hazards(cubin, functions)
            except UnsupportedError as error:  # other images may be for targets that we know
                self.problems[str(error)] = None
        if options.elf:
            yield from description.sections(elf.read(image.data))
        if options.symbols:
            yield from description.symbols(elf.read(image.data), self.named)

    def selected(self, functions: list[Function]) -> list[Function]:
        if wanted := set(self.options.fun):
            names = {f.name: wanted & {f.name, *_plain_names(f.name)} for f in functions}
            self.matched.update(*names.values())
            functions = [function for function in functions if names[function.name]]
        return sorted(functions, key=lambda f: f.name) if self.options.sort else functions

    def machine_code(self, cubin: Cubin, functions: list[Function]) -> Iterator[str]:
        if functions:
            table_for(cubin.sm)
        yield f"\n\tcode for {cubin.target}\n\t.target\t{cubin.target}\n"
        notes = self.notes(cubin)
        flags = "EF_CUDA_ACCELERATORS " * cubin.specific + f"EF_CUDA_SM{cubin.sm}"
        flags += f" EF_CUDA_VIRTUAL_SM(EF_CUDA_SM{cubin.virtual_sm or cubin.sm})"
        decoded = [code.decode(function.code, cubin.sm) for function in functions]
        texts = list(map(listing.texts, decoded))
        width = max((max(map(len, each), default=0) for each in texts), default=0)
        for function, statements, own_texts in zip(functions, decoded, texts, strict=True):
            yield f'\t\tFunction : {self.named(function.name)}\n\t.headerflags\t@"{flags}"'
            self.words += len(statements)
            self.raw_words += sum(not statement.instruction for statement in statements)
            own_notes = notes.get(function.section, {})
            padded = [text.ljust(width) for text in own_texts]
            yield "\n".join(listing.listing(statements, padded, own_notes, self.options.bits))
            yield "\t\t..........\n\n"

    def hazards(self, cubin: Cubin, functions: list[Function]) -> Iterator[str]:
        from lanewise.sass import hazards

        if cubin.sm not in hazards.CHECKED_TARGETS:
            raise UnsupportedError(f"hazards are not checked for {cubin.target}")
        for function in functions:
            found = hazards.check(cubin, function)
            count = f"{len(found) or 'no'} hazard{'s' * (len(found) != 1)}"
            yield f"{self.named(function.name)}: {count}"
            for index, message, hint, cause in found:
                origin = "" if cause is None else f" (at {cause * WORD_SIZE:04x})"
                yield f"  {index * WORD_SIZE:04x}: {message}{origin}; {hint}"
                self.problems["its machine code has hazards"] = None

    def notes(self, cubin: Cubin) -> dict[str, dict[int, str]]:
        """A comment wherever the source line changes."""
        notes: dict[str, dict[int, str]] = {}
        for section, places in source_lines(cubin).items():
            notes[section], last = {}, None
            for offset, place in sorted(places.items()):
                if place != last:
                    text = _source_text(*place) if self.options.source else ""
                    note = f'//## File "{place[0]}", line {place[1]}{": " * bool(text)}{text}'
                    notes[section][offset], last = " ".join(note.splitlines()), place
        return notes

    def editable(self, containers: list[bytes]) -> Iterator[str]:
        from lanewise.sass.editable import Printer

        cubins = [
            cubin
            for container in containers
            for image in self.images(container)
            if image.kind == fatbin.CUBIN
            and self.selected((cubin := cubin_reader.read(image.data)).functions)
        ]
        if not cubins:
            raise LanewiseError("it has no such machine code; `-lelf` lists its cubins")
        if len(cubins) > 1:
            targets = ", ".join(cubin.target for cubin in cubins)
            raise LanewiseError(
                f"it has {len(cubins)} cubins ({targets}), and `--editable` prints one\n"
                "hint: choose with `-arch` or `-fun`, or save them with `-xelf all`"
            )
        printer = Printer(cubins[0], self.notes(cubins[0]))
        yield from printer.lines()
        self.words = sum(len(f.code) for f in cubins[0].functions) // WORD_SIZE
        self.raw_words = printer.raw_words

    def compatibility(self, containers: list[bytes]) -> Iterable[str]:
        units = [compatibility.offers(contents.images(container)) for container in containers]
        if not any(units):
            raise LanewiseError("it has no kernels or device functions")
        return compatibility.report([unit for unit in units if unit])


def _plain_names(name: str) -> tuple[str, str]:
    """`void ns::scale<float>(float*)` answers to `ns::scale` and `scale`."""
    head = _demangle(name).replace("(anonymous namespace)::", "").split("(")[0].split("<")[0]
    qualified = head.split(" ")[-1]
    return qualified, qualified.split("::")[-1]


def _source_text(path: str, line: int) -> str:
    import linecache

    return linecache.getline(path, line).strip() if os.path.isfile(path) else ""
