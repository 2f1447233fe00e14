"""Control flow, special registers, calls to the driver, and what lanes do together."""

from __future__ import annotations

from typing import NamedTuple

from lanewise.sass.backend.overlay.warp import REDUCTIONS
from lanewise.sass.backend.target import FIRST_ARGUMENT
from lanewise.sass.lifter.kernel import (
    FRAME,
    LIFTS,
    RESERVED_BYTES,
    WHOLE_WARP,
    Kernel,
    Unliftable,
    lifts,
    modifiers,
)
from lanewise.sass.syntax import PT, URZ, Instruction, Operand
from lanewise.sass.words import WORD_SIZE

_CLOBBERED = "0xdeadbeef"  # what a call leaves in the registers
_SPECIALS = {
    **{
        f"{name.upper()}.{axis.upper()}": f"%{name}.{axis}"
        for name in ("tid", "ctaid")
        for axis in "xyz"
    },
    "CgaCtaId": "%cluster_ctarank",
    "LANEID": "%laneid",
    "VIRTUALSMID": "%smid",
}
_FIELDS = {"VIRTID": "%warpid", "VIRTCFG": "%nwarpid"}  # from bit 8 on
_COUNTERS = {"SR_CLOCKLO": "%clock64", "SR_GLOBALTIMERLO": "%globaltimer"}


class Signature(NamedTuple):
    result: int  # in bits
    parameters: tuple[int, ...]

    def declaration(self, name: str) -> str:
        result = f"(.param .b{self.result} result) " * bool(self.result)
        parameters = (f".param .b{bits} a{at}" for at, bits in enumerate(self.parameters))
        return f".extern .func {result}{name}({', '.join(parameters)});"


SYSTEM_FUNCTIONS = {
    "vprintf": Signature(32, (64, 64)),
    "malloc": Signature(64, (64,)),
    "free": Signature(0, (64,)),
    "__assertfail": Signature(0, (64, 64, 32, 64, 64)),
}


@lifts("NOP", "BSSY", "BSYNC", "YIELD", "ERRBAR", "CGAERRBAR", "CCTL", "LEPC", "NANOSLEEP")
@lifts("FENCE", "UTMACCTL")
def advise(k: Kernel, instruction: Instruction, *_: Operand) -> None:
    """The virtual device has no caches, and keeps lanes together by itself."""
    if instruction.opcode == "NOP" and k.is_collective:
        k.do("bar.warp.sync", k.mask)


@lifts("R2UR")
def to_uniform(k: Kernel, instruction: Instruction, *operands: Operand) -> None:
    """Here each thread has uniform registers of its own, so no lane waits for its turn."""
    *differs, d, a = operands
    k.write(d, k.word(a))
    for flag in () if modifiers(instruction, "OR") else differs:
        k.write(flag, k.test("mov.pred", 0))


@lifts("ELECT", "VOTEU")
def for_this_lane(k: Kernel, instruction: Instruction, *operands: Operand) -> None:
    modifiers(instruction, "ANY")
    if any(operand.kind == "UR" and operand.values[0] != URZ for operand in operands):
        raise Unliftable
    k.write(next(x for x in operands if x.kind.endswith("P")), k.truth(operands[-1]))


@lifts("ACQBULK", "PREEXIT")
def order_grids(k: Kernel, instruction: Instruction) -> None:
    k.do("griddepcontrol." + ("wait" if instruction.opcode == "ACQBULK" else "launch_dependents"))


@lifts("BRA")
def branch(k: Kernel, instruction: Instruction, target: Operand) -> None:
    if modifiers(instruction, "U", "ANY") not in ([], ["U", "ANY"]):
        raise Unliftable
    guard = f"@{k.truth(instruction.guard)} " if instruction.guard else ""
    k.do(guard + "bra", f"$L{target.values[0]:x}")
    k.mask = WHOLE_WARP


@lifts("EXIT")
def exit_thread(k: Kernel, instruction: Instruction) -> None:
    modifiers(instruction)
    k.do("exit")


@lifts("BPT")
def trap(k: Kernel, *_: object) -> None:
    k.do("trap")


