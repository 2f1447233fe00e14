"""The back end as a tool: ptxas's options, and its report."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from typing import NamedTuple

from lanewise.binary import attributes, cubin_writer
from lanewise.binary.cubin import Cubin
from lanewise.errors import LanewiseError
from lanewise.sass.backend.target import Options
from lanewise.sass.syntax import parse_target
from lanewise.sass.words import MOST_REGISTERS


class Output(NamedTuple):
    image: bytes
    report: str  # what `-v` prints


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-O", "--opt-level", type=int, choices=range(4), default=3, help="for PTX (default: 3)")
    add("-maxrregcount", "--maxrregcount", type=int, metavar="N", help="limit a thread's registers")
    add("-lineinfo", "--generate-line-info", action="store_true", help="record source lines")


def options_of(given: argparse.Namespace) -> Options:
    return Options(given.opt_level, given.maxrregcount or MOST_REGISTERS, given.generate_line_info)


def _report(cubin: Cubin, spills: dict[str, int]) -> Iterator[str]:
    for function in cubin.functions:
        barriers = sum(
            int(a.values[0]) for a in attributes.find(function.attributes, "NUM_BARRIERS")
        )
        static = cubin.static_shared(function.name)
        yield (
            f"{function.name} for {cubin.target}: {function.registers} registers, "
            f"{barriers} barriers, {static} bytes smem, {function.frame} bytes stack frame, "
            f"{spills[function.name]} bytes spilled, {len(function.code)} bytes of code\n"
        )


def compile_text(text: str | bytes, path: str, arch: str | None, options: Options) -> Output:
    """For the PTX's own target, if `arch` names none."""
    from lanewise.ssa.pipeline import without_collection  # assembling SASS needs no SSA

    with without_collection():
        return _compile(text, path, arch, options)


def _compile(text: str | bytes, path: str, arch: str | None, options: Options) -> Output:
    from lanewise.ptx.parser import parse  # slow, and assembling SASS needs only the options
    from lanewise.sass.backend.module import compile_module

    module = parse(text, path)
    if not (target := parse_target(arch or module.target)):
        raise LanewiseError(f"`{arch or module.target}` is no architecture that has machine code")
    cubin, spills = compile_module(module, *target, options)
    return Output(cubin_writer.write(cubin), "".join(_report(cubin, spills)))
