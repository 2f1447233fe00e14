"""Graphs, and executable graphs. One is launched by putting its tasks in a stream, in order."""

from __future__ import annotations

import ctypes
import heapq
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import cast

from lanewise.device import branches, scheduler, status, watch
from lanewise.device.contexts import Stream, serials
from lanewise.device.handles import Handled
from lanewise.device.queues import Operation, Queue
from lanewise.device.status import require
from lanewise.device.tasks import NodeType, Task, Work, hold_back
from lanewise.errors import CudaError
from lanewise.native.dialect import i64, native

PLAIN_EDGE = bytes(8)  # a CUgraphEdgeData


class Resource(Handled):
    """Something that graphs keep alive."""

    BAD_HANDLE = status.INVALID_VALUE
    at_launch: Task | None = None  # runs before any node of a graph that holds it

    def __init__(self, references: int) -> None:
        super().__init__()
        self.references = references

    def release(self, count: int = 1) -> None:
        self.references -= count
        if not self.references:
            self.destroy()


class Node(Handled):
    BAD_HANDLE = status.INVALID_VALUE

    def __init__(self, graph: Graph, task: Task, original: int = 0) -> None:
        super().__init__()
        self.graph, self.task, self.original = graph, task, original
        self.serial = next(serials)
        self.dependencies: dict[Node, None] = {}
        self.dependents: dict[Node, None] = {}
        graph.nodes[self] = None

    def destroy(self) -> None:
        for other in list(self.dependencies):
            self.graph.disconnect(other, self)
        for other in list(self.dependents):
            self.graph.disconnect(self, other)
        del self.graph.nodes[self]
        for graph in self.task.graphs:
            graph.destroy()
        super().destroy()


class Graph(Handled):
    BAD_HANDLE = status.INVALID_VALUE

    def __init__(self) -> None:
        super().__init__()
        self.nodes: dict[Node, None] = {}
        self.edges: dict[tuple[Node, Node], bytes] = {}
        self.resources: Counter[Resource] = Counter()

    def add(self, task: Task, dependencies: Iterable[Node]) -> Node:
        node = Node(self, task)
        for dependency in dependencies:
            self.connect(dependency, node)
        return node

    def connect(self, source: Node, to: Node, data: bytes = PLAIN_EDGE) -> None:
        self.edges[source, to] = data
        source.dependents[to] = to.dependencies[source] = None

    def disconnect(self, source: Node, to: Node) -> None:
        del self.edges[source, to], source.dependents[to], to.dependencies[source]

    def hold(self, resource: Resource) -> None:
        resource.references += 1
        self.resources[resource] += 1

    def clone(self) -> Graph:
        copy = Graph()
        twins = {}
        for node in self.nodes:
            task = Child(node.task.graph.clone()) if isinstance(node.task, Child) else node.task
            twins[node] = Node(copy, task, node.handle)
        for (source, to), data in self.edges.items():
            copy.connect(twins[source], twins[to], data)
        copy.resources = _retained(self.resources)
        return copy

    def in_order(self) -> list[Node]:
        """Each node after its dependencies, and otherwise as they were made."""
        missing = {node: len(node.dependencies) for node in self.nodes}
        ready = [(node.serial, node) for node, count in missing.items() if not count]
        order = []
        while ready:
            order.append(heapq.heappop(ready)[1])
            for node in order[-1].dependents:
                missing[node] -= 1
                if not missing[node]:
                    heapq.heappush(ready, (node.serial, node))
        require(len(order) == len(self.nodes))  # else there is a cycle
        return order

    def all_resources(self) -> Counter[Resource]:
        children = (graph for node in self.nodes for graph in node.task.graphs)
        return sum((child.all_resources() for child in children), Counter(self.resources))

    def topology(self) -> list[list[int]]:
        numbers = {node: number for number, node in enumerate(self.nodes)}
        return [[numbers[other] for other in node.dependencies] for node in self.nodes]

    def destroy(self) -> None:
        for node in list(self.nodes):
            node.destroy()
        super().destroy()
        _release(self.resources)


def _retained(resources: Counter[Resource]) -> Counter[Resource]:
    for resource, count in resources.items():
        resource.references += count
    return Counter(resources)


def _release(resources: Counter[Resource]) -> None:
    for resource, count in resources.items():
        resource.release(count)


class Child(Task):
    type = NodeType.GRAPH

    def __init__(self, graph: Graph) -> None:
        self.graph, self.graphs = graph, (graph,)

    def snapshot(self) -> Task:
        return Plan(self.graph)


