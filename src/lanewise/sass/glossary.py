"""SASS in plain words. NVIDIA names the opcodes only: the rest is what code is seen to do."""

import re
from typing import NamedTuple

MEMORY, ARITHMETIC, TENSOR, MOVE, CONTROL, COOPERATION = KINDS = (
    "memory", "arithmetic", "tensor", "move", "control", "cooperation",
)  # fmt: skip


class Opcode(NamedTuple):
    kind: str
    doc: str  # `a`, `b` and `c` stand for the first three sources


_OPCODES = {
    ARITHMETIC: {
        "FADD DADD HADD2": "`a` plus `b`",
        "FMUL DMUL HMUL2": "`a` times `b`",
        "FFMA DFMA HFMA2": "`a` times `b` plus `c`, rounded once",
        "FSETP DSETP HSETP2": "Compare `a` with `b` into a predicate",
        "FSET HSET2": "Compare `a` with `b` into a register",
        "FMNMX HMNMX2": "The smaller of `a` and `b` if `c` is true, and else the larger",
        "FSEL": "`a` if `c`, else `b`",
        "FRND": "`a` rounded to a whole number.",
        "FCHK": "Whether dividing `a` by `b` needs the slow, careful path.",
        "FSWZADD": "Add floats in a pattern that differs between the four lanes of a quad.",
        "MUFU": "An approximate function of `a`, from the special function unit.",
        "F2F": "`a` converted from one float format to another.",
        "F2FP": "Round floats to a narrower format, and pack them in one register.",
        "F2I": "The float `a` converted to an integer.",
        "F2IP": "Convert floats to small integers, and pack them in one register.",
        "I2F I2FP": "The integer `a` converted to a float.",
        "I2I": "`a` converted to a narrower integer.",
        "I2IP": "Narrow integers, and pack them in one register.",
        "IADD3 UIADD3": "The sum of the integers `a`, `b` and `c`.",
        "VIADD": "The sum of the integers `a` and `b`.",
        "IMAD UIMAD": "`a` times `b` plus `c`, in integers.",
        "LEA ULEA": "`a` shifted left, plus `b`: an address from an index, as a rule.",
        "IABS": "The magnitude of the integer `a`.",
        "IMNMX VIMNMX": "The smaller of the integers `a` and `b` if `c`, and else the larger.",
        "VIMNMX3": "The smallest or the largest of three integers.",
        "VIADDMNMX": "The smaller or the larger of `a` plus `b`, and `c`.",
        "VABSDIFF": "The distance between `a` and `b`, plus `c`.",
        "VABSDIFF4": "The distances between four pairs of bytes.",
        "IDP": "The dot product of the small integers packed in `a` and `b`, plus `c`.",
        "ISETP UISETP": "Compare the integers `a` and `b` into a predicate.",
        "LOP3 ULOP3": "Any bitwise function of `a`, `b` and `c`, given by a truth table.",
        "PLOP3": "Any function of the predicates `a`, `b` and `c`, given by a truth table.",
        "SHF USHF": "One word of the pair `c`:`a`, shifted by `b` bits.",
        "SEL USEL": "`a` if `c`, else `b`.",
        "PRMT UPRMT": "Four bytes that `b` picks from the eight of `a` and `c`.",
        "POPC UPOPC": "The number of bits set in `a`.",
        "FLO UFLO": "The place of the highest bit set in `a`.",
        "BREV UBREV": "The bits of `a` in reverse.",
        "BMSK UBMSK": "A mask of `b` bits from bit `a`.",
        "SGXT USGXT": "The low `b` bits of `a`, extended.",
    },
    TENSOR: {
        "HMMA DMMA IMMA BMMA QMMA": "A warp's matrix product on the tensor cores, plus a matrix.",
        "HGMMA IGMMA BGMMA QGMMA": "Start a matrix product of four warps on the tensor cores.",
    },
    MOVE: {
        "MOV UMOV": "A copy of `a`.",
        "S2R S2UR": "Read the special register `a`.",
        "CS2R": "Read a special register with a fixed latency: a clock, or zero.",
        "LDC ULDC": "Read `a` from a constant bank.",
        "R2UR": "Copy `a` to a uniform register.",
        "P2R UP2UR": "Copy predicates to the bits of a register.",
        "R2P UR2UP": "Copy the bits of a register to predicates.",
        "B2R": "Read a barrier's result.",
        "BMOV": "Save or restore the state of a convergence barrier.",
        "LEPC": "An address in the code, for a call to return to.",
        "RPCMOV": "Read or write the register that holds a return address.",
        "QSPC": "Whether a generic address is in a state space.",
    },
    MEMORY: {
        "LDG": "Load from global memory at `a`.",
        "STG": "Store `b` to global memory at `a`.",
        "LDS": "Load from shared memory at `a`.",
        "STS": "Store `b` to shared memory at `a`.",
        "LDL": "Load from local memory at `a`: the stack, or a register that was spilled.",
        "STL": "Store `b` to local memory at `a`: the stack, or a register to spill.",
        "LD": "Load from the generic address `a`, which may be in any state space.",
        "ST": "Store `b` at the generic address `a`, which may be in any state space.",
        "ATOM ATOMG ATOMS": "Update memory at `a` with `b` in one step, and give its old value.",
        "RED REDG": "Update memory at `a` with `b` in one step, and do not wait.",
        "REDAS": "Update another block's shared memory, and signal an mbarrier.",
        "LDSM": "Load 8 by 8 matrices from shared memory, a row a lane.",
        "STSM": "Store 8 by 8 matrices to shared memory, a row a lane.",
        "LDGSTS": "Start a copy from global to shared memory that passes through no register.",
        "LDGMC": "Load from every device's copy, and combine the values.",
        "UBLKCP": "Start a large copy.",
        "UBLKRED": "Start combining a range of memory into another.",
        "STAS": "Store to another block's shared memory, and signal an mbarrier.",
        "UTMACMDFLUSH": "Close a group of large copies.",
        "UTMALDG": "Start copying a box of a tensor to shared memory.",
        "UTMASTG": "Start copying a box from shared memory into a tensor.",
        "UTMAREDG": "Start combining a box into a tensor.",
        "UTMAPF": "Start bringing a box of a tensor into the cache.",
        "CCTL CCTLL UTMACCTL": "Control a cache: fetch, write back or drop lines.",
        "TEX TXD": "Sample a texture.",
        "TLD": "Load one texel, without filtering.",
        "TLD4": "One component of the four texels that filtering would blend.",
        "TXQ": "A property of a texture.",
        "SULD": "Load from a surface.",
        "SUST": "Store to a surface.",
        "SURED": "Update a surface in one step.",
    },
    CONTROL: {
        "BRA": "Jump.",
        "BRX BRXU": "Jump by an offset that a register holds.",
        "CALL": "Call a function.",
        "RET": "Return from a function.",
        "EXIT": "End the thread.",
        "BSSY": "Note which lanes are together here, so that they can meet again after a branch.",
        "BSYNC": "Wait for the lanes that `BSSY` noted, and go on together.",
        "BREAK": "Leave a convergence barrier, so that the other lanes do not wait for this one.",
        "BPT": "Trap, or stop for a debugger.",
        "NOP": "Do nothing. Code ends in some, because the card fetches ahead.",
        "NANOSLEEP": "Pause the thread.",
        "YIELD": "Let lanes that took another path run.",
        "PMTRIG": "Signal a performance counter.",
    },
    COOPERATION: {
        "BAR": "A barrier for the threads of the block: `__syncthreads()` and its kin.",
        "WARPSYNC": "Wait for the named lanes of the warp.",
        "ENDCOLLECTIVE": "End the stretch that `WARPSYNC.COLLECTIVE` started.",
        "SHFL": "Read `a` from another lane of the warp.",
        "VOTE VOTEU": "Combine a predicate across the lanes of the warp.",
        "MATCH": "The lanes that have the same value.",
        "REDUX": "Combine the values of the warp's lanes.",
        "ELECT": "Pick one lane.",
        "MOVM": "Transpose an 8 by 8 matrix across the warp.",
        "MEMBAR": "Wait until the thread's earlier accesses can be seen by other threads.",
        "FENCE": "Order ordinary and asynchronous accesses.",
        "ERRBAR CGAERRBAR": "Wait until earlier accesses can no longer fault.",
        "DEPBAR": "Wait until few enough operations are under way on a scoreboard.",
        "LDGDEPBAR": "Close a group of copies from global to shared memory.",
        "ARRIVES": "Arrive at an mbarrier when the thread's copies end.",
        "SYNCS": "Set up, arrive at or test an mbarrier.",
        "UCGABAR_ARV": "Count toward the cluster's barrier.",
        "UCGABAR_WAIT": "Wait for the whole cluster to arrive.",
        "WARPGROUP": "Order or await the matrix products of four warps.",
        "ACQBULK": "Wait for the grids that this one depends on.",
        "PREEXIT": "Let dependent grids start.",
    },
}
# A doc with no full stop is completed by the format that the opcode's first letter names.
_FORMATS = {"F": ", in 32-bit floats.", "D": ", in 64-bit floats.", "H": ", in pairs of halves."}
OPCODES = {
    opcode: Opcode(kind, doc if doc.endswith(".") else doc + _FORMATS[opcode[0]])
    for kind, docs in _OPCODES.items()
    for opcodes, doc in docs.items()
    for opcode in opcodes.split()
}

