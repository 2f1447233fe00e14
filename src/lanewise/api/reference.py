"""The reference page of the APIs: `python -m lanewise.api.reference tests/programs`."""

from __future__ import annotations

import itertools
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from lanewise.api import table
from lanewise.api.drivers import VIRTUAL
from lanewise.api.nvfatbin import NVFATBIN
from lanewise.api.runtime.binding import RUNTIME

_INTRODUCTION = """\
# API functions

Every function that the headers declare. [The runtime](runtime.md) says how they work.

| State | Meaning |
| --- | --- |
| Recorded | Called by a program in `tests/programs`, whose output on an H100 is the expected one |
| Implemented | Written for both devices, but in no such program |
| GPU only | Reaches NVIDIA's driver; the virtual device says so once and returns "not supported" |
| Refused | Needs a format of NVIDIA's own; says so once and fails |

`python -m lanewise.api.reference tests/programs > docs/api-functions.md` makes this page.
"""
_STATES = ("Recorded", "Implemented", "GPU only", "Refused")


def page(programs: Path) -> str:
    sources = [path for path in programs.rglob("*") if path.suffix in (".cu", ".h")]
    text = " ".join(path.read_text(errors="replace") for path in sources)
    called = set(re.findall(r"(\w+)\(", text))
    return "\n".join([_INTRODUCTION, *(line for api in table.APIS for line in _lines(api, called))])


def _works_on_the_cpu(function: table.Function) -> bool:
    if table.api_of(function.name) == "driver":
        return bool(VIRTUAL.implementation(function))
    if table.api_of(function.name) == "nvrtc":
        return True
    if table.api_of(function.name) == "nvfatbin":
        return bool(NVFATBIN.implementation(function))
    code = getattr(RUNTIME.implementation(function), "__code__", None)
    used = [function.forwards_to or "", *(code.co_names if code else ())]
    calls = [table.function(name) for name in used if re.match("cu[A-Z]", name)]
    return all(map(VIRTUAL.implementation, calls))


def _lines(api: str, called: set[str]) -> Iterator[str]:
    def state(function: table.Function) -> str:
        if not _works_on_the_cpu(function):
            return "Refused" if api == "nvfatbin" else "GPU only"
        return "Recorded" if function.name in called else "Implemented"

    functions = [row for row in table.functions(api) if not row.name.startswith("__")]
    yield f"## The {api} API\n\n| Topic | State | Functions |\n| --- | --- | --- |"
    for section, wanted in itertools.product(dict.fromkeys(f.section for f in functions), _STATES):
        names = [f"`{f.name}`" for f in functions if f.section == section and state(f) == wanted]
        if names:
            yield f"| {section.replace('_', ' ')} | {wanted} | {', '.join(names)} |"
    yield ""


if __name__ == "__main__":
    sys.stdout.write(page(Path(sys.argv[1])))
