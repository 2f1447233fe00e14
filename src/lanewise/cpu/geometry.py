"""How a block's threads are laid over vector lanes."""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from lanewise.cpu.abi import Variant

WARP = 32
_NARROWEST_GANG, _SHORTEST_ROW = 8, 4

Triple = tuple[int, int, int]


class Order(NamedTuple):
    """How threads are numbered. Only a kernel that cannot tell gets any but the card's order."""

    axes: Triple = (0, 1, 2)  # the one that changes fastest comes first
    padding: int = 0  # idle places after each run along that axis, so that rows are whole


AS_ON_THE_CARD = Order()


class Geometry(NamedTuple):
    """A gang is `width` consecutive places run as one vector. It consists of rows of `row` lanes.

    Within a row only one coordinate changes, where the block's shape allows that.
    """

    block: Triple
    cluster: Triple
    width: int
    row: int
    order: Order = AS_ON_THE_CARD

    @property
    def extents(self) -> Triple:
        """Of the block's places, in their order."""
        first, second, third = (self.block[axis] for axis in self.order.axes)
        return first + self.order.padding, second, third

    @property
    def threads(self) -> int:
        return prod(self.extents)

    @property
    def ranks(self) -> int:
        return prod(self.cluster)

    @property
    def gangs(self) -> int:
        return -(-self.threads // self.width)

    @property
    def rows(self) -> int:
        return self.width // self.row

    def at_width(self, widest: int) -> Geometry:
        across = self.extents[0]
        width = min(widest, max(_NARROWEST_GANG, 1 << (self.threads - 1).bit_length()))
        row = min(across & -across, width)
        if across == self.threads or row < _SHORTEST_ROW:
            row = width
        return self._replace(width=width, row=row)


def lay_out(variant: Variant, widest: int, order: Order) -> Geometry:
    return Geometry(variant.block, variant.cluster or (1, 1, 1), 0, 0, order).at_width(widest)


def other_orders(block: Triple) -> list[Order]:
    """Those that give rows of a useful length, but for the card's own."""
    axes = [
        axes for axes in ((0, 1, 2), (1, 0, 2)) if _SHORTEST_ROW <= block[axes[0]] < prod(block)
    ]
    orders = (Order(item, -block[item[0]] % _NARROWEST_GANG) for item in axes)
    return [order for order in orders if order != AS_ON_THE_CARD]
