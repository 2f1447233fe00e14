"""Takes addresses apart."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from lanewise.cpu.divergence import Divergence
from lanewise.ssa.ir import Value, constant, signed
from lanewise.ssa.operations import are_disjoint

_MOST_TERMS = 16

Term = tuple[Value, int]  # a value times a number


class Subscript(NamedTuple):
    """The sum of the terms that all lanes share, and of `scale` times an index."""

    shared: list[Term]
    own: Value  # the index
    scale: int
    is_signed: bool


def displaced(address: Value) -> tuple[Value, int]:
    """The address as another plus a constant."""
    offset = 0
    while address.op in ("add", "or") and address.args[1].op == "const":
        if address.op == "or" and not are_disjoint(*address.args):
            break
        offset += signed(address.args[1].attr, address.bits)
        address = address.args[0]
    return address, offset


def terms_of(address: Value, is_whole: Callable[[Value], bool] = lambda _: False) -> list[Term]:
    """A sum that equals the address. It does not look into the values that `is_whole` picks."""
    done: list[Term] = []
    terms = [(address, 1)]
    while terms and len(done) < _MOST_TERMS:
        term, factor = terms.pop()
        known = term.args[1].known if term.op in ("shl", "mul") else None
        if term.known is not None:
            done.append((constant(1, 64), factor * signed(term.known, 64)))
        elif is_whole(term) or (term.op != "add" and known is None):
            done.append((term, factor))
        elif known is None:
            terms += [(arg, factor) for arg in term.args]
        else:
            terms.append((term.args[0], factor * (known if term.op == "mul" else 1 << known % 64)))
    return done + terms


def as_subscript(address: Value, shapes: Divergence) -> Subscript | None:
    """For a 64-bit address whose lanes differ by one index of at most 32 bits."""
    terms = terms_of(address, shapes.is_uniform)
    own = [term for term in terms if not shapes.is_uniform(term[0])]
    if len(own) != 1:
        return None
    index, scale = own[0]
    is_short = index.op in ("sext", "zext") and 1 < index.args[0].bits <= 32
    if not (is_short or index.ceiling < 2**32) or not 0 < scale < 2**30:
        return None
    shared = [term for term in terms if shapes.is_uniform(term[0])]
    return Subscript(
        shared, index.args[0] if is_short else index, scale, index.op == "sext" and is_short
    )
