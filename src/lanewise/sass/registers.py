"""The registers that an instruction reads and writes.

The text names only the first of a group: `DADD R2, R4, R6` writes R2 and R3.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from lanewise.sass.forms import Form, remember
from lanewise.sass.syntax import BLANK, LETTER, PT, Instruction, Operand

GUARD_OPERAND = -1

_FILES = {"P": 0, "UP": 8, "UR": 16, "R": 90}  # the bit of each one's first register
_TEXTURES = {"TEX", "TLD", "TLD4", "TXD", "TXQ", "TMML"}
_SIZED_BY_OPERANDS = {*_TEXTURES, "P2R", "R2P", "UP2UR", "UR2UP"}
_MATRIX_PRODUCTS = {"HMMA", "IMMA", "BMMA", "DMMA", "QMMA"}
GROUP_PRODUCTS = {"HGMMA", "IGMMA", "BGMMA", "QGMMA"}
_MOVES_DATA = re.compile(r"U?LD.*|ST.*|ATOM.*|RED(G|AS)?|SU(LD|ST|RED|ATOM)|MATCH|QSPC")
_DOUBLES = {"DADD", "DMUL", "DFMA", "DSETP"}
_DATA_TYPE = re.compile(r"\.B?[FSU]?D?(8|16|32|64|128)(?:x(\d))?\b")
_ELEMENT_BITS = {"TF32": 32, "E4M3": 8, "E5M2": 8, "U8": 8, "S8": 8, "U4": 4, "S4": 4}
_TEXTURE_EXTRAS = ("LL", "LB", "AOFFI", "DC", "MS")
_COORDINATES = {"2D": 2, "1D_ARRAY": 2, "3D": 3, "2D_ARRAY": 3}


class Group(NamedTuple):
    """Consecutive registers that one operand names."""

    file: str
    first: int
    mask: int
    operand: int  # its index, or GUARD_OPERAND
    is_result: bool = False


class Accesses:
    __slots__ = ("groups", "reads", "writes")

    def __init__(self, reads: int, writes: int, groups: tuple[Group, ...]) -> None:
        self.reads, self.writes, self.groups = reads, writes, groups  # two masks, and their parts


def mask_of(file: str, first: int, count: int = 1) -> int:
    """A set of registers is an int, with a bit for each."""
    return (1 << count) - 1 << _FILES[file] + first


PREDICATES, UNIFORMS = mask_of("P", 0, _FILES["UR"]), mask_of("UR", 0, _FILES["R"] - _FILES["UR"])


def members(mask: int) -> list[int]:
    """The place of each bit that is set, highest first."""
    places = []
    while mask:
        places.append(place := mask.bit_length() - 1)
        mask ^= 1 << place
    return places


def highest_register(mask: int) -> int:
    """The number of the last R, or 0."""
    return max(mask.bit_length() - 1 - _FILES["R"], 0)


def register_name(mask: int) -> str:
    """Of the first in the set."""
    place = (mask & -mask).bit_length() - 1
    file = next(file for file, start in reversed(_FILES.items()) if start <= place)
    return f"{file}{place - _FILES[file]}"


class _Roles:
    """Which operands are results, and how wide each is: the same for all of one spelling."""

    def __init__(self, instruction: Instruction, form: Form) -> None:
        self._instruction = instruction
        self._is_result = [names_result(instruction, form, at) for at in range(len(form.operands))]
        self._widths = _widths(instruction, self._is_result)
        # Few operands make most code, so it remembers each one's registers.
        self.known: list[dict[Operand, Accesses]] = [{} for _ in form.operands]

    def learn(self, index: int, operand: Operand) -> Accesses:
        """Many operands differ only in the integer that they end with."""
        known = self.known[index]
        if operand.kind.endswith(("I", "I]")) and operand.values[-1]:
            at_zero = Operand(operand.kind, (*operand.values[:-1], 0))
            found = known.get(at_zero) or self.learn(index, at_zero)
        else:
            found = self._accesses(index, operand)
        return remember(known, operand, found)

    def _accesses(self, index: int, operand: Operand) -> Accesses:
        named, mask = [], 0
        if operand.suffix in ("PR", "UPR"):  # the predicates that a mask selects
            named = [(operand.suffix[:-1], number, 1) for number in _selected(self._instruction)]
        letters = LETTER.findall(operand.kind)
        for at, (file, number) in enumerate(zip(letters, operand.values, strict=True)):
            if file in _FILES and number != BLANK[file]:
                if "[" in operand.kind:
                    width = _address_width(self._instruction, operand, index, file, at)
                else:
                    width = self._widths.get(index, 1) if file.endswith("R") else 1
                named.append((file, int(number), width))
        is_result = self._is_result[index]
        groups = tuple(Group(*each[:2], mask_of(*each), index, is_result) for each in named)
        for group in groups:
            mask |= group.mask
        return Accesses(0, mask, groups) if is_result else Accesses(mask, 0, groups)


_ROLES: dict[object, _Roles] = {}


def accesses_of(instruction: Instruction, form: Form) -> Accesses:
    operands, guard = instruction.operands, instruction.guard
    key = form, instruction.modifiers, form.opcode in _SIZED_BY_OPERANDS and operands
    roles = _ROLES.get(key) or remember(_ROLES, key, _Roles(instruction, form))
    reads = writes = 0
    groups: tuple[Group, ...] = ()
    if guard and (number := int(guard.values[0])) != PT:
        reads = mask_of(guard.kind, number)
        groups = (Group(guard.kind, number, reads, GUARD_OPERAND),)
    for index, operand in enumerate(operands):
        own = roles.known[index].get(operand) or roles.learn(index, operand)
        if own.groups:
            reads, writes, groups = reads | own.reads, writes | own.writes, groups + own.groups
    return Accesses(reads, writes, groups)


def names_result(instruction: Instruction, form: Form, index: int) -> bool:
    """Results have their own bits in the word, which saves a list of them for each opcode."""
    operand, opcode = form.operands[index], instruction.opcode
    if opcode in ("R2P", "UR2UP") or opcode in _TEXTURES:
        registers = [at for at, each in enumerate(form.operands) if each.kind == "R"]
        return index <= (registers[1] if opcode in _TEXTURES else 0)
    if operand.kind not in _FILES or not operand.numbers[0].bits:
        return False
    start = operand.numbers[0].bits.positions[0]
    return start in (81, 84) if operand.kind.endswith("P") else start == 16


def _selected(instruction: Instruction) -> list[int]:
    last = instruction.operands[-1]
    mask = int(last.values[0]) if last.kind == "I" else -1
    return [number for number in range(PT) if mask >> number & 1]


def _address_width(
    instruction: Instruction, operand: Operand, index: int, file: str, at: int
) -> int:
    kind = operand.kind
    if kind.startswith("gdesc"):
        return 4
    if kind.startswith(("desc", "cx")) and at == 0:
        # LDGSTS can name its descriptor as the second register of its offset's pair.
        return 2 - int(operand.values[0]) % 2
    if instruction.opcode.startswith(("UTMA", "UBLK")):
        return _bulk_width(instruction, index)
    if instruction.opcode.startswith("SU"):
        return max(_COORDINATES.get(word, 1) for word in instruction.modifiers.split("."))
    is_shared = instruction.opcode == "LDGSTS" and index == 0
    if file == "UR":
        return 2 if instruction.has("E") and not is_shared else 1
    is_wide = instruction.has("E") and not is_shared and ".U32" not in kind
    return 2 if ".64" in kind or is_wide else 1


def _bulk_width(instruction: Instruction, index: int) -> int:
    """A tensor copy's first group has its shared address, its barrier and its coordinates."""
    if instruction.opcode.startswith("UBLK"):
        return 2 if index == 0 or instruction.modifiers.startswith(".S.G") else 1
    rank = int(max(re.findall(r"\.(\d)D", instruction.modifiers), default=1))
    return 2 if index else rank + 1 + (instruction.opcode == "UTMALDG")


