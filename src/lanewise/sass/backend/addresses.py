"""Writes each address as a base plus a constant, and joins neighbouring loads into wide ones."""

from __future__ import annotations

from lanewise.sass.backend.native import SHARED_BASE, is_staged, source_letters
from lanewise.sass.backend.predicate import unguarded
from lanewise.ssa.build import load_vector, resize
from lanewise.ssa.builder import expand
from lanewise.ssa.ir import Function, Value, constant, signed
from lanewise.ssa.operations import OPERATIONS, are_disjoint, derive_bounds

NARROW_SPACES = ("shared", "local", "const", "param")  # whose addresses have 32 bits
_ACCESSES = ("load", "store", "atomic")
_MAY_ACCESS = {*_ACCESSES, "guarded", "machine_effect", "exchange"}
_LETTERS = {"s": "shared", "a": "global"}
_DEEPEST = 6
_BASE_UNIT = 1 << 1024  # in an offset, stands for SHARED_BASE: no sum of constants is as large
LARGEST_OFFSET = 1 << 23
_WIDEST_BYTES = 16


def _is_sum(value: Value) -> bool:
    return value.op == "add" or (value.op == "or" and are_disjoint(*value.args))


def _split(value: Value, bits: int, depth: int = _DEEPEST) -> tuple[Value, int]:
    """A base and an offset whose sum is the low `bits` of the value."""
    op, args = value.op, value.args
    if op == "const":
        return constant(0, bits), value.attr
    if value is SHARED_BASE and bits == 32:
        return constant(0, bits), _BASE_UNIT
    if op in ("zext", "sext", "trunc") and args[0].bits >= bits:
        return _split(args[0], bits, depth)
    if depth and op == "zext" and _is_sum(inner := args[0]):
        term, step = inner.args
        if step.op == "const" and not (term.ceiling + step.attr) >> inner.bits:
            return resize(term, bits), step.attr
    scales = op in ("shl", "mul") and args[1].op == "const"
    if depth and (scales or _is_sum(value)):
        base, offset = _split(args[0], bits, depth - 1)
        if scales:
            factor = args[1].attr if op == "mul" else 1 << args[1].attr % value.bits
            if offset or value.bits != bits:
                return base * factor, offset * factor
        else:
            other, more = _split(args[1], bits, depth - 1)
            if offset or more or value.bits != bits:
                return base + other, offset + more
    return resize(value, bits), 0


def _addresses(value: Value) -> list[tuple[int, str]]:
    """Which arguments are addresses, and in what spaces."""
    op, attr = unguarded(value)
    if op in ("machine_effect", "exchange") and not is_staged(attr):
        letters = enumerate(source_letters(attr), op == "exchange")
        return [(at, _LETTERS[letter]) for at, letter in letters if letter in _LETTERS]
    return [(0, attr.space)] if op in _ACCESSES else []


def separate_offsets(function: Function) -> None:
    def lower(value: Value) -> None:
        for at, space in _addresses(value) if value.op in _MAY_ACCESS else ():
            bits = 32 if space in NARROW_SPACES else 64
            base, offset = _split(value.args[at], bits)
            bases, offset = divmod(offset, _BASE_UNIT)
            fits = abs(signed(offset % (1 << bits), bits)) < LARGEST_OFFSET and bases <= 1
            base = base + SHARED_BASE if bases else base
            value.args[at] = base + offset if fits else resize(value.args[at], bits)

    expand(function, lower)


def base_and_offset(address: Value, reach: int = LARGEST_OFFSET) -> tuple[Value, int]:
    if address.op == "const":
        base, offset = constant(0, address.bits), signed(address.attr, address.bits)
    elif address.op == "add" and address.args[1].op == "const":
        base, offset = address.args[0], signed(address.args[1].attr, address.bits)
    else:
        return address, 0
    return (base, offset) if abs(offset) < reach else (address, 0)


def without_shared_base(base: Value) -> Value | None:
    if base is SHARED_BASE:
        return constant(0, 32)
    return base.args[0] if base.op == "add" and base.args[1] is SHARED_BASE else None


def _align_phis(function: Function, addresses: list[Value]) -> None:
    """Finds the low zeros that hold around loops, by assuming them all and retreating."""
    sources = set()
    while addresses:
        if (value := addresses.pop()) not in sources:
            sources.add(value)
            if value.op == "phi" or OPERATIONS[value.op].pure:
                addresses += value.args
    values = [value for value in function.values() if value in sources]
    phis = [value for value in values if value.op == "phi" and value.bits >= 32]
    derived = [value for value in values if OPERATIONS[value.op].pure]
    ceilings = [value.ceiling for value in derived]
    for phi in phis:
        phi.low_zeros = _WIDEST_BYTES.bit_length() - 1
    changed = bool(phis)
    while changed:
        for value, ceiling in zip(derived, ceilings, strict=True):
            value.ceiling = ceiling
            derive_bounds(value)
        changed = False
        for phi in phis:
            if (zeros := min(arg.low_zeros for arg in phi.args)) < phi.low_zeros:
                phi.low_zeros, changed = zeros, True


def _is_joinable(value: Value) -> bool:
    access = value.attr
    return value.op == "load" and access.count == 1 and access.bits == 32 and not access.volatile


def join_loads(function: Function) -> None:
    """Only where the alignment is proven, and every word of the wide load was read anyway."""
    addresses = [value.args[0] for value in function.values() if _is_joinable(value)]
    if len(addresses) < 2:
        return
    _align_phis(function, addresses)
    runs: dict[tuple[int, str, Value], dict[int, Value]] = {}
    epoch = 0
    for block in function.blocks:
        epoch += 1
        for value in block.body:
            if _is_joinable(value):
                base, offset = base_and_offset(value.args[0])
                runs.setdefault((epoch, value.attr.space, base), {}).setdefault(offset, value)
            elif not OPERATIONS[value.op].removable or (value.op == "load" and value.attr.volatile):
                epoch += 1
    groups: dict[Value, tuple[Value, int, list[Value]]] = {}
    for (_, space, base), loads in runs.items():
        for size in (8,) if space in ("const", "param") else (16, 8):
            for start in [at for at in loads if at % size == 0 and 1 << base.low_zeros >= size]:
                if all(at in loads for at in range(start, start + size, 4)):
                    members = [loads.pop(at) for at in range(start, start + size, 4)]
                    groups.update(dict.fromkeys(members, (base, start, members)))
    words: dict[Value, Value] = {}

    def lower(value: Value) -> Value | None:
        if value in groups and value not in words:
            _, start, members = groups[value]
            base = base_and_offset(value.args[0])[0]
            wide = load_vector(base + start, value.attr._replace(count=len(members)))
            words.update(zip(members, wide, strict=True))
        return words.get(value)

    if groups:
        expand(function, lower)
