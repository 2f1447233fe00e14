"""Instructions as data, and their text, which is nvdisasm's.

An operand's kind is its text with a letter for each number: `R`, `UP`, `c[I][R+I]`,
`desc[UR][R.64+I]`. `I` is an integer or a label, and `F` a float as it was written; a decoded float
has its format for a kind and its bits for a value. A name such as `SR_TID.X` has an empty kind, and
is all suffix.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from lanewise.errors import LanewiseError
from lanewise.sass import floats

RZ, URZ, PT = 255, 63, 7
# The number of the register that reads as zero or true, in the files that have one.
BLANK = {"R": RZ, "UR": URZ, "P": PT, "UP": PT}
_BLANK_NAMES = {"R": "RZ", "UR": "URZ", "P": "PT", "UP": "UPT"}

Value = int | float | str

LETTER = re.compile(r"(BF16|F16|F32|F64|UR|UP|SB|[RPBIF])")
_NUMBER = re.compile(
    r"(?<![\w.])(?:(UR|UP|SB|[RPB])(\d{1,3}|Z|T)|(-?0[xX][0-9a-fA-F]{1,32}|-?\d{1,40}))(?!\w)"
    r"|`\(([^()]+(?:\([^()]*\))?)\)"
)
_FLOAT = re.compile(r"[-+]?(\d+\.?\d*([eE][-+]?\d+)?|INF|[QS]NAN)")
_REGISTER = r"(?:U?R(?:\d+|Z)|U?P[\dT]|S?B\d+)"
_INTEGER = r"(?:-?0[xX][0-9a-fA-F]+|`\(.+\))"
_DECORATED = re.compile(
    rf"([-~!]*\|?)({_REGISTER}(?: {_INTEGER})?|[a-z]*(?:\[[^][]*\])+)((?:\|?\.[\w?]+)*\|?)"
)
_KIND = re.compile(r"[a-z]*(\[(UR|R|I)(\.\w+)*(\+(UR|R|I)(\.\w+)*)*\])+|(UR|UP|SB|[RPBI])( I)?")
_NAME = re.compile(r"[\w.?]+|\{[\d,]*\}")
_STATEMENT = re.compile(r"(?:@(!?U?P[\dT])\s+)?([A-Z]\w*)((?:\.[\w?]+)*)(?:\s+(.*))?")
_BETWEEN_OPERANDS = re.compile(r",(?![\d, ]*\})")
_NEEDLESS_SPACE = re.compile(r" (?=[][+|])|(?<=[\[+,]) ")
_WITH_OFFSET = re.compile(r"([\w .\[\]]+\+)(-?0x[1-9a-f][0-9a-f]{0,7})\]")
_HEXADECIMAL, _LABEL = re.compile(r" ?-?0x[0-9a-f]{1,32}"), re.compile(r" ?`\(([\w.]+)\)")
_WHOLE_INTEGER = re.compile(_INTEGER)
_SUBTRACTION = re.compile(r"(?<=\w) ?- ?(?=\d[^][]*\])")
_ALIASES = re.compile(r"^\.(MOV|SHL|IADD)\b")


class SassError(LanewiseError):
    """Text that is no instruction of the target."""


class Operand(NamedTuple):
    kind: str
    values: tuple[Value, ...] = ()
    prefix: str = ""  # of `-`, `~` and `!`, then `|` for the absolute value
    suffix: str = ""  # such as `.reuse.H0_H0`


class Instruction(NamedTuple):
    opcode: str
    modifiers: str = ""  # as written: `.WIDE.U32`
    operands: tuple[Operand, ...] = ()
    guard: Operand | None = None
    hidden: int | None = None  # bits that nvdisasm does not print, in the forms that have such

    def has(self, modifier: str) -> bool:
        return modifier in self.modifiers.split(".")


def parse_instruction(text: str) -> Instruction:
    if not (match := _STATEMENT.fullmatch(text.strip())):
        raise SassError(f"`{text.strip()[:60]}` is not an instruction")
    guard, opcode, modifiers, operands = match.groups("")
    pieces = _BETWEEN_OPERANDS.split(operands) if "}" in operands else operands.split(",")
    return Instruction(
        opcode,
        _ALIASES.sub("", modifiers) if opcode == "IMAD" else modifiers,
        tuple(map(parse_operand, pieces)) if operands else (),
        parse_operand(guard) if guard else None,
    )


@lru_cache(1 << 14)
def parse_operand(text: str) -> Operand:
    if _HEXADECIMAL.fullmatch(text):
        return Operand("I", (int(text, 16),))
    if label := _LABEL.fullmatch(text):
        return Operand("I", (label[1],))
    if access := _WITH_OFFSET.fullmatch(text):  # many differ in nothing else
        at_zero = parse_operand(access[1] + "0x0]")
        return Operand(at_zero.kind, (*at_zero.values[:-1], int(access[2], 16)))
    text = _NEEDLESS_SPACE.sub("", " ".join(text.split()))
    if _FLOAT.fullmatch(text):
        return Operand("F", (floats.parse(text),))
    if _WHOLE_INTEGER.fullmatch(text):
        prefix, body, suffix = "", text, ""
    elif (match := _DECORATED.fullmatch(text)) and text.count("|") == 2 * ("|" in match[1]):
        prefix, body, suffix = match.groups()
    elif _NAME.fullmatch(text):
        return Operand("", suffix=text)
    else:
        raise SassError(f"`{text[:60]}` is not an operand")
    values: list[Value] = []

    def lettered(match: re.Match[str]) -> str:
        file, index, integer, label = match.groups()
        if not file:
            values.append(label or int(integer, 16 if "x" in integer.lower() else 10))
        elif index.isdigit() or _BLANK_NAMES.get(file) == match[0]:
            values.append(int(index) if index.isdigit() else BLANK[file])
        else:
            return "?"
        return file or "I"

    kind = _NUMBER.sub(lettered, _SUBTRACTION.sub("+-", body))
    if not _KIND.fullmatch(kind) or len(LETTER.findall(kind)) != len(values):
        raise SassError(f"`{text[:60]}` is not an operand")
    return Operand(kind, tuple(values), prefix, suffix.replace("|", ""))


@lru_cache(1 << 10)
def padding(kind: str) -> tuple[str, int | None, bool]:
    """An address may leave out RZ and a zero offset. Gives the kind that has both, the place among
    the values where RZ is missing, and whether the offset is."""
    if not kind.endswith("]"):
        return "I" if kind == "F" or kind in floats.WIDTHS else kind, None, False
    head, _, terms = kind[:-1].replace(" ", "").rpartition("[")
    lacks_register, lacks_offset = not terms.startswith("R"), not terms.endswith("I")
    padded = f"{head}[{'R+' * lacks_register}{terms}{'+I' * lacks_offset}]"
    return padded, len(LETTER.findall(head)) if lacks_register else None, lacks_offset


def padded_values(operand: Operand) -> tuple[Value, ...]:
    _, at, lacks_offset = padding(operand.kind)
    values = operand.values + (0,) * lacks_offset
    return values if at is None else (*values[:at], RZ, *values[at:])


def shape(operands: tuple[Operand, ...]) -> tuple[str, ...]:
    """What tells one form of an opcode from another."""
    return tuple([padding(operand.kind)[0] for operand in operands])


def format_instruction(instruction: Instruction) -> str:
    guard = f"@{format_operand(instruction.guard)} " if instruction.guard else ""
    alias = _multiply_alias(instruction) if instruction.opcode == "IMAD" else ""
    operands = ", ".join(map(format_operand, instruction.operands))
    return f"{guard}{instruction.opcode}{alias}{instruction.modifiers} {operands}".rstrip()


@lru_cache(1 << 14)
def format_operand(operand: Operand) -> str:
    kind, values, prefix, suffix = operand
    parts = LETTER.split(kind)
    parts[1::2] = map(format_value, parts[1::2], values)
    body = "".join(parts)
    if kind.endswith("]"):
        body = re.sub(r"\[RZ\+(?=[^[]*$)", "[", body.replace("+0x0]", "]"))
    if "|" not in prefix:
        return prefix + body + suffix
    is_outside = kind == "R" and suffix != ".H1"
    return f"{prefix}{body}|{suffix}" if is_outside else f"{prefix}{body}{suffix}|"


def format_value(letter: str, value: Value) -> str:
    if isinstance(value, str):
        return f"`({value})"
    if isinstance(value, float):
        return repr(value).upper()
    if letter in floats.WIDTHS:
        return floats.spell(value, letter)
    if letter == "I":
        return hex(value)
    return _BLANK_NAMES[letter] if value == BLANK.get(letter) else f"{letter}{value}"


def _multiply_alias(instruction: Instruction) -> str:
    """An IMAD that only moves, adds or shifts is spelled so. The bits are IMAD's."""
    kinds = [operand.kind for operand in instruction.operands]
    if instruction.modifiers not in ("", ".U32") or len(kinds) != 4 or "UR" in kinds:
        return ""
    _, a, b, c = (operand[:2] for operand in instruction.operands)
    zero = ("R", (RZ,))
    factor = b[1][0] if b[0] == "I" else None
    if zero in (a, b) or factor == 0 or (factor == 1 and c == zero):
        return ".MOV"
    if factor == 1:
        return ".IADD"
    is_shift = isinstance(factor, int) and factor > 0 and factor.bit_count() == 1
    return ".SHL" if is_shift and factor != 0x10000 and c == zero else ""


def parse_target(name: str) -> tuple[int, bool] | None:
    """Of "sm_90a": its number, and whether it is specific to that card."""
    found = re.fullmatch(r"sm_(\d{2,3})(a?)", name)
    return (int(found[1]), bool(found[2])) if found else None
