"""Which static `__constant__` variables the host may write, as it may under nvcc.

clang's IR calls every one a constant, and LLVM would fold its first value into the code. Whether it
was declared `const` shows only in a pass with `KEEP_CONSTS`, which is too slow for every file.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from lanewise.compiler import llvm_text
from lanewise.compiler.llvm_text import NAME

KEEP_CONSTS = "-fkeep-static-consts"
_MARK = '"lanewise.constant\\00"'  # from host_defines.h; clang puts constexpr variables there too
_STATIC = re.compile(rf"\n({NAME}) = internal addrspace\(4\) constant( .*)")
_UNSET = re.compile(r" (zeroinitializer|null|0|0\.0+e\+00), align")


def made_writable(ir: str, with_consts_kept: Callable[[], str]) -> str:
    if _MARK not in ir:
        return ir
    marked = _listed(ir, "@llvm.global.annotations")
    statics = {name: rest for name, rest in _STATIC.findall(ir) if name in marked}
    writable = {name for name, rest in statics.items() if _UNSET.search(rest)}
    if in_doubt := statics.keys() - writable:
        writable |= in_doubt - _listed(with_consts_kept(), "@llvm.compiler.used")

    def edited(variable: re.Match[str]) -> str:
        changed = f"\n{variable[1]} = internal addrspace(4) externally_initialized global"
        return changed + variable[2] if variable[1] in writable else variable[0]

    return _STATIC.sub(edited, ir)


def _listed(ir: str, table: str) -> set[str]:
    return set(re.findall(NAME, llvm_text.definition(ir, table)))
