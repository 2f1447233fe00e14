"""Where the code for each way to do an access goes: into an arm of a branch, or out of line."""

from __future__ import annotations

from collections.abc import Callable

from lanewise.cpu import target
from lanewise.cpu.bounds import Bounds
from lanewise.cpu.outline import outlined
from lanewise.cpu.shapes import Level
from lanewise.cpu.uses import Use
from lanewise.cpu.values import Values

# Of all gathers and scatters: where each lane is code of its own, and where it is not.
_MOST_SINGLE_LANES, _MOST_LANES = 400, 1600

Way = Callable[[], list[str]]  # emits one way to do an access, and gives the vectors loaded


class Ways:
    def __init__(self, values: Values, bounds: Bounds) -> None:
        self.values, self.bounds = values, bounds
        shapes = values.shapes
        addresses = (
            value.args[0]
            for flow in shapes.flows
            for value in flow.function.values()
            if value.op in ("load", "store")
        )
        lanes = values.width * sum(shapes[address].level is Level.LANE for address in addresses)
        is_by_lane = target.has_slow_vector_memory(values.isa)
        self.has_room = lanes <= (_MOST_SINGLE_LANES if is_by_lane else _MOST_LANES)

    def compactly(self, use: Use, way: Way, is_short: bool = False) -> list[str]:
        """Where speed matters less than compile time, accesses that are alike share their code."""
        is_hot, is_proven = self.values.is_hot, self.bounds.is_proven(use)
        if (is_hot or is_proven) if is_short else (is_hot and self.has_room):
            return way()
        return outlined(self.values, way, self.values.type(use.given_bits))

    def choose(
        self, use: Use, condition: str, taken: Way, otherwise: Way, rare: bool = False
    ) -> list[str]:
        writer, arms = self.values.writer, []
        for is_taken in writer.either(condition, rare):
            vectors = taken() if is_taken else otherwise()
            arms.append([f"[{vector}, %{writer.label}]" for vector in vectors])
        type_ = self.values.type(use.given_bits)
        return [writer.let(f"phi {type_} {a}, {b}") for a, b in zip(*arms, strict=True)]
