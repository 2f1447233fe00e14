"""Loads, stores and atomics."""

from __future__ import annotations

from lanewise.sass.backend.addresses import (
    LARGEST_OFFSET,
    NARROW_SPACES,
    base_and_offset,
    without_shared_base,
)
from lanewise.sass.backend.lower import atomic_modifiers
from lanewise.sass.backend.machine import Extent, Order, registers_for
from lanewise.sass.backend.native import SIZES
from lanewise.sass.backend.overlay.memory import READ_ONLY, SYSTEM_SCOPE
from lanewise.sass.backend.predicate import unguarded
from lanewise.sass.backend.selection.selector import (
    Operand,
    Selector,
    Word,
    Words,
    decorated,
    selects,
)
from lanewise.sass.backend.target import BLOCK_BASE, DESCRIPTOR, Refusal
from lanewise.ssa.ir import Value
from lanewise.ssa.operations import Access, is_non_negative

_SUFFIXES = {"global": "G.E", READ_ONLY: "G.E", "generic": ".E", "shared": "S", "local": "L"}


def address_operand(
    s: Selector,
    space: str,
    address: Value,
    shift: int = 0,
    takes_uniform: bool = True,
    reach: int = LARGEST_OFFSET,
) -> Operand:
    base, offset = base_and_offset(address, reach)
    offset += shift
    if space in ("const", "param"):
        number, start = s.target.start_of(space)
        # The sum must not rest on wrapping round, since the bits above it choose a bank.
        is_safe = is_non_negative(base) or 0 <= offset - shift < 1 << base.low_zeros
        if not 0 <= start + offset < 1 << 15 or not is_safe:
            base, offset = address, shift
        return decorated(s.register(s.word(base)), f"c[{number:#x}][", f"+{start + offset:#x}]")
    if space == "shared" and takes_uniform and (index := without_shared_base(base)) is not None:
        return decorated(s.register(s.word(index)), "[", f"+UR{BLOCK_BASE}+{offset:#x}]")
    if space in NARROW_SPACES:
        return decorated(s.register(s.word(base)), "[", f"+{offset:#x}]")
    s.uses_descriptor, words = True, s.words(base)
    pointer = s.register(*words).regs or s.own_registers(words)
    return Operand(f"desc[UR{DESCRIPTOR}][{{}}.64+{offset:#x}]", pointer)


def _extent(access: Access, address: Value) -> Extent:
    base, offset = base_and_offset(address)
    return Extent(access.space, base, offset, offset + access.size)


def _access_name(verb: str, value: Value) -> str:
    access: Access = value.attr
    if access.space not in _SUFFIXES or access.size not in SIZES:
        raise Refusal(value.site)
    name = verb + _SUFFIXES[access.space] + SIZES[access.size]
    if access.space == READ_ONLY:
        return name + ".CONSTANT"
    return name + ".STRONG.SYS" * (access.volatile and access.space not in NARROW_SPACES)


@selects("load")
def load(s: Selector, value: Value, address: Value) -> Words:
    access: Access = value.attr
    words = registers_for(access.size * 8)
    if access.space in ("const", "param"):
        for at in range(0, len(words), 2):
            place = address_operand(s, access.space, address, 4 * at)
            s.emit(
                "LDC" + SIZES[min(access.size, 8)], [words[at : at + 2]], place, order=Order.READ
            )
        return words
    name, place = _access_name("LD", value), address_operand(s, access.space, address)
    order = Order.FENCE if access.volatile else Order.READ
    s.emit(name, [words], place, order=order).extent = _extent(access, address)
    return words


@selects("part")
def part(s: Selector, value: Value, whole: Value) -> Words:
    op, access = unguarded(whole)
    if op != "load":
        return s.words(whole)[value.attr : value.attr + 1]
    index, byte = divmod(value.attr * access.bits // 8, 4)
    words = s.words(whole)
    if access.bits >= 32:
        return words[index : index + access.bits // 32]
    selectors = 0x4440 + byte if access.bits == 8 else 0x4410 + 0x11 * byte
    return (s.compute("PRMT", s.register(words[index]), hex(selectors), "RZ"),)


def _low_bits(s: Selector, value: Value, bits: int) -> Word:
    """A word whose other bits do not matter."""
    is_masked = value.op == "and" and value.args[1].known == (1 << bits) - 1
    return s.word(value.args[0] if is_masked else value)


def _packed(s: Selector, elements: tuple[Value, ...], bits: int) -> list[Word]:
    if bits >= 32:
        return [word for element in elements for word in s.words(element)]
    words = [_low_bits(s, element, bits) for element in elements]
    while bits < 32 and len(words) > 1:
        selectors = "0x40" if bits == 8 else "0x5410"
        pairs = zip(words[::2], words[1::2], strict=True)
        words = [s.compute("PRMT", s.register(a), selectors, s.register(b)) for a, b in pairs]
        bits *= 2
    return words


@selects("store")
def store(s: Selector, value: Value, address: Value, *elements: Value) -> None:
    access: Access = value.attr
    name, data = _access_name("ST", value), s.register(*_packed(s, elements, access.bits))
    order = Order.FENCE if access.volatile else Order.WRITE
    place = address_operand(s, access.space, address)
    s.emit(name, [], place, data, order=order).extent = _extent(access, address)


@selects("atomic")
def atomic(s: Selector, value: Value, address: Value, *operands: Value) -> Words:
    kind = value.attr
    modifiers = atomic_modifiers(kind, value.bits) or ""
    wanted = s.use_counts[value] > 0 or modifiers.startswith(("CAS", "EXCH"))
    result = registers_for(value.bits)
    place = address_operand(s, kind.space, address, takes_uniform=not modifiers.startswith("CAS"))
    if modifiers.startswith("CAS") and kind.space != "shared":  # it has no room for a descriptor
        place = Operand(place.text.partition("]")[2].replace(".64", ""), place.regs)
        data = [Operand("{}", s.own_registers(s.words(operand))) for operand in operands]
    elif modifiers.startswith("CAS"):  # its two operands must be neighbours
        if value.bits > 64:
            raise Refusal(value.site)
        both = s.own_registers([word for operand in operands for word in s.words(operand)])
        data = [Operand("{}", both), Operand(f"<+{len(result)}>")]
    else:
        data = [s.register(*s.words(operands[0]))]
    scope = ".STRONG.SYS" if kind.name.endswith(SYSTEM_SCOPE) else ".STRONG.GPU"
    if kind.space == "shared":
        sink = [] if wanted else ["RZ"]
        order = Order.FENCE if wanted else Order.WRITE  # a mere count holds up no global load
        op = s.emit(f"ATOMS.{modifiers}", [result] * wanted, *sink, place, *data, order=order)
        op.extent = _extent(Access(kind.space, value.bits), address)
    elif wanted or kind.space == "generic":
        name = f"ATOM{_SUFFIXES[kind.space]}.{modifiers}{scope} PT,"
        s.emit(name, [result], place, *data, order=Order.FENCE)
    else:
        s.emit(f"REDG.E.{modifiers}{scope}", [], place, *data, order=Order.FENCE)
    return result
