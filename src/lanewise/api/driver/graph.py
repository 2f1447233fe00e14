"""Graphs: their structure, and the objects that they keep alive."""

from __future__ import annotations

import ctypes
from collections import Counter
from collections.abc import Sequence
from typing import Any

from lanewise.api import caller
from lanewise.api.driver.common import name_of, read_array, write_array
from lanewise.api.driver.pool import set_figure
from lanewise.device import contexts, status
from lanewise.device.conditionals import Switch
from lanewise.device.contexts import Context, check_device
from lanewise.device.functions import Launch
from lanewise.device.graphs import PLAIN_EDGE, Graph, Node, Resource
from lanewise.device.memory import space
from lanewise.device.pools import graph_pool
from lanewise.device.status import require
from lanewise.device.tasks import NodeType
from lanewise.errors import CudaError
from lanewise.native.dialect import u64

_MOVE = _ASSIGN_DEFAULT = 1
_MEMORY_NODES = NodeType.MEM_ALLOC, NodeType.MEM_FREE
_MOST_REFERENCES = 2**31 - 1


def nodes_in(graph: Graph, handles: int, count: int) -> list[Node]:
    nodes = [Node.of(handle) for handle in read_array(handles, count)]
    require(all(node.graph is graph for node in nodes))
    return nodes


def edge_data(start: int, count: int) -> list[bytes]:
    """An edge that lets its kernel start early is run as a full dependency, which it allows."""
    words = read_array(start, count) if start else [0] * count
    return [word.to_bytes(len(PLAIN_EDGE), "little") for word in words]


def _has(graph: Graph, *types: NodeType) -> bool:
    return any(node.task.type in types for node in graph.nodes)


def clone_of(handle: int) -> Graph:
    graph = Graph.of(handle)
    require(not _has(graph, *_MEMORY_NODES, NodeType.CONDITIONAL), status.NOT_SUPPORTED)
    return graph.clone()


def cuGraphCreate(flags: int) -> int:
    contexts.require_initialised()
    require(not flags)
    return Graph().handle


def cuGraphDestroy(graph: int) -> None:
    Graph.of(graph).destroy()


def cuGraphClone(graph: int) -> int:
    return clone_of(graph).handle


def cuGraphNodeFindInClone(original: int, clone: int) -> int:
    twins = [node.handle for node in Graph.of(clone).nodes if node.original == original]
    require(original and twins)
    return twins[0]


def cuGraphNodeGetType(node: int) -> int:
    return Node.of(node).task.type


def cuGraphDestroyNode(handle: int) -> None:
    node = Node.of(handle)
    require(not _has(node.graph, *_MEMORY_NODES), status.NOT_SUPPORTED)
    node.destroy()


def _pairs(graph: Graph, sources: int, targets: int, count: int) -> list[tuple[Node, Node]]:
    pairs = list(zip(nodes_in(graph, sources, count), nodes_in(graph, targets, count), strict=True))
    require(len(set(pairs)) == count)
    return pairs


def cuGraphAddDependencies(handle: int, sources: int, targets: int, data: int, count: int) -> None:
    graph = Graph.of(handle)
    pairs = _pairs(graph, sources, targets, count)
    require(not any(pair in graph.edges or pair[0] is pair[1] for pair in pairs))
    for pair, each in zip(pairs, edge_data(data, count), strict=True):
        graph.connect(*pair, each)


def cuGraphRemoveDependencies(
    handle: int, sources: int, targets: int, data: int, count: int
) -> None:
    graph = Graph.of(handle)
    pairs = _pairs(graph, sources, targets, count)
    require([graph.edges.get(pair) for pair in pairs] == edge_data(data, count))
    for pair in pairs:
        graph.disconnect(*pair)


def _give(count: int, *columns: tuple[int, Sequence[int]]) -> None:
    """Fills the program's arrays. Without any, it is asking only how long they should be."""
    caller.check(count, 8, writes=True)
    total = len(columns[0][1])
    if any(start for start, _ in columns):
        room = u64[count]
        for start, values in columns:
            if start:
                caller.check(start, 8 * room, writes=True)
                write_array(start, [*values[:room], *[0] * (room - total)])
        total = min(total, room)
    u64[count] = total


def _handles(nodes: Any) -> list[int]:
    return [node.handle for node in nodes]


