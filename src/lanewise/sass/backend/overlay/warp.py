"""What the threads of a warp or a block do together."""

from __future__ import annotations

from typing import Any

from lanewise.sass.backend.native import WHOLE_WARP, exchange
from lanewise.sass.backend.overlay.registry import overlay, shared, spelled, watching
from lanewise.ssa.build import TRUE, ballot, eq, ne
from lanewise.ssa.ir import Value
from lanewise.ssa.translate import Statement

VOTE = "VOTE.ANY {d}, PT, {p}"
SHUFFLE = "SHFL.IDX PT, {d}, {r}, {x}, 0x1f"
SYNC = "NOP"
REDUCTIONS = {"add": ".SUM", "min": ".MIN", "max": ".MAX", "and": "", "or": ".OR", "xor": ".XOR"}


def _bind_exchanges(built: list[Value], mask: Value) -> None:
    """Tells each exchange of a shared meaning which lanes it waits for."""
    for value in built:
        if value.op in ("shuffle", "ballot"):
            value.attr = SHUFFLE if value.op == "shuffle" else VOTE
            value.op, value.args = "exchange", [mask, *value.args]
        elif value.op == "warp_sync" and value.block:
            value.block.body.remove(value)


def among(mask: Value, statement: Statement, *operands: Any) -> Any:
    with watching() as built:
        result = shared(statement, *operands)
    _bind_exchanges(built, mask)
    return result


@overlay("shfl")
def shuffle(statement: Statement, a: Value, b: Value, c: Value, mask: Value | None = None) -> Any:
    """Only the predicate comes from the shared meaning."""
    _, in_range = shared(statement, a, b, c)
    if mask is None:
        mask = ballot(TRUE)
    lane = b if b.known is None else b & 31
    clamp = c if c.known is None else c & 0x1F1F
    mode = spelled(statement, "up", "down", "bfly", "idx")
    return exchange(
        f"SHFL{mode} PT, {{d}}, {{r}}, {{x}}, {{x}}", 32, mask, a, lane, clamp
    ), in_range


@overlay("vote")
def vote(statement: Statement, predicate: Value, mask: Value | None = None) -> Value:
    members = ballot(TRUE) if mask is None else mask

    def ayes(truth: Value) -> Value:
        return exchange(VOTE, 32, members, truth) & members

    if statement.has("ballot", "any"):
        return ayes(predicate) if statement.has("ballot") else ne(ayes(predicate), 0)
    unanimous = eq(ayes(~predicate), 0)
    return unanimous | eq(ayes(predicate), 0) if statement.has("uni") else unanimous


@overlay("match")
def match(statement: Statement, a: Value, mask: Value) -> Any:
    if statement.has("all"):
        return among(mask, statement, a, mask)
    return exchange(f"MATCH.ANY{'.U64' * (a.bits == 64)} {{d}}, {{r}}", 32, mask, a) & mask


def reduction(modifiers: str) -> str:
    return f"REDUX{modifiers} UR62, {{r}}\nMOV {{d}}, UR62"


@overlay("redux")
def reduce(statement: Statement, a: Value, mask: Value) -> Any:
    if mask is not WHOLE_WARP or statement.type == "f32":
        return among(mask, statement, a, mask)
    name = REDUCTIONS[statement.choice(tuple(REDUCTIONS))] + ".S32" * statement.signed
    return exchange(reduction(name), 32, mask, a)


@overlay("elect")
def elect(statement: Statement, mask: Value) -> Any:
    return among(mask, statement, mask)
