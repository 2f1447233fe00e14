"""C++ names from symbols, for a running program, which may not count on having a demangler."""

import re

_START = re.compile(r"_ZL?(N?)")
_LENGTH = re.compile(r"L?(\d+)")


def plain_name(symbol: str) -> str:
    """With its namespaces, and `<...>` for template arguments. Other symbols stay as they are."""
    start, parts = _START.match(symbol), list[str]()
    at = start.end() if start else 0
    while start and (start[1] or not parts) and (length := _LENGTH.match(symbol, at)):
        at = length.end() + int(length[1])
        parts.append(symbol[length.end() : at])
    name = "::".join(part for part in parts if not part.startswith("_GLOBAL__N"))
    return name + "<...>" * symbol.startswith("I", at) if name else symbol
