"""Machine instructions as SSA operations.

One is written as its text, with a letter in braces for each operand:

    {d}  the result           {r}  a register, or several for a wide value
    {p}  a predicate          {x}  a register, an immediate or a constant
    {f}  like {x}, a float that may be negated or made absolute
    {g}  like {f}, but a register

    {s}  a shared address     {a}  a global address

Lines are separate instructions that stay together.

Some instructions read uniform registers. Their letters count words, and each word is an argument:

    {u4}  four uniform registers, filled just before     {r4}  four registers
    {d4}  four results, taken out by `part`              {t4}  those of a texel that are used

Such an instruction is repeated until all lanes have had their own values in those registers.
"""

from __future__ import annotations

import re
from functools import lru_cache

from lanewise.ssa.build import emit, parts
from lanewise.ssa.ir import Value, constant, given

WHOLE_WARP = constant(-1, 32)
STACK_POINTER = given("special", 32, "stack_pointer", None, 4)
# In a cluster, the card refuses a shared address that lacks the block's rank in its top byte.
SHARED_BASE = given("special", 32, "shared_base", 15 << 24, 24)
# Marks a block that seldom runs, so that it stays a branch and goes out of the way.
COLD = "cold"
LANE_BY_LANE = "each "  # before a text that must run once for each lane, even if their values agree
SIZES = {1: ".U8", 2: ".U16", 4: "", 8: ".64", 16: ".128"}  # of an access, by its bytes
PLACES = re.compile(r"\{([a-z])(\d*)\}")


def machine(text: str, bits: int, *args: Value) -> Value:
    return emit("machine", bits, *args, attr=text)


def effect(text: str, *args: Value, bits: int = 0) -> Value:
    return emit("machine_effect", bits, *args, attr=text)


def exchange(text: str, bits: int, mask: Value, *args: Value) -> Value:
    return emit("exchange", bits, mask, *args, attr=text)


def staged(text: str, *groups: list[Value]) -> list[Value]:
    """The text's letters are given their counts here. Only those of results come with one."""
    counts, results = iter(map(len, groups)), sum(int(n or 0) for _, n in PLACES.findall(text))
    text = PLACES.sub(lambda place: f"{{{place[1]}{place[2] or next(counts)}}}", text)
    return parts(effect(text, *(word for group in groups for word in group)), [32] * results)


def is_staged(text: str) -> bool:
    return "{u" in text or text.startswith(LANE_BY_LANE)


@lru_cache(1 << 12)
def source_letters(text: str) -> str:
    return "".join(letter for letter, _ in PLACES.findall(text) if letter != "d")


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
