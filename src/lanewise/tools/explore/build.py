"""From a command line to a `Build`: each kernel with its three listings, linked."""

from __future__ import annotations

import math
import os
import re
import shlex
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from lanewise.binary import attributes, lines
from lanewise.binary.cubin import Cubin, Function
from lanewise.compiler.targets import Target
from lanewise.errors import LanewiseError, UnsupportedError
from lanewise.ptx import layout, syntax
from lanewise.ptx.linker import link
from lanewise.ptx.targets import capability
from lanewise.sass.backend.module import Trace, compile_module
from lanewise.sass.backend.target import nearest_target
from lanewise.ssa.pipeline import without_collection
from lanewise.tools.explore import names
from lanewise.tools.explore.inputs import Loader, Unit
from lanewise.tools.explore.listings import links, sass
from lanewise.tools.explore.listings.ptx import PtxListing
from lanewise.tools.explore.listings.ptx_text import PtxText
from lanewise.tools.explore.listings.source import Sources
from lanewise.tools.explore.model import Build, Kernel, Listing, Spot

_NO_PTX = "This file holds only machine code."
_ONLY_KERNELS = "Machine code is made for kernels. Call this function from one to see it."
_LOOSE = "This is the binary's own machine code. It links to the PTX through source lines only."


class Compiled(NamedTuple):
    cubin: Cubin
    spills: dict[str, int]
    trace: Trace


def build(
    words: list[str],
    wanted: Sequence[str] = (),
    files_read: set[str] | None = None,
    shown_as: dict[str, str] | None = None,
) -> Build:
    """`words` are files and the options of `cc`. `wanted` names kernels; by default it is all."""
    shown_as, seen = shown_as or {}, []

    def is_wanted(symbol: str) -> bool:
        seen.append(symbol)
        return not wanted or any(names.is_called(symbol, name) for name in wanted)

    with tempfile.TemporaryDirectory(prefix="lanewise-") as scratch, without_collection():
        loader = Loader(words, scratch, set() if files_read is None else files_read)
        kernels = [kernel for unit in loader.units() for kernel in _kernels(unit, is_wanted)]
        sources = Sources(shown_as)
        for kernel in kernels:
            kernel.source = sources.listing(kernel)
    for name in wanted:
        if not any(names.is_called(kernel.symbol, name) for kernel in kernels):
            listed = ", ".join(f"`{x}`" for x in dict.fromkeys(map(names.bare, seen))) or "none"
            raise LanewiseError(f"there is no kernel named `{name}`\nhint: there are {listed}")
    if not kernels:
        raise LanewiseError(
            f"{', '.join(loader.paths)}: there is no kernel and no device function to show\n"
            "hint: a template or an inline function makes code only where it is used"
        )
    kernels.sort(key=lambda kernel: (not kernel.is_kernel, kernel.source.caption.startswith("<")))
    return Build(shlex.join(words), kernels, loader.warnings, shown_as)


def _kernels(unit: Unit, is_wanted: Callable[[str], bool]) -> Iterator[Kernel]:
    own = {f.name: f for f in unit.cubin.functions if is_wanted(f.name)} if unit.cubin else {}
    own_lines = lines.source_lines(unit.cubin) if unit.cubin else {}
    kernels = {}
    if unit.texts:
        texts = {str(key): PtxText(text, str(key)) for key, text in enumerate(unit.texts)}
        modules = [text.module for text in texts.values()]
        module = link(modules, path=unit.name) if len(modules) > 1 else modules[0]
        functions = [f for f in _outermost(module) if is_wanted(f.name)]
        compiled = _compile(unit, module, functions)
        for function in functions:
            kernel = kernels[function.name] = Kernel(
                function.name, function.is_kernel, unit.name, unit.offers
            )
            ptx = PtxListing(texts, module, function)
            _add_ptx(kernel, ptx, module, function)
            _add_compiled(kernel, ptx, compiled)
    for name, code in own.items():
        assert unit.cubin
        if name not in kernels:
            kernels[name] = Kernel(name, code.is_kernel, unit.name, unit.offers)
            kernels[name].ptx.absence = _NO_PTX
        kernel = kernels[name]
        words = b"".join((row.word or 0).to_bytes(16, "little") for row in kernel.sass.rows)
        if words != code.code:  # if they are the same, ours has the better links
            _add_sass(kernel, unit.cubin, code)
            kernel.sass.notes += [_LOOSE] * bool(kernel.ptx.rows)
            links.link_to_source(kernel.sass.rows, kernel.ptx.rows, own_lines.get(code.section, {}))
            for row, line in zip(kernel.sass.rows, unit.lines.get(name, ()), strict=False):
                row.origin = (Spot(os.path.abspath(unit.name), line),)
        kernel.sass.caption = unit.cubin.target
    return iter(kernels.values())


