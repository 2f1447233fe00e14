"""The shared memory of the other blocks of a cluster."""

from __future__ import annotations

from lanewise.ssa.build import resize, special, store, udiv
from lanewise.ssa.ir import Value, constant
from lanewise.ssa.meanings import meaning
from lanewise.ssa.meanings.atomics import OPERATIONS, atomic
from lanewise.ssa.meanings.mbarrier import complete_bytes, shared_address
from lanewise.ssa.meanings.vectors import as_list
from lanewise.ssa.operations import CLUSTER_STRIDE
from lanewise.ssa.translate import Pointer, Statement

_MOST_RANKS = 16
_RANK_BITS = (_MOST_RANKS - 1) * CLUSTER_STRIDE


def in_block(address: Value, rank: Value) -> Value:
    """The same place in another block. The address may be generic: windows are aligned."""
    return address & ~_RANK_BITS | resize(rank, address.bits) * CLUSTER_STRIDE


def in_own_block(offset: Value) -> Value:
    return offset + special("cluster_ctarank") * CLUSTER_STRIDE


@meaning("mapa")
def map_address(_: Statement, address: Value, rank: Value) -> Value:
    return in_block(address, rank)


@meaning("getctarank")
def rank_of(_: Statement, address: Value) -> Value:
    return udiv(resize(address, 32) & _RANK_BITS, CLUSTER_STRIDE)


@meaning("st.async", "red.async")
def send(
    statement: Statement,
    pointer: Pointer,
    source: Value | list[Value],
    barrier: Pointer | None = None,
) -> None:
    if barrier is None:
        raise statement.unsupported()
    address, values = shared_address(statement, pointer), as_list(source)
    if statement.opcode == "st":
        store("shared", address, *values)
    else:
        atomic("shared", address, statement.choice(OPERATIONS), statement.type, *values)
    size = constant(len(values) * statement.bits // 8, 32)
    complete_bytes(shared_address(statement, barrier), size)
