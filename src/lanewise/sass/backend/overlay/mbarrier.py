"""Barriers in shared memory. The H100 has a unit for them. Older cards update them by atomics."""

from __future__ import annotations

from typing import Any

from lanewise.ptx.syntax import Sink
from lanewise.sass.backend.native import LANE_BY_LANE, effect, staged
from lanewise.sass.backend.overlay.memory import acquire, release
from lanewise.sass.backend.overlay.registry import overlay, shared, watching
from lanewise.ssa.build import pack, resize, unpack
from lanewise.ssa.builder import when
from lanewise.ssa.ir import Value, constant
from lanewise.ssa.meanings.mbarrier import shared_address
from lanewise.ssa.translate import Pointer, Statement

ARRIVE = "SYNCS.ARRIVE.TRANS64"
# A barrier holds counts negated: the expected in its low word, and the pending in its high.
COUNT_MASK, EXPECTED_SHIFT, PENDING_SHIFT = 0xFFFFF, 1, 11


def word_of(statement: Statement, pointer: Pointer) -> Value:
    """A shared address, with its block's rank in the top byte."""
    return resize(shared_address(statement, pointer), 32)


@overlay("mbarrier")
def by_atomics(statement: Statement, *operands: Any) -> Any:
    with watching() as built:
        result = shared(statement, *operands)
    for value in built:
        if value.op == "atomic" and value.block:
            fence = Value("machine_effect", 0, [], "MEMBAR.ALL.CTA")
            fence.block = value.block
            value.block.body.insert(value.block.body.index(value), fence)
    return result


def _test(statement: Statement, barrier: Value, number: Value) -> Value:
    phase = number << 31 if statement.has("parity") else unpack(number, 32)[1]
    name = "SYNCS.PHASECHK.TRANS64" + ".TRYWAIT" * statement.has("try_wait")
    is_over = effect(name + " {d}, {s}, {r}", barrier, phase, bits=1)
    if statement.has("cluster") and not statement.has("relaxed"):
        with when(is_over):
            acquire("GPU")
    return is_over


def _arrive(statement: Statement, barrier: Value, number: Value) -> Value | None:
    if statement.has("cluster") and not statement.has("relaxed"):
        release("GPU")
    is_unseen = isinstance(statement.operands[0], Sink)
    modifiers = ".RED" * (is_unseen and not statement.has("shared", "shared::cta"))
    modifiers += ".OPTOUT" * statement.has("arrive_drop")
    if not statement.has("expect_tx"):
        modifiers += ".A1T0" if number.known == 1 else ".ART0"
        number = constant(0, 32) if number.known == 1 else number
    if is_unseen:
        effect(f"{ARRIVE}{modifiers} RZ, {{s}}, {{r}}", barrier, number)
        return None
    if statement.has("noComplete"):  # so that each lane sees how many had come before it
        text = f"{LANE_BY_LANE}{ARRIVE}{modifiers} {{d2}}, [{{r}}+URZ], {{r}}"
        return pack(staged(text, [barrier], [number]))
    return effect(f"{ARRIVE}{modifiers} {{d}}, {{s}}, {{r}}", barrier, number, bits=64)


@overlay("mbarrier", is_hoppers=True)
def mbarrier(statement: Statement, first: Pointer | Value, *operands: Value) -> Value | None:
    if isinstance(first, Value):
        return COUNT_MASK + 1 - (unpack(first, 32)[1] >> PENDING_SHIFT & COUNT_MASK)
    barrier, number = word_of(statement, first), operands[0] if operands else constant(1, 32)
    if statement.has("test_wait", "try_wait"):
        return _test(statement, barrier, number)
    if statement.has("arrive", "arrive_drop"):
        return _arrive(statement, barrier, number)
    if statement.has("init"):
        state = [COUNT_MASK + 1 - number << shift for shift in (EXPECTED_SHIFT, PENDING_SHIFT)]
        staged("FENCE.VIEW.ASYNC.S\nSYNCS.EXCH.64 URZ, [{u}], {u}", [barrier], state)
    elif statement.has("inval"):
        effect("SYNCS.CCTL.IV {s}", barrier)
    else:
        name = f"{ARRIVE}.RED.A0T{'R' if statement.has('expect_tx') else 'X'}"
        effect(name + " RZ, {s}, {r}", barrier, number)
    return None
