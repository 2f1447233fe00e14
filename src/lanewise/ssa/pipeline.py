"""Runs passes, with the switches that show and check what each one did.

`LANEWISE_DUMP` lists stages to print on stderr, or is `all`, or `times`. `LANEWISE_VERIFY=1` runs
the verifier after each pass.
"""

from __future__ import annotations

import gc
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lanewise.errors import LanewiseError
from lanewise.ssa.ir import Function


def dump(name: str, text: Callable[[], str]) -> None:
    if {name, "all"} & set(os.environ.get("LANEWISE_DUMP", "").split(",")):
        print(f"; after {name}\n{text()}", file=sys.stderr)


@contextmanager
def stage(name: str, functions: Callable[[], list[Function]] = list) -> Iterator[None]:
    """Times, prints and verifies what the body does, and puts its name on a crash."""
    start = time.perf_counter()
    try:
        yield
        if "times" in os.environ.get("LANEWISE_DUMP", "").split(","):
            print(f"; {name}: {(time.perf_counter() - start) * 1e3:.1f} ms", file=sys.stderr)
        if functions():
            dump(name, lambda: _format(functions()))
        if os.environ.get("LANEWISE_VERIFY") == "1":
            from lanewise.ssa.verifier import verify

            for function in functions():
                verify(function)
    except LanewiseError:
        raise
    except Exception as error:
        error.add_note(f"in the stage {name}")
        raise


@contextmanager
def without_collection() -> Iterator[None]:
    """The compiler keeps nearly all that it allocates, so collecting meanwhile is wasted."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _format(functions: list[Function]) -> str:
    from lanewise.ssa.printer import format_function

    return "\n".join(map(format_function, functions))
