"""Rewrite what nvcc accepts and clang does not, where the text alone shows it."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Iterator

from lanewise.compiler import lexing
from lanewise.compiler.edits import Edit, apply


def standardise(text: bytes) -> bytes:
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = text.decode("utf-16", errors="replace").encode()
    for sign, find in _TEXTUAL:
        if sign.search(text):
            text = apply(text, find(text, lexing.code_only(text)))
    return text


def _false_continuations(text: bytes, code: bytes) -> Iterator[Edit]:
    """In Shift JIS, GBK and Big5 a character's second byte may be a backslash."""
    try:
        text.decode()
    except UnicodeDecodeError:
        for match in re.finditer(rb"//[^\n]*[\x81-\xfe](\\)\r?\n", text):
            if code[match.start()] != text[match.start()]:
                yield Edit(*match.span(1), b" ")


def _launches(text: bytes, code: bytes) -> Iterator[Edit]:
    """`k << <grid, {8, 8}>> > ()` becomes `k <<< grid, dim3{8, 8}>>>  ()`."""
    for opening in re.finditer(rb"<\s*<\s*<", code):
        if code[max(opening.start() - 64, 0) : opening.start()].rstrip().endswith(b"operator"):
            continue
        starts = [opening.end()]
        for position, mark in lexing.outer_punctuation(code, opening.end()):
            if mark == b";":
                break
            if mark == b",":
                starts.append(position + 1)
            elif mark == b"{" and len(starts) <= 2 and not code[starts[-1] : position].strip():
                yield Edit(position, position, b"dim3")
            elif closing := re.compile(rb">\s*>\s*>(?!\s*>)").match(code, position):
                for chevrons in opening, closing:
                    spacing = re.sub(rb"[<>]", b"", chevrons[0])
                    yield Edit(*chevrons.span(), chevrons[0][:1] * 3 + spacing)
                break


def _single_percents(text: bytes, code: bytes) -> Iterator[Edit]:
    """`%laneid` becomes `%%laneid` in an asm statement that has operands."""
    for statement in re.finditer(rb"\b_{0,2}asm_{0,2}\b[\w\s\\]*\(", code):
        marks = lexing.outer_punctuation(code, statement.end())
        end = next((position for position, mark in marks if mark == b":"), statement.end())
        for sign in re.compile(rb"%%|%(?=[A-Za-z_]{2})").finditer(text, statement.end(), end):
            if sign[0] == b"%" and code[sign.start()] != text[sign.start()]:
                yield Edit(*sign.span(), b"%%")


def _pragma_macros(text: bytes, code: bytes) -> Iterator[Edit]:
    """nvcc reads its preprocessor's output again, so `#define UNROLL #pragma unroll` works."""
    for macro in re.finditer(rb"(?m)^[ \t]*#[ \t]*define[ \t]+\w+[\s\\]+#[ \t]*pragma\b", code):
        line = lexing.DIRECTIVE.match(code, macro.start())
        if line and line.end() >= macro.end():
            yield Edit(code.rindex(b"#", 0, macro.end()), macro.end(), b'_Pragma("')
            end = macro.start() + len(line[0].rstrip())
            yield Edit(end, end, b'")')


# Each finder has a quick test, which spares most files the lexing.
_TEXTUAL: list[tuple[re.Pattern[bytes], Callable[[bytes, bytes], Iterator[Edit]]]] = [
    (re.compile(rb"\\(?<=[\x81-\xfe]\\)\r?\n"), _false_continuations),
    (re.compile(rb"<\s*<\s*<"), _launches),
    (re.compile(rb"asm[\w\s\\]*\("), _single_percents),
    (re.compile(rb"define[ \t]+\w+[\s\\]+#[ \t]*pragma[ \t]+(?!once)"), _pragma_macros),
]
