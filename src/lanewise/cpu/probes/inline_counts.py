"""The counting that `lanewise profile` does without a call, from what shapes say of addresses."""

from __future__ import annotations

from ctypes import sizeof
from itertools import pairwise

from lanewise.cpu.probes.calls import lane_bits, note, offsets_of, show
from lanewise.cpu.probes.records import (
    MEMO_BITS,
    SECTOR_BYTES,
    SECTOR_SHIFT,
    STAMPED_SECTORS,
    Action,
    Pad,
    Space,
    Tally,
)
from lanewise.cpu.shapes import Level
from lanewise.cpu.values import Values
from lanewise.ssa.ir import Value


def _pad(values: Values, name: str, type_: str = "ptr") -> str:
    """These are fixed before a block's first count, so one load serves all that follow it."""
    return values.writer.pure(note(values, getattr(Pad, name).offset, type_))


def _add(values: Values, probe: Value, name: str, amount: str) -> None:
    writer = values.writer
    if amount != "0":
        offset = probe.attr.fields["spot"] * sizeof(Tally) + getattr(Tally, name).offset
        place = writer.offset(_pad(values, "tallies"), offset)
        total = writer.let(f"add i64 {writer.let(f'load i64, ptr {place}')}, {amount}")
        writer.do(f"store i64 {total}, ptr {place}")


def _ones(values: Values, bits: str) -> str:
    return values.writer.pure(values.writer.intrinsic("ctpop", "i64", ("i64", bits)))


def _all_of(values: Values, flags: list[str]) -> str:
    result = "true"
    for flag in flags:
        if flag != "true":
            result = flag if result == "true" else values.writer.pure(f"and i1 {result}, {flag}")
    return result


def count_stretch(values: Values, probe: Value, mask: str) -> None:
    """A second argument is the condition of the branch that ends it."""
    writer, masks = values.writer, values.masks
    _add(values, probe, "warps", "1")
    _add(values, probe, "lanes", _ones(values, lane_bits(values, mask)))
    if probe.args[1:] and not values.is_uniform(probe.args[1]):
        taken = values.vector(probe.args[1])
        sides = [masks.any(masks.both(mask, side)) for side in (taken, masks.opposite(taken))]
        _add(values, probe, "cost", writer.let(f"zext i1 {_all_of(values, sides)} to i64"))


def count_on_chip(values: Values, probe: Value, mask: str) -> None:
    """Moving all addresses by whole words changes no cost in shared, local or constant memory.

    So the routine works out a whole warp's cost once for each distance between its rows, and
    leaves it in a memo. A request that costs the least has no part that could cost more.
    """
    writer, address, fields = values.writer, probe.args[1], probe.attr.fields
    if values.shapes[address].level is Level.LANE:
        return show(values, probe, [address], mask)
    if values.is_uniform(address) and fields["space"] != Space.LOCAL:
        return None
    bases = values.bases(address)
    step, *others = [writer.pure(f"sub i32 {b}, {a}") for a, b in pairwise(bases)] or ["0"]
    is_even = _all_of(values, [writer.pure(f"icmp eq i32 {other}, {step}") for other in others])
    key = writer.pure(f"or i64 {writer.pure(f'zext i32 {step} to i64')}, {1 << 32}")
    if fields["size"] < 4:
        within = writer.pure(f"zext i32 {writer.pure(f'and i32 {bases[0]}, 3')} to i64")
        key = writer.pure(f"or i64 {key}, {writer.pure(f'shl i64 {within}, 33')}")
    key = writer.pure(f"select i1 {is_even}, i64 {key}, i64 -1")
    memo = writer.name("@memo")
    writer.unit.define(f"{memo} = internal global i64 0")
    held = writer.let(f"load atomic i64, ptr {memo} unordered, align 8")
    costs = writer.let(f"xor i64 {held}, {writer.pure(f'shl i64 {key}, {2 * MEMO_BITS}')}")
    with writer.when(writer.let(f"icmp ne i64 {costs}, 0")):
        is_known = writer.let(f"icmp ult i64 {costs}, {1 << 2 * MEMO_BITS}")
        is_unknown = writer.let(f"xor i1 {_all_of(values, [is_known, values.masks.all(mask)])}, 1")
        for calls in writer.either(is_unknown, rare=True):
            if calls:
                place = f"ptrtoint (ptr {memo} to i64)"
                show(values, probe, [address], mask, is_rare=True, scalar=key, memo=place)
                continue
            parts = {"cost": f"lshr i64 {costs}, {MEMO_BITS}"}
            parts["ideal"] = f"and i64 {costs}, {(1 << MEMO_BITS) - 1}"
            for name, part in parts.items():
                amount = writer.let(f"mul i64 {writer.let(part)}, {fields['detail']}")
                _add(values, probe, name, amount)
    return None


