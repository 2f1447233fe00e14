"""Control flow for a gang: uniform branches stay branches, and divergent ones become masks.

The walk follows the dominator tree. A block's children come after it in topological order, each
skipped when no lane is bound for it. So lanes meet again as early as they can, a definition still
dominates its uses, and no block is copied.
"""

from __future__ import annotations

from contextlib import nullcontext
from typing import NamedTuple

from lanewise.cpu.divergence import Flow, always_traps
from lanewise.cpu.regions import pause_of
from lanewise.cpu.statements import Statements
from lanewise.cpu.text import Hole, Variable
from lanewise.cpu.values import Values
from lanewise.ssa.ir import Block, Value
from lanewise.ssa.loops import Loop
from lanewise.ssa.operations import OPERATIONS

_LONGEST_COPIED = 200  # operations
# A scalar that float arithmetic carries round a loop must stay in a float register.
_FLOATS = {"i32": "float", "i64": "double"}
_INTEGERS = {real: integer for integer, real in _FLOATS.items()}


def _is_float(value: Value) -> bool:
    return OPERATIONS[value.op].reads_floats and not value.op.startswith("float_to")


class Edge(NamedTuple):
    """The lanes of `mask` go to `target`, or to the region's end, if `condition` holds."""

    target: Block | None
    condition: str
    mask: str
    hole: Hole  # for the code that records this, which depends on the target's other edges


