"""The few facts about the text of LLVM IR that editing clang's output needs."""

from __future__ import annotations

import re

NAME = r'@(?:[-\w$.]+|"[^"]*")'
MANAGED = ', section "lanewise.managed"'  # how host_defines.h marks a __managed__ variable


def read(path: str) -> str:
    with open(path, encoding="latin-1", newline="") as file:
        return file.read()


def write(path: str, text: str) -> None:
    with open(path, "w", encoding="latin-1", newline="") as file:
        file.write(text)


def definition(ir: str, name: str) -> str:
    """What follows `name = `, to the end of its line."""
    return ir.partition(f"\n{name} = ")[2].partition("\n")[0]


def without_global(ir: str, name: str) -> str:
    return re.sub(rf"\n{re.escape(name)} = .*", "", ir, count=1)


def managed_variables(ir: str) -> list[re.Match[str]]:
    """Each match is a whole line; `name` is the variable and `head` its linkage and the like."""
    if MANAGED not in ir:
        return []
    line = rf"^(?P<name>{NAME}) = (?P<head>.*?)\b(?:global|constant) .*{MANAGED}.*"
    return list(re.finditer(line, ir, re.MULTILINE))
