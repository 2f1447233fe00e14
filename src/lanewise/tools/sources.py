"""Places in the program's source, and names as the source has them."""

from __future__ import annotations

import bisect
import os
import re
from functools import cache, lru_cache
from typing import NamedTuple

from lanewise import files

_LIBRARY_FILE = re.compile(r"^/usr/(include|lib)/|/(lanewise[^/]*/.*include|cccl|ziglang)/")
_VERSION_NAMESPACE = re.compile(r"\b_V_\d+_SM_\w+::")
_LONGEST_NAME = 100
_REMEMBERED_FILES = 64
_ROWS_BACK = 8  # from code inlined out of a header to the line that called it


class Unsaved(str):
    """The name of a source that is in no file, with its text."""

    text: str

    def __new__(cls, name: str, text: str) -> Unsaved:
        self = super().__new__(cls, name)
        self.text = text
        return self

    def __reduce__(self) -> tuple[type[Unsaved], tuple[str, str]]:
        return Unsaved, (str(self), self.text)


class Place(NamedTuple):
    """With no file, the line is one of the PTX; with no line either, nothing is known."""

    file: str = ""
    line: int = 0

    @property
    def path(self) -> str:
        """Relative, if the file is under the working directory."""
        relative = os.path.relpath(self.file) if self.file else ""
        return self.file if relative.startswith("..") else relative

    @property
    def text(self) -> str:
        lines = source_lines(self.file)
        return lines[self.line - 1].strip() if 0 < self.line <= len(lines) else ""

    def __str__(self) -> str:
        return (
            f"{self.path}:{self.line}" if self.file else f"PTX line {self.line}" * bool(self.line)
        )


def is_library(file: str) -> bool:
    return _LIBRARY_FILE.search(file) is not None


def source_lines(file: str) -> list[str]:
    if isinstance(file, Unsaved):
        return _lines(file.text)
    return _lines(_read(file, os.stat(file).st_mtime_ns)) if os.path.isfile(file) else []


@lru_cache(_REMEMBERED_FILES)
def _read(file: str, _modified: int) -> str:
    return files.decoded(files.read(file))


@lru_cache(_REMEMBERED_FILES)
def _lines(text: str) -> list[str]:
    return re.split(r"\r\n?|\n", text.removeprefix("\ufeff").rstrip("\r\n"))


def as_written(name: str) -> str:
    """The demangler casts each number among a template's arguments, as in `(int)2`."""
    name = name.replace("(bool)0", "false").replace("(bool)1", "true")
    return re.sub(r"\([\w ]+\)(?=-?\d)", "", name)


def short_name(symbol: str) -> str:
    """A kernel without its parameters, or a variable without the function that holds it."""
    from lanewise.binary.names import demangle

    if symbol.startswith("_ZZ"):
        for match in reversed(list(re.finditer(r"E(\d+)", symbol))):
            name, rest = symbol[match.end() :][: int(match[1])], match.end() + int(match[1])
            if rest <= len(symbol) and re.fullmatch(r"(_+\d+_?)?", symbol[rest:]):
                return name
    name, depth = as_written(demangle(symbol)).replace("(anonymous namespace)::", ""), 0
    for index, letter in enumerate(name):
        depth += (letter == "<") - (letter == ">")
        if letter == "(" and not depth:
            return name[:index].removeprefix("void ")
    return name


def abridged(name: str) -> str:
    """Thrust's and CUB's kernels have names that fill a screen."""
    name = _VERSION_NAMESPACE.sub("", name)
    return f"{name.partition('<')[0]}<...>" if len(name) > _LONGEST_NAME and "<" in name else name


class HostCode:
    """The code that a process had mapped: (start, end, offset in the file, path) for each piece."""

    def __init__(self, mappings: list[tuple[int, int, int, str]]) -> None:
        self._mappings = mappings

    def _locate(self, address: int) -> tuple[str, int] | None:
        for start, end, offset, path in self._mappings:
            if start <= address < end and os.path.isfile(path):
                return path, address - start + offset
        return None

    def place(self, frames: list[int]) -> Place:
        """The innermost line of the program's own, from return addresses."""
        for found in filter(None, (self._locate(frame - 1) for frame in frames)):
            offsets, places = _line_table(found[0])
            index = bisect.bisect(offsets, found[1])
            for place in reversed(places[max(index - _ROWS_BACK, 0) : index]):
                if place is None:
                    break
                if place.line and not is_library(place.file):
                    return place
        return Place()

    def bytes_at(self, address: int, size: int) -> bytes:
        if not (found := self._locate(address)):
            return b""
        with open(found[0], "rb") as file:
            file.seek(found[1])
            return file.read(size)


@cache
def _line_table(path: str) -> tuple[list[int], list[Place | None]]:
    """Offsets in the file, sorted, and the place that starts at each. None ends a sequence."""
    from elftools.common.exceptions import DWARFError, ELFError
    from elftools.elf.elffile import ELFFile

    rows: list[tuple[int, Place | None]] = []
    try:
        with open(path, "rb") as file:
            elf = ELFFile(file)
            if not elf.get_section_by_name(".debug_line"):
                return [], []
            code = next(s for s in elf.iter_segments("PT_LOAD") if s["p_flags"] & 1)
            shift, dwarf = code["p_offset"] - code["p_vaddr"], elf.get_dwarf_info()
            for unit in dwarf.iter_CUs():
                if not (program := dwarf.line_program_for_CU(unit)):
                    continue
                home = unit.get_top_DIE().attributes.get("DW_AT_comp_dir")
                is_old = program["version"] < 5  # it counts from 1
                folders = [b""] * is_old + list(program["include_directory"])
                paths = [""] * is_old + [
                    os.fsdecode(
                        os.path.join(home.value if home else b"", folders[f.dir_index], f.name)
                    )
                    for f in program["file_entry"]
                ]
                for state in filter(None, (entry.state for entry in program.get_entries())):
                    place = None if state.end_sequence else Place(paths[state.file], state.line)
                    rows.append((state.address + shift, place))
    except (DWARFError, ELFError):
        return [], []
    rows.sort(key=lambda row: (row[0], row[1] is not None))
    return [offset for offset, _ in rows], [place for _, place in rows]
