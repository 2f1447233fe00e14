"""Integer arithmetic and shifts, with the card's fused forms."""

from __future__ import annotations

from itertools import pairwise

from lanewise.sass.backend.machine import Reg
from lanewise.sass.backend.selection.logic import any_bits, bitwise, choose_word, funnel
from lanewise.sass.backend.selection.selector import (
    WORD,
    Bank,
    Operand,
    Selector,
    Word,
    Words,
    decorated,
    is_register,
    selects,
)
from lanewise.sass.backend.target import Refusal
from lanewise.ssa.ir import Value, signed


def _sign(s: Selector, word: Word) -> Word:
    if isinstance(word, int):
        return WORD * (word >> 31)
    return funnel(s, "SHF.R.S32.HI", 0, 31, word)


@selects("zext", "sext")
def extend(s: Selector, value: Value, a: Value) -> Words:
    words = s.words(a)
    if a.bits == 1:
        words = (choose_word(s, words[0], 1 if value.op == "zext" else WORD, 0),)
    missing = value.bits // 32 - len(words)
    return words + (_sign(s, words[-1]) if value.op == "sext" and missing else 0,) * missing


@selects("trunc")
def truncate(s: Selector, value: Value, a: Value) -> Words:
    return (any_bits(s, s.word(a), 1),) if value.bits == 1 else s.words(a)[: value.bits // 32]


def _term(s: Selector, word: Word, minus: bool, flexible: bool) -> Operand:
    place = s.flexible if flexible else s.register
    if minus and isinstance(word, int):
        return place(-word & WORD)
    return decorated(place(word), "-" * minus)


def _sum(s: Selector, terms: list[tuple[Word, bool]]) -> Word:
    """Of up to three words, each of which may be subtracted."""
    *others, last = sorted(terms, key=lambda term: not is_register(term[0]))
    ordered = [others[0], last, *others[1:], (0, False)][:3]
    return s.compute("IADD3", *(_term(s, *term, at == 1) for at, term in enumerate(ordered)))


def _multiply_add(s: Selector, a: Word, b: Word, c: Word) -> Word:
    if a == 0 or b == 0:
        return c
    a, b = (a, b) if is_register(a) else (b, a)
    return s.compute("IMAD", s.register(a), *s.one_flexible(b, c))


def _shift_count(value: Value) -> int | None:
    count = value.args[1].known if value.op == "shl" else None
    return None if count is None else count % value.bits


def _is_plain_sum(s: Selector, value: Value) -> bool:
    maker = s.makers.get(s.word(value))
    return maker is not None and maker.text.startswith("IADD3 ") and maker.text.endswith("RZ")


def _add_words(s: Selector, value: Value, a: Value, b: Value) -> Word:
    subtracts = value.op == "sub"
    for x, y in () if subtracts else ((a, b), (b, a)):
        counts = x.op == "zext" and x.args[0].bits == 1 and s.is_private(x, value)
        if counts and isinstance(total := s.word(y), Reg) and total.file:
            return s.merge("IADD3 {}, {}, 0x1, RZ", [(total,)], s.word(x.args[0]), total)
        if x.op == "mul" and s.is_private(x, value):
            return _multiply_add(s, s.word(x.args[0]), s.word(x.args[1]), s.word(y))
        if count := _shift_count(x):
            index, base = s.word(x.args[0]), s.word(y)
            if isinstance(base, Bank):
                return _multiply_add(s, index, 1 << count, base)
            return s.compute("LEA", s.register(index), s.flexible(base), hex(count))
    for x, y in ((a, b), (b, a))[: 1 if subtracts else 2]:
        if x.op == "add" and s.is_private(x, value) and _is_plain_sum(s, x):
            terms = [*((s.word(arg), False) for arg in x.args), (s.word(y), subtracts)]
            if sum(not is_register(word) for word, _ in terms) <= 1:
                return _sum(s, terms)
    return _sum(s, [(s.word(a), False), (s.word(b), subtracts)])


def _narrow_factor(s: Selector, value: Value, is_signed: bool) -> Word | None:
    """The word whose extension the value is."""
    if value.op == "const":
        fits = signed(value.attr, 64) == signed(value.attr & WORD, 32)
        return s.word(value) if (fits if is_signed else value.attr <= WORD) else None
    is_small = not value.ceiling >> (31 if is_signed else 32)
    extends = is_signed and value.op == "sext" and value.args[0].bits == 32
    return s.word(value) if is_small or extends else None


def _wide_product(s: Selector, value: Value) -> tuple[str, Word, Word] | None:
    count = _shift_count(value)
    if value.op == "sext" and value.args[0].bits == 32:
        return "IMAD.WIDE", s.word(value), 1
    if value.op != "mul" and not (count and count < 31):
        return None
    for is_signed in (False, True):
        a = _narrow_factor(s, value.args[0], is_signed)
        b = 1 << count if count else _narrow_factor(s, value.args[1], is_signed)
        if a is not None and b is not None:
            return "IMAD.WIDE" if is_signed else "IMAD.WIDE.U32", a, b
    return None


def _wide(s: Selector, name: str, a: Word, b: Word, c: Words) -> Words:
    a, b = (a, b) if is_register(a) else (b, a)
    if any(isinstance(word, Reg | int) for word in c) or not isinstance(b, Reg | int):
        return s.compute_pair(name, s.register(a), s.flexible(b), s.register(*c))
    return s.compute_pair(name, s.register(a), s.register(b), s.flexible(*c))


def _full_product(s: Selector, a: Value, b: Value, addend: Words) -> Words:
    (a_low, a_high), (b_low, b_high) = s.words(a), s.words(b)
    low, high = _wide(s, "IMAD.WIDE.U32", a_low, b_low, addend)
    return low, _multiply_add(s, a_low, b_high, _multiply_add(s, a_high, b_low, high))


def _sides(s: Selector, a: Word, b: Word, mark: str) -> list[Operand]:
    """An immediate cannot be marked, and its negation would not carry as a subtraction does."""
    if is_register(a) and not (mark and isinstance(b, int)):
        return [s.register(a), decorated(s.flexible(b), mark)]
    return [decorated(s.register(b), mark), s.flexible(a)]


def _add_pairs(s: Selector, value: Value, a: Value, b: Value) -> Words:
    subtracts = value.op == "sub"
    for x, y in () if subtracts else ((a, b), (b, a)):
        if (x.op in ("shl", "sext") or s.is_private(x, value)) and (product := _wide_product(s, x)):
            return _wide(s, *product, s.words(y))
        if x.op == "mul" and s.is_private(x, value):
            return _full_product(s, x.args[0], x.args[1], s.words(y))
    result, carry = Reg(), Reg("P")
    for x, y in () if subtracts else ((a, b), (b, a)):
        if (count := _shift_count(x)) and count < 32 and s.is_private(x, value):
            (low, high), (base_low, base_high) = s.words(x.args[0]), s.words(y)
            index = s.register(low)
            s.emit("LEA", [(result,), (carry,)], index, s.not_banked(base_low), hex(count))
            upper = s.not_banked(base_high), s.register(high), hex(count), carry
            return result, s.compute("LEA.HI.X", index, *upper)
    (a_low, a_high), (b_low, b_high) = s.words(a), s.words(b)
    if b_low == 0:
        return a_low, _sum(s, [(a_high, False), (b_high, subtracts)])
    s.emit("IADD3", [(result,), (carry,)], *_sides(s, a_low, b_low, "-" * subtracts), "RZ")
    highs = _sides(s, a_high, b_high, "~" * subtracts)
    return result, s.compute("IADD3.X", *highs, "RZ", carry, "!PT")


@selects("add", "sub")
def add(s: Selector, value: Value, a: Value, b: Value) -> Words:
    if value.bits not in (32, 64):
        raise Refusal(value.site)
    return (_add_words(s, value, a, b),) if value.bits == 32 else _add_pairs(s, value, a, b)


@selects("mul")
def multiply(s: Selector, value: Value, a: Value, b: Value) -> Words:
    if value.bits == 32:
        return (_multiply_add(s, s.word(a), s.word(b), 0),)
    if value.bits != 64:
        raise Refusal(value.site)
    if product := _wide_product(s, value):
        return _wide(s, *product, (0, 0))
    return _full_product(s, a, b, (0, 0))


def _shift_left_by(s: Selector, words: Words, count: int) -> Words:
    whole, part = divmod(count, 32)
    padded = (0,) * (whole + 1) + words
    result: list[Word] = []
    for low, high in pairwise(padded[: len(words) + 1]):
        if part and low != 0:
            result.append(funnel(s, "SHF.L.W.U32.HI", low, part, high))
        else:
            result.append(_multiply_add(s, high, 1 << part, 0) if part else high)
    return tuple(result)


def _shift_right_by(s: Selector, words: Words, count: int, is_signed: bool) -> Words:
    whole, part = divmod(count, 32)
    kept, result = words[whole:], []
    for at, word in enumerate(kept, 1):
        if at < len(kept) and kept[at] != 0:
            result.append(funnel(s, "SHF.R.W.U32", word, part, kept[at]) if part else word)
        else:
            name = "SHF.R.S32.HI" if is_signed and at == len(kept) else "SHF.R.U32.HI"
            result.append(funnel(s, name, 0, part, word) if part and word != 0 else word)
    return (*result, *[_sign(s, words[-1]) if is_signed and whole else 0] * whole)


@selects("shl", "lshr", "ashr")
def shift(s: Selector, value: Value, a: Value, b: Value) -> Words:
    words, is_left, sign = s.words(a), value.op == "shl", "S" if value.op == "ashr" else "U"
    if b.known is not None:
        known = b.known % value.bits
        if is_left:
            return _shift_left_by(s, words, known)
        return _shift_right_by(s, words, known, sign == "S")
    count = s.word(b)
    if value.bits == 32:
        if is_left:
            return (funnel(s, "SHF.L.W.U32", words[0], count, 0),)
        return (funnel(s, f"SHF.R.W.{sign}32.HI", 0, count, words[0]),)
    if value.bits != 64:
        raise Refusal(value.site)
    (low, high), count = words, bitwise(s, "and", count, 63) if b.ceiling > 63 else count
    if is_left:
        return funnel(s, "SHF.L.U32", low, count, 0), funnel(s, "SHF.L.U64.HI", low, count, high)
    return (
        funnel(s, f"SHF.R.{sign}64", low, count, high),
        funnel(s, f"SHF.R.{sign}32.HI", 0, count, high),
    )


@selects("umin", "umax", "smin", "smax")
def extreme(s: Selector, value: Value, a: Value, b: Value) -> Words:
    x, y = sorted((s.word(a), s.word(b)), key=lambda word: not is_register(word))
    name = "VIMNMX.U32" if value.op[0] == "u" else "VIMNMX"
    return (s.compute(name, s.register(x), s.flexible(y), "PT" if "min" in value.op else "!PT"),)
