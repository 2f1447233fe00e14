"""The same code for sm_80, sm_86 and sm_89: their spellings, and cautious timing.

The scheduler's figures were measured on an H100. Wherever these cards are known to differ, the
next instruction waits for the result.
"""

from __future__ import annotations

import re

from lanewise.sass.assemble import Item, Line
from lanewise.sass.backend.target import DESCRIPTOR
from lanewise.sass.syntax import Instruction
from lanewise.sass.words import LONGEST_STALL, Control

_SPELLINGS = {
    r"\bVIMNMX": "IMNMX",
    r"\bREDG\.": "RED.",
    r"\bI2FP\.F32(?:\.S32)?": "I2F",
    r"(?<=F2FP)(\S*?)(?:\.F16)?\.F32": r"\1",
    r"desc\[UR\d+\]": "",
    r"DMMA\.8x8x4": "DMMA.884",
    r"^CGAERRBAR": "NOP",
}
_DOUBLES = ("DADD", "DMUL", "DFMA", "DSETP")  # take a scoreboard where the unit is shared
_PRODUCTS = ("HMMA", "IMMA", "BMMA")
_BOARD = 5
_STALLS = {
    **dict.fromkeys(("HADD2", "HMUL2", "HFMA2", "HMNMX2", "F2FP", "IDP"), 7),
    **dict.fromkeys(
        ("ULDC", "UMOV", "CS2R", "LEPC", "P2R", "R2P", "CCTL", *_PRODUCTS), LONGEST_STALL
    ),
}
_WIDE_STALL = 6
_PAUSE = Line(Instruction("NOP"), Control(LONGEST_STALL))


def respell(text: str) -> str:
    for pattern, replacement in _SPELLINGS.items():
        text = re.sub(pattern, replacement, text)
    return text


def with_caution(items: list[Item]) -> list[Item]:
    result: list[Item] = []
    for item in items:
        instruction = item.content if isinstance(item, Line) else None
        if not isinstance(item, Line) or not isinstance(instruction, Instruction):
            result.append(item)
            continue
        opcode = instruction.opcode
        if any(".64" in operand.kind for operand in instruction.operands):
            instruction = instruction._replace(hidden=DESCRIPTOR)
        stall = _WIDE_STALL if instruction.has("WIDE") else _STALLS.get(opcode)
        if opcode in _DOUBLES:
            waiting = Line(Instruction("NOP"), Control(wait=1 << _BOARD))
            result += [Line(instruction, Control(2, write=_BOARD)), waiting]
        else:
            result.append(Line(instruction, Control(stall) if stall else item.control))
            result += [_PAUSE] * 2 * (opcode in _PRODUCTS)
    return result
