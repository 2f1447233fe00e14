"""Memory instructions: the shared meanings, with the ordering that the card must be told of."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lanewise.sass.backend.native import effect, exchange, staged
from lanewise.sass.backend.overlay.clusters import cluster_barrier
from lanewise.sass.backend.overlay.registry import overlay, shared, watching
from lanewise.sass.backend.overlay.warp import SYNC
from lanewise.ssa.build import emit, resize, unpack
from lanewise.ssa.ir import Value
from lanewise.ssa.spaces import ACCESSES
from lanewise.ssa.translate import Statement

READ_ONLY = "readonly"  # the space of global memory that the kernel never writes
CLUSTER = "cluster"  # the space of shared memory that may be another block's
SYSTEM_SCOPE = "@sys"  # ends the name of an atomic
_ORDERINGS = ("mmio", "release", "acquire", "acq_rel", "shared::cluster")  # that `_ordered` heeds
_SCOPES = {"cta": "CTA", "cluster": "GPU", "gl": "GPU", "gpu": "GPU", "sys": "SYS"}


def scope_of(statement: Statement, default: str) -> str:
    return _SCOPES[statement.choice(tuple(_SCOPES), default)]


def release(scope: str, order: str = "ALL") -> None:
    effect(f"MEMBAR.{order}.{scope}" + "\nERRBAR\nCGAERRBAR" * (scope != "CTA"))


def acquire(scope: str) -> None:
    """A block shares its L1 cache, but other blocks' writes do not reach it."""
    effect("CCTL.IVALL" if scope != "CTA" else "")


def _in_cluster(built: list[Value]) -> None:
    for value in built:
        if value.op in ACCESSES and value.attr.space == "shared":
            value.attr = value.attr._replace(space=CLUSTER)


@contextmanager
def _ordered(statement: Statement) -> Iterator[list[Value]]:
    if statement.has("mmio"):
        raise statement.unsupported()
    if statement.has("release", "acq_rel"):
        release(scope_of(statement, "gpu"))
    with watching() as built:
        yield built
    if statement.has("shared::cluster"):
        _in_cluster(built)
    if statement.has("acquire", "acq_rel"):
        # The cache must not be emptied before the value has come.
        results = [value for value in built if value.op in ("load", "atomic", "part")]
        for value in [value for value in results if value.bits][-1:]:
            effect("MOV RZ, {r}", value)
        acquire(scope_of(statement, "gpu"))


@overlay("ld", "ldu", "st")
def access(statement: Statement, *operands: Any) -> Any:
    if not statement.has(*_ORDERINGS, "cg", "nc"):
        return shared(statement, *operands)
    with _ordered(statement) as built:
        result = shared(statement, *operands)
    for value in built:
        if value.op == "load" and statement.has("cg"):
            value.attr = value.attr._replace(volatile=True)
        elif value.op == "load" and statement.has("nc"):
            value.attr = value.attr._replace(space=READ_ONLY)
    return result


@overlay("atom", "red")
def atomic(statement: Statement, *operands: Any) -> Any:
    with _ordered(statement) as built:
        result = shared(statement, *operands)
    for value in built if statement.has("sys") else ():
        if value.op == "atomic":
            value.attr = value.attr._replace(name=value.attr.name + SYSTEM_SCOPE)
    return result


def invalidate_map(address: Value) -> None:
    """Drops a tensor map from the cache that copies read it through."""
    staged("DEPBAR {{5,4,3,2,1,0}}\nUTMACCTL.IV [{u}]", unpack(address, 32))


@overlay("membar", "fence")
def fence(statement: Statement, *operands: Any) -> None:
    scope = scope_of(statement, "sys" if statement.has("alias") else "cta")
    if statement.has("async", "async::generic"):
        is_local = statement.has("shared::cta") and not statement.has("cluster")
        effect(f"MEMBAR.ALL.{'CTA' if is_local else 'GPU'}\nFENCE.VIEW.ASYNC.S")
        if statement.space != "shared":
            effect("FENCE.VIEW.ASYNC.G")
    elif operands:
        invalidate_map(operands[0].address)
    elif not statement.has("mbarrier_init"):  # the instruction after an initialisation awaits it
        is_total = statement.opcode == "membar" or statement.has("sc", "alias")
        release(scope, "SC" if is_total else "ALL")
        acquire(scope)


@overlay("bar", "barrier")
def barrier(statement: Statement, *operands: Value) -> Any:
    if statement.has("warp"):
        return exchange(SYNC, 0, operands[0])
    if not statement.has("cluster"):
        return shared(statement, *operands)
    if statement.has("arrive") and not statement.has("relaxed"):
        release("GPU")
    cluster_barrier(statement.has("wait"))
    if statement.has("wait"):
        acquire("GPU")
    return None


@overlay("isspacep")
def test_space(statement: Statement, address: Value) -> Any:
    if statement.has("shared::cluster"):
        return emit("in_space", 1, resize(address, 64), attr=CLUSTER)
    return shared(statement, address)


@overlay("griddepcontrol")
def order_grids(statement: Statement) -> None:
    effect("ACQBULK" if statement.has("wait") else "PREEXIT")


@overlay("nanosleep")
def sleep(_: Statement, time: Value) -> None:
    effect("NANOSLEEP {r}", time)
