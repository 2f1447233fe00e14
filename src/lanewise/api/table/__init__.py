"""The one table of CUDA 13's runtime, driver, NVRTC and nvFatbin APIs, and its reader.

The headers, the exported symbols, the ctypes declarations and the reference page all come from
the text files here. A row continues on indented lines. `API_types.txt` holds:

    define PREFIX*: A=1 B=(cast)2     macros
    enum NAME PREFIX*: A B=4 C ^Other numbered as in C; `^` marks a name without the prefix
    struct NAME: int* a, b; ...       as in C, but a `*` belongs to the type; `union` likewise
    type NAME: TYPE                   an alias; `handle` is a pointer to an incomplete struct
    callback NAME: (PARAMETERS) -> TYPE

`NAME/TAG` gives the C tag where it is not the usual one. `API.txt` holds C prototypes under
`[section]` headings, which name the Python module that implements them:

    cuMemAlloc@2(...)                 exported as cuMemAlloc_v2
    ... -> TYPE                       the result, if it is not a status
    ... v12000                        a CUDA version that brought it in with this signature
    ... ptsz, ... ptds                also exported with that suffix, for per-thread streams
    ... bare                          also exported with no _v2, for callers of its first form
    ... => cuEventRecord              does what that driver function does with the same arguments

A parameter `T* name` is an output unless `T` is const, void, char or a struct. `T name[]` is a
plain address, and `name?` may be null. Rows are parsed when asked for, so start-up stays cheap.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

APIS = ("runtime", "driver", "nvrtc", "nvfatbin")
STATUS_TYPES = {
    "runtime": "cudaError_t",
    "driver": "CUresult",
    "nvrtc": "nvrtcResult",
    "nvfatbin": "nvFatbinResult",
}
UNDECLARED = ("registry", "older")  # sections that are exported, but are in no header


class Definition(NamedTuple):
    kind: str
    name: str
    tag: str
    option: str  # an enum's prefix, or a struct's `align=N`
    body: str


class Field(NamedTuple):
    type: str  # "struct" or "union" if `fields` spells it out
    name: str
    length: int | None
    fields: tuple[Field, ...] = ()


class Parameter(NamedTuple):
    type: str
    name: str
    is_array: bool
    is_optional: bool
    default: str


class Function(NamedTuple):
    name: str
    symbol: str
    section: str
    parameters: tuple[Parameter, ...]
    result: str
    per_thread_symbol: str | None
    forwards_to: str | None
    versions: tuple[int, ...] = ()
    is_also_bare: bool = False


def _rows(file_name: str) -> list[str]:
    with open(os.path.join(os.path.dirname(__file__), file_name), encoding="ascii") as file:
        rows = file.read().replace("\n    ", " ").splitlines()
    return [row for row in rows if row and row[0] != "#"]


def api_of(name: str) -> str:
    """Which API a function, type or constant belongs to."""
    if name.startswith(("nvrtc", "NVRTC")):
        return "nvrtc"
    if name.startswith(("nvFatbin", "NVFATBIN")):
        return "nvfatbin"
    return "runtime" if name.startswith(("cuda", "__cuda", "CUDART", "CUDA_IPC")) else "driver"


@cache
def definitions(api: str) -> dict[str, Definition]:
    found = {}
    for row in _rows(f"{api}_types.txt"):
        head, _, body = row.partition(": ")
        kind, name, *option = head.split()
        name, _, tag = name.partition("/")
        if not tag:
            tag = name if api == "runtime" else name + ("_enum" if kind == "enum" else "_st")
        found[name] = Definition(
            kind, name, tag, name if kind == "define" else "".join(option), body
        )
    return found


def definition(name: str) -> Definition | None:
    """What a type's name stands for, through aliases; None for C's own types."""
    found = definitions(api_of(name)).get(name)
    return (definition(found.body) or found) if found and found.kind == "type" else found


def spelled_constants(row: Definition) -> Iterator[tuple[str, str]]:
    """The full names in an `enum` or `define` row, each with its value in C."""
    following = 0
    for word in row.body.split():
        name, equals, text = word.partition("=")
        if row.kind == "enum":
            following = (int(text, 0) if equals else following) + 1
            text = str(following - 1)
        yield name[1:] if name[0] == "^" else row.option[:-1] + name, text


@cache
def members(enum: str) -> dict[str, int]:
    """An enum's values, by their names less the common prefix."""
    row = definitions(api_of(enum))[enum]
    return {name.removeprefix(row.option[:-1]): int(text) for name, text in spelled_constants(row)}


