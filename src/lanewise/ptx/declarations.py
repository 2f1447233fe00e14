"""Declarations of variables and registers, their initialisers, and the heads of functions."""

import math
import posixpath
import re
import struct
from collections.abc import Callable
from typing import NamedTuple

from lanewise.ptx.diagnostics import GAPS, Problem, Report, one_of, quoted, suggestion
from lanewise.ptx.expressions import as_float, constant, integer, literal
from lanewise.ptx.syntax import Function, Immediate, Module, Register, Relocation, Variable
from lanewise.ptx.targets import Need, format_version, need
from lanewise.ptx.tokens import Tokens, is_name
from lanewise.ptx.types import BITS, FLOATS, FUNDAMENTAL, INTEGERS, OPAQUE, SPACES, UNTYPED

LINKAGES = {".extern": "", ".visible": "", ".weak": "3.1", ".common": "5.0/20"}
STORAGE = frozenset({".reg", ".tex", *(f".{space}" for space in SPACES)})

# The most numbers that each takes, whether it is for kernels, and what it needs.
_DIRECTIVES = {
    ".maxnreg": (1, True, "1.3"),
    ".maxntid": (3, True, "1.3"),
    ".reqntid": (3, True, "2.1"),
    ".minnctapersm": (1, True, "2.0"),
    ".maxnctapersm": (1, True, "1.3"),
    ".reqnctapercluster": (3, True, "7.8/90"),
    ".explicitcluster": (0, True, "7.8/90"),
    ".maxclusterrank": (1, True, "7.8/90"),
    ".blocksareclusters": (0, True, "9.0/90"),
    ".noreturn": (0, False, "6.4/30"),
    ".abi_preserve": (1, False, "9.0/80"),
    ".abi_preserve_control": (1, False, "9.0/80"),
}
_EXCLUSIVE = [("maxntid", "reqntid"), ("reqnctapercluster", "maxclusterrank")]
_BYTE_MASKS = {0xFF << 8 * byte: byte for byte in range(8)}
_PLAIN_LIST = re.compile(r"(?:\s*+(?:0|-?[1-9]\d{0,17}+)\s*+(?:,|(?=\})))++(?<!,)\}", re.ASCII)

# Finds what an initialiser names, given the name and its position.
Lookup = Callable[[str, int], Variable | Function]


class Declared(NamedTuple):
    item: Variable | Register
    start: int
    copies: int | None = None  # 5 for `%r<5>`


def require(module: Module, wanted: Need, what: str, start: int, end: int) -> None:
    """Refuse a feature that the module's `.target` or `.version` lacks."""
    if not wanted.allows_target(module.target):
        later = "" if wanted.suffix else " or later"
        message = f"{quoted(what)} needs `.target {wanted.target}`{later}"
        raise Problem(message, start, end, f"this module is for {module.target}")
    if module.version < wanted.version:
        message = f"{quoted(what)} needs `.version {format_version(wanted.version)}` or later"
        raise Problem(message, start, end, f"this module says {format_version(module.version)}")


def pragma(tokens: Tokens) -> tuple[str, ...]:
    """ ".pragma" string ("," string)* ";" """
    tokens.expect(".pragma")
    strings = tokens.separated(tokens.string)
    tokens.expect(";")
    return tuple(strings)


