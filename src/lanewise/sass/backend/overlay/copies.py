"""Asynchronous copies: of a few bytes, of ranges, and of boxes of tensors."""

from __future__ import annotations

from typing import Any

from lanewise.sass.backend.native import LANE_BY_LANE, SIZES, effect, staged
from lanewise.sass.backend.overlay.mbarrier import ARRIVE, by_atomics, word_of
from lanewise.sass.backend.overlay.memory import acquire, invalidate_map, release, scope_of
from lanewise.sass.backend.overlay.registry import overlay, shared, spelled
from lanewise.sass.backend.target import BULK_GROUPS, SMALL_GROUPS
from lanewise.ssa.build import emit, ne, pack, resize, unpack
from lanewise.ssa.ir import Value, constant
from lanewise.ssa.meanings.atomics import OPERATIONS
from lanewise.ssa.meanings.vectors import as_list
from lanewise.ssa.translate import Pointer, Statement

_MOST_GROUPS = 63
REDUCED_TYPES = {
    "u32": "", "s32": ".S32", "u64": ".U64", "s64": ".S64",
    "f16": ".F16.RN", "bf16": ".BF16.RN", "f32": ".F32.RN", "f64": ".F64.RN",
}  # fmt: skip
OFFSET_BITS = {3: 16, 4: 8, 5: 5}  # of each im2col offset, by rank


def _await_groups(board: int, pending: int) -> None:
    """Each group holds its scoreboard once, until its copies have ended."""
    effect(f"DEPBAR.LE SB{board}, {min(pending, _MOST_GROUPS):#x}")


def _copy_words(
    statement: Statement, to: Pointer, from_: Pointer, size: Value, *rest: Value
) -> None:
    name, source = f"LDGSTS.E{'.BYPASS' * statement.has('cg')}{SIZES[size.attr]}", from_.address
    reads = [~filled if filled.bits == 1 else ne(filled, 0) for filled in rest]
    if rest and rest[0].bits > 1 and (missing := -rest[0] & size.attr - 1).known != 0:
        name, source = name + ".ZFILL", source + resize(missing, 64)
    effect(name + " {s}, {a}" + ", {p}" * len(reads), resize(to.address, 32), source, *reads)


@overlay("cp")
def small_copy(statement: Statement, *operands: Any) -> None:
    if statement.has("commit_group", "wait_all", "arrive"):
        effect("LDGDEPBAR")
    if statement.has("wait_group", "wait_all", "arrive"):
        _await_groups(SMALL_GROUPS, operands[0].attr if statement.has("wait_group") else 0)
    if statement.has("arrive"):
        by_atomics(statement, *operands)
    elif statement.has("ca", "cg"):
        _copy_words(statement, *operands[: len(operands) - statement.has("L2::cache_hint")])


def _with_mask(low: Value, statement: Statement, operands: tuple[Any, ...]) -> list[Value]:
    """A word whose high half names the blocks of a multicast."""
    blocks = operands[-1] if statement.has("multicast::cluster") else constant(0, 16)
    return [pack([resize(low, 16), blocks])]


def _reduction(statement: Statement) -> str:
    return spelled(statement, *OPERATIONS)


def _copy_range(statement: Statement, to: Pointer, from_: Pointer, size: Value, *rest: Any) -> None:
    is_outward = statement.space == "global"
    is_inward = statement.has("global") and not is_outward
    name = f"UBLK{'RED' if statement.has('reduce') else 'CP'}.{'SG'[is_outward]}.{'SG'[is_inward]}"
    if statement.has("reduce"):
        name += (
            _reduction(statement)
            + REDUCED_TYPES[statement.type.replace("b32", "u32").replace("b64", "u64")]
        )
    target = (
        unpack(to.address, 32) if is_outward else [resize(x.address, 32) for x in (to, rest[0])]
    )
    source = unpack(from_.address, 32)[: 1 + is_inward]
    text = f"{LANE_BY_LANE}{name}{'.MULTICAST' * statement.has('multicast::cluster')}"
    staged(text + " [{u}], [{u}], {u}", target, source, _with_mask(size >> 4, statement, rest))


def _generic(pointer: Pointer) -> Value:
    space = pointer.variable.space if pointer.variable else "global"
    return emit("to_generic", 64, pointer.address, attr=space)


def _copy_tensor(statement: Statement, to: Pointer, from_: Pointer, *rest: Any) -> None:
    reads = statement.space == "shared"
    box, tensor = (to, from_) if reads else (from_, to)
    corner = [resize(at, 32) for at in tensor.rest[0]]
    name = "UTMALDG" if reads else "UTMAREDG" if statement.has("reduce") else "UTMASTG"
    name += f".{len(corner)}D" + ".IM2COL" * statement.has("im2col", "im2col_no_offs")
    name += ".MULTICAST" * statement.has("multicast::cluster") + _reduction(statement)
    places = [resize(pointer.address, 32) for pointer in (box, *rest[:reads])]
    groups, offsets = [places + corner, unpack(_generic(tensor), 32)], constant(0, 16)
    for axis, offset in enumerate(rest[1]) if statement.has("im2col") else ():
        bits = OFFSET_BITS[len(corner)]
        offsets |= (resize(offset, 16) & (1 << bits) - 1) << axis * bits
    if statement.has("im2col", "multicast::cluster"):
        groups.append(_with_mask(offsets, statement, rest))
    staged(f"{LANE_BY_LANE}{name} [{{u}}], [{{u}}]" + ", {u}" * (len(groups) - 2), *groups)


@overlay("cp", is_hoppers=True)
def copy(statement: Statement, *operands: Any) -> None:
    given = operands[: len(operands) - statement.has("L2::cache_hint")]
    if statement.has("arrive") and statement.has("noinc"):
        staged("ARRIVES.LDGSTSBAR.64.ARVCNT [{u}]", [word_of(statement, operands[0])])
    elif statement.has("arrive"):
        text = f"{ARRIVE}.RED.A0T1 RZ, [{{u}}], RZ\nARRIVES.LDGSTSBAR.64.TRANSCNT [{{u}}]"
        staged(text, *[[word_of(statement, operands[0])]] * 2)
    elif not statement.has("bulk"):
        small_copy(statement, *operands)
    elif statement.has("commit_group"):
        effect("UTMACMDFLUSH")
    elif statement.has("wait_group"):
        _await_groups(BULK_GROUPS, operands[0].attr)
        acquire("CTA" if statement.has("read") else "GPU")
    elif not statement.has("prefetch"):
        (_copy_tensor if statement.has("tensor") else _copy_range)(statement, *given)


@overlay("st.async", "red.async", is_hoppers=True)
def send(statement: Statement, to: Pointer, source: Value | list[Value], barrier: Pointer) -> None:
    data, places = pack(as_list(source)), pack([word_of(statement, x) for x in (to, barrier)])
    name = "STAS" if statement.opcode == "st" else "REDAS" + _reduction(statement)
    name += ".S32" if statement.opcode == "red" and statement.signed else SIZES[data.bits // 8]
    effect(name + " [{r}.64], {r}", places, data)


@overlay("tensormap", is_hoppers=True)
def change_map(statement: Statement, pointer: Pointer, *operands: Any) -> None:
    shared(statement, pointer, *operands)
    if statement.has("cp_fenceproxy"):
        release("SYS" if scope_of(statement, "gpu") == "SYS" else "GPU")
        invalidate_map(pointer.address)