class Control:
    def __init__(self, flow: Flow, values: Values, statements: Statements) -> None:
        self._flow, self._values, self._statements = flow, values, statements
        self._writer, self._masks = values.writer, values.masks
        self._edges: list[Edge] = []  # to targets that have not been emitted yet
        self._phis: dict[Value, list[Variable]] = {}
        self._children: dict[Block | Loop, list[Block]] = {}
        for block in flow.order[1:]:
            self._children.setdefault(self._parent(block), []).append(block)

    def _parent(self, block: Block) -> Block | Loop:
        """The immediate dominator, or the outermost of its loops that the block is outside."""
        dominator = self._flow.dominators.parent[block]
        parent: Block | Loop = dominator
        loop = self._flow.forest.innermost.get(dominator)
        while loop and block not in loop.members:
            parent, loop = loop, loop.parent
        return parent

    def emit(self, mask: str) -> None:
        self._subtree(self._flow.order[0], mask)

    def _subtree(self, block: Block, mask: str, inside: bool = False) -> None:
        loop = None if inside else self._flow.forest.headed_by.get(block)
        start, first = self._writer.hole(), len(self._edges)
        children = self._children.get(loop or block, [])
        for child in children:
            self._declare_phis(child)
        if loop:
            self._loop(loop, mask)
        else:
            self._block(block, mask)
        for child in children:
            pending = self._edges[first:]
            arriving = [edge for edge in pending if edge.target is child]
            self._edges[first:] = [edge for edge in pending if edge.target is not child]
            if len(arriving) == len(pending):  # no lane has anywhere else to go
                self._subtree(child, mask)
                continue
            is_direct = not loop and child.predecessors == [block]
            condition, lanes = (
                arriving[0][1:3] if is_direct else self._collect(arriving, mask, start)
            )
            if lanes != mask:
                condition = self._masks.any(lanes)
            with self._writer.when(condition, rare=child in self._flow.rare):
                self._subtree(child, lanes)

    def _collect(self, edges: list[Edge], mask: str, start: Hole) -> tuple[str, str]:
        """Whether any of these edges was taken, or else the lanes that took one."""
        writer, masks = self._writer, self._masks
        whole = all(edge.mask == mask for edge in edges)
        with writer.into(start):
            taken = (
                writer.variable("i1", "false")
                if whole
                else writer.variable(masks.type, masks.empty)
            )
        for edge in edges:
            with writer.into(edge.hole):
                if whole:
                    writer.write(taken, edge.condition)
                else:
                    writer.write(taken, masks.either(writer.read(taken), self._lanes(edge)))
        return (writer.read(taken), mask) if whole else ("true", writer.read(taken))

    def _lanes(self, edge: Edge) -> str:
        if edge.condition == "true":
            return edge.mask
        type_ = self._masks.type
        return self._writer.pure(
            f"select i1 {edge.condition}, {type_} {edge.mask}, {type_} zeroinitializer"
        )

    def _declare_phis(self, block: Block) -> None:
        for phi in block.phis:
            types = self._values.form_types(phi.bits, self._values.shapes[phi])
            if types[0] in _FLOATS and any(map(_is_float, phi.args)):
                types = [_FLOATS[type_] for type_ in types]
            self._phis[phi] = [self._writer.variable(type_, "undef") for type_ in types]

    def _cast(self, form: str, source: str, target: str) -> str:
        return (
            form if source == target else self._writer.let(f"bitcast {source} {form} to {target}")
        )

    def _read(self, variable: Variable) -> str:
        held = variable.type
        return self._cast(self._writer.read(variable), held, _INTEGERS.get(held, held))

    def _write(self, variable: Variable, form: str) -> None:
        held = variable.type
        self._writer.write(variable, self._cast(form, _INTEGERS.get(held, held), held))

    def _loop(self, loop: Loop, mask: str) -> None:
        writer, masks = self._writer, self._masks
        if not self._flow.is_divergent(loop):
            with writer.loop() as again:
                condition, lanes = self._trip(loop, mask, whole=mask)
                again.append(condition if lanes == mask else masks.any(lanes))
            return
        remaining = writer.variable(masks.type, mask)
        starts_whole = self._starts_whole(loop)
        if starts_whole:
            with writer.when(masks.all(mask)), writer.loop() as again:
                writer.write(remaining, lanes := self._trip(loop, masks.full)[1])
                again.append(masks.all(lanes))
        rest = writer.when(masks.any(writer.read(remaining))) if starts_whole else nullcontext()
        with rest, writer.loop() as again:
            writer.write(remaining, lanes := self._trip(loop, writer.read(remaining))[1])
            again.append(masks.any(lanes))

    def _starts_whole(self, loop: Loop) -> bool:
        """Whether to copy the loop for the trips that need no mask."""
        is_short = sum(len(block.body) for block in loop.blocks) <= _LONGEST_COPIED
        return self._values.is_hot and is_short and self._values.shapes.counts_in_step(loop)

    def _trip(self, loop: Loop, mask: str, whole: str = "") -> tuple[str, str]:
        """Emits the body. Gives whether lanes go round again, or which."""
        start, first = self._writer.hole(), len(self._edges)
        self._subtree(loop.header, mask, inside=True)
        (back,) = (edge for edge in self._edges[first:] if edge.target is loop.header)
        self._edges.remove(back)
        if loop.latches == [loop.header]:  # so what the edge names is in reach
            return (back.condition, whole) if back.mask == whole else ("true", self._lanes(back))
        return self._collect([back], whole, start)

    def _block(self, block: Block, mask: str) -> None:
        values, writer, masks = self._values, self._writer, self._masks
        for phi in block.phis:
            values.set_forms(phi, [self._read(variable) for variable in self._phis[phi]])
        self._statements.emit(block, mask)
        if not block.successors:
            if always_traps(block):
                return
            if not pause_of(block):
                self._statements.scheduler.exit(mask)
            self._edges.append(Edge(None, "true", mask, Hole()))
            return
        ways = [("true", mask)]
        if block.condition is not None and values.is_uniform(block.condition):
            taken = values.scalar(block.condition)
            ways = [(taken, mask), (writer.pure(f"xor i1 {taken}, true"), mask)]
        elif block.condition is not None:
            taken = values.vector(block.condition)
            ways = [("true", masks.both(mask, lanes)) for lanes in (taken, masks.opposite(taken))]
        for target, (condition, lanes) in zip(block.successors, ways, strict=True):
            edge = Edge(target, condition, lanes, writer.hole())
            self._pass_values(block, target, edge)
            self._edges.append(edge)

    def _pass_values(self, source: Block, target: Block, edge: Edge) -> None:
        """Where only one edge can be taken, a later one simply overwrites what this one leaves."""
        values, writer, masks = self._values, self._writer, self._masks
        index = target.predecessors.index(source)
        loop = self._flow.forest.innermost.get(source)
        repeats = loop is not None and target not in loop.members
        blends = self._flow.is_divergent(target) and (
            repeats or any(other.target is target for other in self._edges)
        )
        # A scalar test is cheaper than a blend that mostly changes nothing.
        is_rare = repeats and masks.is_summarised(edge.mask) and edge.condition == "true"
        test = masks.any(edge.mask) if is_rare else edge.condition
        with writer.when(test) if blends and target.phis and test != "true" else nullcontext():
            for phi in target.phis:
                forms = values.forms(phi.args[index], values.shapes[phi])
                for variable, form in zip(self._phis[phi], forms, strict=True):
                    if blends:
                        form = masks.blend(edge.mask, variable.type, form, writer.read(variable))
                    self._write(variable, form)
