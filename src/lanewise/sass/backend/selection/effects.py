"""The instructions, besides accesses, that must keep their order."""

from __future__ import annotations

from lanewise.sass.backend.convergence import Meeting
from lanewise.sass.backend.machine import COLLECTIVE, SYSTEM_CALL, Extent, Op, Order, Reg, Vector
from lanewise.sass.backend.native import COLD, WHOLE_WARP, is_staged, opcode_of
from lanewise.sass.backend.overlay.warp import SYNC, VOTE
from lanewise.sass.backend.selection.selector import RULES, Selector, Words, selects
from lanewise.sass.backend.selection.staging import repeated
from lanewise.sass.backend.selection.text import from_text
from lanewise.sass.backend.selection.warpgroup import is_warpgroups, select_for_warpgroup
from lanewise.sass.backend.target import Refusal
from lanewise.ssa.ir import Value
from lanewise.ssa.operations import Barrier

_BARRIERS = 16
_BEFORE_COPIES = "@!PT LDS RZ, [RZ]\n" * 3  # as ptxas does, so that no copy overtakes a read
_READERS = ("HMMA", "IMMA", "BMMA", "DMMA", "LDSM", "MOVM")
_WALLS = ("BSYNC", "YIELD", "CS2R")


@selects("guarded")
def guarded(s: Selector, value: Value, *args: Value) -> Words | None:
    op, attr = value.attr
    plain = Value(op, value.bits, list(args[:-1]), attr)
    plain.site, s.use_counts[plain] = value.site, s.use_counts[value]
    s.guard = s.word(args[-1])
    words = RULES[op](s, plain, *plain.args)
    s.guard = 1
    return words


@selects("trap")
def trap(s: Selector, _: Value, condition: Value) -> None:
    s.guard = s.word(condition)
    s.emit("BPT.TRAP", [], "0x1", order=Order.FENCE)
    s.guard = 1


@selects("machine_effect")
def effect(s: Selector, value: Value, *args: Value) -> Words | None:
    if value.attr == COLD:
        return None
    if is_staged(value.attr):
        return repeated(s, value, args)
    if opcode_of(value.attr) == "LDGSTS":
        earlier = (op.text for op in reversed(s.block.body) if op.order is not Order.FREE)
        if not next(earlier, "").startswith("LDGSTS"):
            s.block.body.append(Op(_BEFORE_COPIES, [], [], Order.FENCE))
    order = Order.WALL if opcode_of(value.attr) in _WALLS else Order.FENCE
    op = from_text(s, value.attr, value.bits, args, order)
    return op.defs[0] if op.defs else None


@selects("ballot")
def active_lanes(s: Selector, _: Value, truth: Value) -> Words:
    return from_text(s, VOTE, 32, [truth], Order.FENCE).defs[0]


def _meet(s: Selector, meeting: Meeting, text: str, bits: int, mask: Value, *args: Value) -> Vector:
    if meeting.crosses:
        held = [
            s.held(arg.bits, s.own_registers(s.words(arg), "P" if arg.bits == 1 else "R"))
            for arg in (*args, mask)
        ]
        op = from_text(s, text, bits, held, Order.FENCE)
        op.text, s.code.has_collectives = COLLECTIVE + op.text, True
    else:
        if meeting.waits and mask is WHOLE_WARP and s.target.is_hopper:
            s.emit("WARPSYNC.ALL", [], order=Order.FENCE)
        elif meeting.waits:
            s.emit("WARPSYNC", [], s.register(s.word(mask)), order=Order.FENCE)
        if is_warpgroups(text):
            return select_for_warpgroup(s, text, args)
        op = from_text(s, "" if text == SYNC else text, bits, args, Order.FENCE)
    return op.defs[0] if op.defs else ()


@selects("exchange")
def exchange(s: Selector, value: Value, mask: Value, *args: Value) -> Words:
    meeting: Meeting = value.attr
    words = _meet(s, meeting, meeting.what, value.bits, mask, *args)
    if opcode_of(meeting.what) in _READERS:
        op = s.block.body[-1]
        op.order, op.extent = Order.READ, Extent("shared" * meeting.what.startswith("LDSM"))
    return words


@selects("barrier")
def barrier(s: Selector, value: Value, number: Value, threads: Value, truth: Value) -> Words:
    """A register holds the barrier's number in its low half, and the thread count in its high."""
    meeting: Meeting = value.attr
    kind: Barrier = meeting.what
    if kind.scope != "cta":
        raise Refusal(value.site)
    s.code.barriers = max(s.code.barriers, min(number.ceiling, _BARRIERS - 1) + 1)
    name = "BAR.RED.POPC" if kind.counts else "BAR.SYNC" if kind.waits else "BAR.ARV"
    name += ".DEFER_BLOCKING" * kind.waits
    args = []
    if number.op == threads.op == "const" and not meeting.crosses:
        text = f"{name} {number.attr % _BARRIERS:#x}" + f", {threads.attr:#x}" * bool(threads.attr)
    else:
        low, high = s.register(s.word(number)), s.register(s.word(threads))
        args.append(s.held(32, (s.compute("PRMT", low, "0x5410", high),)))
        text = name + " {r}, <+0>"
    if kind.counts:
        text += ", {p}\nB2R.RESULT {d}"
    return _meet(s, meeting, text, value.bits, WHOLE_WARP, *args, *[truth] * kind.counts)


@selects("call")
def call(s: Selector, value: Value, pointer: Value, *words: Value) -> Words:
    result = Reg(), Reg()
    used = [s.own_registers(s.words(word)) for word in words]
    s.append(Op(f"{SYSTEM_CALL} {s.word(pointer)}", [(reg,) for reg in result], used, Order.WALL))
    return result