def member_name(enum: str, number: int) -> str | None:
    row = definitions(api_of(enum))[enum]
    return next((name for name, text in spelled_constants(row) if int(text) == number), None)


@cache
def value(name: str) -> int:
    """An enumerator or a macro, by its full name."""
    for row in definitions(api_of(name)).values():
        if row.kind in ("enum", "define") and (name.startswith(row.option[:-1]) or "^" in row.body):
            for constant, text in spelled_constants(row):
                if constant == name:
                    return int(text.rpartition(")")[2], 0)
    raise KeyError(name)


def fields(row: Definition) -> tuple[Field, ...]:
    text = row.body
    for mark in "{};,":
        text = text.replace(mark, f" {mark} ")
    return tuple(_parse_fields(iter(text.split())))


def _parse_fields(tokens: Iterator[str]) -> Iterator[Field]:
    words: list[str] = []
    nested: tuple[Field, ...] = ()
    for token in tokens:
        if token == "}":
            return
        if token == "{":
            nested = tuple(_parse_fields(tokens))
        elif token in ",;":
            name, _, length = (words.pop() if len(words) > 1 else "").partition("[")
            yield Field(" ".join(words), name, int(length[:-1]) if length else None, nested)
            if token == ";":
                words, nested = [], ()
        else:
            words.append(token)


@cache
def _function_rows(api: str) -> dict[str, tuple[str, str]]:
    found, section = {}, ""
    for row in _rows(f"{api}.txt"):
        if row[0] == "[":
            section = row[1:-1]
        else:
            found[row[: row.index("(")].partition("@")[0]] = section, row
    return found


def functions(api: str) -> list[Function]:
    return [function(name) for name in _function_rows(api)]


@cache
def function(name: str) -> Function:
    """A function by the name that programs write; KeyError if there is none."""
    api = api_of(name)
    section, row = _function_rows(api)[name]
    head, _, rest = row.partition("(")
    inside, _, rest = rest.rpartition(")")
    rest, _, forward = rest.partition(" => ")
    rest, _, result = rest.partition(" -> ")
    marks = rest.split()
    symbol = head.replace("@", "_v")
    return Function(
        name,
        symbol,
        section,
        tuple(_parse_parameter(text) for text in inside.split(", ") if text),
        result or STATUS_TYPES[api],
        next((f"{symbol}_{mark}" for mark in marks if mark.startswith("pt")), None),
        forward or None,
        tuple(int(mark[1:]) for mark in marks if mark[0] == "v"),
        "bare" in marks,
    )


def exported_as(symbol: str) -> Function:
    """The function behind an exported symbol."""
    name = symbol.removesuffix("_ptsz").removesuffix("_ptds")
    return function(name if name in _function_rows(api_of(name)) else name.rpartition("_v")[0])


def entry_point(name: str, version: int) -> Function | None:
    """What cuGetProcAddress means by a name: None if it is newer, KeyError if it is unknown."""
    rows = [
        function(name),
        *(function(each) for each in [f"{name}_v2"] if each in _function_rows("driver")),
    ]
    rows.sort(key=lambda row: min(row.versions, default=0))
    return next((row for row in reversed(rows) if min(row.versions, default=0) <= version), None)


def symbols(api: str) -> list[str]:
    return [
        name
        for row in functions(api)
        for name in (row.symbol, row.per_thread_symbol, row.name * row.is_also_bare)
        if name
    ]


def _parse_parameter(text: str) -> Parameter:
    text, _, default = text.partition(" = ")
    kind, _, name = text.rpartition(" ")
    name, bracket, _ = name.partition("[")
    return Parameter(
        kind + "*" if bracket else kind, name.rstrip("?"), bool(bracket), name[-1] == "?", default
    )
