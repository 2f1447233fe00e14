"""The core operations. Every PTX instruction's meaning is written in these.

Pure operations never trap. Float operations round to nearest even and keep subnormals; when their
result is a NaN, it is an operand's or the host's default until `canonical_nan` fixes its bits.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import NamedTuple

from lanewise.ssa.ir import Function, Value, signed


class Operation(NamedTuple):
    arity: int | None  # None: any number
    doc: str
    pure: bool = True
    removable: bool = True  # when its result is unused
    commutative: bool = False
    reads_floats: bool = False  # so the bits of a NaN argument do not matter
    fold: Callable[..., int] | None = None  # from the first argument's width and unsigned values


class Access(NamedTuple):
    """The attribute of `load` and `store`: `count` adjacent elements, aligned as a whole."""

    space: str  # generic, global, shared, local, const or param
    bits: int
    count: int = 1  # type: ignore[assignment]
    volatile: bool = False  # another thread may write or read it with no barrier between
    in_bounds: bool = False  # proven, so it needs no check
    unit: int = 0  # if it joins several accesses, the size of each, which is all the alignment
    in_words: bool = False  # narrow elements are given in 32 bits, the rest of which are arbitrary

    @property
    def size(self) -> int:
        return self.bits * self.count // 8


class Atomic(NamedTuple):
    """The attribute of `atomic`. `update` gives the new contents from the old and the operands."""

    space: str
    name: str  # "add", "and", "cas"... are the plain integer operations; others are free text
    update: Function
    in_bounds: bool = False


class Barrier(NamedTuple):
    """The attribute of `barrier`."""

    waits: bool = True  # False for `bar.arrive`
    aligned: bool = True  # all lanes of a warp execute this very instruction
    counts: bool = False  # the result is the number of threads whose predicate is true
    scope: str = "cta"  # or "warpgroup"; or "cluster", where arriving and waiting are separate
    arrives: bool = True


# Each block's shared memory starts this far after that of the block ranked before it in a cluster.
CLUSTER_STRIDE = 1 << 18


def _truncated_quotient(bits: int, a: int, b: int) -> int:
    a, b = signed(a, bits), signed(b, bits) or 1
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


def _unsigned(doc: str, apply: Callable[[int, int], int], commutative: bool = False) -> Operation:
    return Operation(2, doc, commutative=commutative, fold=lambda _, a, b: apply(a, b))


def _signed(doc: str, apply: Callable[[int, int], int], commutative: bool = False) -> Operation:
    return Operation(
        2, doc, commutative=commutative, fold=lambda n, a, b: apply(signed(a, n), signed(b, n))
    )


def _float(arity: int, doc: str, commutative: bool = False) -> Operation:
    return Operation(arity, doc, commutative=commutative, reads_floats=True)


def _query(arity: int | None, doc: str) -> Operation:
    return Operation(arity, doc, pure=False)


def _effect(arity: int | None, doc: str) -> Operation:
    return Operation(arity, doc, pure=False, removable=False)


OPERATIONS = {
    # Outside any block.
    "const": Operation(0, "The number in the attribute."),
    "special": Operation(0, "A special register that does not change, by its PTX name."),
    "symbol": Operation(0, "The address of a PTX variable in its own space, or of a function."),
    "argument": Operation(0, "A device function's argument, by index."),
    "kernel_argument": Operation(0, "The kernel's parameter bytes at an offset."),
    # Integers.
    "add": _unsigned("Sum, wrapping.", operator.add, commutative=True),
    "sub": _unsigned("Difference, wrapping.", operator.sub),
    "mul": _unsigned("Low half of the product.", operator.mul, commutative=True),
    "udiv": _unsigned("Unsigned quotient; a divisor of 0 counts as 1.", lambda a, b: a // (b or 1)),
    "urem": _unsigned("Remainder of udiv.", lambda a, b: a % (b or 1)),
    "sdiv": Operation(2, "Signed quotient, wrapping; 0 counts as 1.", fold=_truncated_quotient),
    "srem": Operation(
        2, "Remainder of sdiv.", fold=lambda n, a, b: a - _truncated_quotient(n, a, b) * (b or 1)
    ),
    "and": _unsigned("Bitwise and.", operator.and_, commutative=True),
    "or": _unsigned("Bitwise or.", operator.or_, commutative=True),
    "xor": _unsigned("Bitwise exclusive or.", operator.xor, commutative=True),
    "shl": Operation(2, "Left shift, modulo the width.", fold=lambda n, a, b: a << b % n),
    "lshr": Operation(2, "Right shift, modulo the width.", fold=lambda n, a, b: a >> b % n),
    "ashr": Operation(2, "lshr, copying the sign.", fold=lambda n, a, b: signed(a, n) >> b % n),
    "umin": _unsigned("Unsigned minimum.", min, commutative=True),
    "umax": _unsigned("Unsigned maximum.", max, commutative=True),
    "smin": _signed("Signed minimum.", min, commutative=True),
    "smax": _signed("Signed maximum.", max, commutative=True),
    "eq": _unsigned("Equality, as one bit.", operator.eq, commutative=True),
    "ult": _unsigned("Unsigned less-than, as one bit.", operator.lt),
    "slt": _signed("Signed less-than, as one bit.", operator.lt),
    "popcount": Operation(1, "Number of bits set.", fold=lambda _, a: a.bit_count()),
    "clz": Operation(1, "Number of leading zeros.", fold=lambda n, a: n - a.bit_length()),
    "bitreverse": Operation(1, "Bits reversed.", fold=lambda n, a: int(f"{a:0{n}b}"[::-1], 2)),
    "lookup": Operation(1, "An entry of the attribute, a tuple of words. The index is in range."),
    "zext": Operation(1, "Widened with zeros.", fold=lambda _, a: a),
    "sext": Operation(1, "Widened with the sign.", fold=lambda n, a: signed(a, n)),
    "trunc": Operation(1, "The low bits.", fold=lambda _, a: a),
    "select": Operation(
        3, "The second if the first, else the third.", fold=lambda _, p, a, b: a if p else b
    ),
    # Floats of 32 or 64 bits. `fconvert` also takes 16 to and from 32.
    "fadd": _float(2, "Sum.", commutative=True),
    "fsub": _float(2, "Difference."),
    "fmul": _float(2, "Product.", commutative=True),
    "fdiv": _float(2, "Quotient."),
    "fma": _float(3, "a * b + c, rounded once."),
    "fsqrt": _float(1, "Square root."),
    "fneg": _float(1, "Negation."),
    "fabs": _float(1, "Magnitude."),
    "fmin": _float(2, "Minimum, ignoring one NaN; -0 is below +0.", commutative=True),
    "fmax": _float(2, "Maximum, ignoring one NaN; -0 is below +0.", commutative=True),
    "fround": _float(1, "To a whole number, by the attribute: rint, floor, ceil or trunc."),
    "fcmp": _float(2, "Comparison, by the attribute: oeq, one, olt, ole, ord, ueq, ult, uno..."),
    "fconvert": _float(1, "To another float width."),
    "fconvert_payload": Operation(1, "Between f32 and f64. A NaN keeps its sign and top bits."),
    "float_to_signed": _float(1, "Truncated; arbitrary if out of range."),
    "float_to_unsigned": _float(1, "Truncated; arbitrary if out of range."),
    "signed_to_float": Operation(1, "Rounded."),
    "unsigned_to_float": Operation(1, "Rounded."),
    "canonical_nan": _float(1, "Unchanged, but any NaN becomes the bits in the attribute."),
    # Memory.
    "to_generic": Operation(1, "A generic address from one in the attribute's space."),
    "from_generic": Operation(1, "An address in the attribute's space from a generic one."),
    "in_space": Operation(1, "Whether a generic address lies in the attribute's space."),
    "load": _query(1, "Reads at an address. Several elements are taken out by `part`."),
    "store": _effect(None, "Writes the other arguments at the first."),
    "atomic": _effect(None, "Updates memory at the first argument; gives what was there."),
    "fence": _effect(0, "Orders this thread's accesses as seen from other blocks."),
    # Threads together.
    "warp_sync": _effect(1, "Waits for the lanes in a mask. Precedes each exchange between them."),
    "shuffle": _query(2, "The first argument as the lane numbered by the second (0-31) has it."),
    "ballot": _query(1, "The mask of the lanes here whose argument is true."),
    "routine": _effect(None, "Has the whole warp run a `routines.Routine`; gives `part`s."),
    "scratch": _query(0, "In a routine: the address of so many bytes of its own."),
    "barrier": _effect(3, "Takes a barrier's number, its thread count or 0, and a predicate."),
    "clock": _query(0, "Nanoseconds, from some fixed moment."),
    # Control.
    "phi": _query(None, "The argument that belongs to the edge just taken."),
    "part": Operation(1, "One of several results, by index."),
    "call": _effect(None, "Calls the attribute, a PTX function, or else the first argument."),
    "return": _effect(None, "Ends a block that returns these to the caller. Other ends exit."),
    "trap": _effect(1, "If the argument is true, stops the launch with the attribute's fault."),
    "stack_top": _query(0, "Where the free part of the thread's stack starts, in local memory."),
    "set_stack_top": _effect(1, "Moves that."),
    "get": _query(0, "Reads a Local."),
    "set": _effect(1, "Writes a Local."),
    # Made by the SASS back end.
    "bank": Operation(0, "A word of constant memory: the attribute is its bank and offset."),
    "machine": Operation(None, "The machine instruction in the attribute."),
    "machine_effect": _effect(None, "One that must keep its place among accesses."),
    "exchange": _effect(None, "One that the lanes in the first argument execute together."),
    "guarded": _effect(None, "The attribute's operation and attribute, if the last argument."),
    # Made by the CPU back end.
    "lane": Operation(0, "The thread's place in its gang."),
    "state": Operation(0, "A field of the running block's context, by name."),
    "device_address": Operation(0, "An entry of the launch's table of symbols."),
    "gang": Operation(0, "The gang's place in its block."),
    "every_lane": _query(1, "Whether the argument holds in all of a gang, on or off."),
    "live_lanes": _query(0, "The mask of the gang's lanes that have not exited."),
    "live_threads": _query(0, "How many threads of the attribute's scope have not exited."),
    "progress": _effect(0, "Tells the scheduler that this thread is not merely waiting."),
    "service": _effect(None, "Calls a function of the device, once a thread."),
    "probe": _effect(None, "Shows its arguments to a tool, once a warp."),
    "suspend": _effect(None, "Lets other threads run. Ends a region, saving its arguments."),
    "restore": Operation(0, "What an earlier region saved in a slot."),
}


def derive_bounds(value: Value) -> None:
    """Tightens `ceiling` and `low_zeros` of a pure value from those of its arguments."""
    if rule := _BOUNDS.get(value.op):
        ceiling, low_zeros = rule(*value.args)
        if ceiling is None or ceiling > value.ceiling:
            ceiling = value.ceiling
        value.low_zeros = zeros = low_zeros if low_zeros < value.bits else value.bits
        value.ceiling = ceiling >> zeros << zeros


def is_non_negative(value: Value) -> bool:
    return not value.ceiling >> (value.bits - 1)


def are_disjoint(a: Value, b: Value) -> bool:
    """Whether no bit can be set in both, so that `or`, `xor` and `add` agree."""
    return not possible_bits(a) & possible_bits(b)


def possible_bits(value: Value) -> int:
    if value.op == "const":
        return value.ceiling
    return (1 << value.ceiling.bit_length()) - 1 >> value.low_zeros << value.low_zeros


def _least(a: int, b: int) -> int:
    """`min` takes twice as long, and these run for each value in each pass."""
    return a if a < b else b


def _either(a: Value, b: Value) -> tuple[int, int]:
    ceiling = _least(a.ceiling + b.ceiling, possible_bits(a) | possible_bits(b))
    return ceiling, _least(a.low_zeros, b.low_zeros)


def _one_of(a: Value, b: Value) -> tuple[int, int]:
    return a.ceiling if a.ceiling > b.ceiling else b.ceiling, _least(a.low_zeros, b.low_zeros)


def _shifted_left(a: Value, count: Value) -> tuple[int, int]:
    most = _least(count.ceiling, a.bits - 1)
    return a.ceiling << most, a.low_zeros + (count.known or 0) % a.bits


def _shifted_right(a: Value, count: Value) -> tuple[int, int]:
    if count.known is None:
        return a.ceiling, 0
    return a.ceiling >> count.known % a.bits, max(a.low_zeros - count.known % a.bits, 0)


_BOUNDS: dict[str, Callable[..., tuple[int | None, int]]] = {
    "add": lambda a, b: (a.ceiling + b.ceiling, _least(a.low_zeros, b.low_zeros)),
    "sub": lambda a, b: (
        a.known if a.known is not None and a.known >= b.ceiling else None,
        min(a.low_zeros, b.low_zeros),
    ),
    "mul": lambda a, b: (a.ceiling * b.ceiling, a.low_zeros + b.low_zeros),
    "udiv": lambda a, b: (a.ceiling // (b.known or 1), 0),
    "urem": lambda a, b: (min(a.ceiling, max(b.ceiling - 1, 0)), 0),
    "and": lambda a, b: (_least(a.ceiling, b.ceiling), max(a.low_zeros, b.low_zeros)),
    "or": _either,
    "xor": _either,
    "shl": _shifted_left,
    "lshr": _shifted_right,
    "umin": lambda a, b: (min(a.ceiling, b.ceiling), min(a.low_zeros, b.low_zeros)),
    "umax": _one_of,
    "select": lambda _, a, b: _one_of(a, b),
    "popcount": lambda a: (a.bits, 0),
    "clz": lambda a: (a.bits, 0),
    "zext": lambda a: (a.ceiling, a.low_zeros),
    "sext": lambda a: (None, a.low_zeros),
    "trunc": lambda a: (a.ceiling, a.low_zeros),
}
BOUNDED = frozenset(_BOUNDS)
