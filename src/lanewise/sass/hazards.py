"""Finds the mistakes in machine code that the card turns into wrong results without a word."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from lanewise.binary.cubin import Cubin, Function
from lanewise.sass import code, timing
from lanewise.sass.code import Statement
from lanewise.sass.dependences import Node, Spacing, cycles, nodes_of
from lanewise.sass.forms import Choice, Form
from lanewise.sass.registers import Group, highest_register, register_name
from lanewise.sass.scoreboards import Traffic, Transfer
from lanewise.sass.syntax import BLANK
from lanewise.sass.words import (
    CONTROL,
    HIDDEN_REGISTERS,
    LONGEST_UNYIELDING_STALL,
    MOST_REGISTERS,
    REUSE,
    Control,
)

CHECKED_TARGETS = (90,)
_LEAST_REGISTERS = 16
_REUSE_REACH = 16  # instructions


class Hazard(NamedTuple):
    user: int  # the index of the instruction that goes wrong
    message: str
    hint: str
    cause: int | None = None  # the earlier instruction that it collides with


class Flow(NamedTuple):
    """A function's code, and what follows from it whatever its control fields are."""

    statements: list[Statement]
    nodes: list[Node]
    spacing: Spacing
    traffic: Traffic


def check(cubin: Cubin, function: Function) -> list[Hazard]:
    statements = code.decode(function.code, cubin.sm)
    jumps, nodes = code.successors_in(cubin, function, statements), nodes_of(statements)
    flow = Flow(statements, nodes, Spacing(nodes, jumps), Traffic(nodes, jumps))
    return check_flow(flow, function.registers)


def check_flow(flow: Flow, registers: int) -> list[Hazard]:
    statements, nodes, spacing, traffic = flow
    fields = [statement.word & CONTROL.mask for statement in statements]
    decoded = {each: Control.decode(each) for each in set(fields)}
    controls = list(map(decoded.__getitem__, fields))
    hazards = {
        *_illegal_controls(nodes, controls),
        *_short_stalls(nodes, controls, spacing),
        *_missing_waits(nodes, controls, traffic),
        *_stale_operands(statements, nodes),
        *_bad_registers(nodes, registers),
    }
    return sorted(hazards, key=lambda hazard: (*hazard[:3], hazard.cause or 0))


def registers_needed(nodes: list[Node]) -> int:
    used = max([node.touched for node in set(nodes)], default=0)
    return highest_register(used) + 1 + HIDDEN_REGISTERS


def _illegal_controls(nodes: list[Node], controls: list[Control]) -> Iterator[Hazard]:
    illegal = {control for control in set(controls) if not control.is_legal}
    for index, (node, control) in enumerate(zip(nodes, controls, strict=True)):
        if illegal and control in illegal:
            hint = f"scoreboards are 0 to 5, and a stall of 0 or above {LONGEST_UNYIELDING_STALL}"
            yield Hazard(index, "these control fields are illegal", hint + " must yield")
        if node.instruction.opcode == "LDGDEPBAR" and control.write is None:
            hint = "add `write=0`, and wait with `DEPBAR.LE SB0`"
            yield Hazard(index, "nothing can wait for this group of copies", hint)
        if (least := node.kind.least_stall) > 1 and cycles(control) < least:
            fields = "stall=0 yield" if least == timing.DRAIN else f"stall={least}"
            message = f"`{node.instruction.opcode}` needs a longer stall"
            yield Hazard(index, message, f"write `{fields}`")


def _short_stalls(nodes: list[Node], controls: list[Control], spacing: Spacing) -> Iterator[Hazard]:
    for shortfall in spacing.shortfalls(controls):
        user, path, needed = shortfall.user, shortfall.path, shortfall.needed
        elapsed = sum(cycles(controls[index]) for index in path)
        message = (
            f"this issues {elapsed} cycle{'s' * (elapsed > 1)} after "
            f"`{nodes[path[0]].instruction.opcode}`, but {shortfall.subject} takes {needed}"
        )
        yield Hazard(user, message, f"add {needed - elapsed} to the stalls between them", path[0])