class DeclarationParser:
    def __init__(self, report: Report, tokens: Tokens, module: Module, lookup: Lookup) -> None:
        self.report, self.tokens, self.module, self.lookup = report, tokens, module, lookup

    def take_feature(self, since: str) -> str:
        tokens = self.tokens
        require(self.module, need(since), tokens.token, tokens.start, tokens.end)
        return tokens.take()[1:]

    def linkage(self) -> str | None:
        since = LINKAGES.get(self.tokens.token)
        return None if since is None else self.take_feature(since)

    def file(self) -> None:
        """ ".file" index [folder] name ["," timestamp "," size]"""
        tokens = self.tokens
        tokens.take()
        start = tokens.start
        index, path = literal(tokens, "the file's number"), tokens.string()
        if index in self.module.files:
            raise tokens.problem_since(start, f"there is already a file {index}")
        if tokens.token.startswith('"'):
            path = posixpath.join(path, tokens.string())
        while tokens.accept(","):
            literal(tokens)
        self.module.files[index] = path

    def declaration(self, linkage: str | None) -> list[Declared]:
        """specifiers declarator ("," declarator)* ";" """
        model = self._specifiers(linkage)
        declared = self.tokens.separated(lambda: self._declarator(model))
        if not self.tokens.accept(";"):
            raise self.tokens.expected("`,` or `;`")
        return declared

    def _specifiers(self, linkage: str | None) -> Variable:
        """(space | ".align" n | ".attribute" list | vector | type)+ [".ptr" ...]"""
        tokens = self.tokens
        start = tokens.start
        model = Variable("", "", "", 0, 0, linkage=linkage)
        while (word := tokens.token).startswith("."):
            if word in STORAGE and not model.space:
                model.space = tokens.take()[1:]
            elif word == ".align":
                model.align = max(model.align, self._alignment())
            elif word == ".attribute":
                self._attributes(model)
            elif word in (".v2", ".v4") and model.vector == 1:
                model.vector = int(tokens.take()[2:])
            elif not model.type and (word[1:] in FUNDAMENTAL or word[1:] in OPAQUE):
                model.type = self.take_feature("8.3/70" if word == ".b128" else "")
            elif word == ".ptr" and model.space == "param":
                self.take_feature("2.2")
                space = tokens.take()[1:] if tokens.token[1:] in SPACES else ""
                model.pointee = space, self._alignment() if tokens.token == ".align" else 0
            elif word[1:] in BITS and not model.type:
                hint = f"hold it in a `.b{max(8, BITS[word[1:]])}`"
                raise tokens.problem(f"only instructions can have the type `{word}`", hint)
            else:
                raise tokens.expected("a name" if model.type else "a type such as `.u32`")
        if not model.type or not model.space:
            raise tokens.expected("a type such as `.u32`" if model.space else "a state space")
        if model.space == "tex":  # the old spelling of a texture reference
            model.space, model.type = "global", "texref"
        if complaint := _specifier_fault(model):
            raise tokens.problem_since(start, complaint)
        return model

    def _alignment(self) -> int:
        self.tokens.take()
        start = self.tokens.start
        align = literal(self.tokens, "an alignment")
        if align.bit_count() != 1 or align >= 2**32:
            raise self.tokens.problem_since(start, "an alignment is a 32-bit power of two")
        return align

    def _attributes(self, model: Variable) -> None:
        """ ".attribute" "(" (".managed" | ".unified" "(" n "," n ")"),* ")" """
        tokens = self.tokens

        def attribute() -> None:
            if tokens.token == ".managed":
                model.managed = bool(self.take_feature("4.0/30"))
            elif tokens.token == ".unified":
                self.take_feature("8.0/90")
                model.unified = tuple(tokens.enclosed("(", lambda: literal(tokens), ")"))
            else:
                raise tokens.expected("`.managed` or `.unified`")

        tokens.take()
        tokens.enclosed("(", attribute, ")")

    def _declarator(self, model: Variable, is_parameter: bool = False) -> Declared:
        """name ["<" n ">"] ("[" [n] "]")* ["=" initialiser]"""
        tokens = self.tokens
        start = tokens.start
        name = tokens.take() if is_parameter and tokens.token == "_" else tokens.name()
        copies = None
        if not is_parameter and tokens.accept("<"):
            copies = literal(tokens, "a count")
            tokens.expect(">")
        if model.space == "reg":
            if tokens.token in ("[", "="):
                raise tokens.problem("a register cannot be an array or have an initialiser")
            return Declared(Register(name, model.type, model.vector), start, copies)
        element = BITS[model.type] // 8 * model.vector
        variable = Variable(
            name, model.space, model.type, 0, model.align or element, model.vector,
            self._dimensions(), model.linkage, model.managed,
            pointee=model.pointee, unified=model.unified,
        )  # fmt: skip
        if tokens.token == "=":
            if model.space not in ("global", "const") or model.linkage == "extern" or copies:
                hint = "only a `.global` or `.const` variable that is defined here can have one"
                raise tokens.problem(f"{quoted(name)} cannot have an initialiser", hint)
            tokens.take()
            _Initialiser(self, variable).read()
        variable.size = element * math.prod(length or 0 for length in variable.dimensions)
        if None in variable.dimensions and not is_parameter and model.linkage != "extern":
            hint = "give it a length or an initialiser, or declare it `.extern`"
            raise Problem(f"{quoted(name)} has no length", start, start + len(name), hint)
        if variable.size >= 2**63:
            raise tokens.problem_since(start, f"{quoted(name)} is too large")
        return Declared(variable, start, copies)

    def _dimensions(self) -> tuple[int | None, ...]:
        tokens = self.tokens
        dimensions: list[int | None] = []
        while tokens.accept("["):
            start = tokens.start
            length = 0 if tokens.token == "]" else integer(tokens)
            tokens.expect("]")
            if length < 0 or (dimensions and not length):
                raise tokens.problem_since(start, "the length of this array must be positive")
            if len(dimensions) == 32:
                raise tokens.problem_since(start, "an array can have at most 32 dimensions")
            dimensions.append(length or None)
        return tuple(dimensions)

    def function_head(self, is_kernel: bool, is_prototype: bool = False) -> tuple[Function, int]:
        """[attributes] ["(" results ")"] name ["(" parameters ")"] directive*

        Also gives the position of the name.
        """
        tokens = self.tokens
        function = Function("_", is_kernel)
        if tokens.token == ".attribute":
            self._attributes(attributes := Variable("", "", "", 0, 0))
            function.directives["unified"] = attributes.unified
        if tokens.token == "(" and not is_kernel:
            function.results = tokens.enclosed("(", lambda: self._parameter(False), ")")
        start = tokens.start
        if not (is_prototype and tokens.accept("_")):
            function.name = tokens.name("the function's name")
        if tokens.token == "(":
            function.parameters = tokens.enclosed("(", lambda: self._parameter(is_kernel), ")")
        while tokens.token in _DIRECTIVES or tokens.token == ".pragma":
            if tokens.token == ".pragma":
                function.pragmas += pragma(tokens)
            else:
                self._directive(function)
        if tokens.token.startswith("."):
            raise tokens.expected("`{` or `;`", suggestion(tokens.token, _DIRECTIVES))
        return function, start

    def _parameter(self, of_kernel: bool) -> Variable | Register:
        spaces = [".param"] if of_kernel else [".param", ".reg"]
        if self.tokens.token not in spaces:
            raise self.tokens.expected(one_of(spaces))
        item, start, _ = self._declarator(self._specifiers(None), is_parameter=True)
        if of_kernel and isinstance(item, Variable) and not item.size:
            raise self.tokens.problem_since(start, "a kernel's parameter must have a length")
        return item

    def _directive(self, function: Function) -> None:
        tokens = self.tokens
        start = tokens.start
        most, for_kernels, since = _DIRECTIVES[tokens.token]
        name = self.take_feature(since)
        numbers = tokens.separated(lambda: literal(tokens)) if most else []
        if for_kernels != function.is_kernel:
            kind = ".entry" if for_kernels else ".func"
            raise tokens.problem_since(start, f"`.{name}` is only for a `{kind}`")
        if len(numbers) > most:
            raise tokens.problem_since(start, f"`.{name}` has too many numbers")
        if for_kernels and 0 in numbers and "cluster" not in name:
            raise tokens.problem_since(start, f"`.{name}` cannot be 0")
        if name == "noreturn" and function.results:
            raise tokens.problem_since(start, "a `.noreturn` function cannot have a result")
        function.directives[name] = (*numbers, *[1] * (most - len(numbers)))
        for first, second in _EXCLUSIVE:
            if first in function.directives and second in function.directives:
                raise tokens.problem_since(start, f"`.{first}` and `.{second}` exclude each other")