def _widths(instruction: Instruction, is_result: list[bool]) -> dict[int, int]:
    """The sizes of the register groups, by operand. The default is one."""
    data = [at for at, operand in enumerate(instruction.operands) if _holds_data(operand)]
    opcode = instruction.opcode
    if _MOVES_DATA.fullmatch(opcode):
        sources = [at for at in data if instruction.operands[at].kind == "R" or is_result[at]]
        return dict.fromkeys(sources[opcode == "MATCH" :], _data_width(instruction))
    if opcode in _DOUBLES or (opcode == "FRND" and instruction.has("F64")):
        return dict.fromkeys(data, 2)
    return dict(zip(data, _listed_widths(instruction, data), strict=False))


def _holds_data(operand: Operand) -> bool:
    return operand.kind not in ("P", "UP", "") and not operand.kind.startswith(("[", "desc"))


def _data_width(instruction: Instruction) -> int:
    words = instruction.modifiers.split(".")
    if instruction.opcode in ("LDSM", "STSM"):
        return int(words[-1]) if words[-1] in ("2", "4") else 1
    if instruction.opcode.startswith("SU") and "P" in words:
        return 1 if "R" in words else 2 if "RG" in words else 4
    sizes = _DATA_TYPE.findall(instruction.modifiers)
    return max([1, *(int(bits) * int(count or 1) // 32 for bits, count in sizes)])


def _listed_widths(instruction: Instruction, data: list[int]) -> list[int]:
    """In the order of the operands that are neither predicates nor addresses."""
    opcode, has = instruction.opcode, instruction.has
    if opcode in ("IMAD", "UIMAD"):
        return [2, 1, 1, 2] if has("WIDE") else [1, 1, 1, 2] if has("HI") else []
    if opcode in ("F2F", "F2I", "I2F"):
        floats = [1 + (bits == "64") for bits in re.findall(r"F(\d\d)", instruction.modifiers)]
        integer = [1 + (has("S64") or has("U64"))]
        real = floats or [1]
        return floats if opcode == "F2F" else integer + real if opcode == "F2I" else real + integer
    if opcode in ("CS2R", "LEPC"):
        return [1 if has("32") else 2]
    if opcode in ("CALL", "RET", "BRX", "BRXU", "JMX", "JMXU") or has("64"):
        return [2] * len(data)
    if opcode in _TEXTURES:
        last = instruction.operands[-1]
        count = int(last.values[0]).bit_count() if last.kind == "I" else 4
        count = (count + 1) // 2 if has("F16") else count
        return [max(count - 2, 1), min(count, 2), *_texture_source_widths(instruction)]
    if opcode == "SYNCS" and has("ARRIVE") and has("TRANS64"):
        return [2]
    if opcode in GROUP_PRODUCTS:
        columns = int(re.findall(r"64x(\d+)", instruction.modifiers)[0])
        sums = columns // (4 if has("F16") else 2)
        return [sums, 1, sums] if instruction.operands[1].kind != "R" else [sums, 4, 1, sums]
    return fragment_widths(instruction) if opcode in _MATRIX_PRODUCTS else []


def _texture_source_widths(instruction: Instruction) -> list[int]:
    """The coordinates; the level, offsets and depth, or the gradients; and the handle."""
    geometry = "".join(operand.suffix for operand in instruction.operands if not operand.kind)
    rank = 2 if "2D" in geometry else 3 if "3D" in geometry or "CUBE" in geometry else 1
    widths = [rank + ("ARRAY" in geometry), sum(map(instruction.has, _TEXTURE_EXTRAS)) or 1]
    if instruction.opcode == "TXD":
        widths = [rank + ("ARRAY" in geometry or instruction.has("AOFFI")), min(2 * rank, 4)]
    sources = [operand.kind for operand in instruction.operands if operand.kind in ("R", "UR")][2:]
    if instruction.has("SCR"):  # its sources are shared out between the two groups in another way
        widths = [1, 1]
    return [2 if kind == "UR" else widths[at] for at, kind in enumerate(sources)]


def fragment_widths(instruction: Instruction) -> list[int]:
    """D, A, B and C of a warp's matrix product, each spread over 32 lanes of 32 bits."""
    opcode, words = instruction.opcode, instruction.modifiers.split(".")
    rows, depth = map(int, re.findall(r"\.(16|8)x?8x?(\d+)", instruction.modifiers)[0])
    bits = {"DMMA": 64, "BMMA": 1}.get(opcode) or min(_ELEMENT_BITS.get(w, 64) for w in words)
    bits = 16 if opcode == "HMMA" and bits == 64 else bits
    sums = rows * 8 * (64 if opcode == "DMMA" else 16 if "F16" in words else 32) // 1024
    a = rows * depth * bits // (2048 if "SP" in words else 1024)
    return [sums, a, depth * 8 * bits // 1024, sums]
