"""How long results take on sm_90.

A result of fixed latency has no interlock: the stalls before its reader must add up to the latency.
One of variable latency is guarded by a scoreboard. Each figure is the least distance that ptxas
leaves, or that gave the right value on an H100.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from lanewise.sass.registers import GROUP_PRODUCTS
from lanewise.sass.syntax import Instruction


class Unit(NamedTuple):
    name: str
    latency: int  # to a reader in the same unit, or a typical figure if it varies
    is_variable: bool = False
    is_ordered: bool = False  # variable, but its results arrive in the order of issue
    read_queue: str = ""  # instructions of one queue read their sources in the order of issue


ALU = Unit("ALU", 4)
FMA = Unit("FMA", 4)
FP16 = Unit("FP16", 5)
FP64 = Unit("FP64", 8)
CLOCK = Unit("clock", 6)
TENSOR = Unit("tensor", 24)
UNIFORM = Unit("uniform", 4)
UNIFORM_MOVE = Unit("uniform move", 2)
TO_UNIFORM = Unit("to uniform", 13)
BRANCH = Unit("branch", 6)
SPECIAL = Unit("special function", 17, True, True, "special")
# Lanes with different addresses take turns, so a later LDC can end before this has read them all.
CONSTANT = Unit("constant", 25, True)
SHARED = Unit("shared memory", 23, True, True, "memory")
MEMORY = Unit("memory", 31, True, False, "memory")
TEXTURE = Unit("texture", 100, True, False, "memory")
REDUCTION = Unit("reduction", 23, True, True, "reduction")
FP64_TENSOR = Unit("FP64 tensor", 32, True, True, "FP64 tensor")
WARPGROUP = Unit("warpgroup tensor", 64, True, True, "warpgroup")
SURFACE = Unit("surface", 100, True, True, "memory")
SPACE_QUERY = Unit("space query", 23, True, True, "memory")
BARRIER_RESULT = Unit("barrier result", 23, True, True)
UNIFORM_SYSTEM = Unit("uniform system", 23, True, True)
SYSTEM = Unit("system", 23, True)

_OPCODES = {
    ALU: "BMSK F2FP F2IP FMNMX FSEL FSET FSETP I2FP I2I I2IP IABS IADD3 IMNMX ISETP LEA LOP3 MOV "
    "P2R PLOP3 PRMT R2P SEL SGXT SHF VABSDIFF VABSDIFF4 VIADDMNMX VIMNMX VIMNMX3 VOTE",
    FMA: "FADD FFMA FMUL FSWZADD IDP IMAD VIADD",
    FP16: "HADD2 HFMA2 HMNMX2 HMUL2 HSET2 HSETP2",
    FP64: "DADD DFMA DMUL DSETP",
    CLOCK: "CS2R LEPC RPCMOV",
    TENSOR: "BMMA HMMA IMMA QMMA",
    UNIFORM: "UBMSK UBREV UCLEA UF2FP UFLO UIADD3 UIMAD UISETP ULEA ULOP3 UP2UR UPLOP3 UPOPC UPRMT "
    "UR2UP USEL USGXT USHF",
    UNIFORM_MOVE: "ELECT ULDC UMOV VOTEU",
    TO_UNIFORM: "R2UR",
    BRANCH: "ACQBULK BPT BRA BREAK BRX BRXU BSSY BSYNC CALL DEPBAR ENDCOLLECTIVE EXIT JMP JMX JMXU "
    "KILL NANOSLEEP NOP PMTRIG PREEXIT RET WARPGROUP WARPSYNC YIELD",
    SPECIAL: "BREV F2F F2I FCHK FLO FRND I2F MUFU POPC",
    CONSTANT: "LDC",
    SHARED: "ATOMS LDS LDSM MATCH MOVM SHFL STS STSM SYNCS",
    MEMORY: "ARRIVES ATOM ATOMG CCTL CCTLL LD LDG LDGDEPBAR LDGMC LDGSTS LDL RED REDAS REDG "
    "ST STAS STG STL",
    SURFACE: "SUATOM SULD SURED SUST",
    SPACE_QUERY: "QSPC",
    BARRIER_RESULT: "B2R",
    UNIFORM_SYSTEM: "S2UR",
    TEXTURE: "TEX TLD TLD4 TMML TXD TXQ",
    REDUCTION: "REDUX",
    SYSTEM: "BAR BMOV CGAERRBAR ERRBAR FENCE MEMBAR S2R UBLKCP UBLKRED UCGABAR_ARV UCGABAR_WAIT "
    "UTMACCTL UTMACMDFLUSH UTMALDG UTMAPF UTMAREDG UTMASTG",
    FP64_TENSOR: "DMMA",
    WARPGROUP: " ".join(GROUP_PRODUCTS),
}
UNITS = {opcode: unit for unit, opcodes in _OPCODES.items() for opcode in opcodes.split()}

# From a register's writer to its reader: in the ALU, FMA, FP16, FP64 or tensor unit; in a special
# function or a branch; anywhere else.
_COLUMNS = {ALU: 0, FMA: 1, FP16: 2, FP64: 3, TENSOR: 4}
_COLUMNS |= dict.fromkeys([SPECIAL, CONSTANT, BRANCH, TO_UNIFORM, TEXTURE, SURFACE, REDUCTION], 5)
_REGISTER_LATENCIES = {
    ALU: (4, 5, 5, 6, 7, 4, 5),
    FMA: (5, 4, 5, 6, 7, 4, 5),
    FP16: (5, 5, 4, 6, 7, 5, 5),
    FP64: (8, 8, 8, 8, 10, 6, 7),
    CLOCK: (6, 6, 6, 6, 7, 6, 6),
}
# From a predicate's writer to a reader in the ALU, FMA or FP64 unit; to a guard or anything else.
_PREDICATE_LATENCIES = {ALU: (4, 5, 13, 13), FMA: (5, 4, 13, 13), FP16: (5, 5, 13, 13)}
_PREDICATE_LATENCIES |= {FP64: (6, 6, 6, 14), TO_UNIFORM: (8, 8, 13, 13)}
# From a uniform register's or predicate's writer to a reader in the uniform unit, a uniform move, a
# fixed-latency unit, a special function or a branch, or anywhere else.
_UNIFORM_LATENCIES = {
    ("UR", UNIFORM): (4, 7, 6, 9, 9),
    ("UR", UNIFORM_MOVE): (2, 2, 2, 2, 2),
    ("UP", UNIFORM): (4, 11, 6, 9, 11),
    ("UP", UNIFORM_MOVE): (2, 5, 2, 5, 5),
}
LONGEST_PREDICATE_LATENCY = 14
WARPGROUP_SOURCE_LATENCY = 12
_WIDE_HALF_STEP = 2  # IMAD.WIDE writes its low word early, and reads its addend's high word late
_QUICK_PRODUCTS = {
    13: r"IMMA\.8816|BMMA\.88128",
    16: r"HMMA\.(1684|1688(?!.*TF32)|SP\.1688|SP\.16816(?!.*TF32))|IMMA\.(16816|SP\.16832)"
    r"|BMMA\.168128",
}

DRAIN = 32  # cycles that a stall of 0 lasts, at the least
SCOREBOARD_DELAY = 2  # a scoreboard is seen to be held only after this many cycles
_LEAST_STALLS = {
    **dict.fromkeys(["BRA", "BREAK", "BRX", "BSYNC", "CALL", "EXIT", "JMP", "JMX"], 5),
    **dict.fromkeys(["NANOSLEEP", "RET", "WARPSYNC", "YIELD"], 5),
    **{"BRXU": 2, "DEPBAR": 4, "MEMBAR": 6, "CGAERRBAR": 6, "ERRBAR": DRAIN},
}
# These take effect late. Each has the cycles that must pass before the instructions that it orders.
_SHADOWS = {"BAR": 6, "CCTL": 4, "WARPGROUP": 6, **dict.fromkeys(GROUP_PRODUCTS, 5)}
_AFTER_PRODUCT = {".DEPBAR.LE": 3, ".ARRIVE": 5}  # to a WARPGROUP. To another product it is 4
# From one write of a register to the next, where a quicker unit could otherwise land first.
_OVERWRITE_LATENCIES = {
    (UNIFORM, UNIFORM_MOVE): 7,
    (TO_UNIFORM, UNIFORM_MOVE): 11,
    (TO_UNIFORM, UNIFORM): 8,
    (TO_UNIFORM, ALU): 8,
    (TO_UNIFORM, FMA): 8,
    **dict.fromkeys([(FP64, ALU), (FP64, FMA), (FP64, FP16)], 6),
    **dict.fromkeys([(CLOCK, ALU), (CLOCK, FMA), (CLOCK, FP16)], 2),
}
_WRITE_BEFORE_VARIABLE_WRITE = 6
_PRODUCT_BEFORE_OVERWRITE = -2  # from its latency


def unit_of(instruction: Instruction) -> Unit:
    if instruction.opcode == "HFMA2" and instruction.has("MMA"):
        return FP64
    return UNITS.get(instruction.opcode, SYSTEM)


def least_stall(instruction: Instruction) -> int:
    if instruction.opcode == "WARPGROUP" and instruction.has("DEPBAR"):
        return 2
    return _LEAST_STALLS.get(instruction.opcode, 1)


def shadow(instruction: Instruction) -> int:
    return _SHADOWS.get(instruction.opcode, 0)


def shadow_on(first: Instruction, second: Instruction) -> int:
    """How much of the first's shadow the second must stay out of."""
    unit = unit_of(second)
    if first.opcode in GROUP_PRODUCTS:
        return _AFTER_PRODUCT.get(second.modifiers, 4) * (
            unit is WARPGROUP or second.opcode == "WARPGROUP"
        )
    if first.opcode == "BAR":
        is_ordered = unit.is_variable or (unit is BRANCH and second.opcode != "NOP")
    elif first.opcode == "CCTL":
        is_ordered = unit in (MEMORY, SHARED) and second.opcode != "SYNCS"
    else:
        is_ordered = unit is WARPGROUP
    return shadow(first) * is_ordered


