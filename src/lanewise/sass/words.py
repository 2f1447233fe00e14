"""The 128-bit instruction word: runs of its bits, and the fields that every instruction has."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

MOST_REGISTERS = 255
HIDDEN_REGISTERS = 2  # a kernel declares so many more than it names
WORD_SIZE = 16
SCOREBOARDS = 6
LONGEST_STALL = 15
LONGEST_UNYIELDING_STALL = 11


class Bits:
    """Bit positions, from the least significant bit of a value up. Written as `16-23,34-81`."""

    __slots__ = ("mask", "positions", "runs")

    def __init__(self, positions: Iterable[int]) -> None:
        self.positions = tuple(positions)
        self.mask = sum(1 << position for position in self.positions)
        self.runs: list[tuple[int, int, int]] = []  # place in the word, ones, place in the value
        for index, position in enumerate(self.positions):
            if index and position == self.positions[index - 1] + 1:
                start, ones, place = self.runs.pop()
                self.runs.append((start, ones * 2 + 1, place))
            else:
                self.runs.append((position, 1, index))

    @staticmethod
    @cache
    def parse(text: str) -> Bits:
        ends = [run.split("-") for run in text.split(",") if run]
        return Bits(bit for run in ends for bit in range(int(run[0]), int(run[-1]) + 1))

    @staticmethod
    def of(mask: int) -> Bits:
        return Bits(bit for bit in range(mask.bit_length()) if mask >> bit & 1)

    def __len__(self) -> int:
        return len(self.positions)

    def __str__(self) -> str:
        return ",".join(
            f"{start}-{start + ones.bit_length() - 1}" if ones > 1 else str(start)
            for start, ones, _ in self.runs
        )

    def get(self, word: int) -> int:
        value = 0
        for start, ones, place in self.runs:
            value |= (word >> start & ones) << place
        return value

    def put(self, value: int, word: int = 0) -> int:
        word &= ~self.mask
        for start, ones, place in self.runs:
            word |= (value >> place & ones) << start
        return word


OPCODE = Bits.parse("0-11")
GUARD = Bits.parse("12-14")
GUARD_NEGATED = Bits.parse("15")
STALL = Bits.parse("105-108")
STAY = Bits.parse("109")  # clear to yield
WRITE_SCOREBOARD = Bits.parse("110-112")
READ_SCOREBOARD = Bits.parse("113-115")
WAIT = Bits.parse("116-121")
REUSE = Bits.parse("122-125")  # printed on operands, so each form places these bits itself
CONTROL = Bits.parse("105-121")
_NO_SCOREBOARD = 7
_REMEMBERED = 4096


class Control(NamedTuple):
    """How an instruction is scheduled. The card checks none of it."""

    stall: int = 1  # cycles until this warp's next instruction
    yields: bool = False
    write: int | None = None  # the scoreboard that is held until the results are written
    read: int | None = None  # the one that is held until the sources have been read
    wait: int = 0  # a bit for each scoreboard that must be free before this issues

    @staticmethod
    def decode(word: int) -> Control:
        return Control._decode(word & CONTROL.mask)

    @staticmethod
    @lru_cache(_REMEMBERED)
    def _decode(word: int) -> Control:
        write, read = WRITE_SCOREBOARD.get(word), READ_SCOREBOARD.get(word)
        return Control(
            STALL.get(word),
            not STAY.get(word),
            None if write == _NO_SCOREBOARD else write,
            None if read == _NO_SCOREBOARD else read,
            WAIT.get(word),
        )

    @lru_cache(_REMEMBERED)  # noqa: B019 (equal controls share an entry)
    def encode(self) -> int:
        return (
            STALL.put(self.stall)
            | STAY.put(not self.yields)
            | WRITE_SCOREBOARD.put(_NO_SCOREBOARD if self.write is None else self.write)
            | READ_SCOREBOARD.put(_NO_SCOREBOARD if self.read is None else self.read)
            | WAIT.put(self.wait)
        )

    @property
    def is_legal(self) -> bool:
        stall_is_legal = self.yields or 0 < self.stall <= LONGEST_UNYIELDING_STALL
        return stall_is_legal and SCOREBOARDS not in (self.write, self.read)

    @property
    def held(self) -> int:
        """A bit for each scoreboard that it holds."""
        write, read = self.write, self.read
        return (0 if write is None else 1 << write) | (0 if read is None else 1 << read)

    @property
    def awaited(self) -> list[int]:
        return [board for board in range(SCOREBOARDS) if self.wait >> board & 1]


def to_words(code: bytes) -> list[int]:
    starts = range(0, len(code), WORD_SIZE)
    return [int.from_bytes(code[at : at + WORD_SIZE], "little") for at in starts]


def to_bytes(words: Iterable[int]) -> bytes:
    return b"".join([word.to_bytes(WORD_SIZE, "little") for word in words])
