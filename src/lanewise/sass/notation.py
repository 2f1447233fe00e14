"""The notation of `encodings.txt`, which that file's head explains: to forms, and back."""

from __future__ import annotations

import re
import zlib
from functools import cache

from lanewise.sass.forms import Choice, Form, Number, OperandForm, Pattern
from lanewise.sass.syntax import LETTER, padding
from lanewise.sass.words import Bits

_CHOICE = re.compile(r"\{([-\d,]*): ([^}]*)\}|([^{]+)")
_NUMBER = re.compile(LETTER.pattern + r"<([^>]*)>")
# Names may hold capitals too, so the body of an operand is found by its numbers.
_OPERAND = re.compile(r"((?:\{[^}]*\}|[-~!|])*)([^{]*>[^{>]*\]|[^{]*>)(.*)")
_LONGEST_INLINE_LIST = 36
_OPERANDS: dict[str, OperandForm] = {}


def parse_form(text: str, lists: dict[str, str]) -> Form:
    """`lists` holds the text of each `$name`."""
    syntax, fixed, *notes = text.split(" ; ")
    guard = ""
    if syntax.startswith("@"):
        guard, syntax = syntax[1:].split(" ", 1)
    mnemonic, _, operands = syntax.partition("  ")
    opcode = re.split("[.{]", mnemonic)[0]
    hidden = "".join(note.split()[1] for note in notes if note.startswith("hidden "))
    return Form(
        opcode,
        _parse_choices(mnemonic[len(opcode) :], lists),
        [_shared_operand(operand, lists) for operand in operands.split(", ") if operand],
        guard,
        int(fixed, 16),
        Bits.parse(hidden),
        [_parse_pattern(note) for note in notes if note.startswith("unless ")],
    )


@cache
def shape_of(text: str) -> tuple[str, ...]:
    """The form's shape, found without parsing its fields."""
    operands = text.partition(" ; ")[0].partition("  ")[2].split(", ")
    return tuple([padding(_kind(operand))[0] for operand in operands if operand])


@cache
def _kind(operand: str) -> str:
    return _NUMBER.sub(r"\1", match[2]) if (match := _OPERAND.fullmatch(operand)) else ""


def _parse_pattern(note: str) -> Pattern:
    bits, value = note.split()[1].split("=")
    return Pattern(Bits.parse(bits).mask, Bits.parse(bits).put(int(value, 16)))


def _shared_operand(text: str, lists: dict[str, str]) -> OperandForm:
    """Forms share it, and so what it remembers. A list's name follows from its contents."""
    return _OPERANDS.get(text) or _OPERANDS.setdefault(text, _parse_operand(text, lists))


def _parse_operand(text: str, lists: dict[str, str]) -> OperandForm:
    if not (match := _OPERAND.fullmatch(text)):
        return OperandForm("", (), (), _parse_choices(text, lists))
    prefix, body, suffix = match.groups()
    return OperandForm(
        _kind(text),
        tuple(_parse_number(letter, notes.split()) for letter, notes in _NUMBER.findall(body)),
        _parse_choices(prefix, lists),
        _parse_choices(suffix, lists),
    )


def _parse_number(letter: str, notes: list[str]) -> Number:
    by_sign = {note[0]: note[1:] for note in notes}
    return Number(
        letter,
        Bits.parse("".join(note for note in notes if note[0].isdigit())),
        int(by_sign.get("*", "1")).bit_length() - 1,
        int(by_sign.get("+", "0")),
        "inverted" in notes,
        "signed" in notes,
        "relative" in notes,
    )


def _parse_choices(text: str, lists: dict[str, str]) -> tuple[Choice, ...]:
    choices = []
    for bits, items, literal in _CHOICE.findall(text):
        texts, value = {}, 0
        for item in [literal] if literal else lists.get(items, items).split():
            number, _, piece = item.rpartition(":")
            value = int(number or value)
            texts[value] = "" if piece == "_" else piece
            value += 1
        choices.append(Choice(Bits.parse(bits), texts))
    return tuple(choices)


def format_form(form: Form, lists: dict[str, str]) -> str:
    """Adds the long lists of texts to `lists`."""
    notes = [f"hidden {form.hidden}"] if form.hidden else []
    for mask, value in sorted(form.exceptions):
        notes.append(f"unless {Bits.of(mask)}={Bits.of(mask).get(value):#x}")
    guard = f"@{form.guard} " if form.guard else ""
    return " ; ".join([guard + format_syntax(form, lists), f"{form.fixed.value:#x}", *notes])


def format_syntax(form: Form, lists: dict[str, str]) -> str:
    operands = ", ".join(_format_operand(operand, lists) for operand in form.operands)
    return f"{form.opcode}{_format_choices(form.modifiers, lists)}  {operands}".rstrip()


def _format_operand(operand: OperandForm, lists: dict[str, str]) -> str:
    parts = LETTER.split(operand.kind)
    parts[1::2] = map(_format_number, operand.numbers)
    prefix, suffix = (_format_choices(side, lists) for side in (operand.prefix, operand.suffix))
    return prefix + "".join(parts) + suffix


def _format_number(number: Number) -> str:
    notes = [
        str(number.bits),
        "signed" * number.signed,
        f"*{1 << number.shift}" * bool(number.shift),
        f"+{number.bias}" * bool(number.bias),
        "inverted" * number.inverted,
        "relative" * number.relative,
    ]
    return f"{number.letter}<{' '.join(filter(None, notes))}>"


def _format_choices(choices: tuple[Choice, ...], lists: dict[str, str]) -> str:
    result = ""
    for bits, texts in choices:
        items = " ".join(
            ("" if value == 0 or value - 1 in texts else f"{value}:") + (text or "_")
            for value, text in sorted(texts.items())
        )
        if len(items) > _LONGEST_INLINE_LIST or "{" in items:
            first_word = re.findall(r"[A-Za-z0-9]\w*", re.sub(r"\d+:", "", items))[0]
            name = f"${first_word.lower()}_{zlib.crc32(items.encode()) % 16**5:05x}"
            if lists.setdefault(name, items) != items:
                raise ValueError(f"two lists are named {name}")
            items = name
        result += f"{{{bits}: {items}}}" if bits or items[0] == "$" else items
    return result
