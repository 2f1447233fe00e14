"""Float operands, whose signs cost nothing, and comparisons."""

from __future__ import annotations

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
    if not is_in_registers(s, a):
        relation, a, b = mirrored(relation), b, a
    relation = relation if holds else _OPPOSITES[relation]
    parts = float_operand(s, a, False), float_operand(s, b, True), s.predicate(other)
    opcode = "FSETP" if a.bits == 32 else "DSETP"
    return s.compute(f"{opcode}.{relation}.{combine}", "PT", *parts, file="P")


COMPARISONS["fcmp"] = _compare


@selects("fcmp")
def compare(s: Selector, value: Value, *_: Value) -> Words:
    return (_compare(s, value, True, "AND", 1),)
