"""The machine code of one function: its text, its meaning and its bits."""

from __future__ import annotations

import re
from functools import cache, lru_cache

from lanewise.binary.cubin import Cubin, Function
from lanewise.ptx.specials import SPECIALS
from lanewise.sass import code, floats, glossary, hazards, listing, timing
from lanewise.sass.backend.target import STACK_TOP, TARGETS
from lanewise.sass.code import Statement
from lanewise.sass.registers import (
    GUARD_OPERAND,
    accesses_of,
    members,
    names_result,
    register_name,
)
from lanewise.sass.syntax import Operand, format_instruction, format_operand
from lanewise.sass.words import WORD_SIZE, Bits
from lanewise.tools.explore import flow
from lanewise.tools.explore.lexers import SassLexer, lines_of
from lanewise.tools.explore.listings.phrases import describe_integer, float_text, sentence
from lanewise.tools.explore.model import Field, Row, Token

_MOST_HOLDERS = 3
_UNKNOWN = "The encoding tables do not know this word, so only its control fields can be read."


def rows_of(cubin: Cubin, function: Function) -> list[Row]:
    statements = code.decode(function.code, cubin.sm)
    successors = code.successors_in(cubin, function, statements)
    texts = [
        format_instruction(x.instruction) if x.instruction else listing.raw(x.word)
        for x in statements
    ]
    constants, rows = _bank_zero(cubin, function), []
    holders: dict[int | None, tuple[int, ...]] = {}  # of each scoreboard, since its last wait
    lexed = lines_of(SassLexer(), "\n".join(texts))
    for at, (statement, words) in enumerate(zip(statements, lexed, strict=False)):
        tokens = [
            constants.get(text) or _token(style, text, statement.opcode) for style, text in words
        ]
        row = Row(f"{at * WORD_SIZE:04x}", (), word=statement.word)
        if statement.target is not None and 0 <= statement.target < len(function.code):
            row.target = statement.target // WORD_SIZE
            tokens[-1] = Token("label", tokens[-1].text)
        row.tokens, row.successors = tuple(tokens), tuple(successors[at])
        row.fields = _fields(statement, 0 if statement.target is None else at * WORD_SIZE)
        control = statement.control
        row.awaited = tuple((board, holders.pop(board, ())) for board in control.awaited)
        for board in {control.read, control.write}:
            holders[board] = (*holders.get(board, ()), at)[-_MOST_HOLDERS:]
        _explain(row, statement, cubin.sm)
        rows.append(row)
    for at in reversed(range(len(rows))):  # the padding, and the endless loop that ptxas adds
        if statements[at].opcode != "NOP" and rows[at].successors != (at,):
            break
        rows[at].is_noise = at > 0
    flow.find_writers(rows)
    return rows


def _explain(row: Row, statement: Statement, sm: int) -> None:
    instruction, form = statement.instruction, statement.form
    if not (instruction and form):
        row.kind, row.summary = glossary.CONTROL, _UNKNOWN
        return
    row.kind, doc = glossary.OPCODES[instruction.opcode]
    groups = accesses_of(instruction, form).groups
    row.is_guarded = any(group.operand == GUARD_OPERAND for group in groups)
    results = []
    for group in groups:
        registers = [register_name(1 << place) for place in sorted(members(group.mask))]
        if group.is_result:
            row.writes += tuple(registers)
            results.append("…".join(registers[:1] + registers[1:][-1:]))
        else:
            row.reads += tuple(registers)
    sources = []
    for at, operand in enumerate(instruction.operands):
        if not names_result(instruction, form, at):
            sources.append(_shown(operand))
    guard = instruction.guard
    condition = (format_operand(guard).lstrip("!"), not guard.prefix) if guard else None
    row.summary = sentence(doc, dict(zip("abc", sources, strict=False)), results, condition)
    if sm in hazards.CHECKED_TARGETS and row.writes:
        row.remarks = (_latency(timing.unit_of(instruction)),)


@cache
def _latency(unit: timing.Unit) -> str:
    if unit.is_variable:
        return f"It runs in the {unit.name} unit. Its latency varies, so a scoreboard guards it."
    return f"It runs in the {unit.name} unit, and its result takes about {unit.latency} cycles."


def _shown(operand: Operand) -> str:
    if operand.kind == "F32":
        return float_text(floats.to_value(int(operand.values[0]), "F32"), 32)
    return re.sub(r"^desc\[\w+\]|\.reuse", "", format_operand(operand).strip())


def _bank_zero(cubin: Cubin, function: Function) -> dict[str, Token]:
    """What the driver puts in constant bank 0, by the text that names it."""
    if not (target := TARGETS.get(cubin.sm)):
        return {}
    known = {at: f"`%{name}`. {SPECIALS[name].doc}" for name, at in target.registers.items()}
    known[STACK_TOP] = "The top of the thread's stack."
    known[target.descriptor] = "The descriptor that accesses to global memory name."
    for number, (offset, size, _) in enumerate(function.parameters):
        for part in range(0, size, 4):
            byte = f"Byte {part} on of parameter" if part else "Parameter"
            known[target.parameters + offset + part] = f"{byte} {number} of the kernel, from 0."
    texts = {f"c[0x0][{at:#x}]": f"{what} {glossary.BANKS[0]}" for at, what in known.items()}
    texts["c[0x0][RZ]"] = texts["c[0x0][0x0]"]
    return {text: Token("special", text, meaning) for text, meaning in texts.items()}


@lru_cache(1 << 16)
def _token(style: str, text: str, opcode: str) -> Token:
    meaning = ""
    if style == "type":
        meaning = glossary.describe(text[1:], opcode)
    elif style == "number":
        meaning = describe_integer(text)
    elif bank := re.match(r"c\[(\w+)\]", text):
        meaning = glossary.BANKS.get(int(bank[1], 16), "A constant bank.")
    elif text.startswith("SR_"):
        name = text[3:].lower()
        meaning = f"PTX's `%{name}`. {SPECIALS[name].doc}" if name in SPECIALS else ""
    elif style != "keyword":
        meaning = glossary.REGISTERS.get(text.rstrip("0123456789"), "")
    is_constant = style == "register" and not text[-1].isdigit()
    return Token("special" if is_constant else style, text, meaning)


@lru_cache(1 << 14)
def _fields(statement: Statement, address: int) -> tuple[Field, ...]:
    found = (_field(bits.positions, *words) for bits, *words in listing.fields(statement, address))
    return tuple(sorted(found))


@lru_cache(1 << 14)
def _field(positions: tuple[int, ...], name: str, value: str) -> Field:
    runs = tuple((start, ones.bit_length()) for start, ones, _ in Bits(positions).runs)
    return Field(runs, name, value.strip(), glossary.FIELDS.get(name, ""))
