"""Float operands, whose signs cost nothing, and comparisons."""

from __future__ import annotations

from functools import cache
from typing import cast

from lanewise.sass.backend.machine import Reg, Vector
from lanewise.sass.backend.native import opcode_of
from lanewise.sass.backend.selection.logic import COMPARISONS, mirrored
from lanewise.sass.backend.selection.selector import (
    Operand,
    Selector,
    Word,
    Words,
    is_register,
    selects,
)
from lanewise.ssa.ir import Value
from lanewise.ssa.meanings.formats import F32

_SIGN = 1 << 31
_DECORATED = ("{}", "|{}|"), ("-{}", "-|{}|")  # by whether it is negated, and absolute
SIGNS = ("fneg", "fabs", "canonical_nan")
_GIVES_CANONICAL_NAN = ("FADD", "FMUL", "FFMA", "FMNMX", "FRND", "MUFU")
_RELATIONS = {"ord": "NUM", "uno": "NAN"}
_OPPOSITES = {"EQ": "NEU", "NE": "EQU", "LT": "GEU", "LE": "GTU", "GT": "LEU", "GE": "LTU",
              "NUM": "NAN"}  # fmt: skip
_OPPOSITES |= {opposite: relation for relation, opposite in _OPPOSITES.items()}


def _signs(value: Value) -> tuple[Value, bool, bool]:
    """The value under any signs, whether it is negated, and whether it is first made absolute."""
    negated = absolute = False
    while value.op in SIGNS:
        negated ^= value.op == "fneg" and not absolute
        absolute |= value.op == "fabs"
        value = value.args[0]
    return value, negated, absolute


def is_in_registers(s: Selector, value: Value) -> bool:
    for word in s.words(_signs(value)[0] if value.op in SIGNS else value):
        if not is_register(word):
            return False
    return True


def float_operand(s: Selector, value: Value, flexible: bool) -> Operand:
    bare, negated, absolute = _signs(value) if value.op in SIGNS else (value, False, False)
    words = s.words(bare)
    top, is_single = words[-1], len(words) == 1
    if isinstance(top, Reg) and (is_single or (len(words) == 2 and isinstance(words[0], Reg))):
        return Operand(_DECORATED[negated][absolute], cast(Vector, words))
    if isinstance(top, int) and (is_single or all(isinstance(word, int) for word in words)):
        top = (top & ~_SIGN if absolute else top) ^ _SIGN * negated
        words, negated, absolute = (*words[:-1], top), False, False
        if top == _SIGN and not any(words[:-1]):
            return Operand("-RZ")
    operand = s.flexible(*words, is_float=True) if flexible else s.register(*words)
    if negated or absolute:
        return Operand(_DECORATED[negated][absolute].format(operand.text), operand.regs)
    return operand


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


@cache
def _comparison(name: str, bits: int, is_mirrored: bool, holds: bool, combine: str) -> str:
    relation = _RELATIONS.get(name) or name[1:].upper() + "U" * (name[0] == "u")
    relation = mirrored(relation) if is_mirrored else relation
    relation = relation if holds else _OPPOSITES[relation]
    return f"{'FSETP' if bits == 32 else 'DSETP'}.{relation}.{combine}"


def _compare(s: Selector, value: Value, holds: bool, combine: str, other: Word) -> Word:
    a, b = value.args
    if is_mirrored := not is_in_registers(s, a):
        a, b = b, a
    parts = float_operand(s, a, False), float_operand(s, b, True), s.predicate(other)
    name = _comparison(value.attr, a.bits, is_mirrored, holds, combine)
    return s.compute(name, "PT", *parts, file="P")


COMPARISONS["fcmp"] = _compare


@selects("fcmp")
def compare(s: Selector, value: Value, *_: Value) -> Words:
    return (_compare(s, value, True, "AND", 1),)
