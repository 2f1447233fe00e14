"""The special registers and symbols of a kernel, which each back end supplies in its own way."""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain
from typing import Any

from lanewise.ptx import layout
from lanewise.ssa.build import resize
from lanewise.ssa.builder import Builder
from lanewise.ssa.graph import uses
from lanewise.ssa.ir import Function, Value
from lanewise.ssa.recursion import is_local


def _inputs(function: Function) -> list[Value]:
    used = dict.fromkeys(chain.from_iterable(map(uses, function.blocks)))
    return [value for value in used if value.op in ("special", "symbol")]


def local_frame(function: Function) -> layout.Layout:
    inputs = _inputs(function)
    return layout.place(value.attr for value in inputs if value.op == "symbol" and is_local(value))


def supply_inputs(
    function: Function, special: Callable[[str], Value], symbol: Callable[[Any], Value]
) -> None:
    """Replaces each input by what one of these builds, at the function's entry."""
    inputs, entry = _inputs(function), function.blocks[0]
    body, entry.body = entry.body, []
    with Builder(function):
        bound = {
            value: resize((special if value.op == "special" else symbol)(value.attr), value.bits)
            for value in inputs
        }
    entry.body += body
    function.substitute(bound)