# Words that mean what PTX's do are only named here, and explained in `ptx.glossary`.
_AS_IN_PTX = re.compile(
    r"R[NZMP]|FTZ|SAT|RELU|(EQ|NE|[LG][TE])U?|NUM|NAN|[SU](8|16|32|64)|(B?F16|TF32|F32|F64)"
    r"|ADD|MIN|MAX|XOR|AND|OR|EXCH|CAS|CTA|GPU|SYS|SC|UP|DOWN|BFLY"
)
_MODIFIERS = {
    "E": "The address has 64 bits.",
    "64": "64 bits, in a pair of registers.",
    "128": "128 bits at once, in four registers.",
    "WIDE": "The result and the addend have 64 bits, each in a pair of registers.",
    "HI": "Keep the high word.",
    "X": "Add the carry from a predicate: this is the upper half of a wider sum.",
    "EX": "Carry on from the comparison of the lower halves of wider numbers.",
    "IMAD.MOV": "The operands make this a copy, which keeps the integer unit free.",
    "IMAD.SHL": "The operands make this a shift to the left.",
    "IMAD.IADD": "The operands make this a sum.",
    "LUT": "The number among the operands is a truth table over 0xf0, 0xcc and 0xaa.",
    "SHF.L USHF.L": "Shift left.",
    "SHF.R USHF.R": "Shift right.",
    "SHF.W USHF.W": "The count wraps at the width.",
    "CONSTANT": "Through the read-only cache.",
    "STRONG": "Other threads in the scope that follows see it as one step.",
    "TRUNC": "Round toward zero.",
    "FLOOR": "Round down.",
    "CEIL": "Round up.",
    "MUFU.RCP MUFU.RCP64H": "The reciprocal.",
    "MUFU.RSQ MUFU.RSQ64H": "The reciprocal of the square root.",
    "MUFU.SQRT": "The square root.",
    "MUFU.SIN": "The sine, of an angle in whole turns.",
    "MUFU.COS": "The cosine, of an angle in whole turns.",
    "MUFU.EX2": "2 to that power.",
    "MUFU.LG2": "The logarithm to base 2.",
    "MUFU.TANH": "The hyperbolic tangent.",
    "BAR.SYNC": "Arrive, and wait for the others.",
    "BAR.ARV": "Arrive, and do not wait.",
    "BRA.DIV": "Only if the warp's lanes are not all together.",
    "SHFL.IDX": "From the lane with the given number.",
    "reuse": "Keeps this operand in a small cache, for the next instruction to read.",
}
_BY_WORD = {word: text for words, text in _MODIFIERS.items() for word in words.split()}

