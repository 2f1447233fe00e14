"""One form of an instruction: the single description that both decodes and encodes it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from operator import or_
from typing import NamedTuple, TypeVar

from lanewise.sass import floats
from lanewise.sass.syntax import (
    PT,
    Instruction,
    Operand,
    SassError,
    Value,
    format_operand,
    padded_values,
    padding,
)
from lanewise.sass.words import CONTROL, GUARD, GUARD_NEGATED, WORD_SIZE, Bits

_Key = TypeVar("_Key")
_Fact = TypeVar("_Fact")
_REMEMBERED = 4096
_GUARDS = [GUARD.put(number) for number in range(PT + 1)]
_WHOLE_WORD = (1 << 8 * WORD_SIZE) - 1


def remember(memory: dict[_Key, _Fact], key: _Key, fact: _Fact) -> _Fact:
    """For a cache that its reader looks into itself, which is quicker than calling one."""
    if len(memory) >= _REMEMBERED:
        memory.clear()
    memory[key] = fact
    return fact


class Pattern(NamedTuple):
    """Some bits of a word, and their values."""

    mask: int = 0
    value: int = 0

    def joined(self, bits: Bits, value: int) -> Pattern | None:
        """None if those bits have other values already: two fields may share bits."""
        placed = bits.put(value)
        if (placed ^ self.value) & self.mask & bits.mask:
            return None
        return Pattern(self.mask | bits.mask, self.value | placed)


_NO_BITS = Pattern()


class Choice(NamedTuple):
    """Bits that choose a piece of text. A value with no text is no part of the form."""

    bits: Bits
    texts: dict[int, str]


class Number(NamedTuple):
    """Bits that hold a register's number or an immediate."""

    letter: str
    bits: Bits
    shift: int = 0  # low bits that are not stored
    bias: int = 0  # added to what is stored
    inverted: bool = False
    signed: bool = False
    relative: bool = False  # counts from the next instruction

    def decode(self, word: int, address: int) -> int:
        value = self.bits.get(~word if self.inverted else word)
        if self.signed and value >> len(self.bits) - 1:
            value -= 1 << len(self.bits)
        value = (value << self.shift) + self.bias
        return value + address + WORD_SIZE if self.relative else value

    def encode(self, value: Value, address: int) -> int | None:
        if isinstance(value, float) and self.letter in floats.WIDTHS:
            return floats.to_bits(value, self.letter)
        if isinstance(value, str) or value % 1 != 0:
            return None
        whole = int(value) - (address + WORD_SIZE if self.relative else 0) - self.bias
        stored, size = whole >> self.shift, 1 << (width := len(self.bits))
        # A full 32-bit immediate is a bit pattern, and may be written with either sign.
        is_pattern = width == 32 and not self.relative
        least = -size // 2 if self.signed or is_pattern else 0
        end = size // 2 if self.signed and not is_pattern else size
        if stored << self.shift != whole or not least <= stored < end:
            return None
        return (~stored if self.inverted else stored) % size


class OperandForm:
    def __init__(
        self,
        kind: str,
        numbers: tuple[Number, ...],
        prefix: tuple[Choice, ...] = (),
        suffix: tuple[Choice, ...] = (),
    ) -> None:
        self.kind, self.numbers, self.prefix, self.suffix = kind, numbers, prefix, suffix
        self.fields: tuple[Number | Choice, ...] = (*prefix, *numbers, *suffix)
        self.mask = reduce(or_, [field.bits.mask for field in self.fields], 0)
        self.is_relative = any(number.relative for number in numbers)
        # Few operands make most code, so each one's bits are worked out once.
        self.encodings: dict[Operand, Pattern] = {}
        self.decode = lru_cache(_REMEMBERED)(self._decode)

    def _decode(self, word: int, address: int) -> Operand:
        values = tuple(number.decode(word, address) for number in self.numbers)
        return Operand(self.kind, values, _text(self.prefix, word), _text(self.suffix, word))

    def learn(self, operand: Operand, address: int) -> Pattern | None:
        """Its bits, if no other field has a say in them."""
        found = self.encode(operand, address, _NO_BITS)
        if found and not self.is_relative and operand.kind != "F":  # 0.0 and -0.0 are equal as keys
            remember(self.encodings, operand, found)
        return found

    def encode(self, operand: Operand, address: int, known: Pattern) -> Pattern | None:
        values = operand.values if operand.kind == self.kind else self._own_values(operand)
        if values is None:
            return None
        for number, value in zip(self.numbers, values, strict=True):
            stored = number.encode(value, address)
            if stored is None or (joined := known.joined(number.bits, stored)) is None:
                return None
            known = joined
        if not (self.prefix or self.suffix or operand.prefix or operand.suffix):
            return known
        for with_prefix in _spellings(self.prefix, operand.prefix, known):
            for with_suffix in _spellings(self.suffix, operand.suffix, with_prefix):
                return with_suffix
        return None

    def _own_values(self, operand: Operand) -> tuple[Value, ...] | None:
        """None if it has a register or an offset where this form leaves one out."""
        _, at, lacks_offset = padding(self.kind)
        padded = padded_values(operand)
        values = padded[:-1] if lacks_offset else padded
        values = values if at is None else values[:at] + values[at + 1 :]
        return values if padded_values(Operand(self.kind, values)) == padded else None


