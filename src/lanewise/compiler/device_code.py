"""From the device pass's IR to finished PTX, and from PTX to a fatbin."""

from __future__ import annotations

import codecs
import contextlib
import os
import re
from bisect import bisect_left
from collections.abc import Iterable
from itertools import product

from lanewise import files
from lanewise.binary import fatbin
from lanewise.compiler import device_ir, llvm_text, machine_code, targets, toolchain
from lanewise.compiler.flags import Flags
from lanewise.compiler.session import Session
from lanewise.compiler.targets import Target
from lanewise.ptx.targets import VERSIONS

_UNIT, _HIDDEN = "// lanewise unit: ", "// lanewise, not relocatable: "
_VERSION = re.compile(r"^\.version \d+\.\d+", re.MULTILINE)  # as LLVM writes it
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_HEADER = re.compile(r"\.version\s+(\d+)\.(\d+)\s*\.target\b.*?_(\d+)(a?)", re.DOTALL)
# LLVM keeps to the version that it is given, but for these: inline assembly, large parameters.
_MAY_NEED_MORE = re.compile(r"// begin inline asm|_param_\d+\[\d{4}")
# LLVM has made every fma that there will be. `.rn` stops the driver from making more.
_FUSABLE = re.compile(
    r"(?<![\w.$%])(add|sub|mul)(?=(?:\.ftz)?(?:\.sat)?\.(?:b?f16|f32|f64)(?:x2)?\s)"
)


def make_ptx(
    session: Session, flags: Flags, target: Target, ir_path: str, output: str, unit: str | None
) -> None:
    options = flags.options
    whole_program = not unit and not options.has("keep-device-functions")
    limit = options.last("maxrregcount").lstrip("0")
    edited = device_ir.edit(llvm_text.read(ir_path), whole_program, bool(unit), limit)
    llvm_text.write(ir_path, edited.ir)
    # 32-bit addresses for shared memory make better code, but LLVM 22 gives up on a few functions
    # with them (one that indexes a struct parameter). It also gives up on too new an intrinsic.
    for version, short in product((target.least_ptx, targets.NEWEST_PTX), (True, False)):
        back_end = flags.device_back_end(target, version, short)
        outcome = session.attempt([*toolchain.clang(), *back_end, "-S", ir_path, "-o", output])
        if outcome.succeeded:
            break
    session.conclude(outcome)
    ptx = _FUSABLE.sub(r"\1.rn", llvm_text.read(output))
    for name in edited.managed:
        declaration = rf"^((?:\.\w+ )?\.global )(?=[^=\n]* {re.escape(name)}[\[ ;])"
        ptx = re.sub(declaration, r"\1.attribute(.managed) ", ptx, flags=re.MULTILINE)
    if version != target.least_ptx or _MAY_NEED_MORE.search(ptx):
        ptx = _verified(ptx, target.least_ptx, output)
    notes = [_UNIT + unit] if unit else [_HIDDEN + name for name in edited.hidden]
    llvm_text.write(output, "".join(f"{note}\n" for note in notes) + ptx)


def _verified(ptx: str, least: tuple[int, int], path: str) -> str:
    """The text with the least `.version` that allows it, or the errors in its inline assembly."""
    from lanewise.ptx.diagnostics import PtxError
    from lanewise.ptx.parser import parse

    def declaring(version: tuple[int, int]) -> str:
        return _VERSION.sub(".version {}.{}".format(*version), ptx, count=1)

    def is_valid(version: tuple[int, int]) -> bool:
        with contextlib.suppress(PtxError):
            return bool(parse(declaring(version).encode("latin-1")))
        return False

    if is_valid(least):
        return declaring(least)
    parse(declaring(targets.NEWEST_PTX).encode("latin-1"), os.path.basename(path))
    later = [version for version in VERSIONS if least < version <= targets.NEWEST_PTX]
    return declaring(later[bisect_left(later, True, key=is_valid)])


def check(path: str) -> None:
    """PTX from someone else gets its errors now, and not when the program runs."""
    from lanewise.ptx.parser import parse

    parse(files.read(path, files.LARGEST_TEXT), path)


def unit_of(ptx: str) -> str | None:
    return next(iter(_notes(ptx, _UNIT)), None)


def defines(ptx: str, name: str) -> bool:
    """Whether a whole program's source defines the symbol, even if it has been inlined away."""
    variable = rf"^\.visible \.(?:global|const) [^=\n]* {re.escape(name)}[\[ ;]"
    return name in _notes(ptx, _HIDDEN) or re.search(variable, ptx, re.MULTILINE) is not None


def make_fatbin(
    session: Session, flags: Flags, source: str, texts: Iterable[str], is_linked: bool = True
) -> bytes:
    """Relocatable code stays PTX until it is linked."""
    images = []
    for ptx in texts:
        major, minor, sm, suffix = _HEADER.findall(_COMMENT.sub(" ", ptx))[0]
        data = ptx.encode("latin-1").removeprefix(codecs.BOM_UTF8)
        version = int(major), int(minor)
        image = fatbin.Image(fatbin.PTX, int(sm), data, bool(suffix), version, source)
        images += machine_code.with_machine_code(session, flags, image) if is_linked else [image]
    return fatbin.write(images, " ".join(flags.ptxas.for_driver))


def _notes(ptx: str, prefix: str) -> list[str]:
    return re.findall(rf"^{prefix}(\S+)", ptx, re.MULTILINE)
