"""The loop forest, and passes that give every loop one entry, one latch and closed SSA form."""

from __future__ import annotations

from lanewise.ssa.graph import Dominators, cycles, live_in, sort_blocks, successors, uses
from lanewise.ssa.ir import Block, Function, Local, Value, constant
from lanewise.ssa.locals import demote, demote_phis, promote_locals, read, write
from lanewise.ssa.simplify import remove_dead_values


class Loop:
    def __init__(self, blocks: list[Block], parent: Loop | None) -> None:
        self.header, self.blocks, self.parent = blocks[0], blocks, parent
        self.members = set(blocks)

    @property
    def latches(self) -> list[Block]:
        return [block for block in self.header.predecessors if block in self.members]

    @property
    def exits(self) -> list[tuple[Block, Block]]:
        return [
            (block, target)
            for block in self.blocks
            for target in block.successors
            if target not in self.members
        ]

    # These three are for normalised loops.

    def following(self, value: Value) -> Value | None:
        """What a phi of the header holds in the next trip."""
        if value.op != "phi" or value.block is not self.header:
            return None
        return value.args[self.header.predecessors.index(self.latches[0])]

    def less_invariants(self, value: Value) -> tuple[Value, list[Value]]:
        """Splits off the terms of a sum that are defined outside the loop."""
        terms = []
        while value.op == "add" and value.block in self.members:
            inner, term = value.args if value.args[0].block in self.members else value.args[::-1]
            if term.block in self.members:
                break
            value = inner
            terms.append(term)
        return value, terms

    def steps(self, phi: Value) -> list[Value] | None:
        """What each trip adds to a counter. None if it is no counter."""
        if (following := self.following(phi)) is None:
            return None
        rest, terms = self.less_invariants(following)
        return terms if rest is phi else None


class Forest:
    """Nested cycles of a function whose blocks are sorted. Each is headed by its first block."""

    def __init__(self, function: Function) -> None:
        self.loops: list[Loop] = []  # outer before inner
        self.innermost: dict[Block, Loop] = {}
        work: list[tuple[list[Block], Loop | None]] = [(function.blocks, None)]
        for blocks, parent in work:
            for component in cycles(blocks, successors):
                loop = Loop(component, parent)
                self.loops.append(loop)
                self.innermost.update(dict.fromkeys(component, loop))
                work.append((component[1:], loop))
        self.headed_by = {loop.header: loop for loop in self.loops}
        self._blocks = function.blocks

    def compact_order(self) -> list[Block]:
        """A topological order, but for back edges, in which each loop is contiguous."""
        place = {block: index for index, block in enumerate(self._blocks)}

        def path(block: Block) -> list[int]:
            places, loop = [place[block]], self.innermost.get(block)
            while loop:
                places.append(place[loop.header])
                loop = loop.parent
            return places[::-1]

        return sorted(self._blocks, key=path)


def make_reducible(function: Function) -> None:
    """Gives each cycle with several entries a new header, which dispatches among them."""
    while True:
        sort_blocks(function)
        for loop in Forest(function).loops:
            entries = [
                block for block in loop.blocks if not loop.members.issuperset(block.predecessors)
            ]
            if len(entries) > 1:
                _add_dispatch(function, entries)
                break
        else:
            return


def _add_dispatch(function: Function, entries: list[Block]) -> None:
    # The new header breaks dominance, so what is live at an entry goes through Locals.
    live, dominators = live_in(function, entries), Dominators(function)

    def is_settled(value: Value) -> bool:
        home = value.block
        assert home is not None
        return home not in entries and all(dominators.dominates(home, entry) for entry in entries)

    carried = {value: None for values in live.values() for value in values if not is_settled(value)}
    homes = demote(function, carried)
    wanted = {entry: [homes[v] for v in live[entry] if v in homes] for entry in entries}
    for entry in entries:
        wanted[entry] += demote_phis(entry)
    every = dict.fromkeys(local for locals_ in wanted.values() for local in locals_)
    header, choice = function.new_block(), Local(32)
    for number, entry in enumerate(entries):
        # What only other entries need would else seem to be live all round the cycle.
        needed = set(wanted[entry])
        unused = [local for local in every if local not in needed]
        for source in list(entry.predecessors):
            edge = function.split_edge(source, entry)
            edge.append(write(choice, constant(number, 32)))
            for local in unused:
                edge.append(write(local, constant(0, local.bits)))
            edge.successors.clear()
            edge.jump(header)
        entry.predecessors.clear()
    test, chosen = header, header.append(read(choice))
    for number, entry in enumerate(entries[:-1]):
        onward = function.new_block()
        test.branch(test.append(Value("eq", 1, [chosen, constant(number, 32)])), entry, onward)
        test = onward
    test.jump(entries[-1])
    promote_locals(function)
    remove_dead_values(function)


def gather_edges(function: Function, target: Block, sources: list[Block]) -> None:
    """Routes the edges from `sources` through one new block."""
    middle = function.new_block()
    indexes = [target.predecessors.index(source) for source in sources]
    for phi in target.phis:
        args = [phi.args[index] for index in indexes]
        phi.args.append(args[0] if len(set(args)) == 1 else middle.add_phi(phi.bits, args))
    middle.jump(target)
    for source in sources:
        target.forget(source)
        source.successors[source.successors.index(target)] = middle
    middle.predecessors = sources


def normalise_loops(function: Function) -> None:
    """Each loop gets a preheader, and one latch that lies in no inner loop."""
    make_reducible(function)
    forest = Forest(function)
    for loop in forest.loops:
        latches = loop.latches
        outside = [block for block in loop.header.predecessors if block not in loop.members]
        if len(outside) > 1 or len(outside[0].successors) > 1:
            gather_edges(function, loop.header, outside)
        if len(latches) > 1 or forest.innermost[latches[0]] is not loop:
            gather_edges(function, loop.header, latches)
    sort_blocks(function)


def close_loops(function: Function) -> None:
    """Lets values leave loops only through phis at the exits, where lanes that left apart meet."""
    normalise_loops(function)
    forest = Forest(function)

    def escapes(value: Value, block: Block) -> bool:
        loop = forest.innermost.get(value.block) if value.block else None
        return loop is not None and block not in loop.members

    escaping = (
        value for block in function.blocks for value in uses(block) if escapes(value, block)
    )
    homes = demote(function, dict.fromkeys(escaping), escapes)
    dominators = Dominators(function)
    exits = {loop: [target for _, target in loop.exits] for loop in forest.loops}
    for value, local in homes.items():
        assert value.block is not None
        loop: Loop | None = forest.innermost[value.block]
        targets: list[Block] = []
        while loop:
            targets += exits[loop]
            loop = loop.parent
        for target in dict.fromkeys(targets):
            if dominators.dominates(value.block, target):
                args = [source.append(read(local)) for source in target.predecessors]
                target.body.insert(0, write(local, target.add_phi(value.bits, args)))
    promote_locals(function)
    remove_dead_values(function)
