"""Bitwise logic, predicates, integer comparisons and choices."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cache
from itertools import product

from lanewise.sass.backend.machine import Reg
from lanewise.sass.backend.native import opcode_of
from lanewise.sass.backend.selection.selector import (
    WORD,
    Not,
    Selector,
    Word,
    Words,
    is_register,
    negate,
    selects,
)
from lanewise.ssa.ir import Value

_LOGIC: dict[str, Callable[[int, int], int]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}
_COLUMNS = (0xF0, 0xCC, 0xAA)  # the truth table of each input of a LOP3
_MIRRORED = {"LT": "GT", "GT": "LT", "LE": "GE", "GE": "LE"}
_OPPOSITE = {"LT": "GE", "GT": "LE", "EQ": "NE"}
_PREDICATE_ORDERS = {"eq": 0xC3, "ult": 0x0C, "slt": 0x30}
_GUARDABLE = ("FADD", "FMUL", "FFMA", "IADD3", "IMAD", "LEA")
# Each takes the comparison, whether it or its opposite is wanted, and how to combine it with what.
COMPARISONS: dict[str, Callable[[Selector, Value, bool, str, Word], Word]] = {}


def mirrored(relation: str) -> str:
    return _MIRRORED.get(relation[:2], relation[:2]) + relation[2:]


def funnel(s: Selector, name: str, low: Word, count: Word, high: Word) -> Reg:
    return s.compute(name, s.register(low), *s.one_flexible(count, high))


def any_bits(s: Selector, a: Word, b: Word) -> Reg:
    a, b = (a, b) if is_register(a) else (b, a)
    return s.compute("LOP3.LUT", "RZ", s.register(a), s.flexible(b), "RZ, 0xc0, !PT", file="P")


@cache
def _apply_table(table: int, *columns: int) -> int:
    result = 0
    for row in range(8):
        if table >> row & 1:
            term = 0xFF
            for bit, column in zip((4, 2, 1), columns, strict=True):
                term &= column if row & bit else ~column
            result |= term
    return result


def bitwise(
    s: Selector, op: str, a: Word, b: Word, fusable: tuple[bool, bool] = (False, False)
) -> Word:
    """One LOP3, which also does the work of those that made its inputs, where three inputs do."""
    if isinstance(a, int) and isinstance(b, int):
        return _LOGIC[op](a, b)
    for x, y in ((a, b), (b, a)):
        if not isinstance(y, int):
            continue
        if y == (WORD if op == "and" else 0):
            return x
        if op != "xor" and y == (0 if op == "and" else WORD):
            return y
    alone = ((a, 0, 0), _COLUMNS[0]), ((b, 0, 0), _COLUMNS[0])
    lefts = (fusable[0] and s.tables.get(a)) or alone[0], alone[0]
    rights = (fusable[1] and s.tables.get(b)) or alone[1], alone[1]
    for sides in product(lefts, rights):
        (left, left_table), (right, right_table) = sides
        regs: list[Word] = []
        fixed: list[Word] = []
        for word in left + right:
            if isinstance(word, Reg):
                if word not in regs:
                    regs.append(word)
            elif word not in (0, WORD) and word not in fixed:
                fixed.append(word)
        if len(regs) + len(fixed) <= 3 and len(fixed) <= 1:
            break
    *others, last = regs + fixed
    slots = (*others, 0)[0], last, (*others, 0, 0)[1]
    column = {slots[0]: _COLUMNS[0], last: _COLUMNS[1], slots[2]: _COLUMNS[2], 0: 0, WORD: 0xFF}.get
    truth = _LOGIC[op](
        _apply_table(left_table, *map(column, left)), _apply_table(right_table, *map(column, right))
    )
    parts = s.register(slots[0]), s.flexible(slots[1]), s.register(slots[2])
    result = s.compute("LOP3.LUT", *parts, hex(truth), "!PT")
    s.tables[result] = slots, truth
    return result


def _by_table(s: Selector, table: int, *words: Word) -> Word:
    return s.compute("PLOP3.LUT", "PT", *map(s.predicate, words), hex(table), "0x0", file="P")


def _predicate_logic(s: Selector, value: Value, a: Value, b: Value) -> Word:
    if value.op == "xor" and b.known == 1:
        return negate(s.word(a))
    for x, y in ((b, a), (a, b)):
        holds = True
        if x.op == "xor" and x.args[1].known == 1 and s.is_private(x, value):
            x, holds = x.args[0], False
        if x.op in COMPARISONS and s.is_private(x, value):
            return COMPARISONS[x.op](s, x, holds, value.op.upper(), s.word(y))
        if s.is_private(x, value) and (inner := s.tables.get(s.word(x))):
            table = _LOGIC[value.op](inner[1] ^ 0xFF * (not holds), _COLUMNS[2])
            return _by_table(s, table, *inner[0], s.word(y))
    words, table = (s.word(a), s.word(b)), _LOGIC[value.op](*_COLUMNS[:2])
    result = _by_table(s, table, *words, 1)
    s.tables[result] = words, table
    return result


@selects(*_LOGIC)
def logic(s: Selector, value: Value, a: Value, b: Value) -> Words:
    if value.bits == 1:
        return (_predicate_logic(s, value, a, b),)
    fusable = s.is_private(a, value), s.is_private(b, value)
    pairs = zip(s.words(a), s.words(b), strict=True)
    return tuple([bitwise(s, value.op, x, y, fusable) for x, y in pairs])


def _compare(s: Selector, value: Value, holds: bool, combine: str, other: Word) -> Word:
    a, b = value.args
    if a.bits == 1:
        table = _LOGIC[combine.lower()](_PREDICATE_ORDERS[value.op] ^ 0xFF * (not holds), 0xAA)
        return _by_table(s, table, s.word(a), s.word(b), other)
    relation, left, right = "EQ" if value.op == "eq" else "LT", s.words(a), s.words(b)
    if not is_register(left[0]):
        relation, left, right = mirrored(relation), right, left
    relation = relation if holds else _OPPOSITE[relation]
    if value.op == "eq" and len(left) == 2 and left[0] == right[0]:
        left, right = left[1:], right[1:]
    lower: list[Reg] = []
    for at, (x, y) in enumerate(zip(left, right, strict=True), 1):
        is_top = at == len(left)
        name = f"ISETP.{relation}{'' if is_top and value.op == 'slt' else '.U32'}"
        name += f".{combine if is_top else 'AND'}{'.EX' * bool(lower)}"
        parts = s.register(x), s.flexible(y), s.predicate(other if is_top else 1)
        lower = [s.compute(name, "PT", *parts, *lower, file="P")]
    return lower[0]


COMPARISONS.update(dict.fromkeys(_PREDICATE_ORDERS, _compare))


@selects(*_PREDICATE_ORDERS)
def compare(s: Selector, value: Value, a: Value, b: Value) -> Words:
    if (value.op, a.op, a.bits, b.known) == ("eq", "and", 32, 0) and s.is_private(a, value):
        return (Not(any_bits(s, *map(s.word, a.args))),)
    return (_compare(s, value, True, "AND", 1),)


def choose_word(s: Selector, condition: Word, a: Word, b: Word) -> Word:
    if isinstance(condition, int) or a == b:
        return a if condition else b
    if not is_register(a):
        condition, a, b = negate(condition), b, a
    return s.compute("SEL", s.register(a), s.flexible(b), s.predicate(condition))


def _merged(s: Selector, value: Value, condition: Word, a: Value, b: Value) -> Words | None:
    """Guards the instruction that makes `a`, in place of choosing afterwards."""
    inner = a.args[0] if a.op == "canonical_nan" else a
    maker, kept = s.makers.get(s.word(a)), s.word(b)
    if not (maker and isinstance(kept, Reg) and kept.file) or maker.guard:
        return None
    is_own = inner.op in ("machine", "add", "sub") and s.is_private(inner, value)
    if not (is_own and s.is_private(a, value)) or opcode_of(maker.text) not in _GUARDABLE:
        return None
    return (s.merge(maker.text, maker.uses, condition, kept),)


@selects("select")
def choose(s: Selector, value: Value, test: Value, a: Value, b: Value) -> Words:
    condition = s.word(test)
    if value.bits == 1:
        return (_by_table(s, 0xCA, condition, s.word(a), s.word(b)),)
    is_shift = a.op in ("shl", "lshr") and b.known == 0 and value.bits == 32
    if is_shift and test.op == "ult" and test.args[0] is a.args[1] and test.args[1].known == 32:
        word, count = map(s.word, a.args)  # PTX's shifts clamp, and so do these
        if a.op == "shl":
            return (funnel(s, "SHF.L.U32", word, count, 0),)
        return (funnel(s, "SHF.R.U32.HI", 0, count, word),)
    if value.bits == 32 and (
        merged := _merged(s, value, condition, a, b) or _merged(s, value, negate(condition), b, a)
    ):
        return merged
    pairs = zip(s.words(a), s.words(b), strict=True)
    return tuple([choose_word(s, condition, x, y) for x, y in pairs])
