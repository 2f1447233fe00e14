"""A module as PTX text. Parsing the text and printing again gives the same text.

Scopes were flattened by the parser, so names that now clash get a suffix. Debug sections are not
kept; `.file` and `.loc` are.
"""

import math
import re
import struct
from collections import Counter
from collections.abc import Callable, Iterator

from lanewise.ptx.layout import references
from lanewise.ptx.specials import SPECIALS
from lanewise.ptx.syntax import (
    Address,
    Arguments,
    Function,
    Immediate,
    Instruction,
    Label,
    Module,
    Negated,
    Operand,
    Pair,
    Register,
    Relocation,
    Selected,
    Special,
    Symbol,
    Variable,
    Vector,
)
from lanewise.ptx.targets import format_version
from lanewise.ptx.types import BITS

Named = Register | Variable | Function | Label
Namer = Callable[[Named], str]


def _own_name(item: Named) -> str:
    return item.name


def format_module(module: Module) -> str:
    options = [option for option in module.target_options if option != "debug"]
    lines = [
        f".version {format_version(module.version)}",
        f".target {', '.join([module.target, *options])}",
    ]
    if module.version >= (2, 3):
        lines.append(f".address_size {module.address_size}")
    lines.append("")
    lines += [f".file {index} {_string(path)}" for index, path in sorted(module.files.items())]
    lines += _pragmas(module.pragmas)
    early = _declared_early(module)
    lines += [_head(item) + ";" for item in module.functions.values() if item in early]
    lines += [_head(alias) + ";" for alias in module.aliases.values()]
    lines += _module_variables(module)
    reserved = {*module.variables, *module.functions, *module.aliases}
    reserved.update(f"%{name}" for name in SPECIALS)
    stems = set(map(_stem, reserved))
    for function in sorted(module.functions.values(), key=lambda item: item not in early):
        if function.is_defined:
            lines += [
                "",
                *_definition(function, _Renamer(reserved), stems, module.version < (1, 4)),
            ]
    lines += [f".alias {n}, {a.alias_of.name};" for n, a in module.aliases.items() if a.alias_of]
    return "\n".join(lines) + "\n"


def format_instruction(instruction: Instruction, name: Namer = _own_name) -> str:
    operands = [format_operand(operand, name) for operand in instruction.operands]
    if instruction.opcode == "call":
        operands = operands[operands[0] == "()" :]
    guard = f"@{format_operand(instruction.guard, name)} " if instruction.guard else ""
    mnemonic = ".".join((instruction.opcode, *instruction.modifiers))
    return f"{guard}{mnemonic} {', '.join(operands)}".rstrip() + ";"


def format_operand(operand: Operand, name: Namer = _own_name) -> str:
    def listed(items: tuple[Operand, ...]) -> list[str]:
        return [format_operand(item, name) for item in items]

    match operand:
        case Register() | Label():
            return name(operand)
        case Immediate(value, bits):
            return _immediate(value, bits)
        case Address(base, offset, rest):
            start = name(base) + _offset(offset) if base else str(offset)
            return f"[{', '.join([start, *listed(rest)])}]"
        case Special(special):
            return f"%{special}"
        case Symbol(target, offset):
            return name(target) + _offset(offset)
        case Vector(items):
            return f"{{{', '.join(listed(items))}}}"
        case Arguments(items):
            return f"({', '.join(listed(items))})"
        case Pair(first, second):
            return "|".join(listed((first, second)))
        case Selected(register, selector):
            return f"{name(register)}.{selector}"
        case Negated(inner):
            is_predicate = isinstance(inner, Register) and inner.type == "pred"
            return ("!" if is_predicate else "-") + format_operand(inner, name)
    return "_"


def _immediate(value: int | float, bits: int) -> str:
    if isinstance(value, float):
        if math.isfinite(value):
            return repr(value)
        value, bits = int.from_bytes(struct.pack("<d", value), "little"), 64
    if bits:
        return f"0f{value:08X}" if bits == 32 else f"0d{value:016X}"
    return str(value)


def _offset(offset: int) -> str:
    return f"+{offset}" if offset else ""


def _string(text: str) -> str:
    def escaped(byte: int) -> str:
        return chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03o}"

    return '"' + "".join(map(escaped, text.encode(errors="replace"))) + '"'