class Mismatch(SassError):
    """An instruction that is not of some form. The best complaint is the one that got furthest."""

    def __init__(self, message: str, progress: int) -> None:
        super().__init__(message)
        self.progress = progress


class Form:
    def __init__(
        self,
        opcode: str,
        modifiers: Sequence[Choice],
        operands: Sequence[OperandForm],
        guard: str,  # the file of the guard predicate, or "" if there can be none
        fixed: int,
        hidden: Bits,
        exceptions: Sequence[Pattern] = (),  # words that print otherwise, and have other forms
    ) -> None:
        self.opcode = opcode
        self.modifiers = tuple(modifiers)
        self.operands = tuple(operands)
        self.guard = guard
        self.hidden = hidden
        self.exceptions = tuple(exceptions)
        free = CONTROL.mask | hidden.mask | (GUARD.mask | GUARD_NEGATED.mask if guard else 0)
        masks = [operand.mask for operand in operands]
        free |= reduce(or_, [*masks, *[choice.bits.mask for choice in modifiers]], 0)
        self.fixed = Pattern(_WHOLE_WORD & ~free, fixed & ~free)
        self.is_relative = any(operand.is_relative for operand in operands)
        self._spelled = lru_cache(_REMEMBERED)(self._spell)

    def _spell(self, modifiers: str) -> list[Pattern]:
        return list(_spellings(self.modifiers, modifiers, _NO_BITS))

    def decode(self, word: int, address: int) -> Instruction | None:
        if word & self.fixed.mask != self.fixed.value:
            return None
        if any(word & mask == value for mask, value in self.exceptions):
            return None
        try:
            return self.read(word, address)
        except KeyError:  # a choice has no text for its value
            return None

    def read(self, word: int, address: int) -> Instruction:
        """Decodes a word that is known to be of this form."""
        modifiers = _text(self.modifiers, word)
        address *= self.is_relative
        operands = tuple([each.decode(word & each.mask, address) for each in self.operands])
        guard, predicate, negation = None, GUARD.get(word), "!" * GUARD_NEGATED.get(word)
        if self.guard and (predicate != PT or negation):
            guard = Operand(self.guard, (predicate,), negation)
        hidden = self.hidden.get(word) if self.hidden else None
        return Instruction(self.opcode, modifiers, operands, guard, hidden)

    def encode(self, instruction: Instruction, address: int) -> int:
        """The word of an instruction that has this form's shape, less its control fields."""
        word = self.fixed.value | self._encode_guard(instruction)
        wrong = -1
        for mask, value in self._spelled(instruction.modifiers):
            for index, operand in enumerate(instruction.operands):
                form = self.operands[index]
                own = form.encodings.get(operand) or form.learn(operand, address)
                if own and own.mask & mask and (own.value ^ value) & own.mask & mask:
                    own = form.encode(operand, address, Pattern(mask, value))
                if not own:
                    wrong = index
                    break
                mask |= own.mask
                value |= own.value
            else:
                return word | value | self._encode_hidden(instruction)
        if wrong < 0:
            raise Mismatch(f"`{self.opcode}{instruction.modifiers}` has no such modifiers", 0)
        text = format_operand(instruction.operands[wrong]).strip()
        raise Mismatch(f"operand {wrong + 1} of this `{self.opcode}` cannot be `{text}`", wrong + 1)

    def _encode_guard(self, instruction: Instruction) -> int:
        guard = instruction.guard
        if guard is None:
            return _GUARDS[PT] if self.guard else 0
        if guard.kind != self.guard or int(guard.values[0]) > PT:
            raise Mismatch(f"`{format_operand(guard)}` cannot guard `{self.opcode}`", 0)
        return _GUARDS[int(guard.values[0])] | GUARD_NEGATED.mask * bool(guard.prefix)

    def _encode_hidden(self, instruction: Instruction) -> int:
        value, last = instruction.hidden, len(self.operands) + 1
        if value is None and not self.hidden.mask:
            return 0
        if value is None:
            raise Mismatch(f"this `{self.opcode}` needs `hidden=` for bits {self.hidden}", last)
        if not self.hidden or value >> len(self.hidden):
            raise Mismatch(f"this `{self.opcode}` has no room for `hidden={value}`", last)
        return self.hidden.put(value)


def _text(choices: tuple[Choice, ...], word: int) -> str:
    text = ""
    for bits, texts in choices:
        text += texts[bits.get(word)]
    return text


def _spellings(choices: tuple[Choice, ...], text: str, known: Pattern) -> Iterator[Pattern]:
    """Each way for the choices to spell the text."""
    if not choices:
        if not text:
            yield known
        return
    bits, texts = choices[0]
    for value, piece in texts.items():
        if text.startswith(piece) and (joined := known.joined(bits, value)):
            yield from _spellings(choices[1:], text[len(piece) :], joined)