def count_global(values: Values, probe: Value, mask: str) -> None:
    """Inline for whole warps whose rows come in order, and skip no sector between their ends."""
    writer, address = values.writer, probe.args[1]
    offsets = sorted(offsets_of(values, address))
    is_dense = all(after - before <= SECTOR_BYTES for before, after in pairwise(offsets))
    if values.shapes[address].level is Level.LANE or not is_dense:
        return show(values, probe, [address], mask)
    bases = values.bases(address)
    tests = [writer.pure(f"icmp ule i64 {a}, {b}") for a, b in pairwise(bases)]
    tests += [] if values.is_uniform(address) else [values.masks.all(mask)]
    if (holds := _all_of(values, tests)) == "true":
        return _count_rows(values, probe, bases, offsets[0], offsets[-1])
    for calls in writer.either(writer.let(f"xor i1 {holds}, true"), rare=True):
        if calls:
            show(values, probe, [address], mask, is_rare=True)
        else:
            _count_rows(values, probe, bases, offsets[0], offsets[-1])
    return None


def _count_rows(values: Values, probe: Value, bases: list[str], low: int, high: int) -> None:
    writer, extra, previous = values.writer, "0", ""

    def least(a: str, b: object) -> str:
        return writer.pure(writer.intrinsic("umin", "i64", ("i64", a), ("i64", str(b))))

    for base in bases:
        first, last = (
            writer.pure(f"lshr i64 {writer.pure(f'add i64 {base}, {end}')}, {SECTOR_SHIFT}")
            for end in (low, high)
        )
        _stamp(values, probe, first, last, (high - low) // SECTOR_BYTES + 1)
        more = "0" if first == last else writer.pure(f"sub i64 {last}, {first}")
        if previous:  # the row before may have some of its sectors
            beyond = writer.pure(f"sub i64 {last}, {previous}")
            more = least(writer.pure(f"add i64 {more}, 1"), beyond)
        extra, previous = more if extra == "0" else writer.pure(f"add i64 {extra}, {more}"), last
    _add(values, probe, "cost", extra)
    needed = (values.width * probe.attr.fields["size"] - 1) // SECTOR_BYTES
    if needed and extra != "0":
        _add(values, probe, "ideal", least(extra, needed))


def _stamp(values: Values, probe: Value, first: str, last: str, count: int) -> None:
    """Marks `count` sectors from the first, and the last, which may be one more."""
    writer = values.writer
    plane = _pad(values, "reads" if probe.attr.fields["action"] == Action.READ else "writes")
    stamp, runs = _pad(values, "stamp", "i16"), []
    for sector, length in {last: 1, first: count}.items():
        index = writer.pure(f"and i64 {sector}, {STAMPED_SECTORS - 1}")
        runs.append((writer.pure(f"getelementptr i16, ptr {plane}, i64 {index}"), length))

    def unmarked(place: str, length: int) -> str:
        type_ = f"<{length} x i16>"
        old = writer.let(f"load {type_}, ptr {place}, align 2")
        flags = writer.let(f"icmp ne {type_} {old}, {writer.splat(length, 'i16', stamp)}")
        bits = writer.let(f"bitcast <{length} x i1> {flags} to i{length}")
        return writer.let(f"zext i{length} {bits} to i64")

    def is_marked(place: str, length: int) -> str:
        if length not in (1, 2, 4):
            return writer.let(f"icmp eq i64 {unmarked(place, length)}, 0")
        type_ = f"i{16 * length}"
        old = writer.let(f"load {type_}, ptr {place}, align 2")
        return writer.let(f"icmp eq {type_} {old}, {_pad(values, 'stamp', type_)}")

    is_old = _all_of(values, [is_marked(*run) for run in runs])
    with writer.when(writer.let(f"xor i1 {is_old}, true")):
        for place, length in reversed(runs):
            _add(values, probe, "fresh", _ones(values, unmarked(place, length)))
            marks = writer.splat(length, "i16", stamp)
            writer.do(f"store <{length} x i16> {marks}, ptr {place}, align 2")