def longest_latency(unit: Unit) -> int:
    """Of a result in an R register. One elsewhere takes at most LONGEST_PREDICATE_LATENCY."""
    return max(_REGISTER_LATENCIES.get(unit, [unit.latency]))


def read_after_write(
    writer: Instruction, reader: Instruction, file: str, is_guard: bool, *is_first: bool
) -> int:
    """The least distance in cycles, from a writer of fixed latency. Neither needs its operands.

    `is_first` says whether the register starts the writer's group, and whether the reader's.
    """
    source, sink = unit_of(writer), unit_of(reader)
    if sink == WARPGROUP and not file.endswith("P") and source not in (TENSOR, TO_UNIFORM):
        return {UNIFORM_MOVE: 3, UNIFORM: 9}.get(source, WARPGROUP_SOURCE_LATENCY)
    if file == "P":
        column = (
            3 if is_guard or reader.opcode == "VOTE" else {ALU: 0, FMA: 1, FP64: 2}.get(sink, 3)
        )
        return _PREDICATE_LATENCIES.get(source, _PREDICATE_LATENCIES[ALU])[column]
    if file != "R":
        column = {UNIFORM: 0, UNIFORM_MOVE: 1, SPECIAL: 3, BRANCH: 3}.get(
            sink, 2 + 2 * sink.is_variable
        )
        row = _UNIFORM_LATENCIES.get((file, source))
        return row[-1 if is_guard else column] if row else source.latency
    if source == TENSOR:
        return _product_latency(writer) - sink.is_variable
    column = _COLUMNS.get(SPECIAL if reader.opcode in ("MATCH", "SYNCS") else sink, -1)
    cycles = _REGISTER_LATENCIES.get(source, _REGISTER_LATENCIES[CLOCK])[column]
    is_early = writer.opcode == "IMAD" and writer.has("WIDE") and is_first[0] and sink != FP64
    is_late = reader.opcode == "IMAD" and not is_first[1]
    return cycles - _WIDE_HALF_STEP if is_early or is_late else cycles


def write_after_write(first: Instruction, second: Instruction) -> int:
    """The second result must land after the first, which has a fixed latency."""
    source, sink = unit_of(first), unit_of(second)
    if source == TENSOR and sink != TENSOR:
        return _product_latency(first) + _PRODUCT_BEFORE_OVERWRITE
    if sink.is_variable and source in _REGISTER_LATENCIES:
        return _WRITE_BEFORE_VARIABLE_WRITE
    return _OVERWRITE_LATENCIES.get((source, sink), 1)


def longest_read(unit: Unit) -> int:
    """After this many cycles, an instruction of fixed latency has read its sources."""
    return 3 if unit is UNIFORM else 2 if unit is ALU or unit is FMA or unit is FP16 else 1


def write_after_read(reader: Unit, writer: Unit) -> int:
    """From a reader of fixed latency to the next writer of its source."""
    is_quick = writer is UNIFORM_MOVE if reader is UNIFORM else writer.is_variable
    return longest_read(reader) if is_quick else 1


def _product_latency(instruction: Instruction) -> int:
    name = instruction.opcode + instruction.modifiers
    quick = (cycles for cycles, pattern in _QUICK_PRODUCTS.items() if re.match(pattern, name))
    return next(quick, TENSOR.latency)
