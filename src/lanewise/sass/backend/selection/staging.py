"""Instructions that read uniform registers, which are filled for each one just before it.

A warp has one set of them, so the lanes take turns unless the values are known to be the same.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from re import Match

from lanewise.sass.backend.machine import AGAIN, Op, Order, Reg, Vector
from lanewise.sass.backend.native import LANE_BY_LANE, PLACES, opcode_of
from lanewise.sass.backend.selection.selector import Selector, Word, Words, uniform_loading
from lanewise.sass.backend.target import STAGING
from lanewise.ssa.ir import Value

_QUERIES = ("TEX", "TLD", "TLD4", "TXD", "TXQ")  # these read nothing that a kernel can write
_TRUTH = "PT, PT, PT, PT, {:#x}, 0x0"
_TRUE, _FALSE = _TRUTH.format(0xFF), _TRUTH.format(0)


class Staging:
    """An `Op` as it is put together. Its text numbers the vectors that it names."""

    def __init__(self, s: Selector, defs: list[Vector]) -> None:
        self._s, self.op = s, Op("", defs, [], Order.FENCE)
        self.constants: list[str] = []  # lines that fill uniform registers
        self.moves: list[str] = []  # operands of an R2UR each
        self._next = STAGING

    def named(self, vector: Vector) -> str:
        self.op.uses.append(vector)
        return f"{{{len(self.op.defs) + len(self.op.uses) - 1}}}"

    def registers(self, words: Sequence[Word]) -> str:
        return self.named(self._s.own_registers(words))

    def uniforms(self, words: Sequence[Word]) -> str:
        first = self._next + -self._next % (1 << (len(words) - 1).bit_length())
        self._next = first + len(words)
        for number, word in enumerate(words, first):
            if isinstance(word, Reg):
                self.moves.append(f"UR{number}, {self.named((word,))}")
            else:
                self.constants.append(uniform_loading(number, word))
        return f"UR{first}"

    def finish(self, name: str, lines: list[str]) -> Op:
        self.op.name, self.op.text = name, "\n".join(self.constants + lines)
        return self._s.append(self.op)


def _guarded(guard: str, lines: list[str]) -> Iterator[str]:
    """Those of the uniform unit run once for the warp, and take no guard."""
    for line in lines:
        is_uniform = line.startswith(("U", "SYNCS.EXCH", "FENCE", "DEPBAR"))
        yield line if is_uniform else f"@{guard} {line}"


def _lane_by_lane(moves: list[str], lines: list[str], waiting: str, chosen: str) -> list[str]:
    return [
        f"PLOP3.LUT {chosen}, {_FALSE}",
        f"@{waiting} ELECT {chosen}, URZ, PT",
        *_guarded(chosen, [*(f"R2UR {move}" for move in moves), *lines]),
        f"@{chosen} PLOP3.LUT {waiting}, {_FALSE}",
    ]


def _value_by_value(moves: list[str], lines: list[str], waiting: str, differs: str) -> list[str]:
    """R2UR takes one lane's value, and tells the lanes that have another."""
    return [
        f"PLOP3.LUT {differs}, PT, {waiting}, PT, PT, 0xf, 0x0",
        *(f"@{waiting} R2UR{'.OR' * bool(at)} {differs}, {move}" for at, move in enumerate(moves)),
        *_guarded("!" + differs, lines),
        f"@{waiting} PLOP3.LUT {waiting}, PT, {differs}, PT, PT, 0xf0, 0x0",
    ]


def _results(s: Selector, value: Value) -> tuple[Words, list[Vector], str]:
    """Its words, the vectors that hold them, and what a texture instruction is told of them."""
    counts = {letter: int(count) for letter, count in PLACES.findall(value.attr)}
    if "t" not in counts:
        regs = tuple(Reg() for _ in range(counts.get("d", 0)))
        return regs, [regs] * bool(regs), ""
    channels = {index: Reg() for index in sorted(s.parts[value]) or [0]}
    regs, mask = tuple(channels.values()), sum(1 << index for index in channels)
    words = tuple(channels.get(index, 0) for index in range(counts["t"]))
    return words, [pair for pair in (regs[:2], regs[2:]) if pair], f", {mask:#x}" * (mask < 15)


def repeated(s: Selector, value: Value, args: Sequence[Value]) -> Words:
    text, words = value.attr.removeprefix(LANE_BY_LANE), iter([s.word(arg) for arg in args])
    letters = [
        letter for letter, n in PLACES.findall(text) if letter in "ur" for _ in range(int(n))
    ]
    shared = (s.word(arg) for letter, arg in zip(letters, args, strict=True) if letter == "u")
    takes_turns = text != value.attr or any(isinstance(word, Reg) for word in shared)
    (results, defs, mask), name = _results(s, value), opcode_of(text)
    staging = Staging(s, defs + [(Reg("P"),) for _ in range(2 * takes_turns)])

    def filled(place: Match[str]) -> str:
        if place[1] in "dt":
            return "{0}" if place[1] == "d" else "{1}, {0}" if len(defs) > 1 else "RZ, {0}"
        group = tuple(islice(words, int(place[2])))
        if place[1] == "r":
            return staging.registers(group)
        is_fixed = name in _QUERIES and not any(isinstance(word, Reg) for word in group)
        return (
            hoisted.text if is_fixed and (hoisted := s.uniform(group)) else staging.uniforms(group)
        )

    lines = (PLACES.sub(filled, text) + mask).splitlines()
    if takes_turns:
        turn = _lane_by_lane if text != value.attr else _value_by_value
        waiting, other = (f"{{{len(defs) + at}}}" for at in range(2))
        lines = [
            f"PLOP3.LUT {waiting}, {_TRUE}",
            f"{AGAIN}:",
            *turn(staging.moves, lines, waiting, other),
        ]
        lines.append(f"@{waiting} BRA.U.ANY `({AGAIN})")
    staging.finish(name, lines).order = Order.READ if name in _QUERIES else Order.FENCE
    return results
