"""Assembles SASS text, as `editable` prints it or as a person writes it, into a cubin."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable

from lanewise.binary import attributes, elf
from lanewise.binary.attributes import Attribute
from lanewise.binary.cubin import (
    CODE_ALIGNMENT,
    ENTRY,
    NO_SYMBOL,
    RELOCATION_TYPES,
    STRING_OFFSET,
    TOOLKIT,
    Cubin,
    Function,
    Parameter,
    Relocation,
    Section,
    Symbol,
)
from lanewise.errors import LanewiseError
from lanewise.sass import hazards
from lanewise.sass.arguments import Arguments, parse_control, parse_number
from lanewise.sass.assemble import Assembly, Line, Pin, address_of, assemble_code
from lanewise.sass.bodies import Body, implied_attributes, with_addresses, with_jump_targets
from lanewise.sass.code import INDIRECT_BRANCHES
from lanewise.sass.editable import BINDINGS, FORMATS, SECTION_TYPES, SYMBOL_TYPES
from lanewise.sass.syntax import SassError, parse_instruction, parse_target
from lanewise.sass.table import table_for
from lanewise.sass.words import MOST_REGISTERS, WORD_SIZE

MOST_ERRORS = 20
LONGEST_LINE, LONGEST_INSTRUCTION = 1 << 18, 1 << 12
LARGEST_DATA = 1 << 30  # bytes in the file, of all sections together
LARGEST_CODE = 1 << 24
_LARGEST_PARAMETERS = 0x1100  # past this, ptxas describes them in another way
_LARGEST_ALIGNMENT = 1 << 16
_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_ASYNCHRONOUS = re.compile(r"SYNCS|ARRIVES|FENCE|UCGABAR|UBLK|UTMA|WARPGROUP|.GMMA")
_LABEL = re.compile(r"([A-Za-z_.$][\w.$]*):\s*")


class Assembler:
    def __init__(self, path: str, fill: bool = False, allow_hazards: bool = False) -> None:
        """`fill` repairs given control fields too. Those that are left out are always filled in."""
        self.path, self.fill, self.allow_hazards = path, fill, allow_hazards
        self.errors: list[str] = []
        self.warnings: list[str] = []
        self.source: list[str] = []
        self.line = 0
        self.cubin = Cubin(0)
        self.bodies: dict[str, Body] = {}
        self.body: Body | None = None
        self.section: Section | None = None
        self.contents: dict[str, bytearray] = {}
        self.data_size = self.pinned = 0
        self.label_words: list[tuple[int, Section, int, str]] = []
        self.definitions = {NO_SYMBOL: 0}
        self.uses: list[tuple[int, str]] = []

    def assemble(self, text: str) -> Cubin:
        self.source = text.split("\n")
        bare = _COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), text)
        for self.line, statement in enumerate(bare.split("\n"), 1):
            self.attempt(self.read_line, statement.strip())
        if not self.cubin.sm and not self.errors:
            raise LanewiseError(
                f"{self.path}: error: there is no `.target`, such as `.target sm_90`"
            )
        self.raise_errors()
        for body in self.bodies.values():
            self.line = body.line
            self.attempt(self.finish_function, body)
        self.raise_errors()
        self.finish_data()
        self.raise_errors()
        return self.cubin

    def attempt(self, step: Callable[..., None], *arguments: object) -> None:
        try:
            step(*arguments)
        except _Stop:
            raise
        except LanewiseError as error:
            self.report(getattr(error, "origin", self.line), str(error))

    def report(self, line: int, text: str, is_error: bool = True) -> None:
        message, _, hint = text.partition("\n")
        head = f"{self.path}:{line}: {'error' if is_error else 'warning'}: {message}"
        shown = f"{head}\n    {' '.join(self.source[line - 1][:200].split())}\n{hint}".rstrip()
        (self.errors if is_error else self.warnings).append(shown)
        if len(self.errors) >= MOST_ERRORS or (is_error and not self.cubin.sm):
            self.raise_errors()

    def raise_errors(self) -> None:
        if self.errors:
            raise _Stop("\n".join(self.errors))

    def read_line(self, text: str) -> None:
        if len(text) > LONGEST_LINE:
            raise SassError(f"a line holds at most {LONGEST_LINE} characters")
        while label := _LABEL.match(text):
            self.add_label(label[1])
            text = text[label.end() :]
        if not text:
            return
        if not self.cubin.sm and not text.startswith(".target"):
            raise SassError("the text must start with `.target`, such as `.target sm_90`")
        if not text.startswith("."):
            self.read_instruction(text)
            return
        name, *words = text.removesuffix(";").split()
        if not (directive := getattr(self, "on_" + name[1:], None)):
            raise SassError(f"unknown directive `{name[:40]}`")
        arguments = Arguments(name, words)
        directive(arguments)
        arguments.finish()

    def in_function(self) -> Body:
        if not self.body:
            raise SassError("this belongs in a function\nhint: start one with `.kernel NAME`")
        return self.body

    def in_section(self) -> Section:
        if not self.section:
            raise SassError("this belongs in a data section\nhint: start one with `.section`")
        return self.section

    def define(self, name: str) -> str:
        if self.definitions.setdefault(name, self.line) != self.line:
            raise SassError(f"`{name}` is already defined, on line {self.definitions[name]}")
        return name

    def use(self, name: str) -> str:
        self.uses.append((self.line, name))
        return name

    def add_label(self, name: str) -> None:
        body = self.in_function()
        if name in body.labels:
            raise SassError(f"this function already has a label `{name}`")
        body.labels.add(name)
        body.items.append(name)

    def read_instruction(self, text: str) -> None:
        statement, semicolon, annotation = text.partition(";")
        if not semicolon:
            raise SassError("an instruction ends with `;`")
        if len(statement) > LONGEST_INSTRUCTION:
            raise SassError(f"an instruction holds at most {LONGEST_INSTRUCTION} characters")
        control, hidden = parse_control(annotation.strip())
        if control and control.yields and ".reuse" in statement:
            raise SassError("`.reuse` cannot go with `yield`, which empties the operand cache")
        instruction = parse_instruction(statement)._replace(hidden=hidden)
        if not control and _ASYNCHRONOUS.match(instruction.opcode):
            raise SassError(
                f"the control fields of `{instruction.opcode}` must be given\n"
                "hint: it depends on more than registers; copy them from a compiler's code"
            )
        self.in_function().items.append(Line(instruction, control, origin=self.line))

    def on_target(self, arguments: Arguments) -> None:
        target = parse_target(arguments.word("a target"))
        if not target or self.cubin.sm:
            raise SassError("there must be one `.target`, such as `.target sm_90`")
        self.cubin = Cubin(
            table_for(target[0]).sm,
            target[1],
            arguments.option("virtual", 0, 16),
            arguments.option("toolkit", TOOLKIT),
            arguments.flag("relocatable"),
        )

    def on_kernel(self, arguments: Arguments, entry: int = ENTRY) -> None:
        function = Function(self.define(arguments.word("a name")))
        function.binding = arguments.choice(BINDINGS, 4, elf.GLOBAL)
        function.other = arguments.option("other", 0, 8) | entry
        function.align = _alignment(arguments, CODE_ALIGNMENT)
        function.stack = 0 if entry and not self.cubin.relocatable else None
        self.define(function.section)
        self.cubin.functions.append(function)
        self.body = self.bodies[function.name] = Body(function, self.line)
        self.section = None

    def on_function(self, arguments: Arguments) -> None:
        self.on_kernel(arguments, entry=0)

    def on_registers(self, arguments: Arguments) -> None:
        self.in_function().function.registers = arguments.number("a count", 8)

    def on_stack(self, arguments: Arguments) -> None:
        function = self.in_function().function
        function.frame = arguments.number("a size")
        total = arguments.option("total", function.frame)
        function.stack = None if function.stack is None else total

    def on_shared(self, arguments: Arguments) -> None:
        name, size = self.in_function().function.name, arguments.number("a size")
        section = self.cubin.shared_section(name, size, _alignment(arguments, 16))
        self.define(section.name)
        self.cubin.sections.append(section)

    def on_param(self, arguments: Arguments) -> None:
        parameters, size = self.in_function().function.parameters, arguments.number("a size", 14)
        end = sum(parameters[-1][:2]) if parameters else 0
        offset = arguments.option("offset", end + -end % min(size & -size or 1, 8))
        if offset + size > _LARGEST_PARAMETERS or not size:
            raise SassError(f"`.param` describes from 1 to {_LARGEST_PARAMETERS} bytes in all")
        parameters.append(
            Parameter(offset, size, arguments.option("flags", Parameter(0, 0).flags, 18))
        )

    def on_raw(self, arguments: Arguments) -> None:
        self.in_function().items.append(Line(arguments.number("a word", 128), origin=self.line))

    def on_pin(self, arguments: Arguments) -> None:
        address = arguments.number("an address")
        if address % WORD_SIZE or address > LARGEST_CODE:
            raise SassError(f"`.pin` takes a multiple of {WORD_SIZE}, up to {LARGEST_CODE:#x}")
        self.pinned += max(address - self.in_function().pinned, 0)
        self.in_function().pinned = max(address, self.in_function().pinned)
        if self.pinned > 4 * LARGEST_CODE:
            raise SassError(f"`.pin` can ask for {4 * LARGEST_CODE:#x} bytes of code in all")
        self.in_function().items.append(Pin(address, self.line))

    def on_attribute(self, arguments: Arguments) -> None:
        attribute = _attribute(arguments)
        for name in attribute.values[attributes.kind_of(attribute).symbols]:
            self.use(str(name))
        if self.body:
            self.body.attributes.append((self.line, attribute))
        else:
            self.cubin.attributes.append(with_addresses(attribute, {}))

    def on_compat(self, arguments: Arguments) -> None:
        attribute = _attribute(arguments)
        if str in map(type, attribute.values):
            raise SassError("`.compat` takes only numbers")
        self.cubin.compatibility.append(attribute)

    def on_section(self, arguments: Arguments) -> None:
        section = Section(self.define(arguments.word("a name")))
        section.type = arguments.choice(SECTION_TYPES, 32, elf.PROGBITS)
        section.flags = arguments.option("flags", elf.ALLOC)
        section.align = _alignment(arguments, 0)
        section.entry_size = arguments.option("entry", 0)
        section.owner = arguments.text("of")
        if section.owner and section.owner not in self.bodies:
            raise SassError(f"no function `{section.owner}` comes before this section")
        self.cubin.sections.append(section)
        self.contents[section.name] = bytearray()
        self.body, self.section = None, section

    def on_bytes(self, arguments: Arguments) -> None:
        try:
            self.append(bytes.fromhex("".join(arguments.rest())))
        except ValueError:
            raise SassError("`.bytes` takes pairs of hexadecimal digits") from None

    def on_word(self, arguments: Arguments) -> None:
        section = self.in_section()
        for word in arguments.rest():
            if is_label := not word[0].isdigit():
                self.label_words.append((self.line, section, section.size, word))
            self.append((0 if is_label else parse_number(word, 32)).to_bytes(4, "little"))

    def on_zero(self, arguments: Arguments) -> None:
        section, size = self.in_section(), arguments.number("a size", 48)
        if elf.has_no_bytes(section.type):
            section.size += size
        elif self.data_size + size > LARGEST_DATA:
            raise SassError(f"a cubin holds at most {LARGEST_DATA} bytes of initialised data")
        else:
            self.append(bytes(size))

    def append(self, data: bytes) -> None:
        section = self.in_section()
        if elf.has_no_bytes(section.type):
            raise SassError("this section holds only zeros")
        self.contents[section.name] += data
        section.size += len(data)
        self.data_size += len(data)

    def on_extern(self, arguments: Arguments) -> None:
        self.cubin.symbols.append(self.read_symbol(arguments, "", 0))

    def on_symbol(self, arguments: Arguments) -> None:
        if self.body:
            symbol = self.read_symbol(arguments, self.body.function.section, 0)
            self.body.symbols.append(symbol)
            self.add_label(symbol.name)
        else:
            section = self.in_section()
            self.cubin.symbols.append(self.read_symbol(arguments, section.name, section.size))

    def read_symbol(self, arguments: Arguments, section: str, value: int) -> Symbol:
        return Symbol(
            self.define(arguments.word("a name")),
            section,
            arguments.option("value", value, 64),
            arguments.option("size", 0, 64),
            arguments.choice(SYMBOL_TYPES, 4),
            arguments.choice(BINDINGS, 4, elf.GLOBAL),
            arguments.option("other", 0, 8),
        )

    def on_reloc(self, arguments: Arguments) -> None:
        type, name = arguments.choice(RELOCATION_TYPES, 31), arguments.word("a symbol")
        name = name.strip('"') if type == STRING_OFFSET else self.use(name)
        addend, label = arguments.text("addend") or "0", ""
        if self.body and addend[0] not in "-0123456789":
            addend, label = "0", addend
        amount = parse_number(addend.lstrip("-"), 63) * (-1 if addend[0] == "-" else 1)
        relocation = Relocation(0, type, name, None if arguments.flag("inplace") else amount)
        if self.body:
            self.body.relocations.append((self.line, relocation, label))
            self.add_label(f" {self.line}")
        else:
            section = self.in_section()
            section.relocations.append(relocation._replace(offset=section.size))

    def finish_function(self, body: Body) -> None:
        function, is_checked = body.function, self.cubin.sm in hazards.CHECKED_TARGETS
        lines = [item for item in body.items if isinstance(item, Line)]
        if not lines:
            raise SassError(f"`{function.name}` has no instructions")
        fill = self.fill or any(not x.control and not isinstance(x.content, int) for x in lines)
        if fill and not is_checked:
            raise SassError(
                f"control fields can be filled in only for sm_90, not {self.cubin.target}"
            )
        subroutines = [symbol.name for symbol in body.symbols if symbol.type == elf.FUNC]
        assembly = assemble_code(with_jump_targets(body), self.cubin.sm, subroutines, fill)
        function.code, body.addresses = assembly.code, assembly.labels
        function.registers = function.registers or min(assembly.registers, MOST_REGISTERS)
        self.place(body, assembly)
        if is_checked:
            self.check(function, assembly)

    def place(self, body: Body, assembly: Assembly) -> None:
        function, labels = body.function, assembly.labels
        for self.line, attribute in body.attributes:
            function.attributes.append(with_addresses(attribute, labels))
        function.attributes += implied_attributes(function, assembly)
        for self.line, relocation, label in body.relocations:
            addend = address_of(label, labels) if label else relocation.addend
            function.relocations.append(
                relocation._replace(offset=labels[f" {self.line}"], addend=addend)
            )
        starts = [labels[symbol.name] for symbol in body.symbols] + [len(function.code)]
        for symbol, start, end in zip(body.symbols, starts, starts[1:], strict=False):
            self.cubin.symbols.append(symbol._replace(value=start, size=symbol.size or end - start))

    def check(self, function: Function, assembly: Assembly) -> None:
        lines = assembly.lines
        for hazard in hazards.check_flow(assembly.flow, function.registers):
            cause = "" if hazard.cause is None else f" (line {lines[hazard.cause].origin})"
            text = f"{hazard.message}{cause}\nhint: {hazard.hint}"
            self.report(lines[hazard.user].origin, text, not self.allow_hazards)
        for line, statement in zip(lines, assembly.flow.statements, strict=True):
            if not statement.instruction:
                self.report(line.origin, "this word is not known, so it is not checked", False)
            elif statement.opcode in INDIRECT_BRANCHES and not line.targets:
                message = "nothing says where this branch can go"
                hint = "hint: add `.attribute INDIRECT_BRANCH_TARGETS BRANCH 0 COUNT TARGET...`"
                self.report(line.origin, f"{message}\n{hint}", not self.allow_hazards)
            elif line.control and line.control != statement.control:
                self.report(
                    line.origin, "these control fields were raised, to avoid a hazard", False
                )

    def finish_data(self) -> None:
        for line, section, offset, label in self.label_words:
            labels = self.bodies[section.owner].addresses if section.owner else {}
            if label in labels:
                struct.pack_into("<I", self.contents[section.name], offset, labels[label])
            else:
                self.report(line, f"`{label}` is no label of the function that `of=` names")
        for section in self.cubin.sections:
            if not elf.has_no_bytes(section.type):
                section.data, section.size = bytes(self.contents[section.name]), 0
        banks = {function.bank for function in self.cubin.functions if function.is_kernel}
        for line, name in self.uses:
            if name not in self.definitions and name not in banks:
                self.report(line, f"`{name}` is not defined\nhint: declare it with `.extern`")


class _Stop(LanewiseError):
    """The errors so far, each with its place."""


def _alignment(arguments: Arguments, default: int) -> int:
    align = arguments.option("align", default)
    if align.bit_count() > 1 or align > _LARGEST_ALIGNMENT:
        raise SassError(f"an alignment is a power of two, up to {_LARGEST_ALIGNMENT}")
    return align


def _attribute(arguments: Arguments) -> Attribute:
    code = arguments.choice({name: kind.code for name, kind in attributes.KINDS.items()}, 8)
    kind = attributes.KINDS.get(attributes.NAMES.get(code, ""))
    format = next((number for name, number in FORMATS.items() if arguments.flag(name)), 0)
    attribute = Attribute(code, format or (kind.format if kind else attributes.WORDS))
    words = arguments.rest()
    bits = {attributes.BYTE: 8, attributes.HALF: 16}.get(attribute.format, 32)
    count = {attributes.FLAG: 0, attributes.WORDS: min(len(words), attributes.MOST_WORDS)}
    if len(words) != (expected := count.get(attribute.format, 1)):
        raise SassError(f"this attribute takes {expected} value{'s' * (expected != 1)}")
    values = tuple(parse_number(word, bits) if word[0].isdigit() else word for word in words)
    return attribute._replace(values=values)
