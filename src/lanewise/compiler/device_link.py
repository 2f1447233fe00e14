"""Link the relocatable device code of objects and archives, as PTX, into one host object.

The first relocatable file to be initialised calls into that object. It registers the linked
fatbin, and then calls every file's registrar. Those references are weak, so they drag no member
out of an archive.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple

from lanewise import files
from lanewise.binary import fatbin, host
from lanewise.compiler import device_code, host_ir, llvm_text, symbols, toolchain
from lanewise.compiler.flags import Flags
from lanewise.compiler.session import Session
from lanewise.compiler.targets import Target
from lanewise.errors import LanewiseError
from lanewise.ptx import linker
from lanewise.ptx.parser import parse
from lanewise.ptx.printer import format_module
from lanewise.ptx.syntax import Module

_LINKED_UNITS = ".lanewise.linked"  # a section that lists the units which an object registers
_REGISTRATION = """
@code = internal constant i64 0, section "{section}", align 8
@wrapper = internal constant {{ i32, i32, ptr, ptr }}
  {{ i32 {magic}, i32 1, ptr @code, ptr null }}, section ".nvFatBinSegment", align 8
@module = internal global ptr null
declare ptr @__cudaRegisterFatBinary(ptr)
declare void @__cudaRegisterFatBinaryEnd(ptr)
declare void @__cudaUnregisterFatBinary(ptr)
declare i32 @atexit(ptr)

