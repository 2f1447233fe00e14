"""Moves a stretch of LLVM text into a function, which equal stretches share.

LLVM's time goes by the size of the code, and a large kernel repeats the same few checked accesses
hundreds of times.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from lanewise.cpu.values import Values

_TYPE = r"(?:<\d+ x \w+>|\bi\d+|\bptr|\bfloat|\bdouble)"
_NAME = re.compile(r"%(\w+)")
_LABEL = re.compile(r"%(\w+:)")
_LAST_TYPE = re.compile(rf"({_TYPE}) $")
_FIRST_TYPE = re.compile(_TYPE)


def outlined(values: Values, emit: Callable[[], list[str]], type_: str) -> list[str]:
    """Calls what `emit` writes, instead of writing it here. All its results have one type."""
    writer = values.writer
    with values.apart() as body:
        results = emit()
        whole, returned = "{" + ", ".join([type_] * len(results)) + "}", "poison"
        for index, result in enumerate(results):
            returned = writer.let(f"insertvalue {whole} {returned}, {type_} {result}, {index}")
        writer.do(f"ret {whole} {returned}")
    text, parameters = _close("entry:\n" + "\n".join(body.text()))
    formals = ", ".join(f"{kind} %p{index}" for index, kind in enumerate(parameters.values()))
    name = writer.unit.share(
        f"define internal fastcc {whole} ", f"({formals}) noinline nounwind {{\n{text}\n}}"
    )
    actuals = ", ".join(f"{kind} %{outer}" for outer, kind in parameters.items())
    call = writer.let(f"call fastcc {whole} {name}({actuals})")
    return [writer.let(f"extractvalue {whole} {call}, {index}") for index in range(len(results))]


def _close(text: str) -> tuple[str, dict[str, str]]:
    """Numbers the text's own names in order. Gives the others, with their types."""
    # Labels are names too.
    marked = ["%" + line if line[-1] == ":" else line for line in text.splitlines()]
    own = [line[1:].partition(" ")[0].rstrip(":") for line in marked if line[0] == "%"]
    names = {name: f"%n{index}" for index, name in enumerate(own)}
    parameters: dict[str, str] = {}
    pieces = _NAME.split("\n".join(marked))
    for at in range(1, len(pieces), 2):
        if (name := pieces[at]) not in names:
            # An operand with no type before it has that of its instruction.
            line = "".join(pieces[:at]).rpartition("\n")[2]
            found = _LAST_TYPE.search(line) or _FIRST_TYPE.search(line)
            assert found is not None
            names[name], parameters[name] = f"%p{len(parameters)}", found[0].strip()
        pieces[at] = names[name]
    return _LABEL.sub(r"\1", "".join(pieces)), parameters
