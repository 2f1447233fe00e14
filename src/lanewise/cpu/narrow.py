"""Keeps 8 and 16-bit values in 32-bit lanes where they come from there.

Packing a vector and spreading it again costs more than the arithmetic between. Values that are
loaded from adjacent places stay narrow, and fill a register with more lanes.
"""

from __future__ import annotations

from lanewise.cpu.divergence import Divergence
from lanewise.cpu.shapes import Level
from lanewise.ssa.build import ashr, emit, resize, select
from lanewise.ssa.builder import expand
from lanewise.ssa.graph import spread_to_users
from lanewise.ssa.ir import Function, Value

_WORD = 32
# What each operation needs in a word's upper bits: the sign, zeros, or (None) anything.
_NEEDS_SIGN: dict[str, bool | None] = {
    **dict.fromkeys(("add", "sub", "mul", "and", "or", "xor", "shl", "trunc")),
    **dict.fromkeys(("lshr", "umin", "umax", "udiv", "urem", "eq", "ult", "zext"), False),
    **dict.fromkeys(("ashr", "smin", "smax", "sdiv", "srem", "slt", "sext"), True),
}


def keep_in_words(function: Function, shapes: Divergence) -> None:
    narrow = [v for v in function.values() if v.bits in (8, 16) and shapes[v].level is Level.LANE]
    loaded = [value for value in narrow if _is_picked_from_words(_load_of(value), shapes)]
    cut = [value for value in narrow if value.op == "trunc" and value.args[0].bits == _WORD]
    carriers = [value for value in narrow if value.op in (*_NEEDS_SIGN, "select", "phi")]
    held = spread_to_users(carriers, loaded + cut)
    if not held:
        return
    for value in loaded:
        load = _load_of(value)
        load.attr = load.attr._replace(in_words=True)
    for value in (*loaded, *(value for value in carriers if value.op == "phi" and value in held)):
        _through_word(value)

    def word(value: Value, signed: bool | None) -> Value:
        if value not in held or value.op != "trunc" or value.args[0].bits != _WORD:
            return resize(value, _WORD, bool(signed))
        whole, spare = value.args[0], _WORD - value.bits
        if signed is None:
            return whole
        return ashr(whole << spare, spare) if signed else whole & (1 << value.bits) - 1

    def lower(value: Value) -> Value | None:
        if held.isdisjoint(value.args) or value.op not in (*_NEEDS_SIGN, "select"):
            return None
        if value.op == "select":
            result = select(value.args[0], *(word(arg, None) for arg in value.args[1:]))
        else:
            args = [word(arg, _NEEDS_SIGN[value.op]) for arg in value.args]
            if value.op in ("shl", "lshr", "ashr"):
                args[1] &= value.bits - 1
            bits = 1 if value.bits == 1 else _WORD
            result = args[0] if len(args) == 1 else emit(value.op, bits, *args)
        result = resize(result, value.bits, value.op == "sext")
        if result.bits in (8, 16) and result.block:
            held.add(result)
        return result

    expand(function, lower)


def shorten_phis(function: Function, shapes: Divergence) -> None:
    """Halves a 64-bit vector phi whose upper bits nobody reads, such as a count left by a loop."""
    phis = [phi for block in function.blocks for phi in block.phis if phi.bits == 64]
    short = {phi for phi in phis if shapes[phi].level is Level.LANE}
    pending = [
        arg
        for value in function.values()
        if value not in short and not (value.op == "trunc" and value.bits <= _WORD)
        for arg in value.args
    ]
    while pending:
        if (phi := pending.pop()) in short:
            short.remove(phi)
            pending += phi.args
    for phi in (phi for phi in phis if phi in short):
        _through_word(phi)
    if short:
        expand(
            function,
            lambda value: resize(value.args[0], value.bits) if value.op == "trunc" else None,
        )


def _load_of(value: Value) -> Value:
    return value.args[0] if value.op == "part" else value


def _is_picked_from_words(load: Value, shapes: Divergence) -> bool:
    if load.op != "load":
        return False
    shape = shapes[load.args[0]]
    if shape.level is Level.LANE:
        return not shapes.likely_run(load.args[0])
    return shape.pitch >= 4


def _through_word(value: Value) -> None:
    """Makes a phi or a loaded value a conversion from one that fills a word."""
    there, back = ("zext", "trunc") if value.bits < _WORD else ("trunc", "zext")
    block, twin = value.block, Value(value.op, _WORD, list(value.args), value.attr)
    assert block is not None
    twin.site = value.site
    if value.op == "phi":
        for index, source in enumerate(block.predecessors):
            twin.args[index] = source.append(Value(there, _WORD, [value.args[index]]))
    block.put_before(value, twin)
    value.op, value.args, value.attr = back, [twin], None
