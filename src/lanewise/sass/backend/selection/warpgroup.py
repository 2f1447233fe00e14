"""`wgmma`, which works on its registers long after it has issued.

The sums are updated in place, and each wait keeps alive the registers that may be in use. Should
allocation move one of them all the same, the hazard checker finds that, and the kernel is compiled
again with a wait after each product.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from re import Match

from lanewise.sass.backend.machine import Op, Order, Reg, Vector
from lanewise.sass.backend.native import PLACES, opcode_of
from lanewise.sass.backend.overlay.warpgroup import COMMIT, WAIT
from lanewise.sass.backend.selection.selector import Selector, Word
from lanewise.sass.backend.selection.staging import Staging
from lanewise.ssa.ir import Value

_ARRIVE, _ENDS_GROUP = "WARPGROUP.ARRIVE", ", gsb0"
_EMPTY_GROUP = f"{_ARRIVE}\nHGMMA.64x8x16.F16 RZ, gdesc[URZ], RZ, !UPT{_ENDS_GROUP}"
_PRODUCT = "GMMA"
_LOWEST = 24  # ptxas gives a product no register below this


def is_warpgroups(text: str) -> bool:
    return opcode_of(text).endswith((_PRODUCT, "WARPGROUP"))


def _under_way(s: Selector) -> list[Op]:
    """The block's products since it last waited for all, the latest first."""
    found = []
    for op in reversed(s.block.body):
        if op.text == WAIT.format(0):
            break
        found += [op] * op.name.endswith(_PRODUCT)
    return found


def _commit(s: Selector) -> None:
    latest = next((op for op in reversed(s.block.body) if op.order is Order.WALL), None)
    if latest and latest.name.endswith(_PRODUCT) and not latest.text.endswith(_ENDS_GROUP):
        latest.text += _ENDS_GROUP
    else:
        s.append(Op(_EMPTY_GROUP, [], [], Order.WALL))


def _wait(s: Selector, text: str) -> None:
    products = _under_way(s)
    continued = {old for op in products if op.merges for _, old in op.merged()}
    sums = (reg for op in products for reg in op.defs[0] if reg not in continued)
    factors = (reg for op in products for reg in s.factors[op])
    s.append(Op(text, [], [(reg,) for reg in (*sums, *factors)], Order.WALL))


def _multiply(s: Selector, text: str, args: Sequence[Value]) -> Vector:
    """The letters are {d}, the sums; {c}, those that it starts with; {k}, whether it keeps them."""
    sums = tuple(Reg() for _ in range(int(PLACES.findall(text)[0][1])))
    keeps, words, staging = s.word(args[0]), map(s.word, args[1:]), Staging(s, [sums])
    old: list[Word] = []
    factors: list[Reg] = []
    lines = []
    merges = keeps != 0 or "{r" in text or s.awaits_products

    def filled(place: Match[str]) -> str:
        group = [] if place[1] in "dk" else list(islice(words, int(place[2])))
        if place[1] == "u":
            return staging.uniforms(group)
        if place[1] == "r":
            factors.extend(regs := s.own_registers(group))
            return staging.named(regs)
        if place[1] != "k":
            old.extend(group)
            return "{0}" if merges or place[1] == "d" else "RZ"
        if isinstance(keeps, int):
            return "" if keeps else ", !UPT"
        lines.append(f"VOTEU.ANY UP0, {staging.named(s.own_registers([keeps], 'P'))}")
        return ", UP0"

    product = PLACES.sub(filled, text)
    lines += (f"R2UR {move}" for move in staging.moves)
    # It need not arrive again if nothing but the product before has written its registers.
    follows = not factors and any(op.defs[0] == tuple(old) for op in _under_way(s)[:1])
    if s.awaits_products:
        lines += _ARRIVE, product + _ENDS_GROUP, WAIT.format(0)
    else:
        lines += [_ARRIVE, product][follows:]
    staging.op.uses += [(reg,) for reg in s.own_registers(old)] if merges else []
    op = staging.finish(opcode_of(text), lines)
    op.order, op.merges, op.lowest, s.factors[op] = Order.WALL, merges, _LOWEST, factors
    return sums


def close_block(s: Selector) -> None:
    """Factors are kept alive only within a block, so products that read them end there."""
    if s.factors and not s.awaits_products and any(s.factors[op] for op in _under_way(s)):
        if not _under_way(s)[0].text.endswith(_ENDS_GROUP):
            _commit(s)
        _wait(s, WAIT.format(0))


def select_for_warpgroup(s: Selector, text: str, args: Sequence[Value]) -> Vector:
    if args:
        return _multiply(s, text, args)
    if not s.awaits_products:
        _commit(s) if text == COMMIT else _wait(s, text)
    return ()
