"""A file's leading #include lines: most of its compile time, and the part that is seldom edited.

They are cut into layers, each precompiled on the one before, so that files share all they can.
"""

from __future__ import annotations

import codecs
import enum
import itertools
import os
import re
from typing import NamedTuple

from lanewise.compiler import lexing
from lanewise.files import read

_HARMLESS = re.compile(rb"\s*#\s*(include|define|undef|if|ifdef|ifndef|elif|else|endif)\b")
_INCLUDE = re.compile(rb'^[ \t]*#\s*include\s*(<[^<>\n\0]+>|"[^"\n\0]+")[^\S\n]*', re.MULTILINE)
_CCCL = re.compile(rb'[<"](thrust|cub|cuda)/')
_GUARD = re.compile(rb"\s*#\s*(?:pragma\s+once|ifndef\s+(\w+)\s*#\s*define\s+\1(?:[ \t]+1)?)\s*\n")
_MOST_HEADERS_SEARCHED = 200


class Scope(enum.Enum):
    """Which files can share a layer, if they begin alike."""

    ANY = "the file's first `#include <...>` lines"
    ANY_THROUGH_HEADER = "those that open the header which comes next, if they bring in CCCL"
    FOLDER = "the #include lines up to the last that brings in CCCL"
    FILE = "the rest, on its original lines"


class Layer(NamedTuple):
    scope: Scope
    text: bytes
    lines: list[int]  # where the source has each of its lines; empty if they have not moved


class Preamble(NamedTuple):
    size: int  # the bytes of the source that it stands for
    layers: list[Layer]


class _Include(NamedTuple):
    name: bytes  # with its brackets or quotes
    line: int
    end: int


class Headers(NamedTuple):
    """A look into the user's own headers, without the preprocessor."""

    beside: str
    folders: list[str]

    def locate(self, name: bytes) -> str | None:
        folders = [*[self.beside] * name.startswith(b'"'), *self.folders]
        paths = (os.path.join(folder, os.fsdecode(name[1:-1])) for folder in folders)
        return next(filter(os.path.isfile, paths), None)

    def inside(self, path: str) -> Headers:
        return self._replace(beside=os.path.dirname(path))

    def seem_to_bring_cccl(self, names: list[bytes]) -> bool:
        pending, seen = [(self, name) for name in names], set[str]()
        for headers, name in pending:
            if _CCCL.match(name):
                return True
            path = headers.locate(name) if len(seen) < _MOST_HEADERS_SEARCHED else None
            if path and os.path.realpath(path) not in seen:
                seen.add(os.path.realpath(path))
                pending += [(headers.inside(path), each) for each in included_by(read(path))]
        return False

    def libraries_opening(self, name: bytes, opened: tuple[str, ...] = ()) -> list[bytes]:
        """The library headers that including `name` reads before it does anything else."""
        path = self.locate(name)
        if not path or os.path.realpath(path) in opened:
            return []
        code, opened = _without_comments(read(path)), (*opened, os.path.realpath(path))
        guard = _GUARD.match(code)
        libraries: list[bytes] = []
        for include in _leading_includes(code, guard.end() if guard else 0, len(code)):
            if self.inside(path).locate(include.name) or not include.name.startswith(b"<"):
                return libraries + self.inside(path).libraries_opening(include.name, opened)
            libraries.append(include.name)
        return libraries


def included_by(text: bytes) -> list[bytes]:
    return _INCLUDE.findall(text)


def find(source: bytes, headers: Headers) -> Preamble:
    """Up to the last #include that no code precedes and no #if encloses."""
    code = _without_comments(source)
    size = _extent(source, code)
    includes = _leading_includes(code, 0, size, source)
    shared = list(itertools.takewhile(lambda each: each.name.startswith(b"<"), includes))
    common = includes[len(shared) :]
    while common and not headers.seem_to_bring_cccl([common[-1].name]):
        common.pop()
    opening = headers.libraries_opening(common[0].name) if common else []
    hoisted = [common[0]._replace(name=name) for name in opening if any(map(_CCCL.match, opening))]
    position = max((each.end for each in shared + common), default=_start(source))
    own = b"\n" * source.count(b"\n", 0, position) + source[position:size]
    layers = [
        _layer(Scope.ANY, shared),
        _layer(Scope.ANY_THROUGH_HEADER, hoisted),
        _layer(Scope.FOLDER, common),
        Layer(Scope.FILE, own, []),
    ]
    return Preamble(size, [layer for layer in layers if layer.text.strip()])


def _layer(scope: Scope, includes: list[_Include]) -> Layer:
    text = b"".join(b"#include %s\n" % each.name for each in includes)
    return Layer(scope, text, [each.line for each in includes])


def _start(source: bytes) -> int:
    return len(codecs.BOM_UTF8) if source.startswith(codecs.BOM_UTF8) else 0


def _without_comments(source: bytes) -> bytes:
    code = lexing.COMMENT_OR_LITERAL.sub(_blank_comment, source)
    return b"\n" * _start(source) + code[_start(source) :]


def _blank_comment(match: re.Match[bytes]) -> bytes:
    """Its line breaks go too: a directive goes on past a comment of several lines."""
    return b" " * len(match[0]) if match["comment"] else match[0]


def _extent(source: bytes, code: bytes) -> int:
    position = size = depth = 0
    has_include = False
    for directive in lexing.DIRECTIVE.finditer(code):
        name = _HARMLESS.match(directive[0])
        ends_a_line = source[directive.end() : directive.end() + 1] == b"\n"
        if not name or not ends_a_line or code[position : directive.start()].strip():
            break
        position = directive.end()
        depth += name[1].startswith(b"if") - (name[1] == b"endif")
        has_include |= name[1] == b"include"
        if depth == 0 and has_include:
            size, has_include = position + 1, False
    return size


def _leading_includes(code: bytes, start: int, end: int, source: bytes = b"") -> list[_Include]:
    includes = []
    for directive in lexing.DIRECTIVE.finditer(code, start, end):
        include = _INCLUDE.fullmatch(directive[0])
        if not include or code[start : directive.start()].strip():
            break
        start = directive.end()
        line = source.count(b"\n", 0, code.index(b"#", directive.start())) + 1
        includes.append(_Include(include[1], line, start))
    return includes