def _pragmas(pragmas: tuple[str, ...]) -> list[str]:
    return [f".pragma {_string(text)};" for text in pragmas]


def _declared_early(module: Module) -> set[Function]:
    """Every `.func`, and the kernels that something names or that have no body."""
    named = {item for function in module.functions.values() for item in references(function)}
    variables = [*module.variables.values()]
    variables += [item for function in module.functions.values() for item in function.variables]
    named.update(entry.target for variable in variables for entry in variable.relocations)
    functions = module.functions.values()
    return {item for item in functions if item in named or not (item.is_kernel and item.is_defined)}


def _module_variables(module: Module) -> Iterator[str]:
    """Each after those that its initialiser names; in a cycle, one is declared `.extern` first."""
    printed: set[Variable] = set()
    declared: set[Variable] = set()
    for root in module.variables.values():
        stack, waiting = [(root, iter(root.relocations))], {root}
        while stack and root not in printed:
            variable, entries = stack[-1]
            entry = next(entries, None)
            if entry is None:
                stack.pop()
                printed.add(variable)
                yield _declaration(variable) + ";"
            elif not isinstance(target := entry.target, Variable) or target in printed:
                continue
            elif target not in waiting:
                waiting.add(target)
                stack.append((target, iter(target.relocations)))
            elif target is not variable and target not in declared:
                declared.add(target)
                yield f".extern {_specifiers(target)} {target.name}{_dimensions(target)};"


def _specifiers(item: Variable | Register) -> str:
    type = f".v{item.vector} .{item.type}" if item.vector > 1 else f".{item.type}"
    if isinstance(item, Register):
        return f".reg {type}"
    words = [f".{item.space}"]
    attributes = [".managed"] * item.managed + [f".unified{item.unified}"] * bool(item.unified)
    if attributes:
        words.append(f".attribute({', '.join(attributes)})")
    if item.dimensions or item.align != BITS[item.type] // 8 * item.vector:
        words.append(f".align {item.align}")
    words.append(type)
    if item.pointee:
        space, align = item.pointee
        words += [".ptr", *[f".{space}"] * bool(space), *[f".align {align}"] * bool(align)]
    return " ".join(words)


def _dimensions(variable: Variable) -> str:
    return "".join(f"[{length or ''}]" for length in variable.dimensions)


def _declaration(item: Variable | Register, name: Namer = _own_name) -> str:
    text = f"{_specifiers(item)} {name(item)}"
    if isinstance(item, Register):
        return text
    text = (f".{item.linkage} " if item.linkage else "") + text + _dimensions(item)
    if item.properties:
        return f"{text} = {{{', '.join(f'{key} = {value}' for key, value in item.properties)}}}"
    return f"{text} = {_initialiser(item, name)}" if item.initial else text


