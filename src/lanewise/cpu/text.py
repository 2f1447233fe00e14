"""Writes one LLVM function as text, which is several times quicker than building it in objects."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple

from lanewise.ssa.ir import signed
from lanewise.ssa.routines import Routine

_RARELY = ', !prof !{!"branch_weights", i32 1, i32 1000000}'


class Variable(NamedTuple):
    """A stack slot that LLVM turns into registers."""

    address: str
    type: str


def vector_type(lanes: int, element: str) -> str:
    """0 lanes make a scalar."""
    return f"<{lanes} x {element}>" if lanes else element


def literal(numbers: Iterable[object], element: str) -> str:
    return "<" + ", ".join(f"{element} {number}" for number in numbers) + ">"


class Hole:
    """A place in the text to be filled later."""

    def __init__(self) -> None:
        self.lines: list[str | Hole] = []
        self.known: dict[Hashable, str] = {}

    def text(self) -> Iterator[str]:
        for line in self.lines:
            if isinstance(line, str):
                yield line
            else:
                yield from line.text()


class Unit:
    """An LLVM module."""

    def __init__(self) -> None:
        self.numbers = count()
        self.definitions: dict[str, None] = {}
        self._shared: dict[tuple[str, str], str] = {}
        self.routines: dict[str, Routine] = {}  # that it calls, by symbol
        self.sites = [""]  # the places that the code can name when it fails

    def name(self, prefix: str) -> str:
        return f"{prefix}{next(self.numbers)}"

    def define(self, text: str) -> None:
        """Adds a declaration or a definition, unless it is there already."""
        self.definitions[text] = None

    def record(self, kind: Any, fields: Mapping[str, int | str], rest: Iterable[int] = ()) -> str:
        """A constant Structure of 64-bit fields, with more words after it."""
        words = [*(fields[field[0].lstrip("_")] for field in kind._fields_), *rest]
        items = ", ".join(
            f"i64 {w if isinstance(w, str) else signed(w % 2**64, 64)}" for w in words
        )
        return self.share("", f" = private constant [{len(words)} x i64] [{items}]")

    def share(self, before: str, after: str) -> str:
        """Names the definition that has this text around its name, and adds it if it is new."""
        if (before, after) not in self._shared:
            name = self._shared[before, after] = self.name("@shared")
            self.define(before + name + after)
        return self._shared[before, after]


class Writer:
    def __init__(self, unit: Unit) -> None:
        self.unit, self.name, self._numbers = unit, unit.name, unit.numbers
        self._body = Hole()
        self.lines = self._body.lines
        self.known: dict[Hashable, str] = {}  # what has been computed on every path to here
        self.label = self.last_label = "entry"
        self.prologue = self.hole()

    def finish(self, signature: str, ending: str) -> None:
        body = "\n".join(self._body.text())
        # LLVM would not align the stack for spilled vectors, which then straddle cache lines.
        aligned = "alignstack(64) " * ("= shufflevector" in body or "load <" in body)
        self.unit.define(f"define {signature} {aligned}nounwind {{\nentry:\n{body}\n{ending}\n}}")

    def do(self, instruction: str) -> None:
        self.lines.append(instruction)

    def let(self, instruction: str) -> str:
        name = f"%v{next(self._numbers)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def pure(self, instruction: str) -> str:
        name = self.known.get(instruction)
        if name is None:
            name = self.known[instruction] = self.let(instruction)
        return name

    def intrinsic(self, name: str, result: str, *arguments: tuple[str, str]) -> str:
        """The text of a call. LLVM declares intrinsics, and completes their names, by itself."""
        return f"call {result} @llvm.{name}({', '.join(f'{t} {a}' for t, a in arguments)})"

    def hole(self) -> Hole:
        hole = Hole()
        self.lines.append(hole)
        return hole

    @contextmanager
    def into(self, hole: Hole) -> Iterator[None]:
        """Writes straight-line code at an earlier place."""
        outer = self.lines, self.known
        self.lines, self.known = hole.lines, hole.known
        yield
        self.lines, self.known = outer

    @contextmanager
    def apart(self) -> Iterator[Hole]:
        """Writes the body of another function, which may still name this one's values."""
        outer, body = (self.prologue, self.label), Hole()
        with self.into(body):
            self.prologue, self.label = self.hole(), "entry"
            yield body
        self.prologue, self.label = outer

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Code that later code cannot rely on having run."""
        size = len(self.known)
        yield
        for _ in range(len(self.known) - size):
            self.known.popitem()

    def start(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.label = label

    def enter(self, label: str) -> None:
        self.do(f"br label %{label}")
        self.start(label)

    def branch(self, condition: str, taken: str, otherwise: str, rare: bool = False) -> None:
        self.do(f"br i1 {condition}, label %{taken}, label %{otherwise}{_RARELY if rare else ''}")

    def switch(self, selector: str, default: str, labels: dict[int, str]) -> None:
        cases = " ".join(f"i32 {number}, label %{label}" for number, label in labels.items())
        self.do(f"switch i32 {selector}, label %{default} [{cases}]")

    @contextmanager
    def when(self, condition: str, rare: bool = False) -> Iterator[str]:
        """Gives the label from which the body is skipped, for a phi."""
        body, after, origin = self.name("then"), self.name("after"), self.label
        self.branch(condition, body, after, rare)
        self.start(body)
        with self.scope():
            yield origin
        self.last_label = self.label
        self.enter(after)

    def merge(self, type_: str, origin: str, skipped: str, taken: str) -> str:
        """Right after a `when`: one value if the body was skipped, and another if it ran."""
        return self.let(f"phi {type_} [{skipped}, %{origin}], [{taken}, %{self.last_label}]")

    def either(self, condition: str, rare: bool = False) -> Iterator[bool]:
        """`for taken in either(...)` writes both arms of a branch."""
        arms, after = {True: self.name("then"), False: self.name("else")}, self.name("after")
        self.branch(condition, arms[True], arms[False], rare)
        for taken, label in arms.items():
            self.start(label)
            with self.scope():
                yield taken
            self.do(f"br label %{after}")
        self.start(after)

    @contextmanager
    def loop(self) -> Iterator[list[str]]:
        """A loop tested at the bottom. The body appends the condition to go round again."""
        head, after, again = self.name("loop"), self.name("after"), list[str]()
        self.enter(head)
        with self.scope():
            yield again
        self.branch(again[0], head, after)
        self.start(after)

    def storage(self, type_: str) -> str:
        with self.into(self.prologue):
            return self.let(f"alloca {type_}")

    def variable(self, type_: str, initial: str | None = None) -> Variable:
        variable = Variable(self.storage(type_), type_)
        if initial is not None:
            self.write(variable, initial)
        return variable

    def read(self, variable: Variable) -> str:
        return self.let(f"load {variable.type}, ptr {variable.address}")

    def write(self, variable: Variable, value: str) -> None:
        self.do(f"store {variable.type} {value}, ptr {variable.address}")

    def offset(self, pointer: str, bytes_: object, type_: str = "i64") -> str:
        return (
            self.pure(f"getelementptr i8, ptr {pointer}, {type_} {bytes_}") if bytes_ else pointer
        )

    def shuffle(self, lanes: int, element: str, a: str, b: str, picks: Iterable[object]) -> str:
        order, type_ = list(picks), vector_type(lanes, element)
        pattern = f"<{len(order)} x i32> {literal(order, 'i32')}"
        return self.pure(f"shufflevector {type_} {a}, {type_} {b}, {pattern}")

    def splat(self, lanes: int, element: str, scalar: str) -> str:
        if scalar[0] != "%":
            return f"splat ({element} {scalar})"
        type_ = vector_type(lanes, element)
        first = self.pure(f"insertelement {type_} poison, {element} {scalar}, i32 0")
        pattern = f"<{lanes} x i32> zeroinitializer"
        return self.pure(f"shufflevector {type_} {first}, {type_} poison, {pattern}")

    def concatenate(self, lanes: int, element: str, parts: list[str]) -> str:
        """Joins a power of two of vectors, of `lanes` each."""
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [self.shuffle(lanes, element, a, b, range(2 * lanes)) for a, b in pairs]
            lanes *= 2
        return parts[0]