def _give_edges(
    graph: Graph, edges: list[tuple[Node, Node]], sources: int, targets: int, data: int, count: int
) -> None:
    words = [int.from_bytes(graph.edges[edge], "little") for edge in edges]
    require(data or not (any(words) and (sources or targets)), status.LOSSY_QUERY)
    ends = [_handles(edge[side] for edge in edges) for side in (0, 1)]
    _give(count, (sources, ends[0]), (targets, ends[1]), (data, words))


def cuGraphGetNodes(graph: int, results: int, count: int) -> None:
    _give(count, (results, _handles(Graph.of(graph).nodes)))


def cuGraphGetRootNodes(graph: int, results: int, count: int) -> None:
    _give(count, (results, _handles(n for n in Graph.of(graph).nodes if not n.dependencies)))


def cuGraphGetEdges(handle: int, sources: int, targets: int, data: int, count: int) -> None:
    graph = Graph.of(handle)
    _give_edges(graph, list(graph.edges), sources, targets, data, count)


def cuGraphNodeGetDependencies(handle: int, results: int, data: int, count: int) -> None:
    node = Node.of(handle)
    _give_edges(node.graph, [(other, node) for other in node.dependencies], results, 0, data, count)


def cuGraphNodeGetDependentNodes(handle: int, results: int, data: int, count: int) -> None:
    node = Node.of(handle)
    _give_edges(node.graph, [(node, other) for other in node.dependents], 0, results, data, count)


def cuGraphDebugDotPrint(handle: int, path: bytes, _flags: int) -> None:
    graph = Graph.of(handle)
    numbers = {node: number for number, node in enumerate(graph.nodes)}
    lines = ["digraph {"]
    for node, number in numbers.items():
        label = node.task.function.name if isinstance(node.task, Launch) else node.task.type.name
        lines.append(f'  {number} [label="{number}\\n{label}"];')
    lines += [f"  {numbers[source]} -> {numbers[to]};" for source, to in graph.edges]
    try:
        with open(path, "w", encoding="utf-8") as file:
            file.write("\n".join([*lines, "}\n"]))
    except OSError:
        raise CudaError(status.OPERATING_SYSTEM) from None


def cuGraphConditionalHandleCreate(handle: int, context: int, default: int, flags: int) -> int:
    graph = Graph.of(handle)
    require(flags <= _ASSIGN_DEFAULT)
    switch = Switch(Context.of(context), default if flags else None)
    graph.resources[switch] += 1
    return switch.allocation.start


class UserObject(Resource):
    def __init__(self, pointer: int, destructor: int, references: int) -> None:
        super().__init__(references)
        self._pointer, self._destructor = pointer, destructor

    def destroy(self) -> None:
        super().destroy()
        ctypes.CFUNCTYPE(None, ctypes.c_uint64)(self._destructor)(self._pointer)


def _counted(count: int) -> int:
    require(0 < count <= _MOST_REFERENCES)
    return count


def cuUserObjectCreate(pointer: int, destructor: int, references: int, flags: int) -> int:
    name_of("CUuserObject_flags", flags)
    caller.check(destructor)
    return UserObject(pointer, destructor, _counted(references)).handle


def cuUserObjectRetain(handle: int, count: int) -> None:
    UserObject.of(handle).references += _counted(count)


def cuUserObjectRelease(handle: int, count: int) -> None:
    require(_counted(count) <= UserObject.of(handle).references)
    UserObject.of(handle).release(count)


def cuGraphRetainUserObject(graph: int, handle: int, count: int, flags: int) -> None:
    require(flags <= _MOVE)
    Graph.of(graph).resources[UserObject.of(handle)] += _counted(count)
    if not flags:
        cuUserObjectRetain(handle, count)


def cuGraphReleaseUserObject(graph: int, handle: int, count: int) -> None:
    resources, resource = Graph.of(graph).resources, UserObject.of(handle)
    require(_counted(count) <= resources[resource])
    resources -= Counter({resource: count})
    resource.release(count)


def cuDeviceGetGraphMemAttribute(device: int, attribute: int, result: int) -> None:
    name = name_of("CUgraphMem_attribute", attribute)
    write_array(result, [graph_pool(check_device(device)).figures[name]])


def cuDeviceSetGraphMemAttribute(device: int, attribute: int, source: int) -> None:
    set_figure(graph_pool(check_device(device)), name_of("CUgraphMem_attribute", attribute), source)


def cuDeviceGraphMemTrim(device: int) -> None:
    graph_pool(check_device(device)).trim(0)
    space().give_back_pages()
