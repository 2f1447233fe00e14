"""A graph's branches, each in a stream of its own, so that a tool sees what is unordered."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from lanewise.device.contexts import NON_BLOCKING, Stream
from lanewise.device.tasks import Task, hold_back

_MOST_BRANCHES = 8  # more share streams, which adds order


class Node(NamedTuple):
    handle: int
    dependencies: list[int]
    tasks: Iterable[Task]


def submit_apart(stream: Stream, nodes: list[Node]) -> None:
    """Each node comes after its dependencies."""
    start = stream.queue, stream.mark()
    branches: list[Stream] = []
    ends: dict[int, tuple[Stream, int]] = {}
    for handle, dependencies, tasks in nodes:
        before = [ends[each] for each in dependencies]
        branch = next((each for each, ticket in before if each.queue.newest == ticket), None)
        if branch is None and len(branches) < _MOST_BRANCHES:
            branches.append(branch := Stream(stream.context, NON_BLOCKING))
            hold_back(branch, *start)
        branch = branch or branches[len(ends) % _MOST_BRANCHES]
        for other, ticket in before:
            hold_back(branch, other.queue, ticket)
        for task in tasks:
            task.submit(branch)
        ends[handle] = branch, branch.queue.newest
    for branch in branches:
        hold_back(stream, branch.queue, branch.queue.newest)
        branch.destroy()