@lifts("CALL")
def call(k: Kernel, instruction: Instruction, callee: Operand) -> None:
    if "REL" in modifiers(instruction, "ABS", "REL", "NOINC"):
        return _meet_in_subroutine(k, int(callee.values[0]))
    signature, number, arguments = SYSTEM_FUNCTIONS[k.callee], FIRST_ARGUMENT, []
    for bits in signature.parameters:
        number += number % (bits // 32)
        arguments.append(k.join(f"%R{number}", f"%R{number + 1}") if bits == 64 else f"%R{number}")
        number += bits // 32
    results = [k.fresh(f"b{signature.result}")] if signature.result else []
    k.do("call", *(f"({result})" for result in results), k.callee, f"({', '.join(arguments)})")
    for clobbered in (0, *range(2, k.function.registers)):
        k.do("mov.b32", f"%R{clobbered}", _CLOBBERED)
    return k.write(Operand("R", (FIRST_ARGUMENT,)), *results)


def _meet_in_subroutine(k: Kernel, start: int) -> None:
    """The back end's only subroutines: a `WARPSYNC`, and a few instructions in a line."""
    first, *rest = (statement.instruction for statement in k.statements[start // WORD_SIZE :][:8])
    if first is None or first.opcode != "WARPSYNC":
        raise Unliftable
    wait_for_lanes(k, first._replace(modifiers=".COLLECTIVE"), *first.operands)
    for step in rest:
        if step is None or step.guard or step.opcode in ("BRA", "CALL"):
            break
        if step.opcode == "RET":
            return end_collective(k, step)
        LIFTS[step.opcode](k, step, *step.operands)
    raise Unliftable


@lifts("RET")
def leave_subroutine(k: Kernel, *_: object) -> None:
    """Each call has its own copy, so nothing comes here."""
    k.do("trap")


@lifts("S2R", "S2UR")
def read_special(k: Kernel, _: Instruction, d: Operand, source: Operand) -> None:
    name = source.suffix.removeprefix("SR_")
    if name in _FIELDS:
        value = k.make("shl.b32", k.make("mov.u32", _FIELDS[name]), 8)
    elif name == "SMEMSZ":
        value = k.make("add.u32", k.make("mov.u32", "%total_smem_size"), RESERVED_BYTES)
    elif name == "SWINHI":
        value = k.split(k.window("shared"))[1]
    elif name == "LMEMHIOFF":
        value, k.finds_stack_end = FRAME, True
    else:
        value = k.make("mov.u32", _SPECIALS[name])
    k.write(d, value)


@lifts("CS2R")
def read_counter(k: Kernel, instruction: Instruction, d: Operand, source: Operand) -> None:
    modifiers(instruction)
    k.write(d, k.wide("mov.u64", _COUNTERS[source.suffix]))


@lifts("WARPSYNC")
def wait_for_lanes(k: Kernel, instruction: Instruction, *operands: Operand) -> None:
    k.is_collective = "COLLECTIVE" in modifiers(instruction, "ALL", "COLLECTIVE")
    k.mask = WHOLE_WARP if instruction.has("ALL") else k.make("mov.b32", k.word(operands[0]))
    if not k.is_collective:
        k.do("bar.warp.sync", k.mask)


@lifts("ENDCOLLECTIVE")
def end_collective(k: Kernel, _: Instruction) -> None:
    k.is_collective, k.mask = False, WHOLE_WARP


@lifts("SHFL")
def shuffle(
    k: Kernel, instruction: Instruction, flag: Operand, d: Operand, *sources: Operand
) -> None:
    if flag.values[0] != PT:
        raise Unliftable
    name = f"shfl.sync{instruction.modifiers.lower()}.b32"
    k.write(d, k.make(name, *map(k.word, sources), k.mask))


@lifts("VOTE")
def vote(k: Kernel, instruction: Instruction, d: Operand, flag: Operand, a: Operand) -> None:
    if instruction.modifiers != ".ANY" or flag.values[0] != PT:
        raise Unliftable
    if a[1:3] == ((PT,), "") and not k.is_collective:
        return k.write(d, k.make("activemask.b32"))
    return k.write(d, k.make("vote.sync.ballot.b32", k.truth(a), k.mask))


@lifts("MATCH")
def match(k: Kernel, instruction: Instruction, d: Operand, a: Operand) -> None:
    is_wide = "U64" in modifiers(instruction, "ANY", "U64")
    value = k.pair(a) if is_wide else k.word(a)
    k.write(d, k.make(f"match.any.sync.b{64 if is_wide else 32}", value, k.mask))


@lifts("REDUX")
def reduce(k: Kernel, instruction: Instruction, d: Operand, a: Operand) -> None:
    names = {spelling: name for name, spelling in REDUCTIONS.items()}
    name = names[instruction.modifiers.removesuffix(".S32")]
    type = "b32" if name in ("and", "or", "xor") else "s32" if instruction.has("S32") else "u32"
    k.write(d, k.make(f"redux.sync.{name}.{type}", k.word(a), k.mask))


@lifts("BAR")
def barrier(k: Kernel, instruction: Instruction, *operands: Operand) -> None:
    kind, *_ = modifiers(instruction, "SYNC", "ARV", "RED", "POPC", "DEFER_BLOCKING")
    given = [operand for operand in operands if operand.kind != "P"]
    if given[0].kind == "R" and given[1:] == given[:1]:
        word = k.word(given[0])
        arguments = [k.make("and.b32", word, 15), k.make("shr.u32", word, 16)]
    elif all(operand.kind == "I" for operand in given):
        arguments = [str(operand.values[0]) for operand in given]
    else:
        raise Unliftable
    name = "barrier" if k.is_collective else "bar"
    if kind == "RED":
        return k.do(name + ".red.popc.u32", "%tally", *arguments, k.truth(operands[-1]))
    return k.do(name + (".sync" if kind == "SYNC" else ".arrive"), *arguments)


@lifts("UCGABAR_ARV", "UCGABAR_WAIT")
def cluster_barrier(k: Kernel, instruction: Instruction) -> None:
    k.do("barrier.cluster." + ("wait" if instruction.opcode.endswith("WAIT") else "arrive"))


@lifts("B2R")
def barrier_result(k: Kernel, _: Instruction, d: Operand) -> None:
    k.write(d, "%tally")
