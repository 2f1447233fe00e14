"""Keep one side's functions from failing the other side's pass, which nvcc does not check."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from lanewise.compiler import lexing
from lanewise.compiler.edits import (
    Complaint,
    Edit,
    apply,
    function_around,
    located,
    qualify,
    statement_at,
)

_NO_BODY = b"__builtin_unreachable();"
_HOST_CALLS_DEVICE = "at note: .*not viable: call to __device__ function from __host__ function"


def without_device_bodies(text: bytes, errors: Iterable[Complaint]) -> bytes:
    """Empty the device functions that hold these errors, for the host's pass.

    nvcc lets them use what only `#ifdef __CUDA_ARCH__` declares for the device. A true error is
    still reported by the device's pass.
    """
    code = lexing.code_only(text)
    statements = statement_at(code, 0)[0]
    edits = set[Edit]()
    for at, _ in located(text, errors):
        start, head = function_around(code, at)
        is_needed = re.search(rb"\b(constexpr|auto)\b", head.rpartition(b")")[0])
        if 0 <= start < at and _is_only_for_device(head) and not is_needed:
            edits.update(_emptied(text, code, statements, start))
    return apply(text, edits)


def callable_from_host(text: bytes, errors: Iterable[Complaint]) -> bytes:
    """Give the host the device functions that it calls, for a device's pass.

    `#ifdef __CUDA_ARCH__` may declare a function for the device, and `#else` for the host. A true
    error is still reported by the host's pass.
    """
    code = lexing.code_only(text)
    places = {at for at, message in located(text, errors) if re.match(_HOST_CALLS_DEVICE, message)}
    return apply(text, {x for at in places for x in qualify(b"__host__", text, code, at)})


def is_in_device_function(text: bytes, line: int, column: int) -> bool:
    code = lexing.code_only(text)
    for at, _ in located(text, [(line, column, "")]):
        end, head = function_around(code, at)
        return end - len(head) <= at and _is_only_for_device(head)
    return False


def _is_only_for_device(head: bytes) -> bool:
    words = set(re.findall(rb"\w+", head.rpartition(b")")[0]))
    return bool(words & {b"__device__", b"__global__"}) and b"__host__" not in words


def _emptied(text: bytes, code: bytes, statements: bytes, brace: int) -> Iterator[Edit]:
    """Conditions and macros stay, since the rest of the file may need them."""
    *_, (end, mark) = (brace, b""), *lexing.outer_punctuation(statements, brace + 1)
    if mark == b"}" and not text.startswith(_NO_BODY, brace + 1):
        body = bytearray(lexing.blank(text[brace + 1 : end]))
        for directive in lexing.DIRECTIVE.finditer(code, brace + 1, end):
            first, last = directive.span()
            if not re.match(rb"\s*#\s*(pragma|include)\b", directive[0]):
                body[first - brace - 1 : last - brace - 1] = text[first:last]
        yield Edit(brace + 1, end, _NO_BODY + body)
