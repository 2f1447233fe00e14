"""Mangled names, short enough for a listing."""

from __future__ import annotations

import re
from functools import cache

from lanewise.tools.sources import short_name

_LONGEST_TITLE = 48


@cache
def bare(symbol: str) -> str:
    """With no namespace and no template arguments."""
    name, count = short_name(symbol), 1
    while count:
        name, count = re.subn(r"<[^<>]*>", "", name)
    return name.rpartition("::")[2].rpartition(" ")[2] or symbol


def spelled(symbol: str) -> str:
    """As in the source: `tile<float, 32, true>`."""
    name = short_name(symbol).replace("(bool)0", "false").replace("(bool)1", "true")
    return re.sub(r"\([a-z ]+\)(?=-?\d)", "", name)


def title(symbol: str) -> str:
    name = spelled(symbol)
    return name if len(name) <= _LONGEST_TITLE else bare(symbol) + "<…>" * name.endswith(">")


def is_called(symbol: str, wanted: str) -> bool:
    name = spelled(symbol).replace(" ", "")
    return wanted.replace(" ", "") in (symbol, name, name.split("<")[0], bare(symbol))
