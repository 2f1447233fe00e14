"""A second copy of the code after a division, for gangs whose lanes all get one quotient.

A kernel that splits a flat index into a row and a column has lanes in one row nearly always. In
that copy the row is uniform and the column contiguous, and so are the accesses. The gang tests its
results against the guess, so a wrong one costs time and nothing else.
"""

from __future__ import annotations

from lanewise.cpu.bind import lane
from lanewise.cpu.divergence import Divergence, Flow
from lanewise.cpu.regions import pause_of
from lanewise.cpu.shapes import Level
from lanewise.ssa.build import TRUE, emit, eq, resize, shuffle
from lanewise.ssa.builder import Builder
from lanewise.ssa.graph import reverse_postorder, sort_blocks, spread_to_users, uses
from lanewise.ssa.ir import Block, Function, Value, constant, signed
from lanewise.ssa.locals import demote, demote_phis
from lanewise.ssa.loops import close_loops
from lanewise.ssa.operations import OPERATIONS
from lanewise.ssa.simplify import simplify
from lanewise.ssa.spaces import ACCESSES

_LONGEST_COPIED = 1000  # operations
_LONGEST_MAGIC = 8  # operations that stand for a division by a constant

Steps = dict[Value, int]  # by how much each value is guessed to grow from lane to lane


def split_on_quotients(function: Function, shapes: Divergence) -> None:
    if not (guesses := _guess(function, shapes)):
        return
    (flow,) = (flow for flow in shapes.flows if flow.function is function)
    ends = {arg for value in function.values() if value not in guesses for arg in value.args}
    for block in flow.order:
        steps = {v: step for v, step in guesses.items() if v.block is block and v in ends}
        if steps and _is_worth_copying(tail := _tail(flow, block), list(steps)):
            _split(function, tail, steps, shapes)
            return


def _guess(function: Function, shapes: Divergence) -> Steps:
    steps: Steps = {}
    for value in function.values():
        if shapes[value].level is not Level.LANE:
            continue
        if value.op in ("udiv", "sdiv", "urem", "srem") and shapes.is_uniform(value.args[1]):
            if step := _step(value.args[0], value.args[1].known, shapes):
                steps[value] = step * value.op.endswith("rem")
        elif value.op in ("phi", "zext", "sext", "trunc", "select"):
            found = {steps.get(arg) for arg in value.args if not shapes.is_uniform(arg)}
            if len(found) == 1 and (only := found.pop()) is not None:
                steps[value] = only
        elif value.op in ("add", "sub") and (quotient := _magic_quotient(value, shapes)):
            steps[quotient[0]] = 0
    return steps


def _step(dividend: Value, divisor: int | None, shapes: Divergence) -> int:
    """From lane to lane, if it is even, and small beside the divisor."""
    level, offsets = shapes[dividend][:2]
    if level > Level.GANG or not offsets or (divisor and divisor <= 2 * abs(offsets[-1])):
        return 0
    return offsets[1] * all(offset == at * offsets[1] for at, offset in enumerate(offsets))


def _magic_quotient(remainder: Value, shapes: Divergence) -> list[Value]:
    """A division by a constant arrives as a product and shifts. Its remainder gives it away."""
    for dividend, product in remainder.args, remainder.args[::-1]:
        if product.op == "mul" and (factor := product.args[1].known):
            sources = {product.args[0]}
            for _ in range(_LONGEST_MAGIC):
                sources |= {arg for value in sources if value.op != "phi" for arg in value.args}
            is_quotient = dividend in sources and shapes[product].level is Level.LANE
            if is_quotient and _step(dividend, abs(signed(factor, product.bits)), shapes):
                return product.args[:1]
    return []


def _needed(values: list[Value]) -> set[Value]:
    """These, and what they need from their block's body."""
    root, block = Value("phi", 0, values), values[0].block

    def needs(value: Value) -> list[Value]:
        return [arg for arg in value.args if arg.block is block and arg.op != "phi"]

    return set(reverse_postorder(root, needs)[1:])


def _tail(flow: Flow, block: Block) -> list[Block]:
    """The blocks that this one dominates, within one trip of its loop."""
    loop = flow.forest.innermost.get(block)
    dominated = (other for other in flow.order if flow.dominators.dominates(block, other))
    return [other for other in dominated if not loop or other in loop.members]


def _is_worth_copying(tail: list[Block], guessed: list[Value]) -> bool:
    values = [value for block in tail for value in (*block.phis, *block.body)]
    following = spread_to_users(values, guessed)
    return (
        len(values) <= _LONGEST_COPIED
        and not any(map(pause_of, tail))
        and all(OPERATIONS[value.op].pure for value in _needed(guessed))
        and any(value.op in ACCESSES and value.args[0] in following for value in values)
    )


def _split(function: Function, tail: list[Block], steps: Steps, shapes: Divergence) -> None:
    head, early = tail[0], _needed(list(steps))
    head.body.sort(key=lambda value: value not in early)
    tail[0] = function.split_block(head, len(early))
    twins, holds = {}, TRUE
    with Builder(function, head):
        column = lane(shapes.geometry) & shapes.geometry.row - 1
        for value, step in steps.items():
            twins[value] = shuffle(value, constant(0, 32)) + resize(column, value.bits) * step
            holds &= eq(value, twins[value])
        holds = emit("every_lane", 1, holds)

    inside = set(tail)
    for target in dict.fromkeys(s for block in tail for s in block.successors if s not in inside):
        demote_phis(target)
    outer = (value for block in function.blocks if block not in inside for value in uses(block))
    escaping = dict.fromkeys(value for value in outer if value.block in inside)
    demote(function, escaping, lambda _, block: block not in inside)
    head.branch(holds, function.copy_blocks(tail, twins)[tail[0]], tail[0])
    sort_blocks(function)
    simplify(function)
    close_loops(function)
