"""A function's code as a list of statements, and where control can go from each."""

from __future__ import annotations

from lanewise.binary import attributes, elf
from lanewise.binary.cubin import Cubin, Function
from lanewise.sass.forms import Form
from lanewise.sass.syntax import Instruction
from lanewise.sass.table import table_for
from lanewise.sass.words import CONTROL, STAY, WORD_SIZE, Control, to_words

_JUMPS = {"BRA", "BRX", "BRXU", "JMP", "JMX", "JMXU", "EXIT", "RET", "KILL"}
_TRANSFERS = {*_JUMPS, "CALL"}
INDIRECT_BRANCHES = ("BRX", "BRXU")


class Statement:
    __slots__ = ("form", "instruction", "word")

    def __init__(self, word: int, instruction: Instruction | None, form: Form | None) -> None:
        self.word = word
        self.instruction = instruction  # None if the tables do not know the word
        self.form = form

    @property
    def control(self) -> Control:
        return Control.decode(self.word)

    @property
    def opcode(self) -> str:
        return self.instruction.opcode if self.instruction else ""

    @property
    def target(self) -> int | None:
        """The address that a branch, a call or a BSSY names."""
        if self.instruction and self.form and self.form.is_relative:
            return int(self.instruction.operands[-1].values[-1])
        return None


def decode(code: bytes, sm: int) -> list[Statement]:
    table, statements = table_for(sm), []
    known: dict[int, tuple[Instruction, Form] | None] = {}
    shown = ~CONTROL.mask | STAY.mask
    for index, word in enumerate(to_words(code)):
        found = known.get(word & shown)
        if not found or found[1].is_relative:
            found = known[word & shown] = table.decode(word, index * WORD_SIZE)
        statements.append(Statement(word, *found) if found else Statement(word, None, None))
    return statements


def is_conditional(instruction: Instruction) -> bool:
    """Of a jump: besides its guard, it may have a predicate operand, or test for divergence."""
    tests = any(operand.kind in ("P", "UP") for operand in instruction.operands)
    return bool(instruction.guard) or tests or instruction.has("DIV") or instruction.has("CONV")


def is_local_call(instruction: Instruction) -> bool:
    return instruction.opcode == "CALL" and instruction.has("REL")


def successors(
    statements: list[Statement], jump_tables: dict[int, list[int]], subroutines: list[int]
) -> list[list[int]]:
    """The indices that can follow each statement. `subroutines` has their addresses.

    A call goes to its subroutine, whose returns go to the statement after each of its calls.
    """
    count = len(statements)
    jumps = [[onward] for onward in range(1, count)] + [[]] * bool(count)
    callers: dict[int, list[int]] = {}
    for index, statement in enumerate(statements):
        instruction = statement.instruction
        if instruction and instruction.opcode not in _TRANSFERS:
            continue
        targets = []
        if instruction and is_local_call(instruction):
            is_direct = instruction.operands[-1].kind == "I"
            targets = [statement.target or 0] if is_direct else subroutines
            for target in targets:
                callers.setdefault(target // WORD_SIZE, []).append(index + 1)
        elif statement.opcode in INDIRECT_BRANCHES:
            targets = jump_tables.get(index * WORD_SIZE, [])
        elif statement.opcode == "BRA":
            targets = [statement.target or 0]
        leaves = bool(targets) or statement.opcode in _JUMPS
        goes_on = not (instruction and leaves) or is_conditional(instruction)
        following = [target // WORD_SIZE for target in targets] + [index + 1] * goes_on
        jumps[index] = [place for place in following if 0 <= place < count]
    returns = [
        (index, sites)
        for start, sites in callers.items()
        for index in _body(start, statements, jumps)
        if statements[index].opcode == "RET"
    ]
    for index, sites in returns:
        jumps[index] += [site for site in sites if site < count]
    return jumps


def successors_in(cubin: Cubin, function: Function, statements: list[Statement]) -> list[list[int]]:
    subroutines = [
        s.value for s in cubin.symbols if s.section == function.section and s.type == elf.FUNC
    ]
    return successors(statements, attributes.jump_tables(function.attributes), subroutines)


def _body(start: int, statements: list[Statement], jumps: list[list[int]]) -> set[int]:
    """What a subroutine reaches, stepping over its own calls."""
    body, waiting = set(), [start]
    while waiting:
        index = waiting.pop()
        if index not in body and 0 <= index < len(statements):
            body.add(index)
            waiting += [index + 1] if statements[index].opcode == "CALL" else jumps[index]
    return body
