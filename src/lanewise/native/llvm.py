"""LLVM IR text to machine code. The only module that imports llvmlite, which is slow to load."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from llvmlite import binding

from lanewise.native.linker import link
from lanewise.native.loader import Image

# Receives llvmlite's ModulePassManager, and adds passes to it.
Passes = Callable[[Any], None]

_lock = threading.Lock()  # target machines are shared, and not safe for two threads at once


class Target(NamedTuple):
    """The default runs on every CPU of this architecture."""

    cpu: str = ""
    features: str = ""  # as LLVM spells them: "+avx2,-avx512f"
    level: int = 2  # the code generator's effort, 0 to 3


@cache
def host_target(level: int = 2) -> Target:
    return Target(binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten(), level)


def compile_object(ir: str, target: Target, passes: Passes | None = None) -> bytes:
    """A position-independent ELF object. With no `passes`, LLVM's pipeline for the level runs."""
    with _lock:
        return bytes(_machine(target).emit_object(_optimise(ir, target, passes)))


def compile_image(ir: str, target: Target, passes: Passes | None = None) -> Image:
    return link(compile_object(ir, target, passes))


def assembly(ir: str, target: Target, passes: Passes | None = None) -> str:
    with _lock:
        return str(_machine(target).emit_assembly(_optimise(ir, target, passes)))


def optimised_ir(ir: str, target: Target, passes: Passes | None = None) -> str:
    with _lock:
        return str(_optimise(ir, target, passes))


@cache
def _machine(target: Target) -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    binding.initialize_native_asmparser()
    return binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        cpu=target.cpu, features=target.features, opt=target.level, reloc="pic", codemodel="small"
    )


def _optimise(ir: str, target: Target, passes: Passes | None) -> Any:
    machine = _machine(target)
    # The layout must be known while parsing, which is when default alignments are filled in.
    preamble = f'target datalayout = "{machine.target_data}" target triple = "{machine.triple}" '
    module = binding.parse_assembly(preamble + ir, binding.create_context())
    module.verify()
    tuning = binding.create_pipeline_tuning_options(speed_level=target.level)
    builder = binding.create_pass_builder(machine, tuning)
    if passes is None:
        manager = builder.getModulePassManager()
    else:
        manager = binding.create_new_module_pass_manager()
        passes(manager)
    manager.run(module, builder)
    # llvmlite would keep the passes, and all that they have gathered, for good.
    binding.newpassmanagers.NewPassManager._dispose(manager)
    manager.detach()
    return module
