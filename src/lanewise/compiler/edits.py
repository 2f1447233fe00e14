"""Find places in a source file, and change them. Every line keeps its number."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lanewise.compiler import lexing

Complaint = tuple[int, int, str]  # line, column and message


class Edit(NamedTuple):
    start: int
    end: int
    text: bytes


def apply(text: bytes, edits: Iterable[Edit]) -> bytes:
    pieces, position = [], 0
    for edit in sorted(edits):
        if edit.start >= position:  # they overlap only in nonsense, such as nested launches
            pieces += [text[position : edit.start], edit.text]
            position = edit.end
    return b"".join([*pieces, text[position:]])


def located(text: bytes, errors: Iterable[Complaint]) -> Iterator[tuple[int, str]]:
    line_starts = [0, *(match.end() for match in re.finditer(rb"\r\n?|\n", text))]
    for line, column, message in errors:
        if line <= len(line_starts):
            yield line_starts[line - 1] + column - 1, message


def statement_at(code: bytes, at: int) -> tuple[bytes, int]:
    """The code with each directive as an empty statement, and where the one at `at` starts."""
    statements = lexing.DIRECTIVE.sub(lambda match: lexing.blank(match[0])[1:] + b";", code)
    return statements, max(statements.rfind(mark, 0, at) for mark in (b";", b"{", b"}")) + 1


def function_around(code: bytes, at: int) -> tuple[int, bytes]:
    """Where the head of the outermost function that holds `at` ends, and that head."""
    opened: list[int] = []
    for brace in re.compile(rb"[{}]").finditer(statement_at(code, at)[0], 0, at):
        opened = [*opened, brace.start()] if brace[0] == b"{" else opened[:-1]
    for end in *opened, code.find(b"{", at):
        head = code[statement_at(code, end)[1] : end]
        if b"(" in head and not re.search(rb"\b(namespace|struct|class|union)\b[^(]*$", head):
            return end, head
    return at, b""


def qualify(words: bytes, text: bytes, code: bytes, at: int) -> Iterator[Edit]:
    """nvcc joins the qualifiers of a function's declarations; clang wants them all on each."""
    start = statement_at(code, at)[1]
    angles = rb"<(?:[^<>]|<(?:[^<>]|<[^<>]*>)*>)*>"
    lead = rb"(?:\s|\b(?:public|protected|private)\s*:|\bextern\b|\btemplate\b(?:\s*%s)?)*" % angles
    if match := re.compile(lead).match(code, start, at):
        missing = (word + b" " for word in words.split() if word not in code[start:at])
        yield Edit(match.end(), match.end(), b"".join(missing))
