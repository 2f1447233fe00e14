"""The inline test by which `lanewise check` skips accesses that could give no finding."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from lanewise.cpu.probes.calls import call, note, offsets_of, show
from lanewise.cpu.shapes import Level
from lanewise.cpu.values import Values
from lanewise.ssa.ir import Value


class Span(NamedTuple):
    """The bytes around one pointer that neighbouring accesses cover. One test serves them all."""

    anchor: Value
    low: int
    high: int


@dataclass(frozen=True)
class Shortcut:
    """The probe's last arguments are its span's anchor, and a harmless range's start and size.

    The range of a kernel's argument has a size that `room` gives, and `written` marks the arguments
    written through. That of a probe with a `variable` is the part that its block has defined.
    """

    low: int
    high: int
    written: int | None = None

    def __call__(self, values: Values, probe: Value, mask: str) -> None:
        _, *vectors, anchor, start, size = probe.args
        room = self._room(values, probe, start, size)
        if not room:
            return show(values, probe, vectors, mask)
        width, known = probe.attr.fields["size"], values.writer.known
        if (key := (self, anchor, start, room, width, mask)) not in known:
            known[key] = self._may_leave(values, anchor, width, start, room, mask)
        with values.writer.when(known[key], rare=True):
            # Arrays with holes, and memory that another stream may write, fail the test every time.
            return show(values, probe, vectors, mask)

    def _room(self, values: Values, probe: Value, start: Value, size: Value) -> str | None:
        if not (values.is_uniform(start) and values.is_uniform(size)):
            return None
        if self.written is not None:
            if start.block is not None:
                return None
            words, fields = ("0", "0", values.scalar(start)), {"detail": self.written}
            return values.once(
                ("room", start), lambda: call(values, "room", fields, *words, is_rare=False)
            )
        variable = probe.attr.fields.get("variable")
        if variable is None:
            return values.scalar(size)
        # It only grows, so an earlier load errs on the safe side.
        return values.writer.pure(note(values, 8 * variable, "i32")) if variable else None

    def _may_leave(
        self, values: Values, anchor: Value, width: int, start: Value, room: str, mask: str
    ) -> str:
        """Whether an access may be outside the range, or misaligned. Where it can, by rows."""
        writer, type_, masks = values.writer, f"i{anchor.bits}", values.masks
        origin = writer.pure(f"sub {type_} {values.scalar(start)}, {self.low}")

        def starts(spread: int) -> str:
            last = str(spread + self.high - self.low - 1)
            return writer.pure(writer.intrinsic("usub.sat", type_, (type_, room), (type_, last)))

        stray = 0 if 1 << anchor.low_zeros >= width else width - 1
        offsets = offsets_of(values, anchor)
        if values.shapes[anchor].level is Level.LANE or any(offset & stray for offset in offsets):
            vector, addresses = values.type(anchor.bits), values.vector(anchor)
            low, count = (writer.splat(values.width, type_, word) for word in (origin, starts(0)))
            offset = writer.pure(f"sub {vector} {addresses}, {low}")
            lanes = masks.from_flags(writer.let(f"icmp uge {vector} {offset}, {count}"))
            if stray:
                bits = writer.pure(f"and {vector} {addresses}, splat ({type_} {stray})")
                is_astray = writer.let(f"icmp ne {vector} {bits}, zeroinitializer")
                lanes = masks.either(lanes, masks.from_flags(is_astray))
            return masks.any(masks.both(mask, lanes))
        result, count = "false", starts(max(offsets) - min(offsets))
        for base in values.bases(anchor):
            first = writer.pure(f"add {type_} {base}, {min(offsets)}")
            tests = [f"icmp uge {type_} {writer.pure(f'sub {type_} {first}, {origin}')}, {count}"]
            if stray:
                tests.append(f"icmp ne {type_} {writer.pure(f'and {type_} {base}, {stray}')}, 0")
            for test in tests:
                result = writer.pure(f"or i1 {result}, {writer.pure(test)}")
        return result
