"""Machine instructions as SSA operations.

One is written as its text, with a letter in braces for each operand:

    {d}  the result           {r}  a register, or several for a wide value
    {p}  a predicate          {x}  a register, an immediate or a constant
    {f}  like {x}, a float that may be negated or made absolute
    {g}  like {f}, but a register

Lines are separate instructions that stay together.
"""

from __future__ import annotations

from functools import lru_cache

from lanewise.ssa.build import emit
from lanewise.ssa.ir import Value, constant, given

WHOLE_WARP = constant(-1, 32)
STACK_POINTER = given("special", 32, "stack_pointer", None, 4)
# In a cluster, the card refuses a shared address that lacks the block's rank in its top byte.
SHARED_BASE = given("special", 32, "shared_base", 15 << 24, 24)
# Marks a block that seldom runs, so that it stays a branch and goes out of the way.
COLD = "cold"


def machine(text: str, bits: int, *args: Value) -> Value:
    return emit("machine", bits, *args, attr=text)


def effect(text: str, *args: Value, bits: int = 0) -> Value:
    return emit("machine_effect", bits, *args, attr=text)


def exchange(text: str, bits: int, mask: Value, *args: Value) -> Value:
    return emit("exchange", bits, mask, *args, attr=text)


def bank(number: int, offset: int, bits: int = 32, ceiling: int | None = None) -> Value:
    return given("bank", bits, (number, offset), ceiling)


def system_register(name: str, ceiling: int | None = None) -> Value:
    value = machine(f"S2R {{d}}, SR_{name}", 32)
    if ceiling is not None:
        value.ceiling = ceiling
    return value


@lru_cache(1 << 12)
def opcode_of(text: str) -> str:
    return text.partition(" ")[0].partition(".")[0]
