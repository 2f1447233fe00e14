"""The loops around a kernel's regions.

Between two barriers of the whole block, a region is one loop over the gangs. Only where threads
wait for each other in some other way do they take turns, and the block may then return to the
runtime before its end.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from lanewise.cpu.bind import Binding
from lanewise.cpu.control import Control
from lanewise.cpu.divergence import parts_for_good
from lanewise.cpu.frame import Frame
from lanewise.cpu.regions import Region
from lanewise.cpu.statements import Statements
from lanewise.cpu.turns import THROUGH, Turns
from lanewise.cpu.values import Values
from lanewise.ssa.ir import Value
from lanewise.ssa.spaces import ACCESSES

_FINISHED = -1
_NOT_STARTED, _IN_ROUNDS, _DONE = range(3)


class Schedule:
    def __init__(self, values: Values, binding: Binding, regions: list[Region]) -> None:
        self.values, self.regions, self.flows = values, regions, values.shapes.flows
        self._writer, self._masks, self._geometry = values.writer, values.masks, values.geometry
        self.is_resumable = self._geometry.ranks > 1 or any(item.takes_turns for item in regions)
        self.frame = Frame(values, self.is_resumable)
        self._phase, self._following = self.frame.variable("i32"), self.frame.variable("i32")
        self._turns = Turns(values, self.frame, regions) if self.is_resumable else None
        self.zeroed_bytes = self.frame.size if self.is_resumable else 0
        self._survivors = self.frame.for_each_gang(4 * values.width) if self._thins_out() else None
        self._region = regions[0]  # the one being emitted
        self.statements = Statements(values, binding, self)

    def _thins_out(self) -> bool:
        """Whether some threads may exit while others go on to a barrier."""
        waiting = [region for region in self.regions if region.takes_turns]
        if any(region.can_exit for region in waiting) and any(item.meetings for item in waiting):
            return True
        pairs = zip(self.regions, self.flows, strict=True)
        return any(parts_for_good(flow, True) for region, flow in pairs if not region.takes_turns)

    def run(self) -> None:
        if self.is_resumable:
            self._block()
        elif self._goes_by_rows():
            self.values.each_gang(partial(self._each_block, partial(self._gang, 0)))
        else:
            self._each_block(self._block)

    def _goes_by_rows(self) -> bool:
        """Whether to take each gang through the whole run of blocks, which is memory's order."""
        flow, geometry = self.flows[0], self._geometry
        if len(self.flows) > 1 or flow.forest.loops or geometry.extents[0] == geometry.threads:
            return False
        return not any(
            value.op in ("service", "probe")
            or (value.op in ACCESSES and value.attr.space == "shared")
            for value in flow.function.values()
        )

    def _each_block(self, body: Callable[[], None]) -> None:
        writer, values = self._writer, self.values
        first, place = values.field("block_x", "i32"), values.field_address("block_x")
        end = writer.pure(f"add i32 {first}, {values.field('run_length', 'i32')}")
        counter = writer.variable("i32", first)
        with writer.loop() as again:
            values.block_x = writer.read(counter)
            writer.do(f"store i32 {values.block_x}, ptr {place}")  # for the native routines
            body()
            writer.write(counter, onward := writer.let(f"add nuw nsw i32 {values.block_x}, 1"))
            again.append(writer.let(f"icmp ne i32 {onward}, {end}"))

    def _block(self) -> None:
        writer, turns = self._writer, self._turns
        numbered = dict(enumerate(self.regions))
        labels = {n: writer.name("region") for n, region in numbered.items() if region.starts_whole}
        rounds, finished, end = map(writer.name, ("rounds", "finished", "end"))

        def go_on(regions: list[Region]) -> None:
            pauses = [pause for region in regions for pause in region.meetings]
            self.frame.publish([slot for pause in pauses for slot in pause.slots])
            targets = {pause.region: labels[pause.region] for pause in pauses}
            if len(targets) == 1 and not any(region.can_exit for region in regions):
                writer.do(f"br label %{labels[pauses[0].region]}")
            else:
                writer.switch(writer.read(self._following), finished, targets)

        self.frame.forget()
        phase = writer.read(self._phase) if turns else str(_NOT_STARTED)
        writer.switch(phase, labels[0], {_IN_ROUNDS: rounds, _DONE: end} if turns else {})
        for number, label in labels.items():
            writer.start(label)
            writer.write(self._following, str(_FINISHED))
            self.values.each_gang(partial(self._gang, number))
            if turns:
                turns.note("moved")
            if numbered[number].takes_turns:
                writer.do(f"br label %{rounds}")
            else:
                go_on([numbered[number]])
        if turns:
            writer.start(rounds)
            waiting = {n: region for n, region in numbered.items() if region.takes_turns}
            onward = writer.name("onward")
            writer.branch(self._round(turns, list(waiting)), end, onward)
            writer.start(onward)
            go_on(list(waiting.values()))
        writer.start(finished)
        if turns:
            writer.write(self._phase, str(_DONE))
            with writer.scope():
                turns.retire(None)
        writer.enter(end)

    def _round(self, turns: Turns, numbers: list[int]) -> str:
        """Gives whether any lane is still waiting."""
        writer = self._writer
        writer.write(self._phase, str(_IN_ROUNDS))
        waiting = writer.variable("i64", "0")

        def one_gang() -> None:
            turns.round({number: partial(self._emit, number) for number in numbers})
            writer.write(
                waiting, writer.let(f"or i64 {writer.read(waiting)}, {turns.live_lanes()}")
            )

        self.values.each_gang(one_gang)
        return writer.let(f"icmp ne i64 {writer.read(waiting)}, 0")

    def _gang(self, number: int) -> None:
        """Starts a gang on a region that the whole block enters together."""
        masks, width, threads = self._masks, self._geometry.width, self._geometry.threads
        if self._survivors and number:
            mask = masks.load(self.frame.own(self._survivors))
        elif threads % width:
            before = self._writer.pure(f"mul i32 {self.values.gang}, {width}")
            mask = masks.first(self._writer.pure(f"sub i32 {threads}, {before}"))
        else:
            mask = masks.full
        if self._survivors:
            self.frame.store_lanes(self.frame.own(self._survivors), 32, "zeroinitializer")
        if self._turns and self.regions[number].takes_turns:
            self._turns.send(THROUGH)
            self._turns.send(number, mask)
        elif self._survivors and number:
            with self._writer.when(masks.any(mask)):
                self._emit(number, mask)
        else:
            self._emit(number, mask)

    def _emit(self, number: int, mask: str) -> None:
        self._region = self.regions[number]
        Control(self.flows[number], self.values, self.statements).emit(mask)

    def emit(self, value: Value, mask: str) -> None:
        if value.op == "restore":
            self.frame.restore(value)
        elif value.op == "suspend":
            self._suspend(value, mask)
        else:
            assert self._turns is not None
            self._turns.emit(value)

    def _suspend(self, value: Value, mask: str) -> None:
        pause, frame, is_apart = value.attr, self.frame, self._region.takes_turns
        frame.save(
            pause.slots, value.args, mask if is_apart or self._survivors else self._masks.full
        )
        if self._turns and is_apart:
            self._turns.send(THROUGH if pause.is_meeting else pause.region, mask)
            if pause.is_meeting:
                self._turns.note("moved")
        if pause.is_meeting:
            self._writer.write(self._following, str(pause.region))
            if self._survivors:
                frame.store_lanes(frame.own(self._survivors), 32, "splat (i32 -1)", mask)

    def exit(self, mask: str) -> None:
        if self._turns and self._region.takes_turns:
            self._turns.send(THROUGH, mask)
            self._turns.retire(mask)
