"""Checks what every pass may assume. A failure is a fault of ours, never of the input."""

from __future__ import annotations

from lanewise.ssa.graph import Dominators, reverse_postorder, successors
from lanewise.ssa.ir import Block, Function, Value
from lanewise.ssa.operations import OPERATIONS

_COMPARISONS = ("eq", "ult", "slt", "fcmp")
_CONVERSIONS = ("fconvert", "fconvert_payload", "float_to_signed", "float_to_unsigned",
                "signed_to_float", "unsigned_to_float", "in_space", "part", "machine")  # fmt: skip


class MalformedError(AssertionError):
    pass


def _require(holds: bool, problem: str, value: Value | None = None) -> None:
    if not holds:
        where = f" (`{value.op}`, {value.site})" if value is not None else ""
        raise MalformedError(problem + where)


def verify(function: Function) -> None:
    _require(not function.blocks[0].predecessors, "the entry has a predecessor")
    for block in function.blocks:
        _verify_edges(block)
    live = Function(function.name)
    live.blocks = reverse_postorder(function.blocks[0], successors)
    _require(set(live.blocks) <= set(function.blocks), "a reachable block is not listed")
    dominators = Dominators(live)
    position = {
        value: (block, index)
        for block in live.blocks
        for index, value in enumerate((*block.phis, *block.body))
    }

    def require_defined(arg: Value, block: Block, index: float, user: Value) -> None:
        if arg.block is not None and block in dominators.parent:
            _require(arg in position, "an argument is in no block", user)
            home, place = position[arg]
            before = place < index if home is block else dominators.dominates(home, block)
            _require(before, "an argument does not dominate its use", user)

    for value, (block, index) in position.items():
        _require(value.block is block, "a value names the wrong block", value)
        _verify_widths(value)
        if value.op == "phi":
            _require(len(value.args) == len(block.predecessors), "a phi lacks an edge", value)
            for arg, source in zip(value.args, block.predecessors, strict=True):
                require_defined(arg, source, float("inf"), value)
        else:
            for arg in value.args:
                require_defined(arg, block, index, value)
    for block in live.blocks:
        if block.condition is not None:
            require_defined(block.condition, block, float("inf"), block.condition)


def _verify_edges(block: Block) -> None:
    _require(len(set(block.successors)) == len(block.successors) <= 2, "an edge is doubled")
    _require((block.condition is None) == (len(block.successors) < 2), "a branch is malformed")
    _require(block.condition is None or block.condition.bits == 1, "a condition is not one bit")
    _require(all(block in s.predecessors for s in block.successors), "a predecessor is missing")
    _require(all(block in p.successors for p in block.predecessors), "a predecessor is stale")


def _verify_widths(value: Value) -> None:
    operation, widths = OPERATIONS[value.op], [arg.bits for arg in value.args]
    _require(operation.arity in (None, len(widths)), "the argument count is wrong", value)
    if value.op in _COMPARISONS:
        fits = value.bits == 1 and widths[0] == widths[1]
    elif value.op in ("zext", "sext", "trunc"):
        fits = widths[0] > value.bits if value.op == "trunc" else widths[0] < value.bits
    elif value.op == "select":
        fits = widths == [1, value.bits, value.bits]
    elif value.op == "set":
        fits = widths[0] == value.attr.bits
    elif (operation.pure or value.op == "phi") and value.op not in _CONVERSIONS:
        fits = all(bits == value.bits for bits in widths)
    else:
        fits = True
    _require(fits, f"the widths {widths} do not give {value.bits} bits", value)