def _missing_waits(
    nodes: list[Node], controls: list[Control], traffic: Traffic
) -> Iterator[Hazard]:
    found: dict[tuple[int, Transfer], Hazard] = {}

    def collide(user: int, transfer: Transfer, register: int) -> None:
        opcode = nodes[transfer.source].instruction.opcode
        if transfer.is_write:
            message = f"{register_name(register)} is used before `{opcode}` has written it"
        else:
            message = f"{register_name(register)} is overwritten before `{opcode}` has read it"
        if nodes[transfer.source].kind.unit is timing.WARPGROUP:
            hint = "close its group with `gsb0`, and put `WARPGROUP.DEPBAR` before this"
        elif boards := traffic.boards_ending(transfer):
            hint = f"add `wait={boards[0]}`"
        else:
            field = "write" if transfer.is_write else "read"
            hint = f"give `{opcode}` a scoreboard with `{field}=N`, and add `wait=N` here"
        found[user, transfer] = Hazard(user, message, hint, transfer.source)

    traffic.trace(controls, collide)
    yield from found.values()


@cache
def _cache_slots(form: Form | None) -> dict[int, int]:
    """The operand that each reuse bit stands for."""
    return {
        field.bits.mask & REUSE.mask: index
        for index, operand in enumerate(form.operands if form else ())
        for field in operand.suffix
        if isinstance(field, Choice) and field.bits.mask & REUSE.mask
    }


def _read_by(node: Node, operand: int) -> int:
    return sum(g.mask for g in node.groups if g.operand == operand and not g.is_result)


def _stale_operands(statements: list[Statement], nodes: list[Node]) -> Iterator[Hazard]:
    """The operand cache is not told when a register is written."""
    for start, statement in enumerate(statements):
        if not statement.word & REUSE.mask or statement.control.yields:
            continue
        for slot, operand in _cache_slots(statement.form).items():
            cached = _read_by(nodes[start], operand)
            stale = cached & nodes[start].writes
            end = min(start + _REUSE_REACH, len(nodes)) if statement.word & slot else 0
            for index in range(start + 1, end):
                if (reader := _cache_slots(statements[index].form).get(slot)) is not None:
                    if wrong := stale and stale & _read_by(nodes[index], reader):
                        message = f"{register_name(wrong)} is read from the operand cache"
                        hint = "remove the `.reuse`"
                        yield Hazard(index, message + " after it was rewritten", hint, start)
                    break
                stale |= cached & nodes[index].writes


def _bad_group(group: Group, end: int, declared: int, needed: int) -> tuple[str, str] | None:
    file, first, count = group.file, group.first, group.mask.bit_count()
    if file == "R" and first + count > end:
        hint = f"write `.registers {needed}`" if needed <= MOST_REGISTERS else "R252 is the last"
        return f"R{max(first, end)} is beyond the {declared} registers declared", hint
    if file == "UR" and first + count > BLANK[file]:
        return "this group runs past UR62", "start it at a lower register"
    if first % (step := 4 if count > 3 else 2 if count > 1 else 1):
        return (
            f"a group of registers cannot start at {file}{first}",
            f"start it at a multiple of {step}",
        )
    return None


def _bad_registers(nodes: list[Node], declared: int) -> Iterator[Hazard]:
    end, needed = max(declared, _LEAST_REGISTERS) - HIDDEN_REGISTERS, registers_needed(nodes)
    if any(
        kind.name.opcode == "USETMAXREG" for kind in {node.kind for node in set(nodes)}
    ):  # it asks for more
        end = MOST_REGISTERS - HIDDEN_REGISTERS
    groups = set().union(*[node.groups for node in set(nodes)])
    faults = {g: fault for g in groups if (fault := _bad_group(g, end, declared, needed))}
    for index, node in enumerate(nodes) if faults else ():
        yield from (Hazard(index, *faults[group]) for group in node.groups if group in faults)
