"""Edit the device pass's LLVM IR, to honour what nvcc does and clang drops."""

from __future__ import annotations

import re
from functools import partial
from typing import NamedTuple

from lanewise.compiler import alignment, llvm_text
from lanewise.compiler.llvm_text import NAME

_DEFINITION = re.compile(rf"\ndefine (?P<head>[^@\n]*)(?P<name>{NAME})(?P<rest>\(.*) \{{(?=\n)")
_LINKAGE = re.compile(r"^(?:(?:weak|weak_odr|linkonce_odr|dso_local|hidden|protected) )*")
_ANNOTATION = re.compile(
    rf"\{{ ptr ({NAME}), ptr ({NAME}), ptr {NAME}, i32 \d+, ptr ({NAME}|null) "
)
_USED_BY_HOST = "@__clang_gpu_used_external"
_STATIC = re.compile(
    r"\n(@_Z[LN]\w+) = internal (addrspace\([14]\)) "
    r"(?:externally_initialized )?(global|constant)(.*)"
)
_ALIGNED_COPY = re.compile(
    r"call void @llvm\.memcpy\.p0\.p0\.i64\(ptr align 16 (%[\w.]+), ptr align 16 (%[\w.]+), "
    r"i64 16, i1 false\)(, !dbg !\d+)?.*"
)
_PURE_VIRTUAL = """
define linkonce_odr void @__cxa_\\1_virtual() {
  call void @llvm.trap()
  unreachable
}"""


class Edited(NamedTuple):
    ir: str
    managed: list[str]  # the variables that the PTX must mark
    hidden: list[str]  # functions that other files could have called under -rdc


def edit(ir: str, whole_program: bool, is_relocatable: bool, max_registers: str) -> Edited:
    attributes = _kernel_attributes(ir)
    bounded = set(re.findall(r'\nattributes (#\d+) = .*"nvvm\.maxntid"', ir))
    hidden = []

    def edit_definition(match: re.Match[str]) -> str:
        head, name, rest = match.groups()
        if "ptx_kernel " in head:
            group = re.findall(r" (#\d+)", rest)[-1]
            own = attributes.get(name, {})
            if max_registers and group not in bounded:
                own = {"nvvm.maxnreg": max_registers} | own
            added = "".join(f' "{key}"="{value}"' for key, value in own.items())
            rest = f" {group}{added}".join(rest.rsplit(f" {group}", 1))
        elif whole_program and not head.startswith(("internal ", "private ", "available_")):
            if not head.startswith(("weak", "linkonce")):
                hidden.append(name[1:])
            head = _LINKAGE.sub("internal ", head)  # so that it is inlined, or dropped
        return f"\ndefine {head}{name}{rest} {{"

    ir = _DEFINITION.sub(edit_definition, ir)
    ir = re.sub(r"\ndeclare .*@__cxa_(pure|deleted)_virtual\(.*", _PURE_VIRTUAL, ir)
    ir = _without_bookkeeping(_with_static_names_repaired(ir))
    ir = alignment.as_under_nvcc(ir, is_relocatable)
    ir = _with_vector_copies(ir if is_relocatable else _with_statics_exposed(ir))
    managed = [match["name"][1:] for match in llvm_text.managed_variables(ir)]
    return Edited(ir.replace(llvm_text.MANAGED, ""), managed, hidden)


def _kernel_attributes(ir: str) -> dict[str, dict[str, str]]:
    """From the annotations that __cluster_dims__ and __maxnreg__ stand for."""
    initialiser = partial(llvm_text.definition, ir)
    attributes: dict[str, dict[str, str]] = {}
    for kernel, label, arguments in _ANNOTATION.findall(initialiser("@llvm.global.annotations")):
        numbers = re.findall(r"\bi\d+ (\d+)", initialiser(arguments))
        own = attributes.setdefault(kernel, {})
        if '"lanewise.maxnreg\\00"' in initialiser(label):
            own["nvvm.maxnreg"] = numbers[0]
        elif '"lanewise.cluster_dims\\00"' in initialiser(label):
            # Zeros mean that the launch must give the size.
            own["nvvm.cluster_dim"] = ",".join([*numbers, "1", "1"][:3] if numbers else "000")
    return attributes


def _with_static_names_repaired(ir: str) -> str:
    """Under -rdc, clang 22 may define NAME__static__HASH and yet refer to an extern NAME."""
    for unique, name in re.findall(r"\n((@[\w$.]+)__static__\w+) = ", ir):
        if f"\n{name} = external " in ir:
            ir = re.sub(rf"{re.escape(name)}(?![\w$.])", unique, llvm_text.without_global(ir, name))
    return ir


def _with_statics_exposed(ir: str) -> str:
    """The driver API may change a static variable, and knows a top-level one by its plain name."""
    plain = {}

    def exposed(variable: re.Match[str]) -> str:
        name, space, kind, rest = variable.groups()
        at_top = re.fullmatch(r"@_ZL(\d+)(\w+)", name)
        if at_top and len(at_top[2]) == int(at_top[1]) and not re.search(rf"@{at_top[2]}[ (]", ir):
            plain[name] = f"@{at_top[2]}"
        if kind == "constant":
            return variable[0]
        return f"\n{name} = {space} externally_initialized global{rest}"

    ir = _STATIC.sub(exposed, ir)
    return re.sub(r"@_ZL[\w$.]+", lambda name: plain.get(name[0], name[0]), ir) if plain else ir


def _with_vector_copies(ir: str) -> str:
    """LLVM would copy a float4 in two halves, and so ask for each sector twice."""

    def as_vector(copy: re.Match[str]) -> str:
        to, source, place = copy.groups("")
        name = f"%copied.{copy.start()}"
        load = f"{name} = load <4 x i32>, ptr {source}, align 16{place}"
        return f"{load}\n  store <4 x i32> {name}, ptr {to}, align 16{place}"

    return _ALIGNED_COPY.sub(as_vector, ir)


def _without_bookkeeping(ir: str) -> str:
    """These tables would otherwise end up in the PTX, or keep dead functions alive."""
    ir = llvm_text.without_global(ir, "@llvm.global.annotations")
    ir = llvm_text.without_global(ir, _USED_BY_HOST)
    kept = re.search(r"\n@llvm\.compiler\.used = appending global \[(\d+)( x ptr\] .*)", ir)
    if not kept or _USED_BY_HOST not in kept[2]:
        return ir
    others = re.sub(rf"(, )?ptr {_USED_BY_HOST}", "", kept[2]).replace("[, ", "[")
    shorter = f"\n@llvm.compiler.used = appending global [{int(kept[1]) - 1}{others}"
    return ir.replace(kept[0], shorter if kept[1] != "1" else "")
