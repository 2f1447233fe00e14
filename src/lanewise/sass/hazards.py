"""Finds the mistakes in machine code that the card turns into wrong results without a word."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from lanewise.binary.cubin import Cubin, Function
from lanewise.sass import code, timing
from lanewise.sass.code import Statement
from lanewise.sass.dependences import (
    WARPGROUP_BOARD,
    Node,
    Transfer,
    cycles,
    nodes_of,
    shortfalls,
    trace_scoreboards,
)
from lanewise.sass.forms import Choice
from lanewise.sass.registers import Register, register_name
from lanewise.sass.syntax import BLANK
from lanewise.sass.words import LONGEST_UNYIELDING_STALL, REUSE, SCOREBOARDS, Control

CHECKED_TARGETS = (90,)
MOST_REGISTERS = 255
_LEAST_REGISTERS, _RESERVED_REGISTERS = 16, 2
_REUSE_REACH = 16  # instructions


class Hazard(NamedTuple):
    user: int  # the index of the instruction that goes wrong
    message: str
    hint: str
    cause: int | None = None  # the earlier instruction that it collides with


def check(cubin: Cubin, function: Function) -> list[Hazard]:
    statements = code.decode(function.code, cubin.sm)
    jumps = code.successors_in(cubin, function, statements)
    return check_statements(statements, jumps, function.registers)


def check_statements(
    statements: list[Statement],
    successors: list[list[int]],
    registers: int,
    nodes: list[Node] | None = None,
) -> list[Hazard]:
    """`nodes` saves working them out again."""
    nodes, controls = nodes or nodes_of(statements), [each.control for each in statements]
    hazards = {
        *_illegal_controls(nodes, controls),
        *_short_stalls(nodes, controls, successors),
        *_missing_waits(nodes, controls, successors),
        *_stale_operands(statements, nodes),
        *_bad_registers(nodes, registers),
    }
    return sorted(hazards, key=lambda hazard: (*hazard[:3], hazard.cause or 0))


def registers_needed(nodes: list[Node]) -> int:
    used = (n for node in nodes for file, n in node.read_set | node.write_set if file == "R")
    return max(used, default=0) + 1 + _RESERVED_REGISTERS


def _illegal_controls(nodes: list[Node], controls: list[Control]) -> Iterator[Hazard]:
    for index, (node, control) in enumerate(zip(nodes, controls, strict=True)):
        if not control.is_legal:
            hint = f"scoreboards are 0 to 5, and a stall of 0 or above {LONGEST_UNYIELDING_STALL}"
            yield Hazard(index, "these control fields are illegal", hint + " must yield")
        if node.instruction.opcode == "LDGDEPBAR" and control.write is None:
            hint = "add `write=0`, and wait with `DEPBAR.LE SB0`"
            yield Hazard(index, "nothing can wait for this group of copies", hint)
        if cycles(control) < (least := timing.least_stall(node.instruction)):
            fields = "stall=0 yield" if least == timing.DRAIN else f"stall={least}"
            message = f"`{node.instruction.opcode}` needs a longer stall"
            yield Hazard(index, message, f"write `{fields}`")


def _short_stalls(
    nodes: list[Node], controls: list[Control], successors: list[list[int]]
) -> Iterator[Hazard]:
    for user, path, needed, subject in shortfalls(nodes, controls, successors):
        elapsed = sum(cycles(controls[index]) for index in path)
        message = (
            f"this issues {elapsed} cycle{'s' * (elapsed > 1)} after "
            f"`{nodes[path[0]].instruction.opcode}`, but {subject} takes {needed}"
        )
        yield Hazard(user, message, f"add {needed - elapsed} to the stalls between them", path[0])


def _missing_waits(
    nodes: list[Node], controls: list[Control], successors: list[list[int]]
) -> Iterator[Hazard]:
    found: dict[tuple[int, Transfer], Hazard] = {}

    def collide(user: int, transfer: Transfer, boards: int, register: Register) -> None:
        opcode = nodes[transfer.source].instruction.opcode
        if transfer.is_write:
            message = f"{register_name(register)} is used before `{opcode}` has written it"
        else:
            message = f"{register_name(register)} is overwritten before `{opcode}` has read it"
        if boards == WARPGROUP_BOARD:
            hint = "put `WARPGROUP.DEPBAR` before it"
        elif boards:
            hint = f"add `wait={min(b for b in range(SCOREBOARDS) if boards >> b & 1)}`"
        else:
            field = "write" if transfer.is_write else "read"
            hint = f"give `{opcode}` a scoreboard with `{field}=N`, and add `wait=N` here"
        found[user, transfer] = Hazard(user, message, hint, transfer.source)

    trace_scoreboards(nodes, controls, successors, collide)
    yield from found.values()


def _cache_slots(statement: Statement) -> dict[int, int]:
    """The operand that each reuse bit stands for."""
    return {
        field.bits.mask & REUSE.mask: index
        for index, operand in enumerate(statement.form.operands if statement.form else ())
        for field in operand.suffix
        if isinstance(field, Choice) and field.bits.mask & REUSE.mask
    }


def _stale_operands(statements: list[Statement], nodes: list[Node]) -> Iterator[Hazard]:
    """The operand cache is not told when a register is written."""
    for start, statement in enumerate(statements):
        if not statement.word & REUSE.mask or statement.control.yields:
            continue
        for slot, operand in _cache_slots(statement).items():
            cached = {read.register for read in nodes[start].reads if read.operand == operand}
            stale = cached & nodes[start].write_set
            end = min(start + _REUSE_REACH, len(nodes)) if statement.word & slot else 0
            for index in range(start + 1, end):
                if (reader := _cache_slots(statements[index]).get(slot)) is not None:
                    for read in nodes[index].reads:
                        if read.operand == reader and read.register in stale:
                            message = (
                                f"{register_name(read.register)} is read from the operand cache"
                            )
                            hint = "remove the `.reuse`"
                            yield Hazard(index, message + " after it was rewritten", hint, start)
                    break
                stale |= cached & nodes[index].write_set


def _bad_registers(nodes: list[Node], declared: int) -> Iterator[Hazard]:
    end = max(declared, _LEAST_REGISTERS) - _RESERVED_REGISTERS
    if any(node.instruction.opcode == "USETMAXREG" for node in nodes):  # it asks for more
        end = MOST_REGISTERS - _RESERVED_REGISTERS
    for index, node in enumerate(nodes):
        for (file, number), _, part in node.reads + node.writes:
            if file == "R" and number >= end:
                needed = registers_needed(nodes)
                hint = (
                    f"write `.registers {needed}`"
                    if needed <= MOST_REGISTERS
                    else "R252 is the last"
                )
                yield Hazard(index, f"R{number} is beyond the {declared} registers declared", hint)
            elif file == "UR" and number >= BLANK[file]:
                yield Hazard(index, "this group runs past UR62", "start it at a lower register")
            elif part in (1, 3) and (number - part) % (part + 1):
                message = f"a group of registers cannot start at {file}{number - part}"
                yield Hazard(index, message, f"start it at a multiple of {part + 1}")
