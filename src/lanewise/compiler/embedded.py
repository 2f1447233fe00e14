"""Compile device code that is given as text, and return the messages in place of printing them."""

from __future__ import annotations

import os
import re
import tempfile
import time
from typing import Any, NamedTuple

from lanewise import files
from lanewise.compiler import dialect, freshness, interface, llvm_text, symbols
from lanewise.compiler.flags import Flags
from lanewise.compiler.front_end import FrontEnd
from lanewise.compiler.options import INPUT, Options
from lanewise.compiler.plan import Plan
from lanewise.compiler.session import Session, Step, StepFailed, plain
from lanewise.compiler.toolchain import Runtime
from lanewise.errors import CompileError, LanewiseError

# An expression's symbol is read from the initialiser of a variable made for it.
_HOLDER = '\nextern "C" {{ __device__ auto __lanewise_name_{} = {}; }}'
_HELD = re.compile(r"^.* __lanewise_name_(\d+) = (?:generic\()?([\w$]+)\)?;\n", re.MULTILINE)
_DEEPEST_HEADER = 16  # how many `../` may start a header's name


class Job(NamedTuple):
    source: bytes
    name: str
    words: list[str]  # nvcc's options
    headers: dict[str, bytes]
    expressions: list[str]  # the address of a kernel or of a variable, in C++
    describe: bool


def build(job: Job, runtime: Runtime) -> tuple[bytes, str, list[str], dict[str, Any], bytes]:
    """The PTX, the warnings, the symbols, the interface, and a `freshness` record."""
    options = Options(job.words)
    if options.has(INPUT, "output-file") or options.phase != "link":
        raise LanewiseError("these options cannot name an input, an output or a phase")
    with tempfile.TemporaryDirectory(prefix="lanewise-") as scratch:
        climbs = max((name.count("../") for name in job.headers), default=0)
        folder = os.path.join(scratch, "text", *["in"] * min(climbs, _DEEPEST_HEADER))
        path = _write_sources(job, folder, scratch)
        output = os.path.join(scratch, "output.ptx")
        options.items += [(INPUT, path), ("x", "cu"), ("ptx", ""), ("output-file", output)]
        options.items[:0] = [("include-path", folder)] * bool(job.headers)
        options.items.append(("compiler-options", f"-fmacro-prefix-map={folder}/="))  # __FILE__
        messages: list[str] = []
        session, flags = Session(False, messages.append), Flags(options, runtime)

        def as_given(text: str) -> str:
            return text.replace(path, job.name).replace(folder + "/", "")

        plan, typed_ir = Plan(session, flags, scratch), os.path.join(scratch, "typed.ll")

        def parse_with_types() -> None:
            front_end = FrontEnd(session, flags, path, flags.targets[0], typed_ir)
            front_end.to_ir(typed_ir, interface.OPTIONS)

        system, started = flags.system_dirs, time.time_ns()
        try:
            session.execute([*plan.steps, *[Step("", parse_with_types)] * job.describe], jobs=2)
            ptx = llvm_text.read(output)
            if not options.relocatable:
                symbols.check_complete([(path, ptx)])
        except (StepFailed, LanewiseError) as error:
            raise CompileError(as_given(plain("".join(messages)) + str(error)).rstrip()) from None
        held = {int(number): symbol for number, symbol in _HELD.findall(ptx)}
        for number, expression in enumerate(job.expressions):
            if number not in held:
                raise CompileError(f"{job.name}: `{expression}` names no kernel or device variable")
        ptx = _HELD.sub("", ptx).replace(path, re.sub(r'[^ -~]|["\\]', "_", job.name))
        ptx = ptx.replace(f'"{folder}/', '"')
        read = {file for file in plan.sources[0].files if not freshness.is_inside(file, [scratch])}
        searched = [each for each in flags.user_dirs if each != folder]
        return (
            ptx.encode("latin-1"),
            as_given(plain("".join(messages))),
            [held[number] for number in range(len(job.expressions))],
            interface.read(llvm_text.read(typed_ir)) if job.describe else {},
            freshness.record(read, searched, system, started),
        )


def _write_sources(job: Job, folder: str, scratch: str) -> str:
    holders = "".join(_HOLDER.format(*numbered) for numbered in enumerate(job.expressions))
    main = re.sub(r"[^\w.-]", "_", os.path.basename(job.name), flags=re.ASCII).strip(".")[:100]
    while not main or main in job.headers:
        main += "_"
    source = dialect.standardise(job.source) + b"\n" + os.fsencode(holders)
    for name, text in {**job.headers, main: source}.items():
        path = os.path.normpath(os.path.join(folder, name))
        if not freshness.is_inside(path, [os.path.join(scratch, "text")]):
            raise CompileError(f"{job.name}: a header cannot be given the name `{name}`")
        os.makedirs(folder, exist_ok=True)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        files.emit(path, text)
    return os.path.join(folder, main)