def _outermost(module: syntax.Module) -> list[syntax.Function]:
    """The kernels, and the functions that none of them calls."""
    defined = [function for function in module.functions.values() if function.is_defined]
    kernels = [function for function in defined if function.is_kernel]
    called = {function for kernel in kernels for function in layout.reachable(module, kernel)}
    return kernels + [function for function in defined if function not in called]


def _compile(unit: Unit, module: syntax.Module, functions: list[syntax.Function]) -> Compiled | str:
    """Or the reason why nothing can be."""
    card = unit.card or Target(capability(module.target), module.target.endswith("a"))
    for name in [
        name for name, f in module.functions.items() if f.is_kernel and f not in functions
    ]:
        del module.functions[name]
    trace, options = Trace({}, {}), unit.options._replace(records_lines=True)
    try:
        cubin, spills = compile_module(
            module, nearest_target(card.sm), card.specific, options, trace
        )
    except LanewiseError as error:
        return _reason(error)
    return Compiled(cubin, spills, trace)


def _reason(error: LanewiseError) -> str:
    text = str(error).rpartition("error: ")[2]
    line = re.match(r".*?:(\d+): error: ", str(error))
    return f"{text[0].upper()}{text[1:]}{f', on line {line[1]} of the PTX' if line else ''}."


def _add_ptx(
    kernel: Kernel, ptx: PtxListing, module: syntax.Module, function: syntax.Function
) -> None:
    kernel.ptx, resources = ptx.listing, kernel.resources
    shared = layout.shared_layout(module, function)
    resources.shared = shared.size
    resources.has_dynamic_shared = any(map(layout.is_dynamic, shared.offsets))
    variables = [item for f in layout.reachable(module, function) for item in f.variables]
    resources.local = sum(item.size for item in variables if item.space == "local")
    if shape := function.directives.get("reqntid") or function.directives.get("maxntid"):
        resources.most_threads = math.prod(shape)


def _add_compiled(kernel: Kernel, ptx: PtxListing, compiled: Compiled | str) -> None:
    if not kernel.is_kernel:
        kernel.sass.absence = _ONLY_KERNELS
    elif isinstance(compiled, str):
        kernel.sass.absence = compiled
    elif refusal := compiled.trace.refusals.get(kernel.symbol):
        kernel.sass.absence = _reason(refusal)
    else:
        cubin = compiled.cubin
        _add_sass(kernel, cubin, next(f for f in cubin.functions if f.name == kernel.symbol))
        links.link_to_ptx(kernel.sass.rows, ptx, compiled.trace.places.get(kernel.symbol, {}))
        kernel.sass.caption += " · by lanewise's back end"
        kernel.resources.spilled = compiled.spills[kernel.symbol]


def _add_sass(kernel: Kernel, cubin: Cubin, function: Function) -> None:
    resources = kernel.resources
    resources.registers, resources.spilled = function.registers or None, None
    resources.shared, resources.local = cubin.static_shared(function.name), function.frame
    for name in "MAX_THREADS", "REQNTID":
        for bound in attributes.find(function.attributes, name):
            resources.most_threads = math.prod(map(int, bound.values)) or None
    try:
        kernel.sass = Listing(sass.rows_of(cubin, function), cubin.target)
    except UnsupportedError as error:
        kernel.sass = Listing(absence=_reason(error))
