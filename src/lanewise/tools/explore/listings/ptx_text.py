"""PTX as it was written, which the parser does not keep: its lines, and where each comes from."""

from __future__ import annotations

import os
import re
from bisect import bisect_right
from functools import cache
from typing import NamedTuple

from lanewise.ptx import layout
from lanewise.ptx.parser import parse
from lanewise.ptx.syntax import SourceLine
from lanewise.ptx.tokens import NAME, STRING, read_text
from lanewise.tools.explore.inputs import Text
from lanewise.tools.explore.model import Origin, Spot

_LOC = re.compile(r"\s*\.loc\s+(\d+)\s+(\d+)\s+(\d+)(?:.*inlined_at\s+(\d+)\s+(\d+)\s+(\d+))?")
# LLVM's comment on a `.loc` is `a.h:3:12 @[ b.cu:7:19 ]`. It leaves out a column of 0.
_CALLER = re.compile(r"@\[ (.*?):(\d+)(?::(\d+))? (?=@\[|\])")
_ANNOTATION = re.compile(r"\s*// (?:-- |%|@|=>|  |implicit-def|kill:).*")
_FUNCTION = re.compile(rf"\.(?:entry|func)\s*(?:\.attribute\s*\(.*\)\s*)?(?:\([^)]*\)\s*)?({NAME})")
_VARIABLE = re.compile(rf"\.(?:global|const|shared|tex)\b[^=;]*?({NAME})\s*[\[<=;]")
_ENDS_WITH_ITS_LINE = re.compile(r"\s*(?:\.version|\.target|\.address_size|\.file|@@DWARF)\b")


class Piece(NamedTuple):
    """A statement of the module, with the comments before it."""

    lines: range  # from 1
    name: str  # that it declares, if any
    is_header: bool


class PtxText:
    def __init__(self, text: Text, key: str) -> None:
        """Each instruction's `source_line` becomes its line here, in the file named `key`.

        The linker and the back end carry that along, and so tell what became of each line.
        """
        self.name = text.name
        self.module = module = parse(text.data, text.name)
        report = read_text(text.data, text.name)
        self.lines = ["", *report.original.split("\n")]
        self.code = ["", *report.text.split("\n")]  # with no comments
        self.files = {number: os.path.abspath(path) for number, path in module.files.items()}
        self.pieces = self._pieces()
        self.origins = self._origins(text)
        if text.is_annotated:
            self._drop_annotations()
        module.files = {1: key}
        for function in module.functions.values():
            for instruction in layout.instructions(function):
                instruction.source_line = SourceLine(1, instruction.line, 0)

    def piece_at(self, line: int) -> Piece:
        return self.pieces[bisect_right(self.pieces, line, key=lambda x: x.lines.start) - 1]

    def _pieces(self) -> list[Piece]:
        pieces, start, depth = [], 1, 0
        for number, line in enumerate(self.code):
            bare = re.sub(STRING, "", line).rstrip() if '"' in line else line.rstrip()
            depth += bare.count("{") - bare.count("}")
            if not depth and (bare.endswith((";", "}")) or _ENDS_WITH_ITS_LINE.match(bare)):
                code = "\n".join(self.code[start : number + 1]).partition("{")[0]
                declared = _FUNCTION.search(code) or _VARIABLE.search(code)
                is_header = re.search(r"\.(?:version|target|address_size)\s", code) is not None
                name = declared[1] if declared else ""
                pieces.append(Piece(range(start, number + 1), name, is_header))
                start = number + 1
        return pieces

    def _origins(self, text: Text) -> list[Origin]:
        known = [*self.files.values(), *map(os.path.abspath, text.files)]

        @cache
        def path_of(name: str) -> str:
            """LLVM leaves out the folders that a path shares with the working directory."""
            if (whole := os.path.abspath(name)) in known:
                return whole
            return next((x for x in known if x.endswith("/" + os.path.normpath(name))), whole)

        def spot(file: str, line: str, column: str) -> Spot:
            return Spot(self.files.get(int(file), ""), int(line), int(column))

        origins: list[Origin] = []
        chains: dict[Spot, Origin] = {}  # nvcc gives a call's own `.loc` before those inlined in it
        origin: Origin = ()
        starts = {piece.lines.start for piece in self.pieces}
        for number, code in enumerate(self.code):
            if number in starts:
                origin = ()
            if match := _LOC.match(code):
                own = spot(*match.groups()[:3])
                if match[4]:
                    caller = spot(*match.groups()[3:])
                    callers = chains.get(caller, (caller,))
                else:
                    found = _CALLER.findall(self.lines[number])
                    callers = tuple(Spot(path_of(f), int(n), int(c or 0)) for f, n, c in found)
                chains[own] = own, *callers
                origin = tuple(each for each in chains[own] if each.line and each.file)
            origins.append(origin)
        return origins

    def _drop_annotations(self) -> None:
        for number, (line, code) in enumerate(zip(self.lines, self.code, strict=True)):
            if line != code:
                is_loc = _LOC.match(code)
                self.lines[number] = code.rstrip() if is_loc else _ANNOTATION.sub("", line)
