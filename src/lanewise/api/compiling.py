"""Device code compiled inside a running process, for NVRTC and the Python API. It is cached."""

from __future__ import annotations

import marshal
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from lanewise import cache
from lanewise.api import headers as api_headers
from lanewise.compiler import freshness


class Result(NamedTuple):
    ptx: bytes
    log: str  # the warnings
    symbols: list[str]  # what each name expression stands for
    interface: dict[str, Any]  # see `compiler.interface`; empty unless asked for


def compile_text(
    source: bytes,
    name: str,
    words: Sequence[str],
    *,
    headers: Mapping[str, bytes] | None = None,
    expressions: Sequence[str] = (),
    describe: bool = False,
) -> Result:
    """Raises CompileError for a fault in the source, and LanewiseError for one in the options."""
    job = (source, name, list(words), dict(headers or {}), list(expressions), describe)

    def make(path: str) -> bytes:
        from lanewise.api import toolkit
        from lanewise.compiler import embedded

        *result, inputs = embedded.build(embedded.Job(*job), toolkit.runtime())
        with open(path, "wb") as file:
            file.write(marshal.dumps(result))
        return inputs

    key = cache.key(
        *(cache.fingerprint("compiler", "ptx"), api_headers.include_dir(), os.getcwd()),
        *(*freshness.environment(*freshness.SHAPES_A_BUILD), repr(job)),
    )
    path, _ = cache.remember_file("device-code", key, make, freshness.is_fresh)
    with open(path, "rb") as file:
        return Result(*marshal.load(file))


def machine_code(ptx: bytes) -> bytes:
    """A cubin for the PTX's own target. UnsupportedError names what the back end lacks."""

    def make() -> bytes:
        from lanewise.sass.backend import ptxas
        from lanewise.sass.backend.target import Options

        return ptxas.compile_text(ptx, "<ptx>", None, Options()).image

    key = cache.key(cache.fingerprint("binary", "ptx", "ssa", "sass"), ptx)
    return cache.remember("cubins", key, make)
