"""Adding nodes, and getting and setting their parameters in graphs and in executable graphs.

Each kind of node has one function that makes its task; all the calls for that kind share it.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from lanewise.api import caller
from lanewise.api.driver.common import device_at, name_of
from lanewise.api.driver.copy import box_of, box_task, fill_task
from lanewise.api.driver.graph import clone_of, edge_data, nodes_in
from lanewise.api.driver.launch import Attributes, launch_task, sizes_of
from lanewise.api.driver.pool import free_task
from lanewise.api.structures import assign, copy_of, ctype
from lanewise.device import status
from lanewise.device.callbacks import Callback
from lanewise.device.conditionals import Conditional, Switch
from lanewise.device.contexts import Context
from lanewise.device.copies import Copy, Fill
from lanewise.device.events import Event, RecordEvent, WaitForEvent
from lanewise.device.functions import Launch, triple
from lanewise.device.graphs import Child, Executable, Graph, Node, Plan
from lanewise.device.memory import lasting_words, space
from lanewise.device.modules import function_named
from lanewise.device.pools import Allocate, Free, GraphMemory
from lanewise.device.status import require
from lanewise.device.tasks import HostCall, Task
from lanewise.errors import CudaError, UnsupportedError

_Task = TypeVar("_Task", bound=Task)
_Maker = Callable[..., Task]


def _kernel(parameters: Any, attributes: Attributes | None = None) -> Task:
    context = Context.of(parameters.ctx) if parameters.ctx and not parameters.func else None
    function = function_named(parameters.func or parameters.kern, context)
    arguments = parameters.kernelParams, parameters.extra
    return launch_task(function, sizes_of(parameters), *arguments, attributes or {})


def _copy(box: Any, _context: int = 0) -> Task:
    return box_task(box)


def _fill(fill: Any, _context: int = 0) -> Task:
    require(fill.elementSize in (1, 2, 4))
    return fill_task(fill.elementSize, fill.dst, fill.pitch, fill.value, fill.width, fill.height)


def _host(parameters: Any) -> Task:
    caller.check(parameters.fn)
    return HostCall(Callback(parameters.fn, parameters.userData))


def _child(graph: int) -> Task:
    return Child(clone_of(graph))


def _record(event: int) -> Task:
    return RecordEvent(Event.of(event))


def _wait(event: int) -> Task:
    return WaitForEvent(Event.of(event))


def _allocate(parameters: Any) -> Task:
    device = device_at(parameters.poolProps.location)
    require(parameters.bytesize and device >= 0)
    task = Allocate(GraphMemory(device, parameters.bytesize))
    parameters.dptr = task.memory.allocation.start
    task.parameters = copy_of(parameters)
    return task


def _conditional(parameters: Any) -> Task:
    switch = space().covering(parameters.handle, 1).owner
    require(isinstance(switch, Switch))
    name_of("CUgraphConditionalNodeType", parameters.type)
    task = Conditional(switch, parameters.type, parameters.size)
    parameters.phGraph_out = lasting_words(*(graph.handle for graph in task.graphs))
    return task


def _any(parameters: Any, attributes: Attributes | None = None) -> Task:
    """From a CUgraphNodeParams."""
    makers: dict[str, Callable[[], Task]] = {
        "KERNEL": lambda: _kernel(parameters.kernel, attributes),
        "MEMCPY": lambda: _copy(parameters.memcpy.copyParams),
        "MEMSET": lambda: _fill(parameters.memset),
        "HOST": lambda: _host(parameters.host),
        "GRAPH": lambda: _owned_child(parameters.graph),
        "EMPTY": Task,
        "CONDITIONAL": lambda: _conditional(parameters.conditional),
        "WAIT_EVENT": lambda: _wait(parameters.eventWait.event),
        "EVENT_RECORD": lambda: _record(parameters.eventRecord.event),
        "MEM_ALLOC": lambda: _allocate(parameters.alloc),
        "MEM_FREE": lambda: free_task(parameters.free.dptr),
    }
    name = name_of("CUgraphNodeType", parameters.type)
    if name not in makers:
        raise UnsupportedError(f"graph nodes of type {name}")
    return makers[name]()


def _owned_child(parameters: Any) -> Task:
    is_moved = name_of("CUgraphChildGraphNodeOwnership", parameters.ownership) == "MOVE"
    return Child(Graph.of(parameters.graph)) if is_moved else _child(parameters.graph)


def _add(make: _Maker, handle: int, dependencies: int, count: int, *arguments: Any) -> int:
    graph = Graph.of(handle)
    nodes = nodes_in(graph, dependencies, count)
    require(len(set(nodes)) == count)
    task = make(*arguments)
    if isinstance(task, Allocate):
        graph.resources[task.memory] += 1
    elif isinstance(task, Free):
        graph.hold(task.memory)
    return graph.add(task, nodes).handle


def cuGraphAddNode(graph: int, dependencies: int, data: int, count: int, parameters: Any) -> int:
    node = Node.of(_add(_any, graph, dependencies, count, parameters))
    for other, each in zip(list(node.dependencies), edge_data(data, count), strict=True):
        node.graph.connect(other, node, each)
    return node.handle


def _successor(old: Task, make: _Maker, *arguments: Any) -> Task:
    """A task to replace another. A kernel node keeps its attributes."""
    if isinstance(old, Launch) and make in (_kernel, _any):
        arguments += (old.attributes,)
    new = make(*arguments)
    require(new.type == old.type and not isinstance(new, Allocate | Free | Conditional))
    return new


def _set(make: _Maker, handle: int, *arguments: Any) -> None:
    node = Node.of(handle)
    node.task = _successor(node.task, make, *arguments)


def _set_in_executable(make: _Maker, executable_handle: int, handle: int, *arguments: Any) -> None:
    executable = Executable.of(executable_handle)
    plan = executable.plan_with(handle)
    old, new = plan.tasks[handle], _successor(plan.tasks[handle], make, *arguments)
    if isinstance(new, Child) and isinstance(old, Plan):
        try:
            require(old.mismatch(new.graph) is None)
            old.update(new.graph)
        finally:
            new.graph.destroy()
    else:
        plan.tasks[handle] = new
    executable.changed()


def _calls(make: _Maker) -> tuple[Callable[..., Any], ...]:
    return partial(_add, make), partial(_set, make), partial(_set_in_executable, make)


cuGraphAddKernelNode, cuGraphKernelNodeSetParams, cuGraphExecKernelNodeSetParams = _calls(_kernel)
cuGraphAddMemcpyNode, cuGraphMemcpyNodeSetParams, cuGraphExecMemcpyNodeSetParams = _calls(_copy)
cuGraphAddMemsetNode, cuGraphMemsetNodeSetParams, cuGraphExecMemsetNodeSetParams = _calls(_fill)
cuGraphAddHostNode, cuGraphHostNodeSetParams, cuGraphExecHostNodeSetParams = _calls(_host)
cuGraphAddChildGraphNode, _, cuGraphExecChildGraphNodeSetParams = _calls(_child)
_, cuGraphNodeSetParams, cuGraphExecNodeSetParams = _calls(_any)
cuGraphAddEventRecordNode, cuGraphEventRecordNodeSetEvent, cuGraphExecEventRecordNodeSetEvent = (
    _calls(_record)
)
cuGraphAddEventWaitNode, cuGraphEventWaitNodeSetEvent, cuGraphExecEventWaitNodeSetEvent = _calls(
    _wait
)
cuGraphAddEmptyNode = partial(_add, Task)
cuGraphAddMemAllocNode = partial(_add, _allocate)
cuGraphAddMemFreeNode = partial(_add, free_task)


def _task(handle: int, kind: type[_Task]) -> _Task:
    task = Node.of(handle).task
    if not isinstance(task, kind):
        raise CudaError(status.INVALID_VALUE)
    return task


def _kernel_parameters(task: Launch) -> Any:
    request = task.request
    sizes = *triple(request.grid), *triple(request.block), request.dynamic_shared
    pointers = ctypes.addressof(task.pointers)
    return ctype("CUDA_KERNEL_NODE_PARAMS")(task.function.handle, *sizes, pointers)


def cuGraphKernelNodeGetParams(node: int, result: Any) -> None:
    assign(result, _kernel_parameters(_task(node, Launch)))


def cuGraphMemcpyNodeGetParams(node: int, result: Any) -> None:
    assign(result, box_of(_task(node, Copy)))


def cuGraphMemsetNodeGetParams(node: int, result: Any) -> None:
    task = _task(node, Fill)
    size, (width, rows, _) = task.box.pattern_bytes, task.extent
    assign(
        result,
        type(result)(task.to.start, task.to.row_pitch, task.box.pattern, size, width // size, rows),
    )


def cuGraphHostNodeGetParams(node: int, result: Any) -> None:
    callback = _task(node, HostCall).callback
    result.fn, result.userData = callback.function, callback.data


def cuGraphChildGraphNodeGetGraph(node: int) -> int:
    return _task(node, Child).graph.handle


def cuGraphEventRecordNodeGetEvent(node: int) -> int:
    return _task(node, RecordEvent).event.handle


def cuGraphEventWaitNodeGetEvent(node: int) -> int:
    return _task(node, WaitForEvent).event.handle


def cuGraphMemAllocNodeGetParams(node: int, result: Any) -> None:
    task = _task(node, Allocate)
    allocation = task.memory.allocation
    assign(result, task.parameters or type(result)((1, 0, (1, allocation.device))))
    result.bytesize, result.dptr = allocation.size, allocation.start


def cuGraphMemFreeNodeGetParams(node: int) -> int:
    return _task(node, Free).memory.allocation.start


def _with_attributes(node: int, attributes: Attributes) -> None:
    Node.of(node).task = _kernel(_kernel_parameters(_task(node, Launch)), attributes)


def cuGraphKernelNodeGetAttribute(node: int, attribute: int, result: Any) -> None:
    assign(
        result, _task(node, Launch).attributes.get(name_of("CUlaunchAttributeID", attribute), b"")
    )


def cuGraphKernelNodeSetAttribute(node: int, attribute: int, value: Any) -> None:
    change = {name_of("CUlaunchAttributeID", attribute): copy_of(value)}
    _with_attributes(node, _task(node, Launch).attributes | change)


def cuGraphKernelNodeCopyAttributes(to: int, source: int) -> None:
    _with_attributes(to, _task(source, Launch).attributes)
