"""How the emitter describes an access to memory."""

from __future__ import annotations

from typing import NamedTuple

from lanewise.cpu import runtime
from lanewise.ssa.ir import Value


class Use(NamedTuple):
    """An access, as the checks see it."""

    value: Value
    action: int
    space: str
    bits: int
    length: int  # in elements
    site: str  # an `i64`, for the error

    @property
    def address(self) -> Value:
        return self.value.args[0]

    @property
    def size(self) -> int:
        return self.bits * self.length // 8

    @property
    def unit(self) -> int:
        """The alignment that it needs."""
        return self.size if self.value.op == "atomic" else self.value.attr.unit or self.size

    @property
    def volatile(self) -> str:
        """LLVM's word for it, if that applies."""
        return "volatile " * (self.value.attr.volatile and self.space in runtime.SPACES)

    @property
    def given_bits(self) -> int:
        """Of each element that a load gives."""
        return 32 if self.value.attr.in_words else self.bits

    def as_words(self) -> Use:
        return self._replace(bits=32, length=-(-self.size // 4))

    @property
    def is_aligned(self) -> bool:
        return bool(1 << self.address.low_zeros >= self.unit)


class Indexed(NamedTuple):
    """Each lane's address is `base + scale * index`."""

    base: str  # a device address, as i64
    indexes: str
    index_bits: int
    scale: int
    is_signed: bool
    is_fixed: bool = False  # the base is the same for the whole run of blocks