def _specifier_fault(model: Variable) -> str | None:
    if model.type == "pred" and (model.space != "reg" or model.vector > 1):
        return "a predicate can only be a scalar register"
    if model.vector > 1 and BITS[model.type] * model.vector > 128:
        return "a vector can have at most 128 bits"
    if model.type in OPAQUE and model.space not in ("global", "param"):
        return f"a `.{model.type}` can only be `.global` or a parameter"
    if model.space != "global" and (model.managed or model.linkage == "common"):
        return f"only a `.global` variable can be `.{'managed' if model.managed else 'common'}`"
    return None


class _Initialiser:
    """Reads an initialiser into the bytes and relocations of its variable."""

    def __init__(self, parser: DeclarationParser, variable: Variable) -> None:
        self.report, self.tokens, self.lookup = parser.report, parser.tokens, parser.lookup
        self.variable = variable
        self.width = BITS[variable.type] // 8
        self.data = bytearray()
        self.relocations: list[Relocation] = []

    def read(self) -> None:
        variable = self.variable
        if variable.type in OPAQUE:
            variable.properties = tuple(self.tokens.enclosed("{", self._property, "}"))
            return
        shape = variable.dimensions + ((variable.vector,) if variable.vector > 1 else ())
        count = self._aggregate(shape, 0)
        if shape and shape[0] is None:
            variable.dimensions = (count or None, *variable.dimensions[1:])
        variable.initial, variable.relocations = bytes(self.data), tuple(self.relocations)

    def _property(self) -> tuple[str, str]:
        tokens = self.tokens
        name = tokens.name("a property")
        tokens.expect("=")
        return name, tokens.take() if is_name(tokens.token) else str(literal(tokens))

    def _aggregate(self, shape: tuple[int | None, ...], offset: int) -> int:
        """element | "{" aggregate,* "}". Gives the number of items."""
        tokens = self.tokens
        start = tokens.start
        if len(shape) < 2 and (gap := offset - len(self.data)):
            self.report.spend(GAPS, gap, start, tokens.end)
            self.data += bytes(gap)
        if not shape:
            self.data += self._element()
            return 1
        count = self._plain_list() if len(shape) == 1 else 0
        if not count:
            stride = self.width * math.prod(length or 0 for length in shape[1:])
            offsets = iter(range(offset, offset + 2**63 * stride, stride))
            items = tokens.enclosed("{", lambda: self._aggregate(shape[1:], next(offsets)), "}")
            count = len(items)
        if shape[0] is not None and count > shape[0]:
            raise tokens.problem_since(start, f"{count} values are too many for {shape[0]} places")
        return count

    def _plain_list(self) -> int:
        """Take a list of decimal integers at once: tables run to megabytes."""
        tokens = self.tokens
        if tokens.token != "{" or self.variable.type in FLOATS:
            return 0
        match = _PLAIN_LIST.match(tokens.text, tokens.end, tokens.limit)
        if not match:
            return 0
        numbers = match[0][:-1].split(",")
        self.data += b"".join(map(self._pack_integer, map(int, numbers)))
        tokens.move_to(match.end())
        return len(numbers)

    def _pack_integer(self, value: int) -> bytes:
        return (value & ((1 << 8 * self.width) - 1)).to_bytes(self.width, "little")

    def _element(self) -> bytes:
        """address | constant | mask "(" (address | constant) ")" """
        tokens = self.tokens
        start = tokens.start
        if self._at_address():
            self._address(0)
            if self.width < 4 or self.variable.type in FLOATS:
                message = f"an address does not fit in a `.{self.variable.type}`"
                raise tokens.problem_since(start, message, "pick a byte with `0xFF(name)`")
            return bytes(self.width)
        value = constant(tokens)
        if tokens.token != "(":
            return self._pack(value, start)
        if value.value not in _BYTE_MASKS:
            raise tokens.problem_since(start, "a mask picks one whole byte, as `0xFF00` does")
        byte = _BYTE_MASKS[int(value.value)]
        tokens.take()
        picked = 0
        if self._at_address():
            self._address(byte, size=1)
        else:
            picked = integer(tokens) >> 8 * byte & 0xFF
        tokens.expect(")")
        return self._pack_integer(picked)

    def _at_address(self) -> bool:
        return is_name(self.tokens.token) and self.tokens.token != "WARP_SZ"

    def _address(self, first_byte: int, size: int = 0) -> None:
        """(name | "generic" "(" name ")") [("+" | "-") integer]"""
        tokens = self.tokens
        start, name = tokens.start, tokens.take()
        generic = name == "generic" and tokens.accept("(")
        if generic:
            start, name = tokens.start, tokens.name()
            tokens.expect(")")
        target = self.lookup(name, start)
        if isinstance(target, Variable) and target.space not in ("global", "const"):
            message = f"an initialiser cannot hold the address of a `.{target.space}` variable"
            raise tokens.problem_since(start, message)
        addend = integer(tokens) if tokens.token in ("+", "-") else 0
        self.relocations.append(
            Relocation(len(self.data), size or self.width, target, addend, generic, first_byte)
        )

    def _pack(self, value: Immediate, start: int) -> bytes:
        kind = self.variable.type
        if isinstance(value.value, int) and not value.float_bits:
            if kind in INTEGERS or kind in UNTYPED:
                return self._pack_integer(value.value)
        elif kind in ("f32", "f64", "b32", "b64"):
            if value.float_bits == 8 * self.width:
                return self._pack_integer(int(value.value))
            number = as_float(*value)
            try:
                return struct.pack("<f" if self.width == 4 else "<d", number)
            except OverflowError:
                return struct.pack("<f", math.copysign(math.inf, number))
        hint = "write a floating-point number with a point, as in `1.0`" if kind in FLOATS else ""
        raise self.tokens.problem_since(start, f"this value is not a `.{kind}`", hint)
