"""C++ names from symbols."""

import re
from typing import Any

_START = re.compile(r"_ZL?(N?)")
_LENGTH = re.compile(r"L?(\d+)")


def plain_name(symbol: str) -> str:
    """With its namespaces, and `<...>` for template arguments. Other symbols stay as they are.

    It is for a running program, which may not count on having a demangler.
    """
    start, parts = _START.match(symbol), list[str]()
    at = start.end() if start else 0
    while start and (start[1] or not parts) and (length := _LENGTH.match(symbol, at)):
        at = length.end() + int(length[1])
        parts.append(symbol[length.end() : at])
    name = "::".join(part for part in parts if not part.startswith("_GLOBAL__N"))
    return name + "<...>" * symbol.startswith("I", at) if name else symbol


def parsed(symbol: str) -> Any:
    """The demangler's tree, or None if it has none."""
    from itanium_demangler import parse

    try:
        return parse(symbol)
    except NotImplementedError:
        return None


def demangle(symbol: str) -> str:
    return str(parsed(symbol) or symbol)