class Plan(Task):
    """A graph's tasks as they were at one moment, by their nodes' handles."""

    type = NodeType.GRAPH

    def __init__(self, graph: Graph) -> None:
        self.order = [node.handle for node in graph.in_order()]
        self.tasks = {node.handle: node.task.snapshot() for node in graph.nodes}
        self.topology = graph.topology()

    def flatten(self, disabled: set[int]) -> Iterator[Task]:
        for handle in self.order:
            yield from self._tasks_of(handle, disabled)

    def _tasks_of(self, handle: int, disabled: set[int]) -> Iterator[Task]:
        task = self.tasks[handle]
        if isinstance(task, Plan):
            yield from task.flatten(disabled)
        elif handle not in disabled and task.type != NodeType.EMPTY:
            yield task

    def nodes(self, disabled: set[int]) -> list[branches.Node]:
        handles = list(self.tasks)
        needs = dict(zip(handles, self.topology, strict=True))
        return [
            branches.Node(each, [handles[n] for n in needs[each]], self._tasks_of(each, disabled))
            for each in self.order
        ]

    def mismatch(self, graph: Graph) -> tuple[str, int] | None:
        """Why a graph's tasks cannot replace these, as the API names it, and at which node."""
        if len(graph.nodes) != len(self.tasks):
            return "ERROR_TOPOLOGY_CHANGED", 0
        rows = zip(graph.nodes, graph.topology(), self.tasks.values(), self.topology, strict=True)
        for node, dependencies, task, old_dependencies in rows:
            if dependencies != old_dependencies:
                return "ERROR_TOPOLOGY_CHANGED", node.handle
            if node.task.type != task.type:
                return "ERROR_NODE_TYPE_CHANGED", node.handle
            nested = node.task.graph if isinstance(node.task, Child) else None
            if nested and isinstance(task, Plan) and (found := task.mismatch(nested)):
                return found
        return None

    def update(self, graph: Graph) -> None:
        """Takes a matching graph's tasks. The program goes on naming them by the old nodes."""
        for (handle, task), node in zip(self.tasks.items(), graph.nodes, strict=True):
            if isinstance(task, Plan) and isinstance(node.task, Child):
                task.update(node.task.graph)
            else:
                self.tasks[handle] = node.task.snapshot()

    def holder(self, handle: int) -> Plan | None:
        """This plan or a nested one, whichever has a node."""
        if handle in self.tasks:
            return self
        nested = (task.holder(handle) for task in self.tasks.values() if isinstance(task, Plan))
        return next(filter(None, nested), None)


@native
def submit_all(queue: Queue, operations: int, count: int) -> None:
    for index in range(count):
        scheduler.submit(queue, Operation.from_address(i64[operations + 8 * index]))


def is_fixed(task: Task) -> bool:
    return isinstance(task, Work) and task.is_fixed


class Batch(Task):
    """Operations that go into a stream with no Python between them."""

    def __init__(self, works: list[Work]) -> None:
        self._works = works
        addresses = [ctypes.addressof(work.operation) for work in works]
        self._addresses = (ctypes.c_int64 * len(works))(*addresses)
        self.span = ctypes.addressof(self._addresses), len(works)

    def submit(self, stream: Stream) -> None:
        submit_all(stream.queue, *self.span)


class Executable(Handled):
    BAD_HANDLE = status.INVALID_VALUE

    def __init__(self, graph: Graph, flags: int) -> None:
        self.plan, self.flags = Plan(graph), flags
        super().__init__()
        self.disabled: set[int] = set()
        self.resources = _retained(graph.all_resources())
        self._steps: list[Task] | None = None
        self._last_launch: tuple[Queue, int] | None = None

    def changed(self) -> None:
        self._steps = None

    def plan_with(self, node: int) -> Plan:
        plan = self.plan.holder(node)
        if plan is None:
            raise CudaError(status.INVALID_VALUE)
        return plan

    def update(self, graph: Graph) -> None:
        self._wait_for_resources()
        self.plan.update(graph)
        self.changed()
        old, self.resources = self.resources, _retained(graph.all_resources())
        _release(old)

    def _first_steps(self) -> list[Task]:
        return [each.at_launch for each in self.resources if each.at_launch]

    def steps(self) -> list[Task]:
        if self._steps is None:
            steps = self._first_steps()
            for is_batched, group in itertools.groupby(self.plan.flatten(self.disabled), is_fixed):
                tasks = list(group)
                steps += [Batch(cast("list[Work]", tasks))] if is_batched else tasks
            self._steps = steps
        return self._steps

    def launch(self, stream: Stream) -> None:
        if self._last_launch:
            hold_back(stream, *self._last_launch)
        nodes = self.plan.nodes(self.disabled) if "races" in watch.tool().probes else []
        is_branched = any(a.handle not in b.dependencies for a, b in itertools.pairwise(nodes))
        for step in self._first_steps() if is_branched else self.steps():
            step.submit(stream)
        if is_branched:
            branches.submit_apart(stream, nodes)
        self._last_launch = stream.queue, stream.queue.newest

    def _wait_for_resources(self) -> None:
        if self.resources and self._last_launch:
            scheduler.wait(*self._last_launch)

    def destroy(self) -> None:
        super().destroy()
        self._wait_for_resources()
        _release(self.resources)
