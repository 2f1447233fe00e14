"""Instructions that SSA holds as text. `native.py` explains the letters."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache, lru_cache

from lanewise.sass.backend.machine import Op, Order, Reg, Vector, registers_for
from lanewise.sass.backend.native import PLACES, opcode_of, source_letters
from lanewise.sass.backend.selection.floats import SIGNS, float_operand, is_in_registers
from lanewise.sass.backend.selection.memory import address_operand
from lanewise.sass.backend.selection.selector import Operand, Selector, Words, selects
from lanewise.ssa.ir import Value

_COMMUTATIVE = ("FADD", "FMUL", "FFMA", "FMNMX", "DADD", "DMUL", "DFMA")
_COPY_REACHES = {"s": 1 << 19, "a": 1 << 11}  # of the offsets of LDGSTS


@cache
def _pattern(text: str) -> str:
    """The text ready for its sources to be formatted into it."""
    return PLACES.sub(lambda place: "{{}}" if place[1] == "d" else "{}", text)


@cache
def _with_registers(text: str, count: int) -> str | None:
    letters = source_letters(text)
    is_plain = len(letters) == count and not {"s", "a"} & set(letters)
    return _result_last(_pattern(text).format(*["{}"] * count)) if is_plain else None


@lru_cache(1 << 12)
def _shown(text: str, has_result: bool, *sources: str) -> str:
    shown = _pattern(text).format(*sources)
    return _result_last(shown) if has_result else shown


def _result_last(shown: str) -> str:
    """Where there are several instructions, the last one names the result."""
    if "\n" not in shown:
        return shown
    numbers = iter([*range(1, shown.count("{}")), 0])
    return re.sub(r"\{\}", lambda _: f"{{{next(numbers)}}}", shown)


def _plain_registers(s: Selector, args: Sequence[Value]) -> list[Vector]:
    """The usual case, with nothing to choose: each argument is one register, and has no sign."""
    found: list[Vector] = []
    for arg in args:
        if arg.bits != 32 or arg.op in SIGNS or not isinstance(word := s.word(arg), Reg):
            return []
        found.append((word,))
    return found


def _address(s: Selector, text: str, letter: str, address: Value) -> Operand:
    space = "shared" if letter == "s" else "global"
    if text.startswith("LDGSTS"):
        return address_operand(s, space, address, takes_uniform=False, reach=_COPY_REACHES[letter])
    operand = address_operand(s, space, address)
    if text.startswith("SYNCS") and "UR" not in operand.text:
        return Operand(operand.text.replace("+", "+URZ+"), operand.regs)
    return operand


def from_text(s: Selector, text: str, bits: int, args: Sequence[Value], order: Order) -> Op:
    """Arguments beyond the letters are read, though not shown."""
    simple = _with_registers(text, len(args)) if bits == 32 else None
    if simple and (plain := _plain_registers(s, args)):
        return s.append(Op(simple, [(Reg(),)], plain, order))
    if opcode_of(text) in _COMMUTATIVE and len(args) > 1 and not is_in_registers(s, args[0]):
        args = [args[1], args[0], *args[2:]]
    sources, used, may_bend, is_shuffle = [], [], True, text.startswith("SHFL")
    for arg, letter in zip(args, source_letters(text) + "r" * len(args), strict=False):
        # A shuffle is alone in taking two immediates, and takes no constant.
        bends = letter in "xf" and (arg.op == "const" if is_shuffle else may_bend)
        if letter in "fg":
            operand = float_operand(s, arg, bends)
        elif letter in "sa":
            operand = _address(s, text, letter, arg)
        elif arg.bits == 1:
            operand = s.predicate(s.word(arg))
        else:
            operand = (s.flexible if bends else s.register)(*s.words(arg))
        sources.append(operand.text)
        if operand.regs:
            used.append(operand.regs)
        elif "RZ" not in operand.text:
            may_bend = False
    shown = _shown(text, bool(bits), *sources)
    return s.append(Op(shown, [registers_for(bits)] if bits else [], used, order))


@selects("machine")
def instruction(s: Selector, value: Value, *args: Value) -> Words:
    return from_text(s, value.attr, value.bits, args, Order.FREE).defs[0]
