"""The PTX of one kernel: the module's header, what the kernel names, it, and what it calls."""

from __future__ import annotations

import re
from collections.abc import Iterator

from lanewise.ptx import layout
from lanewise.ptx.syntax import Function, Instruction, Label, Module, Register
from lanewise.ptx.targets import format_version
from lanewise.ptx.tokens import NAME
from lanewise.ptx.types import UNTYPED
from lanewise.tools.explore import flow
from lanewise.tools.explore.lexers import PtxLexer, lines_of
from lanewise.tools.explore.listings import ptx_words
from lanewise.tools.explore.listings.ptx_text import Piece, PtxText
from lanewise.tools.explore.model import Listing, Row, Token

Line = tuple[str, int]  # the key of a text, and a line of it

_LONGEST_LINE, _LINES_OF_DATA = 2000, 8
_NOISE = re.compile(
    r"\s*(?:$|\.(?:loc|file)\b|\$L__(?:tmp|func_|info_)\w*:\s*$|//\s*(?:\.globl|lanewise|$))"
)
_STRAY = "The compiler moved it and gave it no line, so it goes with the line that uses it."
_FLOAT_REGISTERS = re.compile(r"\.reg\s+\.f(?:32|64)\b")
_ENDINGS = ("bra", "brx", "ret", "exit", "trap")


class PtxListing:
    def __init__(self, texts: dict[str, PtxText], module: Module, kernel: Function) -> None:
        """`module` is the one text's own, or all of them linked."""
        self._texts, self._module = texts, module
        self._functions = [f for f in layout.reachable(module, kernel) if layout.instructions(f)]
        self._floats = _float_registers(self._functions)
        self.rows: list[Row] = []
        self.row_at: dict[Line, int] = {}
        self.instructions: dict[int, Instruction] = {}  # the last on each row
        pieces = self._pieces(kernel)
        for key, piece in pieces:
            if len(texts) > 1 and key != next(reversed(self.row_at), ("",))[0]:
                self.rows.append(Row("", (Token("heading", texts[key].name),)))
            self._add(key, piece)
        for function in self._functions:
            self._annotate(function)
        flow.find_writers(self.rows)
        self._place_strays()
        caption = f"{format_version(module.version)} · {module.target}"
        self.listing = Listing(self.rows, caption)

    def _line_of(self, instruction: Instruction) -> Line:
        assert instruction.source_line
        return self._module.files[instruction.source_line.file], instruction.line

    def _pieces(self, kernel: Function) -> list[tuple[str, Piece]]:
        starts = [self._line_of(layout.instructions(f)[0]) for f in self._functions]
        bodies = [(key, self._texts[key].piece_at(line)) for key, line in starts]
        if not layout.instructions(kernel):
            everything = ((key, x) for key, text in self._texts.items() for x in text.pieces)
            bodies += [(key, piece) for key, piece in everything if piece.name == kernel.name]
        chosen = []
        for key in dict.fromkeys(key for key, _ in bodies):
            text, own = self._texts[key], [piece for home, piece in bodies if home == key]
            code = "\n".join(text.code[line] for piece in own for line in piece.lines)
            named = set(re.findall(NAME, code)) - {piece.name for piece in own}
            before = [piece for piece in text.pieces if piece.is_header or piece.name in named]
            files = [x for x in text.pieces if text.code[x.lines[-1]].lstrip().startswith(".file")]
            chosen += [(key, piece) for piece in dict.fromkeys([*before, *own, *files])]
        return chosen

    def _add(self, key: str, piece: Piece) -> None:
        text = self._texts[key]
        is_data = piece.name in text.module.variables
        numbers = piece.lines[:_LINES_OF_DATA] if is_data else piece.lines
        lines = [_shortened(text.lines[number]) for number in numbers]
        opcode, types_floats = "", any(_FLOAT_REGISTERS.search(line) for line in lines)
        for number, line, lexed in zip(
            numbers, lines, lines_of(PtxLexer(), "\n".join(lines)), strict=True
        ):
            tokens = []
            for style, word in lexed:
                opcode = word if style == "keyword" else "" if ";" in word and not style else opcode
                tokens.append(ptx_words.token(style, word, opcode))
            row = Row(str(number), _indented(tokens), is_noise=bool(_NOISE.match(line)))
            row.summary, row.remarks = ptx_words.declaration(
                text.code[number][:_LONGEST_LINE], types_floats
            )
            self.row_at[key, number] = len(self.rows)
            self.rows.append(row)
        if numbers != piece.lines:
            self.rows.append(Row("", (Token("comment", "…"),)))

    def _annotate(self, function: Function) -> None:
        """Explains each instruction, and joins it to those that can follow."""
        following: int | None = None
        places: dict[Label, int | None] = {}
        steps = []
        for item in reversed(function.body or []):
            if isinstance(item, Label):
                places[item] = following
            else:
                steps.append((at := self.row_at[self._line_of(item)], item, following))
                following = at
        for at, instruction, following in reversed(steps):
            key, line = self._line_of(instruction)
            row = self.rows[at]
            before = row.summary + " " if row.kind else ""  # inline assembly has several a line
            row.summary = before + ptx_words.summary(instruction)
            row.remarks += tuple(ptx_words.remarks(instruction, self._floats))
            row.kind, row.origin = ptx_words.kind_of(instruction), self._texts[key].origins[line]
            row.is_guarded = instruction.guard is not None
            written = instruction.operands[: instruction.destinations]
            read = (instruction.guard, *instruction.operands[instruction.destinations :])
            row.writes += tuple(register.name for register in ptx_words.registers_in(written))
            row.reads += tuple(register.name for register in ptx_words.registers_in(read))
            jumps = [places[label] for label in _labels(instruction)]
            goes_on = following != at and (row.is_guarded or instruction.opcode not in _ENDINGS)
            row.successors += tuple(x for x in [*jumps, *[following] * goes_on] if x is not None)
            row.target = jumps[0] if jumps else self._callee(instruction)
            self.instructions[at] = instruction

    def _place_strays(self) -> None:
        readers = flow.readers_of(self.rows)
        for at, row in reversed(list(enumerate(self.rows))):
            if not row.origin and (user := next((x for x in readers[at] if x.origin), None)):
                row.origin = tuple(spot._replace(column=0) for spot in user.origin)
                row.remarks += (_STRAY,)

    def _callee(self, instruction: Instruction) -> int | None:
        callee = instruction.opcode == "call" and getattr(instruction.operands[1], "target", None)
        if isinstance(callee, Function) and callee in self._functions:
            return self.row_at[self._line_of(layout.instructions(callee)[0])]
        return None


def _labels(instruction: Instruction) -> Iterator[Label]:
    if instruction.opcode in ("bra", "brx") and isinstance(last := instruction.operands[-1], Label):
        yield from last.targets or [last]


def _float_registers(functions: list[Function]) -> set[Register]:
    return {
        operand
        for function in functions
        for instruction in layout.instructions(function)
        for operand, type in zip(instruction.operands, instruction.operand_types, strict=False)
        if type in ("f32", "f64") and isinstance(operand, Register) and operand.type in UNTYPED
    }


def _shortened(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else line[:_LONGEST_LINE] + " …"


def _indented(tokens: list[Token]) -> tuple[Token, ...]:
    """Compilers set operands apart with tabs, which a narrow pane cannot spare."""
    return tuple(
        token if token.style else Token("", re.sub(r"\s+", " " if at else "  ", token.text))
        for at, token in enumerate(tokens)
    )
