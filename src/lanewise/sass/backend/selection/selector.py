"""The state of instruction selection, and the rules of what may be an operand.

A value becomes a tuple of words, lowest first. A word need not be in a register, so constants,
truncations and packings cost no instruction.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain, count
from sys import intern
from typing import NamedTuple, TypeVar

from lanewise.sass.backend.machine import IDENTITY, STACK, Block, Code, Op, Order, Reg, Vector
from lanewise.sass.backend.native import SHARED_BASE, STACK_POINTER
from lanewise.sass.backend.target import BLOCK_BASE, STAGING, Refusal, Target
from lanewise.ssa.graph import uses
from lanewise.ssa.ir import Function, Site, Value, signed

WORD = 0xFFFFFFFF
_FIRST_UNIFORM = 4
_MOST_HOISTED = 12  # constants that a loop nest keeps in registers
_CONSTANT_LIFE = 48  # instructions, after which a constant is loaded again


class Bank(NamedTuple):
    number: int
    offset: int

    def __str__(self) -> str:
        return f"c[{self.number:#x}][{self.offset:#x}]"


class Uniform(NamedTuple):
    number: int

    def __str__(self) -> str:
        return f"UR{self.number}"


class Not(NamedTuple):
    predicate: Reg


Word = Reg | int | Bank | Uniform | Not
Words = tuple[Word, ...]


class Operand:
    __slots__ = ("regs", "text")

    def __init__(self, text: str, regs: Vector = ()) -> None:
        self.text, self.regs = text, regs


_ZERO, _TRUE, _FALSE = Operand("RZ"), Operand("PT"), Operand("!PT")
Part = str | Reg | Operand  # of an instruction
Rule = Callable[..., Words | None]  # takes the selector, the value and its arguments
_Rule = TypeVar("_Rule", bound=Rule)
RULES: dict[str, Rule] = {}


def selects(*ops: str) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        RULES.update(dict.fromkeys(ops, rule))
        return rule

    return register


def negate(word: Word) -> Word:
    if isinstance(word, Not):
        return word.predicate
    return Not(word) if isinstance(word, Reg) else int(not word)


def is_register(word: Word) -> bool:
    return isinstance(word, Reg) or word == 0


def decorated(operand: Operand, before: str, after: str = "") -> Operand:
    return Operand(before + operand.text + after, operand.regs) if before or after else operand


def loading(word: Word) -> str:
    return "MOV {}, " + (hex(word) if isinstance(word, int) else str(word))


def uniform_loading(number: int, word: Word) -> str:
    name = "ULDC" if isinstance(word, Bank) else "UMOV"
    return f"{name} UR{number}, {hex(word) if isinstance(word, int) else word}"


@lru_cache(1 << 12)
def _immediate(word: int, is_float: bool) -> Operand:
    return Operand(hex(word if is_float else signed(word, 32))) if word else _ZERO


def _is_bank_pair(words: Words) -> bool:
    first = words[0]
    if not isinstance(first, Bank) or first.offset % 8:
        return False
    return words[1:] == (Bank(first.number, first.offset + 4),)


def _instruction(
    name: str, defs: list[Vector], parts: Sequence[Part], order: Order = Order.FREE
) -> Op:
    texts, used = ["{}"] * len(defs), []
    for part in parts:
        if isinstance(part, Operand):
            texts.append(part.text)
            if part.regs:
                used.append(part.regs)
        elif isinstance(part, str):
            texts.append(part)
        else:
            texts.append("{}")
            used.append((part,))
    return Op(intern(f"{name} {', '.join(texts)}"), defs, used, order)


def _fixed_words(value: Value) -> Words:
    """Of a value that no instruction makes."""
    if value.op == "const":
        return tuple([value.attr >> shift & WORD for shift in range(0, value.bits, 32)])
    if value.op == "bank":
        number, offset = value.attr
        return tuple(Bank(number, offset + at) for at in range(0, value.bits // 8, 4))
    if value is SHARED_BASE:
        return (Uniform(BLOCK_BASE),)
    if value is STACK_POINTER:
        return (STACK,)
    raise Refusal(value.site)


class Selector:
    def __init__(self, function: Function, target: Target, awaits_products: bool) -> None:
        self.target, self.code, self.awaits_products = target, Code(), awaits_products
        self.block = Block(0)
        self.preheader: Block | None = None  # of the outermost loop around the block
        self.guard: Word = 1
        self.site: Site | None = None
        self.results: dict[Value, Words] = {}
        self.makers: dict[Word, Op] = {}
        self.tables: dict[Word, tuple[Words, int]] = {}  # inputs and truth table of each LOP3
        self.use_counts = Counter(chain.from_iterable(map(uses, function.blocks)))
        self.parts: dict[Value, set[int]] = defaultdict(set)  # of several results, those in use
        for value in function.values():
            if value.op == "part":
                self.parts[value.args[0]].add(value.attr)
            elif value.op == "call":
                self.code.has_calls = True
        self.factors: dict[Op, list[Reg]] = {}  # what each `wgmma` reads as it runs, but its sums
        self.uses_descriptor = False
        self._uniforms: dict[Words, int] = {}
        self._next_uniform = _FIRST_UNIFORM
        self._recent: dict[Words, tuple[Vector, int]] = {}
        self._hoisted: dict[Block, dict[Words, Vector]] = {}

    def move_to(self, block: Block, preheader: Block | None) -> None:
        self.block, self.preheader, self._recent = block, preheader, {}

    def words(self, value: Value) -> Words:
        if (known := self.results.get(value)) is None:
            known = self.results[value] = _fixed_words(value)
        return known

    def word(self, value: Value) -> Word:
        return (self.results.get(value) or self.words(value))[0]

    def held(self, bits: int, words: Words) -> Value:
        """A value that stands for words which are already chosen."""
        value = Value("held", bits, [])
        self.results[value] = words
        return value

    def is_private(self, value: Value, user: Value) -> bool:
        """Whether fusing the value into its user makes its own instruction needless."""
        return self.use_counts[value] == 1 and value.block is user.block

    def emit(
        self, name: str, defs: Sequence[Vector], *parts: Part, order: Order = Order.FREE
    ) -> Op:
        """The results are the first operands."""
        return self.append(_instruction(name, list(defs), parts, order))

    def append(self, op: Op) -> Op:
        if self.guard != 1 and op.order is not Order.FREE:
            self.put_guard(op, self.guard)
        op.site = self.site
        self.block.body.append(op)
        if len(op.defs) == 1 and len(op.defs[0]) == 1:
            self.makers[op.defs[0][0]] = op
        return op

    def put_guard(self, op: Op, guard: Word) -> None:
        if isinstance(guard, int):
            guard = self._own_predicate(guard)
        op.guard = "@!" if isinstance(guard, Not) else "@"
        op.uses.append(self.predicate(guard).regs)

    def merge(self, text: str, used: list[Vector], condition: Word, kept: Reg) -> Reg:
        """The instruction's result where the condition holds, and `kept` elsewhere."""
        op = Op(text, [(Reg(),)], [*used, (kept,)])
        op.merges = True
        self.put_guard(op, condition)
        return self.append(op).defs[0][0]

    def compute(self, name: str, *parts: Part, file: str = "R") -> Reg:
        result = Reg(file)
        self.append(_instruction(name, [(result,)], parts))
        return result

    def compute_pair(self, name: str, *parts: Part) -> Vector:
        result = Reg(), Reg()
        self.append(_instruction(name, [result], parts))
        return result

    def predicate(self, word: Word) -> Operand:
        if isinstance(word, Not):
            return Operand("!{}", (word.predicate,))
        return Operand("{}", (word,)) if isinstance(word, Reg) else _TRUE if word else _FALSE

    def _own_predicate(self, word: Word) -> Reg:
        return self.compute("PLOP3.LUT", "PT", self.predicate(word), IDENTITY, file="P")

    def register(self, *words: Word) -> Operand:
        """Consecutive registers that hold these words."""
        if len(words) <= 2:
            first, last = words[0], words[-1]
            if isinstance(first, Reg) and isinstance(last, Reg):
                return Operand("{}", words)  # type: ignore[arg-type]
            if first == last == 0:
                return _ZERO
            return Operand("{}", self._loaded(words))
        return Operand("{}", self.own_registers(words))

    def own_registers(self, words: Sequence[Word], file: str = "R") -> Vector:
        """Even for a zero, or a negated predicate."""
        load = self._load if file == "R" else self._own_predicate
        return tuple(word if isinstance(word, Reg) else load(word) for word in words)

    def _load(self, word: Word) -> Reg:
        reg = Reg()
        reg.recipe = loading(word)
        self.block.body.append(Op(reg.recipe, [(reg,)], []))
        return reg

    def _loaded(self, words: Words) -> Vector:
        is_constant = not isinstance(words[0], Reg) and not isinstance(words[-1], Reg)
        if is_constant and self.preheader is not None and not self.block.is_cold:
            hoisted = self._hoisted.setdefault(self.preheader, {})
            if words not in hoisted and sum(map(len, hoisted)) < _MOST_HOISTED:
                here, self.block = self.block, self.preheader
                hoisted[words] = tuple(map(self._load, words))
                self.block = here
            if words in hoisted:
                return hoisted[words]
        now = len(self.block.body)
        regs, when = self._recent.get(words, ((), 0))
        if not regs or now - when > _CONSTANT_LIFE:
            regs = self.own_registers(words)
        self._recent[words] = regs, now
        return regs

    def uniform(self, words: Words) -> Operand | None:
        """Uniform registers are filled once, on entry, where the warp is sure to be whole."""
        if words not in self._uniforms:
            number = self._next_uniform + self._next_uniform % len(words)
            # The driver's functions do not keep uniform registers.
            if self.code.has_calls or number + len(words) > STAGING:
                return None
            self._uniforms[words], self._next_uniform = number, number + len(words)
            if _is_bank_pair(words):
                self.code.prologue.append(f"ULDC.64 UR{number}, {words[0]}")
            else:
                self.code.prologue += map(uniform_loading, count(number), words)
        return Operand(f"UR{self._uniforms[words]}")

    def flexible(self, *words: Word, is_float: bool = False) -> Operand:
        """For the one operand of an instruction that need not be a register."""
        first, last = words[0], words[-1]
        if len(words) == 1:
            if isinstance(first, Reg):
                return Operand("{}", (first,))
            if isinstance(first, int):
                return _immediate(first, is_float)
        if isinstance(first, Reg) or isinstance(last, Reg) or first == last == 0 or len(words) > 2:
            return self.register(*words)
        if isinstance(first, Uniform) and len(words) == 1:
            return Operand(str(first))
        if isinstance(first, Bank):
            if len(words) == 1 or _is_bank_pair(words):
                return (self.preheader and self.uniform(words)) or Operand(str(first))
        elif isinstance(first, int) and isinstance(last, int):
            if is_float and first == 0:
                return Operand(hex(last))
            if self.preheader and (uniform := self.uniform(words)):
                return uniform
        return self.register(*words)

    def not_banked(self, word: Word) -> Operand:
        """For LEA, which is illegal with a constant operand."""
        return (isinstance(word, Bank) and self.uniform((word,))) or self.register(word)

    def one_flexible(self, first: Word, second: Word) -> tuple[Operand, Operand]:
        if is_register(first):
            return self.register(first), self.flexible(second)
        return self.flexible(first), self.register(second)
