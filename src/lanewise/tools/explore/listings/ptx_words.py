"""Explains PTX, from the instruction table, the special registers and the glossary."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from functools import cache, lru_cache

from lanewise.binary.names import demangle
from lanewise.ptx import glossary, table
from lanewise.ptx.printer import format_operand
from lanewise.ptx.specials import SPECIALS
from lanewise.ptx.syntax import Immediate, Instruction, Negated, Operand, Register
from lanewise.ptx.targets import format_version
from lanewise.sass import glossary as kinds
from lanewise.tools.explore import names
from lanewise.tools.explore.listings.phrases import describe_integer, float_text, sentence
from lanewise.tools.explore.model import Token

_KINDS = {
    kinds.MEMORY: "ld ldu st atom red multimem prefetch prefetchu applypriority discard cp tex "
    "tld4 txq suld sust sured suq ldmatrix stmatrix tensormap",
    kinds.TENSOR: "mma wmma wgmma tcgen05",
    kinds.MOVE: "mov cvta isspacep mapa getctarank createpolicy stacksave stackrestore alloca",
    kinds.CONTROL: "bra brx call ret exit trap brkpt nanosleep pmevent setmaxnreg",
    kinds.COOPERATION: "bar barrier membar fence shfl vote match activemask redux elect "
    "griddepcontrol mbarrier movmatrix clusterlaunchcontrol",
}
_KIND_OF = {opcode: kind for kind, opcodes in _KINDS.items() for opcode in opcodes.split()}
_PARAMETER = re.compile(r"(.+)_param_(\d+)")
_RANGE = re.compile(r"([%\w$]+)\s*<\s*(\d+)\s*>")
_REGISTERS = re.compile(r"\s*\.reg\b[^;]*?\.(pred|[bfsu]\d+)\b")
_OLDER_NAMES = {"b32": ("32", "f", "r"), "b64": ("64", "fd", "rd")}


def kind_of(instruction: Instruction) -> str:
    if any(word.startswith("param") for word in instruction.modifiers):
        return kinds.MOVE
    if instruction.opcode == "wmma" and "mma" not in instruction.modifiers:
        return kinds.MEMORY
    return _KIND_OF.get(instruction.opcode, kinds.ARITHMETIC)


def _form_of(instruction: Instruction) -> table.Form:
    forms = table.match(instruction.opcode, instruction.modifiers)
    fitting = [form for form in forms if form.operand_types == instruction.operand_types]
    return min(fitting or forms, key=lambda form: bool(form.row.removed))


def _shown(operand: Operand) -> str:
    if isinstance(operand, Immediate) and operand.float_bits:
        return _float_of(int(operand.value), operand.float_bits)
    return format_operand(operand, lambda item: plain_name(item.name))


def summary(instruction: Instruction) -> str:
    form, guard = _form_of(instruction), instruction.guard
    operands = dict(
        zip((s.name for s in form.slots), map(_shown, instruction.operands), strict=False)
    )
    doc = form.row.doc
    if form.row.removed:  # its doc says how to write it today
        doc = f"An older form, which later versions of PTX removed. {doc}"
    condition = None
    if guard:
        is_negated = isinstance(guard, Negated)
        condition = _shown(guard.operand if isinstance(guard, Negated) else guard), not is_negated
    results = [_shown(operand) for operand in instruction.operands[: instruction.destinations]]
    return sentence(doc, operands, results, condition)


def remarks(instruction: Instruction, floats: set[Register]) -> Iterator[str]:
    """`floats` are the untyped registers that floating-point instructions use."""
    if older := _OLDER_NAMES.get(instruction.types[0] if instruction.types else ""):
        is_transfer = instruction.opcode in ("ld", "st", "mov", "selp")
        if is_transfer and any(type(x) is Register and x in floats for x in instruction.operands):
            yield glossary.UNTYPED_FLOATS.format(*older)
    need = _form_of(instruction).need
    if need.capability >= 70:
        yield f"It needs `.version {format_version(need.version)}` and `.target {need.target}`."


def declaration(code: str, types_floats: bool) -> tuple[str, tuple[str, ...]]:
    """The summary and remarks of a line that is no instruction.

    `types_floats` says that the code has registers of floating-point types, as nvcc's does.
    """
    words = code.split()
    if typed := _REGISTERS.match(code):
        ranges = [
            f"{count} registers, `{name}0` to `{name}{int(count) - 1}`"
            for name, count in _RANGE.findall(code)
        ]
        what = "; ".join(ranges) or "registers"
        older = None if types_floats else _OLDER_NAMES.get(typed[1])
        notes = (glossary.UNTYPED_FLOATS.format(*older),) if older else ()
        return f"Declares {what}, of type `.{typed[1]}`.", notes
    if words[:1] == [".version"] and words[1:]:
        return f"This text is written in PTX {words[1]}.", ()
    if words[:1] == [".target"] and words[1:]:
        target = words[1].rstrip(",")
        return f"This code is for `{target}`{' alone' if target[-1] == 'a' else ' and later'}.", ()
    if re.fullmatch(r"\s*[\w$%]+\s*:\s*", code):
        return "A label: a place in the code that a branch can name.", ()
    if function := re.search(r"\.(entry|func)\b", code):
        return f"Declares a {'kernel' if function[1] == 'entry' else 'device function'}.", ()
    if re.match(r"\s*\.param\b", code):
        return "Declares a parameter.", ()
    if space := re.match(r"\s*(?:\.\w+\s+)?\.(global|shared|const|local)\b", code):
        return f"Declares a variable in `.{space[1]}` memory.", ()
    return "", ()


@cache
def plain_name(name: str) -> str:
    if not name.startswith("_Z"):
        return name
    if parameter := _PARAMETER.fullmatch(name):
        return f"{names.bare(parameter[1])}_param_{parameter[2]}"
    return names.bare(name)


def _float_of(bits: int, width: int) -> str:
    (value,) = struct.unpack("<f" if width == 32 else "<d", bits.to_bytes(width // 8, "little"))
    return float_text(value, width)


@lru_cache(1 << 16)
def token(style: str, text: str, opcode: str) -> Token:
    """`opcode` is that of the statement, if it is an instruction."""
    if style in ("type", "directive"):
        return Token(style, text, glossary.describe(text[1:], opcode))
    if style == "number":
        if match := re.fullmatch(r"0[fF]([\da-fA-F]{8})|0[dD]([\da-fA-F]{16})", text):
            digits = match[1] or match[2]
            value, width = _float_of(int(digits, 16), 4 * len(digits)), 4 * len(digits)
            return Token(style, text, f"The number {value}, as the bits of a {width}-bit float.")
        return Token(style, text, describe_integer(text) if opcode else "")
    if style == "register" and (special := SPECIALS.get(text[1:])):
        axis = f" This is its `{text[-1]}`." * (text[-2] == ".")
        return Token("special", text, f"A special register. {special.doc}{axis}")
    if style == "name":
        return _name(text)
    return Token(style, text)


def _name(text: str) -> Token:
    plain = plain_name(text) * (plain_name(text) != text)
    if text.startswith("$L"):
        return Token("label", text)
    if parameter := _PARAMETER.fullmatch(text):
        owner = demangle(parameter[1])
        owner = owner if len(owner) < 100 else names.title(parameter[1])
        return Token("name", text, f"Parameter {parameter[2]} of `{owner}`, from 0.", plain)
    if text.startswith("__local_depot"):
        return Token("name", text, "The function's stack frame.")
    meaning = f"The linker knows it as `{text}`." if plain and len(text) < 100 else ""
    return Token("function" if plain else "name", text, meaning, plain)


def registers_in(item: object) -> Iterator[Register]:
    """Operands are tuples, nested to any depth."""
    if isinstance(item, Register):
        yield item
    elif isinstance(item, tuple):
        for part in item:
            yield from registers_in(part)
