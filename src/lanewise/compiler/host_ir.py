"""Edit the host pass's LLVM IR: how and when it registers its device code."""

from __future__ import annotations

import re

from lanewise.compiler import llvm_text
from lanewise.compiler.llvm_text import NAME

# Before any C++ initialiser (65535), since one may launch a kernel.
_REGISTRATION_PRIORITY = 65534

# A __managed__ variable is {its address, its module}. The runtime fills in the address.
_MANAGED_ACCESS = """
define internal ptr @lanewise.managed(ptr %variable) {
  %known = load atomic ptr, ptr %variable acquire, align 8
  %missing = icmp eq ptr %known, null
  br i1 %missing, label %load, label %done
load:
  %field = getelementptr ptr, ptr %variable, i64 1
  %module = load ptr, ptr %field
  call i8 @__cudaInitModule(ptr %module)
  br label %done
done:
  %address = load ptr, ptr %variable
  ret ptr %address
}
declare i8 @__cudaInitModule(ptr)
"""


def registrar(unit: str) -> str:
    """The function by which a relocatable object registers its kernels and variables."""
    return f"__lanewise_register_{unit}"


def device_link_symbol(unit: str) -> str:
    """What the device link defines. If that step is missing, the host linker quotes this name."""
    return f"missing_device_link__use_dlink_or_CUDA_SEPARABLE_COMPILATION__{unit}"


def edit(ir: str, unit: str | None) -> str:
    """`unit` identifies the file if its device code is relocatable."""
    constructor = "ptr @__cuda_module_ctor,"
    ir = ir.replace(f"i32 65535, {constructor}", f"i32 {_REGISTRATION_PRIORITY}, {constructor}")
    # The fatbin will replace these bytes, so AddressSanitizer must not fence them in.
    ir = re.sub(r'(, section "(?:\.nv_fatbin|__nv_relfatbin)")', r"\1, no_sanitize_address", ir)
    ir = _without_idle_openmp(_with_managed_variables(ir))
    return _with_linked_registration(ir, unit) if unit else ir


def _without_idle_openmp(ir: str) -> str:
    """A file with no OpenMP construct links without libgomp, whatever it was compiled with."""
    if "@__kmpc_" not in ir or re.search(r"^ .*@__kmpc_", ir, re.MULTILINE):
        return ir
    return re.sub(r"(?m)^define .*@(__kmpc_|_ZN11__lw_openmp).*\n(.*\n)*?}\n", "", ir)


def _with_managed_variables(ir: str) -> str:
    variables = llvm_text.managed_variables(ir)
    if not variables:
        return ir
    for variable in variables:
        name = variable["name"]
        head = re.sub(r"thread_local(\(\w+\))? ", "", variable["head"])
        value = "" if head.startswith("extern") else " zeroinitializer"
        ir = ir.replace(variable[0], f"{name} = {head}global [2 x ptr]{value}, align 8")
        spelt = re.escape(name)
        use = rf"@llvm\.threadlocal\.address\.p0\(ptr (?:align \d+ )?{spelt}\)"
        ir = re.sub(use, f"@lanewise.managed(ptr {name})", ir)
        ir = re.sub(
            rf"call void @__cudaRegisterVar(\((ptr %[\w.]+), ptr {spelt},)",
            rf"store \2, ptr getelementptr (ptr, ptr {name}, i64 1)\n"
            r"  call void @__cudaRegisterManagedVar\1",
            ir,
        )
    if "declare void @__cudaRegisterManagedVar(" not in ir:
        ir += "declare void @__cudaRegisterManagedVar(ptr, ptr, ptr, ptr, i32, i64, i32, i32)\n"
    return ir + _MANAGED_ACCESS


def _with_linked_registration(ir: str, unit: str) -> str:
    """Call the device link's object, which calls back every file's registrar."""
    call = rf"call void @__cudaRegisterLinkedBinary\w+\(ptr ({NAME}),.*"
    match = re.search(call, ir)
    if not match or match[1] != "@__cuda_register_globals":
        return re.sub(call, "", ir)  # only device functions: nothing for the host to register
    ir = ir.replace(match[0], f"call void @{device_link_symbol(unit)}()")
    return (
        f"{ir}\ndeclare void @{device_link_symbol(unit)}()\n"
        f"@{registrar(unit)} = hidden alias void (ptr), ptr @__cuda_register_globals\n"
    )
