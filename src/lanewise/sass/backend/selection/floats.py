"""Float operands, whose signs cost nothing; comparisons; instructions that SSA holds as text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache

from lanewise.sass.backend.machine import Op, Order, Reg, Vector
from lanewise.sass.backend.native import opcode_of
from lanewise.sass.backend.selection.logic import COMPARISONS, mirrored
from lanewise.sass.backend.selection.selector import (
    Operand,
    Selector,
    Word,
    Words,
    decorated,
    is_register,
    selects,
)
from lanewise.ssa.ir import Value
from lanewise.ssa.meanings.formats import F32

_SIGN = 1 << 31
_SIGNS = ("fneg", "fabs", "canonical_nan")
_COMMUTATIVE = ("FADD", "FMUL", "FFMA", "FMNMX", "DADD", "DMUL", "DFMA")
_GIVES_CANONICAL_NAN = ("FADD", "FMUL", "FFMA", "FMNMX", "FRND", "MUFU")
_PLACES = re.compile(r"\{(\w)\}")
_RELATIONS = {"ord": "NUM", "uno": "NAN"}
_OPPOSITES = {"EQ": "NEU", "NE": "EQU", "LT": "GEU", "LE": "GTU", "GT": "LEU", "GE": "LTU",
              "NUM": "NAN"}  # fmt: skip
_OPPOSITES |= {opposite: relation for relation, opposite in _OPPOSITES.items()}


def _signs(value: Value) -> tuple[Value, bool, bool]:
    """The value under any signs, whether it is negated, and whether it is first made absolute."""
    negated = absolute = False
    while value.op in _SIGNS:
        negated ^= value.op == "fneg" and not absolute
        absolute |= value.op == "fabs"
        value = value.args[0]
    return value, negated, absolute


def _is_in_registers(s: Selector, value: Value) -> bool:
    return all(map(is_register, s.words(_signs(value)[0])))


def float_operand(s: Selector, value: Value, flexible: bool) -> Operand:
    bare, negated, absolute = _signs(value)
    words = s.words(bare)
    if isinstance(top := words[-1], int) and all(isinstance(word, int) for word in words):
        top = (top & ~_SIGN if absolute else top) ^ _SIGN * negated
        words, negated, absolute = (*words[:-1], top), False, False
        if top == _SIGN and not any(words[:-1]):
            return Operand("-RZ")
    operand = s.flexible(*words, is_float=True) if flexible else s.register(*words)
    return decorated(operand, "-" * negated + "|" * absolute, "|" * absolute)


@cache
def _pattern(text: str) -> tuple[str, list[str]]:
    """The text ready for its sources to be formatted into it, and their letters."""
    pattern = _PLACES.sub(lambda place: "{{}}" if place[1] == "d" else "{}", text)
    return pattern, [letter for letter in _PLACES.findall(text) if letter != "d"]


@cache
def _with_registers(text: str) -> str:
    pattern, letters = _pattern(text)
    return _result_last(pattern.format(*["{}"] * len(letters)))


def _result_last(shown: str) -> str:
    """Where there are several instructions, the last one names the result."""
    numbers = iter([*range(1, shown.count("{}")), 0])
    return re.sub(r"\{\}", lambda _: f"{{{next(numbers)}}}", shown) if "\n" in shown else shown


def _plain_registers(s: Selector, args: Sequence[Value]) -> list[Vector]:
    """The usual case, with nothing to choose: each argument is one register, and has no sign."""
    found: list[Vector] = []
    for arg in args:
        word = s.words(arg)[0]
        if arg.bits != 32 or arg.op in _SIGNS or not isinstance(word, Reg):
            return []
        found.append((word,))
    return found


def from_text(s: Selector, text: str, bits: int, args: Sequence[Value], order: Order) -> Op:
    """See `native.py`. Arguments beyond the letters are read, though not shown."""
    pattern, letters = _pattern(text)
    if bits == 32 and len(args) == len(letters) and (plain := _plain_registers(s, args)):
        return s.append(Op(_with_registers(text), [(Reg(),)], plain, order))
    if opcode_of(text) in _COMMUTATIVE and len(args) > 1 and not _is_in_registers(s, args[0]):
        args = [args[1], args[0], *args[2:]]
    operands, may_bend = [], True
    for letter, arg in zip([*letters, *"r" * len(args)], args, strict=False):
        # A shuffle is alone in taking two immediates, and takes no constant.
        bends = letter in "xf" and (arg.op == "const" if text.startswith("SHFL") else may_bend)
        if letter in "fg":
            operand = float_operand(s, arg, bends)
        elif arg.bits == 1:
            operand = s.predicate(s.word(arg))
        else:
            operand = (s.flexible if bends else s.register)(*s.words(arg))
        may_bend &= bool(operand.regs) or "RZ" in operand.text
        operands.append(operand)
    shown = pattern.format(*(operand.text for operand in operands))
    shown = _result_last(shown) if bits else shown
    result: Vector = (Reg("P"),) if bits == 1 else tuple(Reg() for _ in range(bits // 32))
    used = [operand.regs for operand in operands if operand.regs]
    return s.append(Op(shown, [result] if bits else [], used, order))


@selects("machine")
def instruction(s: Selector, value: Value, *args: Value) -> Words:
    return from_text(s, value.attr, value.bits, args, Order.FREE).defs[0]


@selects("fneg", "fabs")
def change_sign(s: Selector, value: Value, _: Value) -> Words:
    if value.bits == 64:
        return s.compute_pair("DADD", "-RZ", float_operand(s, value, flexible=True))
    return (s.compute("FADD", float_operand(s, value, flexible=False), "-RZ"),)


@selects("canonical_nan")
def fix_nan(s: Selector, value: Value, a: Value) -> Words:
    assert value.attr == F32.nan, "only f32 results are fixed"
    is_native = a.op == "machine" and opcode_of(a.attr) in _GIVES_CANONICAL_NAN
    if is_native or a.op in ("fneg", "fabs"):
        return s.words(a)
    return (s.compute("FADD", float_operand(s, a, flexible=False), "-RZ"),)


def _compare(s: Selector, value: Value, holds: bool, combine: str, other: Word) -> Word:
    (a, b), name = value.args, value.attr
    relation = _RELATIONS.get(name) or name[1:].upper() + "U" * (name[0] == "u")
    if not _is_in_registers(s, a):
        relation, a, b = mirrored(relation), b, a
    relation = relation if holds else _OPPOSITES[relation]
    parts = float_operand(s, a, False), float_operand(s, b, True), s.predicate(other)
    opcode = "FSETP" if a.bits == 32 else "DSETP"
    return s.compute(f"{opcode}.{relation}.{combine}", "PT", *parts, file="P")


COMPARISONS["fcmp"] = _compare


@selects("fcmp")
def compare(s: Selector, value: Value, *_: Value) -> Words:
    return (_compare(s, value, True, "AND", 1),)
