"""Asynchronous copies. Each is complete when its instruction is, so nothing is left to wait for."""

from __future__ import annotations

from typing import Any

from lanewise.ssa.build import eq, load_vector, ne, resize, select, store, trap
from lanewise.ssa.builder import Cell, when
from lanewise.ssa.ir import Value, constant
from lanewise.ssa.meanings import meaning
from lanewise.ssa.meanings.atomics import OPERATIONS
from lanewise.ssa.meanings.bulk import CHUNK, copy_bytes, each_receiver, load_chunk, reduce_range
from lanewise.ssa.meanings.mbarrier import arrive, complete_bytes, shared_address
from lanewise.ssa.meanings.repetition import counting, lane_by_lane
from lanewise.ssa.meanings.tensors import copy_tensor
from lanewise.ssa.operations import Access
from lanewise.ssa.translate import Pointer, Statement


@meaning("cp")
def copy(statement: Statement, *operands: Any) -> None:
    if statement.has("commit_group", "wait_group", "wait_all", "prefetch"):
        return
    if statement.has("L2::cache_hint"):
        operands = operands[:-1]
    if statement.has("arrive"):
        if statement.has("noinc"):  # otherwise it awaits one more arrival, and makes that one
            arrive(shared_address(statement, operands[0]))
    elif statement.has("cp_mask"):
        raise statement.unsupported()
    elif statement.has("tensor"):
        copy_tensor(statement, *operands)
    elif statement.has("bulk"):
        _copy_range(statement, *operands)
    else:
        _copy_words(operands[0].address, operands[1].address, operands[2].known, *operands[3:])


def _copy_words(target: Value, source: Value, size: int, filled: Value | None = None) -> None:
    access = Access("global", 32, size // 4)
    if filled is None:
        return store("shared", target, *load_vector(source, access))
    if filled.bits == 1:
        filled = select(filled, constant(0, 32), size)
    words = [Cell(constant(0, 32)) for _ in range(access.count)]
    with when(eq(filled, size)):
        for cell, word in zip(words, load_vector(source, access), strict=True):
            cell.value = word
    store("shared", target, *(cell.value for cell in words))
    is_all_or_none = filled.op == "select" and {x.known for x in filled.args[1:]} <= {0, size}
    if not is_all_or_none:
        with when(ne(filled & size - 1, 0)):
            trap(ne(source & size - 1, 0), "MISALIGNED_ADDRESS")
            copy_bytes(target, source, filled & size - 1)
    return None


def _copy_range(statement: Statement, to: Pointer, from_: Pointer, size: Value, *rest: Any) -> None:
    target_space = statement.space
    source_space = "global" if target_space == "shared" and statement.has("global") else "shared"
    signals = [rest[0].address, *rest[1:]] if rest else []
    with lane_by_lane(to.address, from_.address, size, *signals) as scalars:
        target, source, size, *signals = scalars
        trap(ne((target | source) & CHUNK - 1, 0), "MISALIGNED_ADDRESS")
        with each_receiver(signals[1:], target, *signals[:1]) as (target, *barriers):
            if statement.has("reduce"):
                operation = statement.choice(OPERATIONS)
                reduce_range(target_space, target, source, size, operation, statement.type)
            else:
                with counting(size, CHUNK) as index:
                    offset = resize(index, 64)
                    store(target_space, target + offset, *load_chunk(source_space, source + offset))
            for barrier in barriers:
                complete_bytes(barrier, size)