define internal void @unregister() {{
  %module = load ptr, ptr @module
  call void @__cudaUnregisterFatBinary(ptr %module)
  ret void
}}
define internal void @call_if_linked(ptr %registrar, ptr %module) {{
  %is_linked = icmp ne ptr %registrar, null
  br i1 %is_linked, label %call, label %done
call:
  call void %registrar(ptr %module)
  br label %done
done:
  ret void
}}
define internal void @register() {{
  %earlier = load ptr, ptr @module
  %is_first = icmp eq ptr %earlier, null
  br i1 %is_first, label %first, label %done
first:
  %module = call ptr @__cudaRegisterFatBinary(ptr @wrapper)
  store ptr %module, ptr @module
{calls}
  call void @__cudaRegisterFatBinaryEnd(ptr %module)
  call i32 @atexit(ptr @unregister)
  br label %done
done:
  ret void
}}
"""


class _Unit(NamedTuple):
    """The device code of one source file."""

    name: str
    identity: str | None  # None for hand-written PTX
    texts: dict[Target, str]
    in_archive: bool

    def text_for(self, target: Target) -> str | None:
        usable = [own for own in self.texts if own.runs_on(target)]
        return self.texts[max(usable)] if usable else None


class DeviceLink:
    def __init__(self, session: Session, flags: Flags, inputs: dict[str, bytes]) -> None:
        self._session = session
        self._flags = flags
        self._whole_programs: list[tuple[str, bytes]] = []  # only to explain an error
        self._linked_before: set[str] = set()
        self._units = list({u.identity or u.name: u for u in self._read(inputs)}.values())

    @property
    def is_needed(self) -> bool:
        return any(unit.identity not in self._linked_before for unit in self._units)

    def write_fatbin(self, output: str) -> None:
        files.emit(output, self._link()[0])

    def write_object(self, scratch: str, output: str) -> None:
        code, identities = self._link()
        llvm_text.write(f"{scratch}.ll", _registration(identities))
        self._session.run(toolchain.host_object_command(f"{scratch}.ll", f"{scratch}.bare.o"))
        bare = files.read(f"{scratch}.bare.o")
        files.emit(output, host.with_section(bare, host.FATBIN_SECTION, code))

    def _read(self, inputs: dict[str, bytes]) -> Iterator[_Unit]:
        for path, data in inputs.items():
            in_archive = host.is_archive(data)
            try:
                parts = host.members(data, os.path.dirname(path)) if in_archive else [("", data)]
                for elf in (contents for _, contents in parts if host.is_elf(contents)):
                    yield from self._read_object(elf, path, in_archive)
            except LanewiseError as error:
                raise LanewiseError(f"{path}: {error}") from None

    def _read_object(self, elf: bytes, path: str, in_archive: bool) -> Iterator[_Unit]:
        for listing in host.section_contents(elf, _LINKED_UNITS):
            self._linked_before.update(listing.decode("latin-1").split())
        self._whole_programs += [(path, x) for x in host.section_contents(elf, host.FATBIN_SECTION)]
        for section in host.section_contents(elf, host.RELOCATABLE_FATBIN_SECTION):
            for container in fatbin.split(section):
                name, texts = _ptx_of(container, path)
                if not texts:
                    raise LanewiseError("its device code holds no PTX; rebuild it with lanewise")
                identity = device_code.unit_of(next(iter(texts.values())))
                yield _Unit(name, identity, texts, in_archive)

    def _link(self) -> tuple[bytes, list[str]]:
        """The fatbin, and the units that it stands for."""
        texts, units = [], self._units
        for target in self._targets() if self.is_needed else []:
            modules = self._choose(units, target)
            units = [units[index] for index in modules]
            try:
                linked = linker.link(list(modules.values()))
            except linker.LinkError as error:
                raise LanewiseError(self._explain(error.faults)) from None
            texts.append(format_module(linked))
        identities = {unit.identity for unit in units if unit.identity} - self._linked_before
        return device_code.make_fatbin(self._session, self._flags, "", texts), sorted(identities)

    def _targets(self) -> list[Target]:
        """Those on the command line; or else all that the files were compiled for and can share."""
        asked = self._flags.selection.targets
        wanted = asked or sorted({target for unit in self._units for target in unit.texts})
        possible = [target for target in wanted if all(x.text_for(target) for x in self._units)]
        if not possible or (asked and possible != asked):
            target = next(target for target in wanted if target not in possible)
            unit = next(unit for unit in self._units if not unit.text_for(target))
            has = ", ".join(f"sm_{own}" for own in unit.texts)
            raise LanewiseError(f"cannot link for sm_{target}: {unit.name} was compiled for {has}")
        return possible

    def _choose(self, units: list[_Unit], target: Target) -> dict[int, Module]:
        """Every object, the archive members that they need, and all other members that fit in.

        Only the host linker knows which of those others the program uses.
        """
        modules = [parse((x.text_for(target) or "").encode("latin-1"), x.name) for x in units]
        defines = [linker.defined_symbols(module) for module in modules]
        needs = [linker.undefined_symbols(module) for module in modules]
        strong = [names - _weak_symbols(x) for names, x in zip(defines, modules, strict=True)]

        def completed(start: set[int]) -> tuple[set[int], set[str]]:
            chosen = set(start)
            while True:
                missing = _union(needs, chosen) - _union(defines, chosen)
                helper = next((i for i, names in enumerate(defines) if names & missing), None)
                if helper is None:
                    return chosen, missing
                chosen.add(helper)

        fresh = [index for index, x in enumerate(units) if x.identity not in self._linked_before]
        chosen, missing = completed({index for index in fresh if not units[index].in_archive})
        for index in fresh if not missing else []:
            if index in chosen:
                continue
            more, lacking = completed(chosen | {index})
            faults = [
                linker.Fault("unresolved", name, (units[index].name,)) for name in sorted(lacking)
            ]
            for name in sorted(_union(strong, more - chosen) & _union(strong, chosen)):
                owners = tuple(units[i].name for i in sorted(more) if name in strong[i])
                faults.append(linker.Fault("duplicate", name, owners))
            if faults:
                reason = self._explain(faults).replace(" error: ", " ")
                self._session.warn(f"leaving out the archive member {units[index].name}\n{reason}")
            else:
                chosen = more
        return {index: modules[index] for index in sorted(chosen)}

    def _explain(self, faults: list[linker.Fault]) -> str:
        whole_programs = [
            (name, text)
            for path, section in self._whole_programs
            for name, texts in (_ptx_of(container, path) for container in fatbin.split(section))
            for text in texts.values()
        ]
        return "\n".join(
            symbols.undefined(fault.symbol, fault.files[0], whole_programs, linked=True)
            if fault.kind == "unresolved"
            else symbols.conflicting(fault.symbol, fault.files, fault.kind == "duplicate")
            for fault in faults
        )


def _ptx_of(container: bytes, path: str) -> tuple[str, dict[Target, str]]:
    images = [image for image in fatbin.read(container) if image.kind == fatbin.PTX]
    texts = {Target(image.sm, image.specific): image.data.decode("latin-1") for image in images}
    return next((image.name for image in images if image.name), path), texts


def _weak_symbols(module: Module) -> set[str]:
    items = module.variables | module.functions
    return {name for name, item in items.items() if item.linkage in ("weak", "common")}


def _union(sets: list[set[str]], indices: set[int]) -> set[str]:
    return set[str]().union(*(sets[index] for index in indices))


def _registration(identities: list[str]) -> str:
    calls = "\n".join(
        f"  call void @call_if_linked(ptr @{host_ir.registrar(unit)}, ptr %module)"
        for unit in identities
    )
    listing = "".join(f"{unit} " for unit in identities)
    lines = [
        _REGISTRATION.format(section=host.FATBIN_SECTION, magic=fatbin.WRAPPER_MAGIC, calls=calls),
        f'@units = internal constant [{len(listing)} x i8] c"{listing}", section "{_LINKED_UNITS}"',
        '@llvm.used = appending global [1 x ptr] [ptr @units], section "llvm.metadata"',
    ]
    for unit in identities:
        lines += [
            f"declare extern_weak hidden void @{host_ir.registrar(unit)}(ptr)",
            f"@{host_ir.device_link_symbol(unit)} = weak hidden alias void (), ptr @register",
        ]
    return "\n".join(lines)
