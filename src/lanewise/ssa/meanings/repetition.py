"""Loops that run in the kernel, for meanings whose size is known only then."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from lanewise.ssa.build import TRUE, ballot, eq, popcount, resize, shuffle, special, ult
from lanewise.ssa.builder import Cell, loop, when
from lanewise.ssa.ir import Value, constant


@contextmanager
def each_member(mask: Value) -> Iterator[Value]:
    """Repeats the body with the number of each bit that is set."""
    left = Cell(resize(mask, 32))
    with loop() as leave_if:
        members = left.value
        leave_if(eq(members, 0))
        left.value = members & members - 1
        yield popcount(~members & members - 1)


@contextmanager
def counting(end: Value | int, step: int = 1) -> Iterator[Value]:
    """`for index in range(0, end, step)`, as the kernel runs."""
    if isinstance(end, int) and 0 < end <= step:
        yield constant(0, 32)
        return
    counter = Cell(constant(0, 32))
    with when(ult(constant(0, 32), end)), loop() as leave_if:
        yield (index := counter.value)
        counter.value = index + step
        leave_if(~ult(index + step, end))


@contextmanager
def lane_by_lane(*operands: Value) -> Iterator[list[Value]]:
    """Runs the body in one lane at a time, with operands that a back end can see to be scalars."""
    with each_member(ballot(TRUE)) as lane:
        scalars = [shuffle(operand, lane) for operand in operands]
        with when(eq(lane, special("laneid"))):
            yield scalars
