"""Basic blocks and reaching definitions, for PTX and SASS alike."""

from __future__ import annotations

from collections import defaultdict
from functools import reduce
from itertools import chain
from typing import NamedTuple

from lanewise.sass.registers import members
from lanewise.tools.explore.model import Row


class Block(NamedTuple):
    rows: list[int]
    successors: list[int]  # of blocks


def blocks_of(rows: list[Row]) -> list[Block]:
    code = [at for at, row in enumerate(rows) if row.kind and not row.is_noise]
    starts = set(code[:1])
    for at, following in zip(code, [*code[1:], -1], strict=False):
        if rows[at].successors != (following,):
            starts.update(rows[at].successors, [following])
    blocks: list[Block] = []
    for at in code:
        if at in starts:
            blocks.append(Block([], []))
        blocks[-1].rows.append(at)
    numbers = {block.rows[0]: number for number, block in enumerate(blocks)}
    for block in blocks:
        following_rows = dict.fromkeys(rows[block.rows[-1]].successors)
        block.successors.extend(numbers[at] for at in following_rows if at in numbers)
    return blocks


def find_writers(rows: list[Row]) -> None:
    """Fills in `Row.writers`."""
    # A set of writes is an integer with a bit for each.
    writes = [(at, register) for at, row in enumerate(rows) for register in row.writes]
    by_row: dict[int, int] = defaultdict(int)
    by_register: dict[str, int] = defaultdict(int)
    for bit, (at, register) in enumerate(writes):
        by_row[at] |= 1 << bit
        by_register[register] |= 1 << bit

    def after(at: int, reaching: int) -> int:
        for register in () if rows[at].is_guarded else rows[at].writes:
            reaching &= ~by_register[register]
        return reaching | by_row[at]

    def writers(chosen: int) -> tuple[int, ...]:
        return tuple(writes[bit][0] for bit in sorted(members(chosen)))

    blocks = blocks_of(rows)
    entering, stale = [0] * len(blocks), set(range(len(blocks)))
    while stale:
        for number, block in enumerate(blocks):
            if number in stale:
                stale.remove(number)
                leaving = reduce(lambda state, at: after(at, state), block.rows, entering[number])
                for successor in block.successors:
                    if leaving & ~entering[successor]:
                        entering[successor] |= leaving
                        stale.add(successor)
    for block, reaching in zip(blocks, entering, strict=True):
        for at in block.rows:
            rows[at].writers = tuple(writers(reaching & by_register[x]) for x in rows[at].reads)
            reaching = after(at, reaching)


def readers_of(rows: list[Row]) -> dict[int, list[Row]]:
    """By the index of the row whose result they may read."""
    readers = defaultdict(list)
    for row in rows:
        for writer in chain.from_iterable(row.writers):
            readers[writer].append(row)
    return readers
