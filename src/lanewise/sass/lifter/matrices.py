"""The tensor cores, and the instructions that move their fragments."""

from __future__ import annotations

import re

from lanewise.sass.lifter.kernel import SHARED, Kernel, Unliftable, lifts, modifiers, vector
from lanewise.sass.lifter.memory import address
from lanewise.sass.registers import fragment_widths
from lanewise.sass.syntax import PT, RZ, Instruction, Operand

_START_BITS = 0x3FFF  # of a descriptor: its shared address, in units of 16 bytes


@lifts("LDSM", "STSM")
def move_matrices(k: Kernel, instruction: Instruction, first: Operand, second: Operand) -> None:
    _, shape, *many = modifiers(instruction, "16", "M88", "MT88", "2", "4")
    count = int(many[0]) if many else 1
    name = f"matrix.sync.aligned.m8n8.x{count}{'.trans' * (shape == 'MT88')}.shared.b16"
    if instruction.opcode == "STSM":
        return k.do("st" + name, address(k, first, ".shared"), vector(k.words(second, count)))
    words = [k.fresh() for _ in range(count)]
    k.do("ld" + name, vector(words), address(k, second, ".shared"))
    return k.write(first, *words)


def _types(instruction: Instruction, words: list[str]) -> str:
    """The end of a product's name in PTX, less the type of C."""
    match instruction.opcode[0], words:
        case "B", _:
            return "s32.b1.b1"
        case "I", [a, b, *saturates]:
            return f"{'satfinite.' * bool(saturates)}s32.{a}.{b}"
        case "H", [sums, *factors]:
            return ".".join([sums, *(factors or ["f16"]) * 2])
        case "D", _:
            return ".".join([*words, *["f64"] * 3])
    return ".".join(words)


@lifts("HMMA", "IMMA", "BMMA", "DMMA")
def multiply_matrices(k: Kernel, instruction: Instruction, d: Operand, *sources: Operand) -> None:
    shape, *words = instruction.modifiers.removeprefix(".SP").lower().split(".")[1:]
    rows, depth = re.findall(r"(16|8)x?8x?(\d+)", shape)[0]
    types, (count, *counts) = _types(instruction, words), fragment_widths(instruction)
    if any(source.prefix for source in sources) or instruction.has("XOR"):
        raise Unliftable
    holder = "b64" if instruction.opcode == "DMMA" else "b32"
    results = [k.fresh(holder) for _ in range(count * 32 // int(holder[1:]))]
    fragments = [k.words(x._replace(suffix=""), n) for x, n in zip(sources, counts, strict=False)]
    if holder == "b64":
        fragments = [list(map(k.join, each[::2], each[1::2])) for each in fragments]
    sparsity = [k.word(sources[3]), sources[4].values[0]] if instruction.has("SP") else []
    name = f"mma{'.sp' * bool(sparsity)}.sync.aligned.m{rows}n8k{depth}.row.col.{types}"
    name += "." + types.split(".")[-3] + ".and.popc" * (instruction.opcode == "BMMA")
    k.do(name, *map(vector, (results, *fragments)), *sparsity)
    k.write(d, *results)


@lifts("MOVM")
def transpose_matrix(k: Kernel, _: Instruction, d: Operand, a: Operand) -> None:
    k.write(d, k.make("movmatrix.sync.aligned.m8n8.trans.b16", k.word(a)))


def _descriptor(k: Kernel, operand: Operand, at: int) -> str:
    low, high = (k.register("UR", operand.values[0], at + half) for half in range(2))
    moved = k.make("shr.s32", k.make("sub.u32", SHARED, k.target.shared_start), 4)
    return k.join(
        k.make("bfi.b32", k.make("add.u32", low, moved), low, 0, _START_BITS.bit_length()), high
    )


def _product_name(instruction: Instruction) -> tuple[str, int]:
    """Also gives the count of registers that hold its sums."""
    shape, *words = instruction.modifiers.removeprefix(".SP").lower().split(".")[1:]
    rows, columns, depth = shape.split("x")
    types = _types(instruction, words) + ".and.popc" * (instruction.opcode == "BGMMA")
    name = f"wgmma.mma_async{'.sp' * instruction.has('SP')}.sync.aligned"
    return f"{name}.m{rows}n{columns}k{depth}.{types}", int(columns) // (
        4 if words[0] == "f16" else 2
    )


@lifts("HGMMA", "IGMMA", "QGMMA", "BGMMA")
def multiply_in_warpgroup(
    k: Kernel, instruction: Instruction, d: Operand, *sources: Operand
) -> None:
    at = next(at for at, operand in enumerate(sources) if operand.kind.startswith("gdesc"))
    (descriptors, c, *rest), (name, count) = sources[at:], _product_name(instruction)
    if instruction.has("REGOFFSET"):
        raise Unliftable
    if d.values[0] != RZ:
        marks = descriptors.suffix + ".negA" * (sources[0].prefix == "-")
        sums = [k.make("mov.b32", word) for word in k.words(c, count)]
        a = vector(k.words(sources[0], 4)) if at else _descriptor(k, descriptors, 0)
        given = {operand.kind: operand for operand in rest}
        operands: list[object] = [vector(sums), a, _descriptor(k, descriptors, 2)]
        if instruction.has("SP"):
            operands += k.word(given["R"]), given["I"].values[0] if "I" in given else 0
        operands.append(k.truth(given.get("UP", Operand("UP", (PT,)))))
        if instruction.opcode in ("HGMMA", "QGMMA"):
            operands += (-1 if f".neg{side}" in marks else 1 for side in "AB")
        if name.endswith("f16"):
            operands += (int(f".tnsp{side}" in marks) for side in "AB"[at:])
        k.do(name, *operands)
        k.write(d, *sums)
    if sources[-1].suffix == "gsb0":
        k.do("wgmma.commit_group.sync.aligned")


@lifts("WARPGROUP")
def order_products(k: Kernel, instruction: Instruction, *operands: Operand) -> None:
    if "ARRIVE" in modifiers(instruction, "ARRIVE", "DEPBAR", "LE"):
        return k.do("wgmma.fence.sync.aligned")
    return k.do("wgmma.wait_group.sync.aligned", operands[1].values[0])
