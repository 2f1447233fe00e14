"""The vector instruction set that kernels are compiled for. `LANEWISE_ISA` can lower it."""

from __future__ import annotations

import os
from typing import NamedTuple

from lanewise.errors import LanewiseError
from lanewise.native import host


class InstructionSet(NamedTuple):
    name: str
    needs: frozenset[str]  # as Linux names CPU features
    vector_bits: int
    registers: int
    has_mask_registers: bool = False
    disabled: str = ""  # LLVM's names of the features that would go beyond it


_AVX512 = frozenset(("avx512f", "avx512bw", "avx512dq", "avx512vl", "fma", "f16c"))
INSTRUCTION_SETS = (
    InstructionSet("avx512", _AVX512, 512, 32, has_mask_registers=True),
    InstructionSet("avx2", frozenset(("avx2", "fma", "f16c")), 256, 16, disabled="avx512f"),
    InstructionSet("baseline", frozenset(), 128, 16, disabled="avx"),
)


def chosen() -> InstructionSet:
    usable = [item for item in INSTRUCTION_SETS if item.needs <= host.features()]
    name = os.environ.get("LANEWISE_ISA") or usable[0].name
    for item in usable:
        if item.name == name:
            return item
    choices = ", ".join(item.name for item in usable)
    raise LanewiseError(f"LANEWISE_ISA is `{name}`, but this CPU runs only: {choices}")


def has_slow_vector_memory(isa: InstructionSet) -> bool:
    """Before AVX-512, AMD's masked stores and gathers are microcoded."""
    return not isa.has_mask_registers and "sse4a" in host.features()
