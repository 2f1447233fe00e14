"""Keeps `canonical_nan` out of loops, by moving it past phis and selects to where bits are read."""

from __future__ import annotations

from lanewise.ssa.build import canonical_nan
from lanewise.ssa.builder import Builder
from lanewise.ssa.ir import Function, Value
from lanewise.ssa.operations import OPERATIONS

_INFINITIES = {16: 0x7C00, 32: 0x7F80_0000, 64: 0x7FF0 << 48}


def holds_nan(number: Value) -> bool:
    """For a constant."""
    return bool(number.attr % (1 << number.bits - 1) > _INFINITIES.get(number.bits, 1 << 128))


def _choices(value: Value) -> list[Value]:
    """The arguments that a phi or a select passes on unchanged."""
    return value.args if value.op == "phi" else value.args[1:] if value.op == "select" else []


def sink_nan_fixes(function: Function) -> None:
    merges = [value for value in function.values() if _choices(value) and value.bits in (32, 64)]
    nans = _canonical_merges(merges)
    observed = _observed_merges(function, nans)
    for merge in merges:
        if merge in nans or merge not in observed:
            merge.args = [arg.args[0] if arg.op == "canonical_nan" else arg for arg in merge.args]
    # A reader that needs the bits gets the fix right before it, which is outside the loop.
    with Builder(function) as builder:
        for block in function.blocks:
            body, block.body = block.body, []
            builder.move_to(block)
            for value in body:
                if value not in nans and not OPERATIONS[value.op].reads_floats:
                    value.args = [canonical_nan(a, nans[a]) if a in nans else a for a in value.args]
                block.body.append(value)
            for successor in block.successors:
                index = successor.predecessors.index(block)
                for phi in successor.phis:
                    if (arg := phi.args[index]) in nans and phi not in nans and phi in observed:
                        phi.args[index] = canonical_nan(arg, nans[arg])


def _canonical_merges(merges: list[Value]) -> dict[Value, int]:
    """The merges that choose only among fixed results and numbers, with the NaN that they give."""
    nans: dict[Value, int] = {}
    spoiled: set[Value] = set()
    changed = True
    while changed:
        changed = False
        for merge in merges:
            if merge in spoiled:
                continue
            found: set[int | None] = set()
            for arg in _choices(merge):
                if arg.op == "canonical_nan":
                    found.add(arg.attr)
                elif arg.op == "const":
                    if holds_nan(arg):
                        found.add(arg.attr)
                elif arg in nans:
                    found.add(nans[arg])
                elif arg in spoiled or not _choices(arg):
                    found.add(None)
            if None in found or len(found) > 1:
                spoiled.add(merge)
                nans.pop(merge, None)
                changed = True
            elif found and merge not in nans:
                nans[merge], changed = found.pop() or 0, True
    # Constants alone can look like NaNs and be integers: keep only what a fix really feeds.
    fed = {merge for merge in nans if any(arg.op == "canonical_nan" for arg in merge.args)}
    while more := {m for m in nans if m not in fed and not fed.isdisjoint(m.args)}:
        fed |= more
    return {merge: nan for merge, nan in nans.items() if merge in fed}


def _observed_merges(function: Function, nans: dict[Value, int]) -> set[Value]:
    """The values whose bits something other than a float operation can come to read."""
    stack = [
        arg
        for value in function.values()
        if not _choices(value) and not OPERATIONS[value.op].reads_floats
        for arg in value.args
    ]
    observed: set[Value] = set()
    while stack:
        if (value := stack.pop()) not in observed:
            observed.add(value)
            if value not in nans:
                stack += _choices(value)
    return observed
