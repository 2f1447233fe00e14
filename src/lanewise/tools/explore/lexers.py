"""Pygments lexers for PTX and SASS, and the few styles that listings make of their tokens."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any

from pygments.lexer import Lexer, RegexLexer, bygroups, include
from pygments.token import (
    Comment,
    Keyword,
    Name,
    Number,
    Operator,
    Punctuation,
    String,
    Text,
    Whitespace,
)

from lanewise.ptx.tokens import NAME, STRING

_SPACE = [
    (r"\s+", Whitespace),
    (r"//.*", Comment.Single),
    (r"(?s:/\*.*?(?:\*/|\Z))", Comment.Multiline),
]
_DOTTED = r"\.\w+(?:::\w+)*"


class SassLexer(RegexLexer):
    """NVIDIA's machine code, as `lanewise dump`, cuobjdump and nvdisasm print it."""

    name = "SASS"
    aliases = ["nvidia-sass", "cuda-sass", "cuasm"]  # noqa: RUF012
    tokens = {  # noqa: RUF012
        "root": [
            *_SPACE,
            (r"[\w.$]+:", Name.Label),
            (r"\.\w+", Keyword.Declaration, "directive"),
            (r"(@!?)(U?P[\dT])", bygroups(Operator, Name.Variable)),
            (r"[A-Z][A-Z\d_]+\b", Keyword, ("operands", "modifiers")),
            (r"\{", Punctuation, "control"),
            (r".+", Text),  # the headings between functions
        ],
        "modifiers": [(r"\.[\w?]+", Keyword.Type), (r"", Text, "#pop")],
        "directive": [(r"\n", Whitespace, "#pop"), (STRING, String), include("values")],
        "control": [
            (r"[}\n]", Punctuation, "#pop"),
            (r"[a-z]+", Name.Attribute),
            include("values"),
        ],
        "operands": [
            (r"[;\n]", Punctuation, "#pop"),
            (r"(?:U?R(?:\d+|Z)|U?P[\dT]|S?B\d+)\b", Name.Variable),
            (r"SR(?:Z|_[\w.]+)", Name.Builtin),
            (r"c\[0x[\da-f]+\]\[(?:0x\w+|RZ)\]", Name.Constant),
            (r"`\(.*?\)+", Name.Label),
            (r"\.[\w?]+", Keyword.Type),
            include("values"),
        ],
        "values": [
            (r"[^\S\n]+", Whitespace),
            *_SPACE[1:],
            (r"-?0[xX][\da-fA-F]+|[-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|INF|[QS]NAN)\b", Number),
            (r"[\w.$]+", Name),
            (r".", Punctuation),
        ],
    }


class PtxLexer(RegexLexer):
    """Unlike Pygments's own, it needs no list of opcodes, and tells modifiers apart."""

    name = "PTX"
    tokens = {  # noqa: RUF012
        "root": [
            *_SPACE,
            (rf"({NAME})(\s*:)(?!:)", bygroups(Name.Label, Punctuation)),
            (rf"(@\s*!?\s*)({NAME})", bygroups(Operator, Name.Variable)),
            (_DOTTED, Keyword.Declaration, "directive"),
            (r"[a-z]\w*(?=[.\s;])", Keyword, "operands"),
            include("values"),
        ],
        "directive": [
            (r"[^\S\n]*\n", Whitespace, "#pop"),
            (r"[;{]", Punctuation, "#pop"),
            (_DOTTED, Keyword.Declaration),
            include("values"),
        ],
        "operands": [(r";", Punctuation, "#pop"), (_DOTTED, Keyword.Type), include("values")],
        "values": [
            *_SPACE,
            (STRING, String),
            (r"-?(?:0[xXfFdDbB]\w+|\d+\.?\d*(?:[eE][-+]?\d+)?\w*)", Number),
            (r"%[\w$]+(?:\.[xyzw]\b)?", Name.Variable),
            (NAME, Name),
            (r".", Punctuation),
        ],
    }


# The first that holds a token's type gives its style.
_STYLES = (
    (Comment.Preproc, "directive"),
    (Comment.PreprocFile, "string"),
    (Comment, "comment"),
    (Keyword.Type, "type"),
    (Keyword.Declaration, "directive"),
    (Keyword, "keyword"),
    (Name.Variable, "register"),
    (Name.Builtin, "special"),
    (Name.Constant, "special"),
    (Name.Label, "label"),
    (Name.Function, "function"),
    (Name, "name"),
    (Number, "number"),
    (String, "string"),
)


@cache
def _style(kind: Any) -> str:
    return next((style for family, style in _STYLES if kind in family), "")


def lines_of(lexer: Lexer, text: str) -> Iterator[list[tuple[str, str]]]:
    """The style and text of each token, line by line."""
    line: list[tuple[str, str]] = []
    for _, kind, piece in lexer.get_tokens_unprocessed(text + "\n"):
        style = _style(kind)
        for count, part in enumerate(piece.split("\n")):
            if count:
                yield line
                line = []
            if line and style == line[-1][0] and style in ("comment", "string"):
                line[-1] = style, line[-1][1] + part
            elif part:
                line.append((style, part))
