"""Compiled kernels, from the disk cache where possible. A hit imports no compiler."""

from __future__ import annotations

import marshal
import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from lanewise import cache
from lanewise.cpu import blocks, runtime, target
from lanewise.cpu.abi import TOP_SCALE, Kernel, Variant
from lanewise.native import exiting, host, loader, modules
from lanewise.ssa.settings import is_dumping, is_exact

if TYPE_CHECKING:
    from lanewise.ptx.syntax import Module

_compiling = threading.Lock()
_loaded: dict[str, Kernel] = {}  # code is never unmapped, so a module loaded again shares it


def remembered(kind: str, key: str, build: Callable[[], bytes]) -> bytes:
    """Whoever asks to see the compiler's stages gets them all afresh."""
    return build() if is_dumping() else cache.remember(kind, key, build)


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
        from lanewise.ssa.pipeline import without_collection

        with _compiling, exiting.delaying_exit(), without_collection():
            from lanewise.cpu import compiler

            module = parse()
            lowered = compiler.lower(module, module.functions[name], variant, isa)
            images = compiler.assemble(lowered, isa)
        return marshal.dumps((images, *lowered.facts[1:]))

    tools = cache.fingerprint("ptx", "ssa", "cpu", "native")
    settings = repr((variant._replace(scale=0), is_exact())), os.environ.get("LANEWISE_WIDTH", "")
    stem = cache.key(ptx_text, name, *settings, isa.name, host.identity(), tools)
    # Code that an earlier run has earned serves this one from its start.
    higher = () if is_dumping() else range(TOP_SCALE, variant.scale, -1)
    earned = (scale for scale in higher if cache.holds("kernels", f"{stem}{scale}"))
    variant = variant._replace(scale=next(earned, variant.scale))
    key = f"{stem}{variant.scale}"
    if key in _loaded:
        return _loaded[key]
    images, *facts = marshal.loads(remembered("kernels", key, build))
    outside = modules.addresses(runtime.__name__) | modules.addresses(blocks.__name__)
    outside |= routines or {}
    for image in images:
        outside |= loader.load(image, outside)
    return _loaded.setdefault(key, Kernel(outside["entry"], *facts))
