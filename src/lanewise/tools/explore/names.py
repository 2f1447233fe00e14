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


def title(symbol: str) -> str:
    name = short_name(symbol)
    return name if len(name) <= _LONGEST_TITLE else bare(symbol) + "<…>" * name.endswith(">")


def is_called(symbol: str, wanted: str) -> bool:
    return wanted in (symbol, short_name(symbol), short_name(symbol).split("<")[0], bare(symbol))
