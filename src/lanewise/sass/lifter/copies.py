"""Mbarriers, and the asynchronous copies that signal them."""

from __future__ import annotations

from lanewise.sass.backend.overlay.copies import OFFSET_BITS, REDUCED_TYPES
from lanewise.sass.backend.overlay.mbarrier import COUNT_MASK, EXPECTED_SHIFT, PENDING_SHIFT
from lanewise.sass.backend.target import BULK_GROUPS
from lanewise.sass.lifter.kernel import Kernel, Unliftable, lifts, modifiers, vector
from lanewise.sass.lifter.memory import address, generic, in_cluster, shared_word
from lanewise.sass.syntax import Instruction, Operand, padded_values

_SIGNALS = ".mbarrier::complete_tx::bytes"
_OPERATIONS = ("ADD", "MIN", "MAX", "INC", "DEC", "AND", "OR", "XOR")
_ARRIVALS = ("A1T0", "ART0", "A0T1", "A0TR", "A0TX")
_RANKS = ("1D", "2D", "3D", "4D", "5D")


def _barrier(k: Kernel, operand: Operand) -> str:
    return in_cluster(k, shared_word(k, operand))


def _negated_count(k: Kernel, count: str) -> str:
    return k.make("and.b32", k.make("neg.s32", count), COUNT_MASK)


def _arrive(k: Kernel, instruction: Instruction, d: Operand, place: Operand, a: Operand) -> None:
    found = modifiers(instruction, "ARRIVE", "TRANS64", "RED", "OPTOUT", *_ARRIVALS)
    barrier = _barrier(k, place)
    kind = next((name for name in found if name in _ARRIVALS), "")
    number = 1 if "1" in kind else k.word(a)
    if kind.startswith("A0"):
        name = "complete_tx" if kind == "A0TX" else "expect_tx"
        return k.do(f"mbarrier.{name}.shared::cluster.b64", barrier, number)
    name = f"mbarrier.arrive{'_drop' * ('OPTOUT' in found)}{'.expect_tx' * (not kind)}"
    if "RED" in found:
        return k.do(name + ".shared::cluster.b64", "_", barrier, number)
    state = k.wide(name + ".shared.b64", barrier, number)
    pending = _negated_count(k, k.make("mbarrier.pending_count.b64", state))
    low, high = k.split(state)
    return k.write(d, low, k.make("bfi.b32", pending, high, PENDING_SHIFT, COUNT_MASK.bit_length()))


@lifts("SYNCS")
def mbarrier(k: Kernel, instruction: Instruction, *operands: Operand) -> None:
    if instruction.has("ARRIVE"):
        _arrive(k, instruction, *operands)
    elif instruction.has("PHASECHK"):
        d, place, phase = operands
        parity = k.make("shr.u32", k.word(phase), 31)
        k.write(d, k.test("mbarrier.try_wait.parity.shared.b64", _barrier(k, place), parity))
    elif instruction.has("EXCH"):
        count = _negated_count(k, k.make("shr.u32", k.word(operands[2]), EXPECTED_SHIFT))
        k.do("mbarrier.init.shared.b64", _barrier(k, operands[1]), count)
    else:
        modifiers(instruction, "CCTL", "IV")
        k.do("mbarrier.inval.shared.b64", _barrier(k, *operands))