# By `Operand.kind`, and then by name.
REGISTERS = {
    "R": "A 32-bit register. Each thread has its own, at most 255.",
    "UR": "A uniform register: one value for the whole warp.",
    "P": "A predicate register: true or false for each thread.",
    "UP": "A uniform predicate: true or false for the whole warp.",
    "B": "A convergence barrier, which records the lanes that are to meet again.",
    "SB": "A scoreboard, which counts operations that are under way.",
    "RZ": "Reads as zero. What is written to it is dropped.",
    "PT": "Reads as true. What is written to it is dropped.",
    "desc": "A descriptor in uniform registers, which says how global memory is accessed.",
}
REGISTERS |= {"URZ": REGISTERS["RZ"], "UPT": REGISTERS["PT"], "SRZ": REGISTERS["RZ"]}
BANKS = {
    0: "Constant bank 0, which the driver fills for each launch.",
    3: "Constant bank 3: the `__constant__` variables.",
    4: "Constant bank 4: the addresses of global variables.",
}
# By the names that `listing.fields` gives.
FIELDS = {
    "opcode": "Which operation this is, and what kinds of sources it has.",
    "guard": "The predicate that must be true for a thread to run this. PT is always true.",
    "guard negated": "Whether the guard must be false instead.",
    "stall": "Cycles until this warp's next instruction. The card does not check: with too few, "
    "a reader gets an old value.",
    "yield": "Whether the scheduler should prefer another warp next.",
    "write scoreboard": "Held until the results are written. It guards work of unknown latency.",
    "read scoreboard": "Held until the sources have been read, and may be overwritten.",
    "wait for": "Scoreboards that must be free before this instruction issues.",
    "fixed": "Bits that every instruction of this form has set.",
    "unused": "Bits that are zero in every instruction of this form.",
}


def describe(word: str, opcode: str) -> str:
    """A modifier without its dot. Empty if its meaning is not known."""
    from lanewise.ptx import glossary

    if text := _BY_WORD.get(f"{opcode}.{word}") or _BY_WORD.get(word):
        return text
    return glossary.describe(word.lower(), opcode) if _AS_IN_PTX.fullmatch(word) else ""
