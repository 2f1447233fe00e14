"""Sets of lanes, which are also how a varying predicate is held."""

from __future__ import annotations

from collections.abc import Iterator

from lanewise.cpu.arithmetic import number
from lanewise.cpu.target import InstructionSet
from lanewise.cpu.text import Writer, literal, vector_type


class Masks:
    """Without mask registers a lane's flag fills 32 bits, so that it blends with no shuffling."""

    def __init__(self, writer: Writer, isa: InstructionSet, width: int) -> None:
        self._writer, self._width = writer, width
        self._is_wide = not isa.has_mask_registers
        self._per_register = min(isa.vector_bits // 32, width)
        self.element = "i32" if self._is_wide else "i1"
        self.type = vector_type(width, self.element)
        self.flags = vector_type(width, "i1")
        self.full = f"splat ({self.element} {-1 if self._is_wide else 'true'})"
        self.empty = "zeroinitializer"
        # Scalars that say whether any lane of a mask is on, and whether all are, where known.
        self._any: dict[str, str] = {self.full: "true"}
        self._all: dict[str, str] = {self.full: "true"}

    def summarise(self, mask: str, any_on: str, all_on: str) -> None:
        self._any[mask], self._all[mask] = any_on, all_on

    def is_summarised(self, mask: str) -> bool:
        return mask in self._any

    def to_flags(self, mask: str) -> str:
        if not self._is_wide:
            return mask
        if mask == self.full:
            return "splat (i1 true)"
        # Flags that cross to another block would be packed into bytes on the way.
        flags = self._writer.known.get((mask, self._writer.label))
        return flags or self._writer.let(f"icmp slt {self.type} {mask}, zeroinitializer")

    def pick_flags(self, mask: str, lanes: list[int]) -> str:
        picked = self._writer.shuffle(self._width, self.element, mask, "poison", lanes)
        if not self._is_wide:
            return picked
        return self._writer.let(f"icmp slt <{len(lanes)} x i32> {picked}, zeroinitializer")

    def from_flags(self, flags: str) -> str:
        if not self._is_wide:
            return flags
        mask = self._writer.let(f"sext {self.flags} {flags} to {self.type}")
        self._writer.known[mask, self._writer.label] = flags
        return mask

    def from_rows(self, flags: list[str], flips: tuple[int, ...]) -> str:
        """Each scalar `i1` stands for an equal run of lanes, but for those that `flips` marks."""
        writer, run = self._writer, self._width // len(flags)
        flipped = [bool(flips and flips[lane % len(flips)]) for lane in range(self._width)]
        if self._is_wide:
            rows = [
                writer.splat(run, "i32", writer.pure(f"sext i1 {flag} to i32")) for flag in flags
            ]
            mask = writer.concatenate(run, "i32", rows)
            steps = literal((-flip for flip in flipped), "i32")
            return writer.pure(f"xor {self.type} {mask}, {steps}") if flips else mask
        # As a number, since LLVM would join mask registers one bit at a time.
        type_ = f"i{self._width}"
        bits = number(sum(flip << lane for lane, flip in enumerate(flipped)), self._width)
        for at, flag in enumerate(flags):
            own = number((1 << run) - 1 << at * run, self._width)
            own = writer.pure(f"select i1 {flag}, {type_} {own}, {type_} 0")
            bits = writer.pure(f"xor {type_} {own}, {bits}")
        return writer.pure(f"bitcast {type_} {bits} to {self.type}")

    def both(self, a: str, b: str) -> str:
        if self.full in (a, b):
            return b if a == self.full else a
        return self._combine("and", a, b, self._all)

    def either(self, a: str, b: str) -> str:
        return self._combine("or", a, b, self._any)

    def _combine(self, op: str, a: str, b: str, summaries: dict[str, str]) -> str:
        mask = self._writer.pure(f"{op} {self.type} {a}, {b}")
        if a in summaries and b in summaries:
            summaries[mask] = self._writer.pure(f"{op} i1 {summaries[a]}, {summaries[b]}")
        return mask

    def opposite(self, mask: str) -> str:
        result = self._writer.pure(f"xor {self.type} {mask}, {self.full}")
        for source, target in ((self._any, self._all), (self._all, self._any)):
            if mask in source:
                target[result] = self._writer.pure(f"xor i1 {source[mask]}, true")
        return result

    def load_to_blend(self, type_: str, pointer: str) -> str:
        """Volatile, or LLVM would turn the load, blend and store into a slower masked store."""
        return self._writer.let(
            f"load {'volatile ' * self._is_wide}{type_}, ptr {pointer}, align 1"
        )

    def blend(self, mask: str, type_: str, inside: str, outside: str) -> str:
        if mask == self.full:
            return inside
        flags = self.to_flags(mask)
        return self._writer.let(f"select {self.flags} {flags}, {type_} {inside}, {type_} {outside}")

    def any(self, mask: str) -> str:
        return self._any.get(mask) or self._test(mask, "or", "ne", 0)

    def all(self, mask: str) -> str:
        return self._all.get(mask) or self._test(mask, "and", "eq", -1)

    def _test(self, mask: str, combine: str, relation: str, bits: int) -> str:
        writer, lanes = self._writer, self._width
        if self._is_wide:
            while lanes > self._per_register:
                low = writer.shuffle(lanes, "i32", mask, "poison", range(lanes // 2))
                high = writer.shuffle(lanes, "i32", mask, "poison", range(lanes // 2, lanes))
                lanes //= 2
                mask = writer.pure(f"{combine} <{lanes} x i32> {low}, {high}")
            mask = writer.let(f"icmp slt <{lanes} x i32> {mask}, zeroinitializer")
        packed = writer.let(f"bitcast <{lanes} x i1> {mask} to i{lanes}")
        return writer.let(f"icmp {relation} i{lanes} {packed}, {bits}")

    def to_bits(self, mask: str) -> str:
        """As an `i64`."""
        if mask == self.full:
            return str((1 << self._width) - 1 if self._width < 64 else -1)
        packed = self._writer.let(f"bitcast {self.flags} {self.to_flags(mask)} to i{self._width}")
        return (
            packed
            if self._width == 64
            else self._writer.let(f"zext i{self._width} {packed} to i64")
        )

    def lowest(self, mask: str) -> str:
        """The first lane of a mask that is not empty, as an `i64`."""
        return "0" if mask == self.full else self.lowest_bit(self.to_bits(mask))

    def lowest_bit(self, bits: str) -> str:
        return self._writer.let(
            self._writer.intrinsic("cttz", "i64", ("i64", bits), ("i1", "true"))
        )

    def first(self, count: str) -> str:
        """The lanes below an `i32`."""
        writer, type_ = self._writer, vector_type(self._width, "i32")
        numbers, bound = literal(range(self._width), "i32"), writer.splat(self._width, "i32", count)
        return self.from_flags(writer.let(f"icmp slt {type_} {numbers}, {bound}"))

    def load(self, pointer: str) -> str:
        """Memory holds a mask in 32 bits a lane."""
        type_ = vector_type(self._width, "i32")
        held = self._writer.let(f"load {type_}, ptr {pointer}, align 4")
        return (
            held if self._is_wide else self._writer.let(f"icmp slt {type_} {held}, zeroinitializer")
        )

    def in_memory(self, mask: str) -> str:
        if self._is_wide:
            return mask
        return self._writer.let(f"sext {self.flags} {mask} to {vector_type(self._width, 'i32')}")

    def each_lane(self, mask: str, at_a_time: int = 1) -> Iterator[str]:
        """Writes a loop over the lanes of a mask that is not empty, lowest first. Gives `i64`s."""
        writer, is_full = self._writer, mask == self.full
        left = writer.variable("i64", "0" if is_full else self.to_bits(mask))
        with writer.loop() as again:
            state = writer.read(left)
            if is_full:
                step = min(at_a_time, self._width)
                yield from (writer.let(f"add i64 {state}, {lane}") for lane in range(step))
                after = writer.let(f"add i64 {state}, {step}")
            else:
                yield self.lowest_bit(state)
                after = writer.let(f"and i64 {state}, {writer.let(f'add i64 {state}, -1')}")
            writer.write(left, after)
            again.append(writer.let(f"icmp ne i64 {after}, {self._width * is_full}"))
