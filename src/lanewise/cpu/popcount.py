"""Counts bits with AVX2, which has no instruction for it, in fewer steps than LLVM takes."""

from __future__ import annotations

from lanewise.cpu.text import Writer, literal, vector_type

_BYTES = "<32 x i8>"


def count_bits(writer: Writer, vector: str, lanes: int, bits: int) -> str:
    """For lanes of 32 or 64 bits that fill whole registers."""
    element, step = f"i{bits}", 256 // bits
    counts = []
    for first in range(0, lanes, step):
        part = writer.shuffle(lanes, element, vector, "poison", range(first, first + step))
        counts.append(_count_register(writer, part, vector_type(step, element), bits))
    return writer.concatenate(step, element, counts)


def _count_register(writer: Writer, part: str, type_: str, bits: int) -> str:
    def call(name: str, result: str, kind: str, a: str, b: str) -> str:
        return writer.let(writer.intrinsic(f"x86.avx2.{name}", result, (kind, a), (kind, b)))

    def look_up(shift: int, start: int, sign: int) -> str:
        shifted = writer.let(f"lshr {type_} {part}, splat (i{bits} {shift})")
        whole = writer.let(f"bitcast {type_} {shifted} to {_BYTES}")
        nibbles = writer.let(f"and {_BYTES} {whole}, splat (i8 15)")
        table = literal((start + sign * (n % 16).bit_count() for n in range(32)), "i8")
        return call("pshuf.b", _BYTES, _BYTES, table, nibbles)

    if bits == 64:  # a sum of differences adds the two nibbles' counts as well
        return call("psad.bw", type_, _BYTES, look_up(0, 4, 1), look_up(4, 4, -1))
    in_bytes = writer.let(f"add {_BYTES} {look_up(0, 0, 1)}, {look_up(4, 0, 1)}")
    in_halves = call("pmadd.ub.sw", "<16 x i16>", _BYTES, in_bytes, "splat (i8 1)")
    return call("pmadd.wd", type_, "<16 x i16>", in_halves, "splat (i16 1)")
