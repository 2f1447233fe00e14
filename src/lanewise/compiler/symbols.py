"""Explain device symbols that nothing defines."""

from __future__ import annotations

import re
from collections.abc import Iterable

from lanewise.binary.names import demangle
from lanewise.compiler import device_code
from lanewise.errors import LanewiseError
from lanewise.ptx.targets import SYSTEM_SYMBOLS

_EXTERNAL = re.compile(
    r"^\.extern (?:\.func\s+(?:\([^)]*\)\s*)?|\.entry |\.(?:global|const) .* )([\w$]+)",
    re.MULTILINE,
)


def check_complete(modules: list[tuple[str, str]]) -> None:
    """Each (source, PTX) is a whole program, so must define all that it uses."""
    problems = [
        undefined(name, source, modules)
        for source, ptx in modules
        for name in _EXTERNAL.findall(ptx)
        if name not in SYSTEM_SYMBOLS
    ]
    if problems:
        raise LanewiseError("\n".join(dict.fromkeys(problems)))


def undefined(
    name: str, user: str, whole_programs: Iterable[tuple[str, str]], linked: bool = False
) -> str:
    fix = "with -rdc=true, or set CUDA_SEPARABLE_COMPILATION in CMake"
    owners = [source for source, ptx in whole_programs if device_code.defines(ptx, name)]
    if owners:
        hint = f"it is defined in {owners[0]}: compile both {fix}"
    elif linked:
        hint = "define it with __device__, in a file compiled with -rdc=true that is in this link"
    else:
        hint = f"its definition needs __device__ too; if another file has that, compile both {fix}"
    return f"{user}: error: undefined device symbol `{demangle(name)}`\nhint: {hint}"


def conflicting(name: str, sources: tuple[str, ...], is_duplicate: bool) -> str:
    if is_duplicate:
        fault = "is also defined in"
        hint = "define it in one file only, or make it `inline` or `static`"
    else:
        fault, hint = "has another type in", "declare it once, in a header that both include"
    first, *others = sources
    where = ", ".join(others) or first
    return f"{first}: error: device symbol `{demangle(name)}` {fault} {where}\nhint: {hint}"