@lifts("LDGSTS")
def small_copy(
    k: Kernel, instruction: Instruction, to: Operand, source: Operand, *reads: Operand
) -> None:
    found = modifiers(instruction, "E", "BYPASS", "64", "128", "ZFILL")
    size = next((int(name) // 8 for name in found if name.isdigit()), 4)
    place, filled = address(k, source, ".global"), [k.make("mov.b32", size)]
    if "ZFILL" in found:  # the low bits of the address count the zeros
        start, _, offset = place[1:-1].partition("+")
        whole = k.wide("add.u64", start, offset)
        filled = [k.make("sub.u32", size, k.make("and.b32", k.split(whole)[0], size - 1))]
        place = f"[{k.wide('and.b64', whole, -size)}]"
    if reads:
        filled = [k.make("selp.b32", filled[0], 0, k.truth(*reads))]
    k.do("cp.async.ca.shared.global", address(k, to, ".shared"), place, size, *filled)


@lifts("ARRIVES")
def arrive_after_copies(k: Kernel, instruction: Instruction, place: Operand) -> None:
    if "ARVCNT" in modifiers(instruction, "LDGSTSBAR", "64", "ARVCNT", "TRANSCNT"):
        return k.do("cp.async.mbarrier.arrive.noinc.shared.b64", _barrier(k, place))
    k.do("cp.async.wait_all")
    return k.do("mbarrier.complete_tx.shared.b64", _barrier(k, place), 1)


@lifts("LDGDEPBAR", "UTMACMDFLUSH")
def close_group(k: Kernel, instruction: Instruction) -> None:
    k.do(f"cp.async{'.bulk' * (instruction.opcode != 'LDGDEPBAR')}.commit_group")


@lifts("DEPBAR")
def await_groups(k: Kernel, instruction: Instruction, board: Operand, *pending: Operand) -> None:
    if modifiers(instruction, "LE"):
        k.do(
            f"cp.async{'.bulk' * (board.values[0] == BULK_GROUPS)}.wait_group", pending[0].values[0]
        )


def _uniforms(k: Kernel, operand: Operand, count: int) -> list[str]:
    return [k.register("UR", operand.values[0], at) for at in range(count)]


def _reduction(found: list[str], type: str) -> str:
    operation = next(name for name in found if name in _OPERATIONS).lower()
    if operation in ("and", "or", "xor"):
        type = "b" + type[1:]
    return f".{operation}{'.noftz' * (operation == 'add' and type.endswith('f16'))}.{type}"


@lifts("UBLKCP", "UBLKRED")
def copy_range(
    k: Kernel, instruction: Instruction, to: Operand, source: Operand, size: Operand
) -> None:
    types = {spelling.split(".")[1]: type for type, spelling in REDUCED_TYPES.items() if spelling}
    found = modifiers(instruction, "G", "S", "MULTICAST", "RN", *_OPERATIONS, *types)
    chunks, blocks = k.split(k.word(size), "b16")
    targets, sources = _uniforms(k, to, 2), _uniforms(k, source, 2)
    operands = [
        f"[{k.join(*words)}]" if space == "G" else in_cluster(k, words[0])
        for space, words in zip(found, (targets, sources), strict=False)
    ]
    operands.append(k.make("mul.wide.u16", chunks, 16))
    name = ".global.shared::cta.bulk_group"
    if found[0] == "S":
        name = f".shared::cluster.{'global' if found[1] == 'G' else 'shared::cta'}{_SIGNALS}"
        operands.append(in_cluster(k, targets[1]))
    if "MULTICAST" in found:
        return k.do(f"cp.async.bulk{name}.multicast::cluster", *operands, blocks)
    if instruction.opcode == "UBLKCP":
        return k.do("cp.async.bulk" + name, *operands)
    type = next((types[word] for word in found if word in types), "u32")
    return k.do(f"cp.reduce.async.bulk{name}{_reduction(found, type)}", *operands)


@lifts("UTMALDG", "UTMASTG", "UTMAREDG")
def copy_tensor(
    k: Kernel, instruction: Instruction, box: Operand, tensor: Operand, *more: Operand
) -> None:
    found = modifiers(instruction, *_RANKS, "IM2COL", "MULTICAST", *_OPERATIONS)
    reads = instruction.opcode == "UTMALDG"
    rank = int(found[0][0])
    words = _uniforms(k, box, 1 + reads + rank)
    place = f"[{generic(k, k.join(*_uniforms(k, tensor, 2)))}, {vector(words[-rank:])}]"
    start, name = in_cluster(k, words[0]), f"async.bulk.tensor.{rank}d"
    if not reads:
        operation = "".join(f".{word.lower()}" for word in found if word in _OPERATIONS)
        name += f".global.shared::cta{operation}{'.im2col_no_offs' * ('IM2COL' in found)}"
        return k.do(f"cp{'.reduce' * bool(operation)}.{name}.bulk_group", place, start)
    operands = [start, place, in_cluster(k, words[1])]
    name += f".shared::cluster.global{'.im2col' * ('IM2COL' in found)}{_SIGNALS}"
    if "IM2COL" in found:
        bits = OFFSET_BITS[rank]
        offsets = (k.make("bfe.u32", k.word(*more), at * bits, bits) for at in range(rank - 2))
        operands.append(vector([k.split(offset, "b16")[0] for offset in offsets]))
    if "MULTICAST" in found:
        name += ".multicast::cluster"
        operands.append(k.split(k.word(*more), "b16")[1])
    return k.do("cp." + name, *operands)


@lifts("STAS", "REDAS")
def send(k: Kernel, instruction: Instruction, places: Operand, data: Operand) -> None:
    found, (base, offset) = (
        modifiers(instruction, "64", "128", "S32", *_OPERATIONS),
        padded_values(places),
    )
    if offset:
        raise Unliftable
    to, barrier = (in_cluster(k, k.register("R", base, at)) for at in range(2))
    if instruction.opcode == "STAS":
        count = int(found[0]) // 32 if found else 1
        name = f"st.async.shared::cluster{_SIGNALS}{f'.v{count}' * (count > 1)}.b32"
        return k.do(name, to, vector(k.words(data, count)), barrier)
    type = "u64" if "64" in found else "s32" if "S32" in found else "u32"
    name = f"red.async.relaxed.cluster.shared::cluster{_SIGNALS}{_reduction(found, type)}"
    return k.do(name, to, k.number(data, type), barrier)
