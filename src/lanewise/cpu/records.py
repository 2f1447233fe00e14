"""Moves a record of a few words for each lane, between memory and a vector for each element.

Lanes are read and written 16 bytes at a time and transposed in registers, which costs far less
than a gather for each word.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from lanewise.cpu.text import vector_type
from lanewise.cpu.uses import Use
from lanewise.cpu.values import Values

_PIECE = 16  # bytes; shuffles that stay within this many are the cheapest

Pointers = Callable[[int], str]  # emits a lane's pointer, which is best done next to its use


class Records:
    """For one access. Elements narrower than 32 bits travel packed in words."""

    def __init__(self, values: Values, use: Use) -> None:
        self._values, self._writer, self._use = values, values.writer, use
        self._bits = max(use.bits, 32)
        self._word, self._type = f"i{self._bits}", values.type(self._bits)
        self._side = _PIECE * 8 // self._bits  # of the squares that are transposed
        self._lanes = min(values.isa.vector_bits // self._bits, values.width)  # of a register

    def _pieces(self) -> Iterator[tuple[int, int]]:
        """Where each starts, and its size."""
        size = self._use.size
        return ((start, min(size - start, _PIECE)) for start in range(0, size, _PIECE))

    def load(self, pointers: Pointers) -> list[str]:
        """May read to the end of a piece, for which every space has slack."""
        writer, registers = self._writer, []
        for first in range(0, self._values.width, self._lanes):
            lanes, words = range(first, first + self._lanes), []
            for start, size in self._pieces():
                places = (writer.offset(pointers(lane), start) for lane in lanes)
                words += self._load_square(places) if size * 8 > self._bits else self._pick(places)
            registers.append(words)
        words = [
            writer.concatenate(self._lanes, self._word, list(parts))
            for parts in zip(*registers, strict=True)
        ]
        return self.unpack(words)

    def _load(self, type_: str, place: str) -> str:
        return self._writer.let(f"load {self._use.volatile}{type_}, ptr {place}, align 1")

    def _pick(self, places: Iterator[str]) -> list[str]:
        type_, vector = vector_type(self._lanes, self._word), "poison"
        for lane, place in enumerate(places):
            item = f"{self._word} {self._load(self._word, place)}"
            vector = self._writer.let(f"insertelement {type_} {vector}, {item}, i32 {lane}")
        return [vector]

    def _load_square(self, places: Iterator[str]) -> list[str]:
        side, word = self._side, self._word
        pieces = [self._load(vector_type(side, word), place) for place in places]
        rows = [self._writer.concatenate(side, word, pieces[row::side]) for row in range(side)]
        return self._transpose(rows)

    def _transpose(self, rows: list[str]) -> list[str]:
        side, half, lanes = self._side, self._side // 2, self._lanes
        halves = [
            [n - n % side + start + n % side // 2 + lanes * (n % 2) for n in range(lanes)]
            for start in (0, half)
        ]
        for _ in range(half):  # twice for squares of four, once for those of two
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [
                self._writer.shuffle(lanes, self._word, a, b, picks)
                for a, b in pairs
                for picks in halves
            ]
        return rows

    def unpack(self, words: list[str]) -> list[str]:
        writer, bits = self._writer, self._use.bits
        if bits == self._bits:
            return words[: self._use.length]
        elements = []
        for place in range(0, self._use.length * bits, bits):
            word = writer.pure(f"lshr {self._type} {words[place // 32]}, splat (i32 {place % 32})")
            if self._use.given_bits < 32:
                word = writer.pure(f"trunc {self._type} {word} to {self._values.type(bits)}")
            elements.append(word)
        return elements

    def _pack(self, elements: list[str]) -> list[str]:
        writer, bits = self._writer, self._use.bits
        if bits == self._bits:
            return elements
        words = ["zeroinitializer"] * -(-self._use.size // 4)
        for element, place in zip(elements, range(0, self._use.size * 8, bits), strict=True):
            word = writer.pure(f"zext {self._values.type(bits)} {element} to {self._type}")
            word = writer.pure(f"shl {self._type} {word}, splat (i32 {place % 32})")
            words[place // 32] = writer.pure(f"or {self._type} {word}, {words[place // 32]}")
        return words

    def store(self, elements: list[str], pointers: Pointers) -> list[str]:
        """In the order of the lanes, so that all of a record comes from one of them."""
        writer, words, side = self._writer, self._pack(elements), self._side
        width = self._values.width
        for first in range(0, width, self._lanes):
            lanes = range(first, first + self._lanes)
            own = [writer.shuffle(width, self._word, word, "poison", lanes) for word in words]
            pieces = []
            for start, size in self._pieces():
                rows = own[start // _PIECE * side :][:side]
                if len(rows) > 1:
                    rows = self._transpose(rows + ["poison"] * (side - len(rows)))
                pieces.append((start, size, rows))
            for lane in range(self._lanes):
                pointer = pointers(first + lane)
                for start, size, rows in pieces:
                    self._store(rows, lane, size, writer.offset(pointer, start))
        return []

    def _store(self, rows: list[str], lane: int, size: int, place: str) -> None:
        writer, row = self._writer, lane % len(rows)
        picks = range(lane - row, lane - row + -(-size * 8 // self._bits))
        type_ = vector_type(len(picks), self._word)
        piece = writer.shuffle(self._lanes, self._word, rows[row], "poison", picks)
        if (bits := len(picks) * self._bits) > size * 8:
            piece = writer.let(f"bitcast {type_} {piece} to i{bits}")
            piece, type_ = writer.let(f"trunc i{bits} {piece} to i{size * 8}"), f"i{size * 8}"
        writer.do(f"store {self._use.volatile}{type_} {piece}, ptr {place}, align 1")
