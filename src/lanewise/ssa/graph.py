"""Analyses of the control-flow graph: order, dominators, cycles and liveness."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from lanewise.ssa.ir import Block, Function, Value

Node = TypeVar("Node", bound=Hashable)


def successors(block: Block) -> list[Block]:
    return block.successors


def reverse_postorder(entry: Node, following: Callable[[Node], Iterable[Node]]) -> list[Node]:
    order, seen, stack = [], {entry}, [(entry, iter(following(entry)))]
    while stack:
        node, rest = stack[-1]
        for other in rest:
            if other not in seen:
                seen.add(other)
                stack.append((other, iter(following(other))))
                break
        else:
            order.append(node)
            stack.pop()
    return order[::-1]


def sort_blocks(function: Function) -> None:
    """Drops unreachable blocks and puts the rest in reverse postorder."""
    order = reverse_postorder(function.blocks[0], successors)
    if len(order) < len(function.blocks):
        reachable = set(order)
        for block in order:
            for source in [source for source in block.predecessors if source not in reachable]:
                block.forget(source)
    function.blocks = order


def cycles(nodes: list[Node], following: Callable[[Node], Iterable[Node]]) -> Iterator[list[Node]]:
    """The strongly connected components with a cycle among `nodes`, callees before callers."""
    place = {node: index for index, node in enumerate(nodes)}
    number: dict[Node, int] = {}
    low: dict[Node, int] = {}  # only of nodes whose component is still open
    pending: list[Node] = []
    for root in nodes:
        stack = [] if root in number else [(root, iter(following(root)), len(pending))]
        while stack:
            node, rest, start = stack[-1]
            if node not in number:
                number[node] = low[node] = len(number)
                pending.append(node)
            for other in rest:
                if other in place and other not in number:
                    stack.append((other, iter(following(other)), len(pending)))
                    break
                if other in low:
                    low[node] = min(low[node], number[other])
            else:
                stack.pop()
                if low[node] < number[node]:
                    low[stack[-1][0]] = min(low[stack[-1][0]], low[node])
                    continue
                component = pending[start:]
                del pending[start:]
                for member in component:
                    del low[member]
                if len(component) > 1 or node in following(node):
                    yield sorted(component, key=place.__getitem__)


def immediate_dominators(
    order: list[Node], preceding: Callable[[Node], Iterable[Node]]
) -> dict[Node, Node]:
    """Cooper, Harvey and Kennedy's method, on a reverse postorder. Its first maps to itself."""
    place = {node: index for index, node in enumerate(order)}
    parent = {order[0]: order[0]}
    changed = True
    while changed:
        changed = False
        for node in order[1:]:
            common, *others = filter(parent.__contains__, preceding(node))
            for other in others:
                while other is not common:
                    if place[other] > place[common]:
                        other = parent[other]
                    else:
                        common = parent[common]
            if parent.get(node) is not common:
                parent[node], changed = common, True
    return parent


class Dominators:
    """The dominator tree of a function whose blocks are sorted."""

    def __init__(self, function: Function) -> None:
        self._blocks = blocks = function.blocks
        self.parent = immediate_dominators(blocks, lambda block: block.predecessors)
        self.children: dict[Block, list[Block]] = {block: [] for block in blocks}
        for block in blocks[1:]:
            self.children[self.parent[block]].append(block)
        # Each block with True on the way down the tree, and with False on the way up.
        self.walk: list[tuple[Block, bool]] = []
        self._entered: dict[Block, int] = {}
        self._left: dict[Block, int] = {}
        stack = [blocks[0]]
        while stack:
            block = stack.pop()
            entering = block not in self._entered
            (self._entered if entering else self._left)[block] = len(self.walk)
            self.walk.append((block, entering))
            if entering:
                stack += block, *self.children[block][::-1]

    def dominates(self, a: Block, b: Block) -> bool:
        return self._entered[a] <= self._entered[b] < self._left[a]

    def frontiers(self) -> dict[Block, list[Block]]:
        result: dict[Block, list[Block]] = {block: [] for block in self._blocks}
        for block in self._blocks:
            for runner in block.predecessors if len(block.predecessors) > 1 else ():
                while runner is not self.parent[block] and result[runner][-1:] != [block]:
                    result[runner].append(block)
                    runner = self.parent[runner]
        return result


def uses(block: Block) -> list[Value]:
    """What the block reads, counting the phi arguments on the edges that leave it."""
    read = [arg for value in block.body for arg in value.args]
    if block.condition is not None:
        read.append(block.condition)
    for successor in block.successors:
        if successor.phis:
            index = successor.predecessors.index(block)
            read += [phi.args[index] for phi in successor.phis]
    return read


def spread_to_users(values: Iterable[Value], sources: Iterable[Value]) -> set[Value]:
    """The sources, and all of `values` that depend on one."""
    users: dict[Value, list[Value]] = {}
    for value in values:
        for arg in value.args:
            users.setdefault(arg, []).append(value)
    stack = list(sources)
    found = set(stack)
    while stack:
        for user in users.get(stack.pop(), ()):
            if user not in found:
                found.add(user)
                stack.append(user)
    return found


def live_in(function: Function, wanted: Iterable[Block]) -> dict[Block, list[Value]]:
    """The values defined elsewhere that are live on entry to each wanted block."""
    readers: dict[Value, list[Block]] = {}
    for block in function.blocks:
        for value in uses(block):
            if value.block is not None and value.block is not block:
                readers.setdefault(value, []).append(block)
    result: dict[Block, list[Value]] = {block: [] for block in wanted}
    for value, stack in readers.items():
        seen = {value.block}
        while stack:
            if (block := stack.pop()) not in seen:
                seen.add(block)
                stack += block.predecessors
                if block in result:
                    result[block].append(value)
    return result
