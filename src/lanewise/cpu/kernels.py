"""Compiled kernels, from the disk cache where possible. A hit imports no compiler."""

from __future__ import annotations

import marshal
import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from lanewise import cache
from lanewise.cpu import blocks, runtime, target
from lanewise.cpu.abi import Kernel, Variant
from lanewise.native import host, loader, modules
from lanewise.ssa.settings import is_exact

if TYPE_CHECKING:
    from lanewise.ptx.syntax import Module

_compiling = threading.Lock()
_loaded: dict[str, Kernel] = {}  # code is never unmapped, so a module loaded again shares it


def load(
    ptx_text: bytes,
    name: str,
    variant: Variant,
    parse: Callable[[], Module],
    routines: dict[str, int] | None = None,
) -> Kernel:
    """`routines` are the native functions that the variant's probes call."""
    isa = target.chosen()

    def build() -> bytes:
        from lanewise.cpu import compiler
        from lanewise.ssa.pipeline import without_collection

        with _compiling, without_collection():
            module = parse()
            lowered = compiler.lower(module, module.functions[name], variant, isa)
            images = compiler.assemble(lowered, isa)
        return marshal.dumps((images, lowered.symbols, lowered.sites, lowered.cost, lowered.spots))

    tools = cache.fingerprint("ptx", "ssa", "cpu", "native")
    key = cache.key(
        ptx_text,
        name,
        repr((variant, is_exact())),
        isa.name,
        os.environ.get("LANEWISE_WIDTH", ""),
        host.identity(),
        tools,
    )
    if key in _loaded:
        return _loaded[key]
    stored = build() if os.environ.get("LANEWISE_DUMP") else cache.remember("kernels", key, build)
    images, *facts = marshal.loads(stored)
    outside = modules.addresses(runtime.__name__) | modules.addresses(blocks.__name__)
    outside |= routines or {}
    for image in images:
        outside |= loader.load(image, outside)
    return _loaded.setdefault(key, Kernel(outside["entry"], *facts))