def _initialiser(variable: Variable, name: Namer) -> str:
    data, width = variable.initial or b"", BITS[variable.type] // 8
    float_bits = 8 * width if variable.type in ("f32", "f64") else 0
    shape = [length or 0 for length in variable.dimensions]
    shape += [variable.vector] * (variable.vector > 1)
    data += bytes(-len(data) % (width * variable.vector))
    items = [
        _immediate(int.from_bytes(data[at : at + width], "little", signed=width > 8), float_bits)
        for at in range(0, len(data), width)
    ]
    for entry in variable.relocations:
        items[entry.offset // width] = _relocation(entry, name)
    for length in reversed(shape):
        rows = range(0, len(items), length)
        items = ["{" + ", ".join(items[at : at + length]) + "}" for at in rows]
    return items[0]


def _relocation(entry: Relocation, name: Namer) -> str:
    target = f"generic({name(entry.target)})" if entry.generic else name(entry.target)
    address = target + _offset(entry.addend)
    return f"0x{0xFF << 8 * entry.first_byte:X}({address})" if entry.size == 1 else address


def _signature(function: Function, title: str, name: Namer, with_parameters: bool = True) -> str:
    words = []
    if "unified" in function.directives:
        words.append(f".attribute(.unified{function.directives['unified']})")
    if function.results:
        words.append(f"({', '.join(_declaration(item, name) for item in function.results)})")
    parameters = ", ".join(_declaration(item, name) for item in function.parameters)
    words.append(f"{title} ({parameters})" if with_parameters else title)
    for directive, numbers in function.directives.items():
        if directive != "unified":
            words.append(f".{directive} {', '.join(map(str, numbers))}".rstrip())
    return " ".join(words)


def _head(function: Function, name: Namer | None = None, with_parameters: bool = True) -> str:
    """That of a definition if there is a namer, and else that of a declaration."""
    linkage = f".{function.linkage} " if function.linkage else ""
    if function.is_kernel and not name:
        function = Function(function.name, True, function.parameters)
    kind = ".entry" if function.is_kernel else ".func"
    signature = _signature(function, function.name, name or _own_name, with_parameters)
    return f"{linkage}{kind} {signature}"


class _Renamer:
    """Gives each object of one function a name of its own, in order of first use."""

    def __init__(self, reserved: set[str]) -> None:
        self.reserved = reserved
        self.names: dict[Named, str] = {}
        self.taken: dict[str, int] = {}  # and the last suffix tried for it

    def claim(self, item: Named) -> str:
        name = item.name
        while name in self.taken or name in self.reserved:
            self.taken[item.name] = suffix = self.taken.get(item.name, 0) + 1
            name = f"{item.name}_{suffix}"
        self.taken[name] = 0
        self.names[item] = name
        return name

    def __call__(self, item: Named) -> str:
        if name := self.names.get(item):
            return name
        return self.claim(item) if isinstance(item, Register | Label) else item.name


def _definition(function: Function, name: _Renamer, stems: set[str], is_ancient: bool) -> list[str]:
    body = function.ensure_body() or []
    for item in [*function.results, *function.parameters, *function.variables]:
        name.claim(item)
    claimed = len(name.names)
    statements = list(_statements(body, name))
    registers = [item for item in list(name.names)[claimed:] if isinstance(item, Register)]
    inside = function.parameters if is_ancient and function.is_kernel else []
    declarations = [f"{_declaration(item, name)};" for item in [*inside, *function.variables]]
    return [
        _head(function, name, not (is_ancient and function.is_kernel)),
        *_pragmas(function.pragmas),
        "{",
        *(f"\t{line}" for line in [*_registers(registers, name, stems), *declarations]),
        *statements,
        "}",
    ]


def _stem(name: str) -> str:
    return name.rstrip("0123456789")


def _registers(registers: list[Register], name: _Renamer, stems: set[str]) -> Iterator[str]:
    """Numbered registers of one type become `%r<n>`, where that declares no other name in use.

    `stems` are those of the module's own names.
    """
    numbered: dict[str, list[Register]] = {}
    for register in registers:
        numbered.setdefault(_stem(name(register)), []).append(register)
    users = Counter(map(_stem, set(name.names.values())))
    for stem, group in numbered.items():
        digits = [name(register)[len(stem) :] for register in group]
        is_range = (
            len(stem) > 1
            and stem not in stems
            and users[stem] == len(group) > 1
            and len({(register.type, register.vector) for register in group}) == 1
            and all(re.fullmatch(r"0|[1-9]\d{0,5}", number) for number in digits)
        )
        if is_range:
            yield f"{_specifiers(group[0])} {stem}<{max(map(int, digits)) + 1}>;"
        else:
            yield from (f"{_declaration(register, name)};" for register in group)


def _statements(body: list[Instruction | Label], name: _Renamer) -> Iterator[str]:
    source_line = None
    for item in body:
        if isinstance(item, Label):
            yield f"{name(item)}:"
            continue
        if item.source_line and item.source_line != source_line:
            source_line = item.source_line
            yield f"\t.loc {source_line.file} {source_line.line} {source_line.column}"
        if item.opcode in ("brx", "call"):
            listed = item.operands[-1]
            if isinstance(listed, Label) and listed not in name.names:
                yield f"\t{name(listed)}: {_target_list(listed, name)};"
        yield from (f"\t{line}" for line in _pragmas(item.pragmas))
        yield f"\t{format_instruction(item, name)}"


def _target_list(label: Label, name: Namer) -> str:
    if label.prototype:
        return f".callprototype {_signature(label.prototype, '_', lambda _: '_')}"
    if label.callees:
        return f".calltargets {', '.join(map(name, label.callees))}"
    return f".branchtargets {', '.join(map(name, label.targets))}"
