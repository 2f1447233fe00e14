"""Takes addresses apart."""

from __future__ import annotations

from typing import NamedTuple

from lanewise.cpu.divergence import Divergence
from lanewise.cpu.shapes import Level
from lanewise.ssa.ir import Value, signed
from lanewise.ssa.operations import are_disjoint

_MOST_TERMS = 16

Term = tuple[Value, int]  # a value times a number


class Subscript(NamedTuple):
    """The sum of the terms that all lanes share, and of `scale` times an extended index."""

    shared: list[Term]
    extension: Value
    scale: int


def displaced(address: Value) -> tuple[Value, int]:
    """The address as another plus a constant."""
    offset = 0
    while address.op in ("add", "or") and address.args[1].op == "const":
        if address.op == "or" and not are_disjoint(*address.args):
            break
        offset += signed(address.args[1].attr, address.bits)
        address = address.args[0]
    return address, offset


def as_subscript(address: Value, shapes: Divergence) -> Subscript | None:
    """For a 64-bit address whose lanes differ by one index of at most 32 bits."""
    shared: list[Term] = []
    own: list[Term] = []
    terms = [(address, 1)]
    while terms and len(own) + len(shared) < _MOST_TERMS:
        term, factor = terms.pop()
        known = term.args[1].known if term.op in ("shl", "mul") else None
        if shapes[term].spread <= Level.GANG:
            shared.append((term, factor))
        elif term.op == "add":
            terms += [(arg, factor) for arg in term.args]
        elif known is not None:
            terms.append((term.args[0], factor * (known if term.op == "mul" else 1 << known % 64)))
        else:
            own.append((term, factor))
    if terms or len(own) != 1:
        return None
    term, scale = own[0]
    fits = term.op in ("sext", "zext") and 1 < term.args[0].bits <= 32 and 0 < scale < 2**30
    return Subscript(shared, term, scale) if fits else None
