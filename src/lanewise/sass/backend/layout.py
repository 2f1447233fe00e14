"""Writes the allocated code as lines of assembly: blocks in order, and the pseudo-instructions."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain

from lanewise.sass.backend.machine import (
    AGAIN,
    COLLECTIVE,
    COPY,
    IDENTITY,
    STACK,
    SYSTEM_CALL,
    Block,
    Code,
    Op,
    Reg,
    Vector,
    flat,
    live_out,
)
from lanewise.sass.backend.target import FIRST_ARGUMENT, FRAME_ALIGN, STACK_TOP, Target
from lanewise.sass.syntax import RZ
from lanewise.sass.words import WORD_SIZE

_NEIGHBOUR = re.compile(r"R(\d+), <\+(\d)>")
_STACK_POINTER = re.compile(rf"R{STACK.number}\b(?<!\wR{STACK.number})")
_PRODUCT = re.compile(r"FFMA (R\d+), (R\d+), (R\d+), (R\d+)")
# Lanes that meet from different places run one of their instructions, so all name these registers.
_COLLECTIVE_MASK, _COLLECTIVE_FIRST, _COLLECTIVE_END, _COLLECTIVE_PREDICATE = 0, 2, 5, 6
_NAMES = {file: [f"{file or 'R'}{number}" for number in range(RZ)] for file in ("", "R", "P")}
_LINK, _START = 6, ".L_start"
# The calling convention of the driver's functions.
_RETURN_ADDRESS, _CALLEE, SYSTEM_REGISTERS = 20, 2, 24


def reserve_registers(code: Code, target: Target) -> None:
    if code.has_collectives:
        code.reserved["R"] |= {_COLLECTIVE_MASK, *range(_COLLECTIVE_FIRST, _COLLECTIVE_END)}
        code.reserved["R"] |= set() if target.is_hopper else {_LINK, _LINK + 1}
        code.reserved["P"].add(_COLLECTIVE_PREDICATE)


def _name(reg: Reg) -> str:
    return _NAMES[reg.file][reg.number]


def _move(target: Reg, source: Reg) -> list[str]:
    if target.number == source.number:
        return []
    if target.file == "P":
        return [f"PLOP3.LUT {_name(target)}, PT, {_name(source)}, {IDENTITY}"]
    return [f"MOV {_name(target)}, {_name(source)}"]


def _guard(op: Op) -> str:
    return f"{op.guard}{_name(op.uses[-1][0])} " if op.guard else ""


def _spelled(text: str, vectors: list[Vector]) -> list[str]:
    names = []
    for vector in vectors:
        first = vector[0]
        names.append(_NAMES[first.file][first.number])
    text = text.format(*names)
    if "<" in text:
        text = _NEIGHBOUR.sub(lambda m: f"R{m[1]}, R{int(m[1]) + int(m[2])}", text)
    return text.splitlines()


class _Writer:
    def __init__(self, code: Code, target: Target) -> None:
        self.code, self.target = code, target
        self.subroutines: dict[tuple[str, ...], str] = {}  # the label of each body
        self.labels = 0
        self.saved: dict[Op, list[Reg]] = {}
        self.save_area = code.frame
        if code.has_calls:
            self._plan_calls()

    def _plan_calls(self) -> None:
        for block, after in live_out(self.code).items():
            live = dict(after)
            for op in reversed(block.ops()):
                for reg in flat(op.defs):
                    live.pop(reg, None)
                if op.text.startswith(SYSTEM_CALL):
                    self.saved[op] = list(live)
                live.update(dict.fromkeys(flat(op.uses)))
        kept = (
            len({reg.number for reg in [*regs, *flat(op.uses)]}) for op, regs in self.saved.items()
        )
        self.code.frame += 4 * (max(kept) + 4)

    def label(self) -> str:
        self.labels += 1
        return f".L_after_{self.labels}"

    def placed(self, op: Op) -> list[str]:
        """Between labels that start and end its source line, if those are recorded."""
        lines = self.lines(op)
        if self.code.sources is None or not (lines and op.site and op.site.source):
            return lines
        self.code.sources[label := self.label()] = op.site.source
        self.code.sources[end := self.label()] = ""
        return [label + ":", *lines, end + ":"]

    def lines(self, op: Op) -> list[str]:
        if op.text == COPY:
            return _move(op.defs[0][0], op.uses[0][0])
        if self.code.has_collectives and op.text.startswith(COLLECTIVE):
            return self._collective(op)
        if op in self.saved:
            return self._call(op)
        lines = _spelled(op.text, op.defs + op.uses)
        if op.guard:
            lines = [_guard(op) + line for line in lines]
        if AGAIN in op.text:
            label = self.label()
            lines = [line.replace(AGAIN, label) for line in lines]
        return (
            [line for pair in op.merged() for line in _move(*pair)] + lines if op.merges else lines
        )

    def _collective(self, op: Op) -> list[str]:
        *sources, (mask,) = op.uses
        lines, named = _move(Reg("R", _COLLECTIVE_MASK), mask), []
        numbers = iter(range(_COLLECTIVE_FIRST, _COLLECTIVE_END))
        for vector in sources:
            fixed = [
                Reg("P", _COLLECTIVE_PREDICATE) if reg.file == "P" else Reg("R", next(numbers))
                for reg in vector
            ]
            lines += (line for a, b in zip(fixed, vector, strict=True) for line in _move(a, b))
            named.append(tuple(fixed))
        result, after = Reg("R", _COLLECTIVE_FIRST), self.label()
        body = (
            *_spelled(op.text.removeprefix(COLLECTIVE), [(result,)] * len(op.defs) + named),
            f"MOV {_name(result)}, {_name(result)}",  # so that no scoreboard outlives the meeting
        )
        if self.target.is_hopper:
            lines += [
                f"WARPSYNC.COLLECTIVE R{_COLLECTIVE_MASK}, `({after})",
                *body,
                "ENDCOLLECTIVE",
            ]
        else:  # the lanes must come to one instruction, so they call it
            label = self.subroutines.setdefault(body, self.label())
            lines += [f"MOV R{_LINK}, `({after})", f"MOV R{_LINK + 1}, RZ"]
            lines.append(f"CALL.REL.NOINC `({label})")
        return [*lines, after + ":", *(_move(op.defs[0][0], result) if op.defs else ())]

    def appendix(self) -> Iterator[str]:
        for body, label in self.subroutines.items():
            yield from (label + ":", f"WARPSYNC R{_COLLECTIVE_MASK}", *body)
            yield f"RET.REL.NODEC R{_LINK} `({_START})"

    def _return_address(self, label: str) -> list[str]:
        low, high = f"R{_RETURN_ADDRESS}", f"R{_RETURN_ADDRESS + 1}"
        if self.target.is_hopper:
            return [f"LEPC {low}, `({label})"]
        return [
            f"LEPC {low}",  # its own address, and the call is the third instruction after it
            f"IADD3 {low}, P0, {low}, {4 * WORD_SIZE:#x}, RZ",
            f"IADD3.X {high}, RZ, {high}, RZ, P0, !PT",
        ]

    def _call(self, op: Op) -> list[str]:
        """Everything goes through the frame, so the rest of the kernel pays nothing for a call."""
        live = dict.fromkeys(reg.number for reg in self.saved[op] if reg.file == "R")
        arguments = [vector[0].number for vector in op.uses]
        names = ["predicates", "low", "high", *dict.fromkeys([*live, *arguments])]
        slots = {name: f"[R1+{self.save_area + 4 * at:#x}]" for at, name in enumerate(names)}
        after = self.label()
        results = zip(("low", "high"), op.defs, strict=True)
        return [
            *(f"STL {slots[number]}, R{number}" for number in names[3:] if number != 1),
            "P2R R0, PR, RZ, 0x7f",
            f"STL {slots['predicates']}, R0",
            *(
                f"LDL R{at}, {slots[number]}" if number != 1 else f"MOV R{at}, R1"
                for at, number in enumerate(arguments, FIRST_ARGUMENT)
            ),
            f"LDC.64 R{_CALLEE}, {op.text.split()[1]}",
            *self._return_address(after),
            f"CALL.ABS.NOINC R{_CALLEE}",
            after + ":",
            f"STL {slots['low']}, R{FIRST_ARGUMENT}",
            f"STL {slots['high']}, R{FIRST_ARGUMENT + 1}",
            f"LDL R0, {slots['predicates']}",
            "R2P PR, R0, 0x7f",
            *self.code.prologue,
            *(f"LDL {_name(reg)}, {slots[name]}" for name, (reg,) in results),
            *(f"LDL R{number}, {slots[number]}" for number in live),
        ]


def _with_reuse(lines: list[str]) -> list[str]:
    """Keeps in the operand cache what the next product reads in the same place."""
    places = [at for at, line in enumerate(lines) if line[-1] != ":"]
    matches = list(map(_PRODUCT.fullmatch, map(lines.__getitem__, places)))
    for at, this, following in zip(places, matches, matches[1:], strict=False):
        if this and following:
            result, *sources = this.groups()
            marked = (
                name + ".reuse" * (name == later and name != result)
                for name, later in zip(sources, following.groups()[1:], strict=True)
            )
            lines[at] = f"FFMA {result}, {', '.join(marked)}"
    return lines


def _opposite(guard: str) -> str:
    return "@" + guard[2:] if guard.startswith("@!") else "@!" + guard[1:]


def lay_out(code: Code, target: Target, frame_align: int) -> list[str]:
    writer = _Writer(code, target)
    bodies: dict[Block, list[str]] = {}
    write = writer.lines if code.sources is None else writer.placed
    for block in code.blocks:
        ops = block.ops()[:-1] if len(block.successors) > 1 else block.ops()
        ops = [op for op in ops if op.text != COPY or op.defs[0][0].number != op.uses[0][0].number]
        bodies[block] = _with_reuse([*chain.from_iterable(map(write, ops))])

    def destination(block: Block) -> Block | None:
        """Past any empty blocks. None if that is the thread's end."""
        seen = set()
        while not bodies[block] and len(block.successors) < 2 and block not in seen:
            seen.add(block)
            if not block.successors:
                return None
            block = block.successors[0]
        return block

    ends = {block: [destination(other) for other in block.successors] for block in code.blocks}
    reached = {code.blocks[0], *(end for found in ends.values() for end in found)}
    order = sorted((block for block in code.blocks if block in reached), key=lambda b: b.is_cold)
    labels = {block: f".L_block_{number}" for number, block in enumerate(order)}

    def jump(to: Block | None) -> str:
        return f"BRA `({labels[to]})" if to else "EXIT"

    code.frame = -(-code.frame // FRAME_ALIGN) * FRAME_ALIGN
    lines = list(code.prologue)
    for block, following in zip(order, [*order[1:], None], strict=True):
        lines += [labels[block] + ":", *bodies[block]]
        *taken, otherwise = ends[block] or [None]
        if taken:
            guard = _guard(block.tail[-1])
            if (following and taken[0] is following) or otherwise in (None, block):
                guard, taken, otherwise = _opposite(guard), [otherwise], taken[0]
            lines.append(guard + jump(taken[0]))
        if otherwise is None or otherwise is not following:
            lines.append(jump(otherwise))
    if code.frame or _STACK_POINTER.search("\n".join(lines)):
        opening = [f"MOV R1, c[0x0][{STACK_TOP:#x}]", f"IADD3 R1, R1, {-code.frame:#x}, RZ"]
        if frame_align > FRAME_ALIGN:
            opening.append(f"LOP3.LUT R1, R1, {-frame_align:#x}, RZ, 0xc0, !PT")
            code.frame += frame_align
        lines[:0] = opening
    return [_START + ":", *lines, *writer.appendix()]
