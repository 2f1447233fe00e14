"""The operands of an instruction."""

import re

from lanewise.ptx.declarations import require
from lanewise.ptx.diagnostics import quoted
from lanewise.ptx.expressions import constant, integer
from lanewise.ptx.scopes import Names
from lanewise.ptx.specials import SPECIALS
from lanewise.ptx.syntax import (
    Address,
    Arguments,
    Function,
    Immediate,
    Label,
    Module,
    Negated,
    Operand,
    Pair,
    Register,
    Selected,
    Sink,
    Special,
    Symbol,
    Variable,
    Vector,
)
from lanewise.ptx.tokens import NAME, Tokens, is_name
from lanewise.ptx.types import BITS, holds

_SIMPLE_ADDRESS = re.compile(rf"\[({NAME})(?:\+(0|-?[1-9]\d{{0,17}}))?\]", re.ASCII)
_SIMPLE_CONSTANT = re.compile(r"0|-?[1-9][0-9]{0,17}|0(f[0-9A-F]{8}|d[0-9A-F]{16})")
_PIECE = re.compile(r"(?:[^,{}]|\{[^{}]*+\})++|[{}]")
_COMPONENTS = dict(zip("xyzwrgba", "xyzwxyzw", strict=True))


class OperandParser:
    def __init__(self, tokens: Tokens, module: Module, names: Names) -> None:
        self.tokens, self.module, self.names = tokens, module, names
        # The opcodes, modifiers and operands of what must run before the instruction just read.
        self.preparation: list[tuple[str, tuple[str, ...], tuple[Operand, ...]]] = []

    def quickly(self, text: str, position: int) -> list[Operand] | None:
        """Read what compilers write without tokenising it. None leaves the text to `operands`."""
        seen = self.names.seen
        operands = []
        if "{" in text:
            pieces = _PIECE.findall(text)
            if ",".join(pieces) != text:
                return None
        else:
            pieces = text.split(",")
        for piece in pieces:
            piece = piece.strip()
            operand = seen.get(piece) or self._simple(piece, position)
            if operand is None:
                return None
            operands.append(operand)
        return operands

    def _simple(self, text: str, position: int) -> Operand | None:
        names = self.names
        if text[:1] not in "[{-0123456789":
            found = names.find(text, position)
            if type(found) is Register:
                names.seen[text] = found
                return found
        elif text[:1] == "[":
            if match := _SIMPLE_ADDRESS.fullmatch(text):
                base = names.seen.get(match[1]) or names.find(match[1], position)
                if isinstance(base, Register | Variable):
                    return Address(base, int(match[2] or 0))
        elif text[:1] == "{" and text[-1] == "}" and text.count("{") == 1:
            items = self.quickly(text[1:-1], position)
            return Vector(tuple(items)) if items else None
        elif match := _SIMPLE_CONSTANT.fullmatch(text):
            bits = 4 * len(text[2:])
            value = Immediate(int(text[2:], 16), bits) if match[1] else Immediate(int(text))
            names.seen[text] = value
            return value
        return None

    def operands(self, is_call: bool) -> list[tuple[Operand, int, int]]:
        """[operand ("," operand)*] ";", each with where it starts and ends."""
        tokens = self.tokens

        def located() -> tuple[Operand, int, int]:
            start = tokens.start
            if is_call and tokens.token == "(":
                operand: Operand = Arguments(tuple(tokens.enclosed("(", self._term, ")")))
            else:
                operand = self._operand()
            return operand, start, tokens.previous_end

        self.preparation = []
        found = [] if tokens.token == ";" else tokens.separated(located)
        if tokens.token != ";":
            raise tokens.expected("`,` or `;`")
        return found

    def _operand(self) -> Operand:
        """(address | vector | term) ["|" term]"""
        tokens = self.tokens
        if tokens.token == "[":
            return self._address()
        first = self._vector() if tokens.token == "{" else self._term()
        return Pair(first, self._term()) if tokens.accept("|") else first

    def _vector(self) -> Vector:
        """ "{" term,* "}" """
        return Vector(tuple(self.tokens.enclosed("{", self._term, "}")))

    def _address(self) -> Address:
        """ "[" (name [offset] | integer) ("," (vector | term))* "]" [".unified"]"""
        tokens = self.tokens
        tokens.take()
        base = None
        if is_name(tokens.token) and tokens.token != "WARP_SZ":
            start, name = tokens.start, tokens.take()
            found = self.names.find(name, start)
            if found is None:
                raise self.names.undeclared(name, start)
            if isinstance(found, Function | Label):
                raise tokens.problem_since(start, f"{quoted(name)} is not a register or variable")
            base = found
        offset = integer(tokens) if base is None else self._offset()
        rest = []
        while tokens.accept(","):
            rest.append(self._vector() if tokens.token == "{" else self._term())
        tokens.expect("]")
        tokens.accept(".unified")  # only a promise about the variable that the address is in
        return Address(base, offset, tuple(rest))

    def _term(self) -> Operand:
        """ "_" | ["!" | "-"] named | constant"""
        tokens = self.tokens
        start = tokens.start
        if tokens.accept("_"):
            return Sink()
        sign = tokens.take() if tokens.token in ("!", "-") else ""
        if is_name(tokens.token) and tokens.token != "WARP_SZ":
            named = self._named()
            is_predicate = isinstance(named, Register) and named.type == "pred"
            if sign and is_predicate != (sign == "!"):
                raise tokens.problem_since(start, f"`{sign}` does not apply to this operand")
            return Negated(named) if sign else named
        if sign:
            tokens.move_to(start)
        elif tokens.token in ("", ",", ";"):
            raise tokens.expected("an operand")
        value = constant(tokens)
        self.names.seen[tokens.text[start : tokens.previous_end]] = value
        return value

    def _named(self) -> Operand:
        """register [selector] | special | label | symbol [offset | "[" index "]"]"""
        tokens = self.tokens
        start, name = tokens.start, tokens.take()
        found = self.names.find(name, start)
        if found is None:
            return self._special(name, start)
        if isinstance(found, Label):
            return found
        if isinstance(found, Register):
            return self._selected(found) if tokens.token.startswith(".") else found
        if isinstance(found, Variable) and found.dimensions and tokens.token == "[":
            return self._element(found)
        return Symbol(found, self._offset())

    def _offset(self) -> int:
        """["+" integer]"""
        if self.tokens.token == "-":
            raise self.tokens.problem("an offset starts with `+`", "write `+-4` for minus four")
        return integer(self.tokens) if self.tokens.accept("+") else 0

    def _element(self, array: Variable) -> Address:
        """ "[" (integer | register [offset]) "]", counting in elements."""
        tokens = self.tokens
        tokens.take()
        stride = array.vector * BITS[array.type] // 8
        start = tokens.start
        if is_name(tokens.token) and tokens.token != "WARP_SZ":
            index = self.names.find(tokens.take(), start)
            if not isinstance(index, Register) or not holds(index.type, "s32", wider=True):
                raise tokens.problem_since(start, "an index is a constant or an integer register")
            element = Address(self._scale(array, index, stride), self._offset() * stride)
        else:
            element = Address(array, integer(tokens) * stride)
        if not -(2**63) <= element.offset < 2**64:
            raise tokens.problem_since(start, "this offset does not fit in 64 bits")
        tokens.expect("]")
        return element

    def _scale(self, array: Variable, index: Register, stride: int) -> Register:
        """Ask for instructions that put the address of `array[index]` in a new register."""
        address = Register("%element", "b64")
        product = ("lo", "s64") if BITS[index.type] == 64 else ("wide", "s32")
        self.preparation += [
            ("mov", ("u64",), (address, Symbol(array))),
            ("mad", product, (address, index, Immediate(stride), address)),
        ]
        return address

    def _selected(self, register: Register) -> Selected:
        tokens = self.tokens
        selector = tokens.token[1:]
        if register.vector > 1:
            selector = _COMPONENTS.get(selector, "?")
            if selector not in "xyzw"[: register.vector]:
                raise tokens.problem(f"{quoted(register.name)} has no {quoted(tokens.token)}")
        tokens.take()
        return Selected(register, selector)

    def _special(self, name: str, start: int) -> Special:
        tokens = self.tokens
        if name[0] != "%" or name[1:] not in SPECIALS:
            raise self.names.undeclared(name, start)
        if tokens.token.startswith("."):
            selector = tokens.take()[1:]
            name += "." + _COMPONENTS.get(selector, selector)
            if name[1:] not in SPECIALS:
                raise tokens.problem_since(start, f"there is no special register {quoted(name)}")
        require(self.module, SPECIALS[name[1:]].need, name, start, tokens.previous_end)
        return Special(name[1:])
