"""`wgmma`, as text for `selection/warpgroup.py`."""

from __future__ import annotations

from lanewise.sass.backend.native import WHOLE_WARP, exchange
from lanewise.sass.backend.overlay.registry import overlay
from lanewise.ssa.build import parts, unpack
from lanewise.ssa.ir import Value, constant
from lanewise.ssa.translate import Statement

COMMIT, WAIT = "WARPGROUP.COMMIT", "WARPGROUP.DEPBAR.LE gsb0, {:#x}"
_MOST_PENDING = 7


def _name(statement: Statement) -> str:
    sums, a, b = (name.upper() for name in statement.types)
    shape = next(word for word in statement.modifiers if word.startswith("m64"))
    shape = ".SP" * statement.has("sp") + "." + shape[1:].replace("n", "x").replace("k", "x")
    if a == "B1":
        return f"BGMMA{shape}.AND.POPC"
    if sums == "S32":
        return f"IGMMA{shape}.{a}.{b}" + ".SAT" * statement.has("satfinite")
    if a.startswith("E"):
        return f"QGMMA{shape}.{sums}.{a}.{b}"
    return f"HGMMA{shape}.{sums}" + f".{a}" * (a != "F16")


def _multiply(statement: Statement) -> list[Value]:
    sums, a, b, *rest = map(statement.read, range(len(statement.operands)))
    name, metadata, sparsity = _name(statement), [], ""
    if statement.has("sp"):
        metadata, sparsity, rest = rest[:1], ", {r1}", rest[1:]
        selector = rest.pop(0).known
        sparsity += f", {selector:#x}" * name.startswith("H")
    keeps, scales, flips = rest[0], rest[1:3], rest[3:]
    marks = [f".neg{x}" for x, scale in zip("AB", scales, strict=False) if scale.known != 1]
    marks += [
        f".tnsp{x}" for x, flip in zip("AB"[-len(flips) :], flips, strict=False) if flip.known
    ]
    if isinstance(a, list):
        factors = f"{'-' * ('.negA' in marks)}{{r4}}, gdesc[{{u4}}]" + "".join(marks).replace(
            ".negA", ""
        )
        a += [constant(0, 32)] * 2
    else:
        factors, a = "gdesc[{u4}]" + "".join(marks), unpack(a, 32)
    text = f"{name} {{d{len(sums)}}}, {factors}, {{c{len(sums)}}}{{k}}{sparsity}"
    whole = exchange(text, 0, WHOLE_WARP, keeps, *a, *unpack(b, 32), *sums, *metadata)
    return parts(whole, [32] * len(sums))


@overlay("wgmma", is_hoppers=True, reads_operands=True)
def warpgroup_matrix(statement: Statement) -> None:
    """Each product has a fence of its own, since allocation may write its registers late."""
    if statement.has("mma_async"):
        statement.write(0, _multiply(statement))
    elif statement.has("commit_group"):
        exchange(COMMIT, 0, WHOLE_WARP)
    elif statement.has("wait_group"):
        exchange(WAIT.format(min(statement.read(0).known, _MOST_PENDING)), 0, WHOLE_WARP)
