"""Where variables and functions lie. The device and the back ends all ask here, and so agree."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lanewise.ptx.syntax import (
    Address,
    Arguments,
    Function,
    Instruction,
    Label,
    Module,
    Operand,
    Register,
    Symbol,
    Variable,
    Vector,
)
from lanewise.ptx.types import BITS

_FUNCTION_STRIDE = 16  # C++ keeps a flag in the low bit of a pointer to a member function
_DYNAMIC_ALIGN = 16


class Layout(NamedTuple):
    offsets: dict[Variable, int]
    size: int
    align: int


def _aligned(offset: int, align: int) -> int:
    return -(-offset // align) * align


def place(variables: Iterable[Variable]) -> Layout:
    """One after another from 0, each at its alignment. `size` is the end of the last."""
    offsets: dict[Variable, int] = {}
    size, align = 0, 1
    for variable in variables:
        offsets[variable] = _aligned(size, variable.align)
        size, align = offsets[variable] + variable.size, max(align, variable.align)
    return Layout(offsets, size, align)


def parameter_layout(function: Function) -> Layout:
    return place(item for item in function.parameters if isinstance(item, Variable))


def constant_layout(module: Module) -> Layout:
    return place(item for item in global_variables(module).values() if item.space == "const")


def shared_layout(module: Module, kernel: Function) -> Layout:
    """The shared variables that a kernel can name. `size` is where dynamic memory starts."""
    functions = reachable(module, kernel)
    named = {item for function in functions for item in references(function)}
    declared = [*module.variables.values(), *(item for f in functions for item in f.variables)]
    shared = [item for item in declared if item.space == "shared" and item in named]
    dynamic = [item for item in shared if is_dynamic(item)]
    static = place(item for item in shared if not is_dynamic(item))
    if not dynamic:
        return static
    align = max(_DYNAMIC_ALIGN, *(item.align for item in dynamic))
    start = _aligned(static.size, align)
    return Layout(static.offsets | dict.fromkeys(dynamic, start), start, max(align, static.align))


def is_dynamic(variable: Variable) -> bool:
    """Whether it names the shared memory that a launch asks for."""
    return variable.space == "shared" and variable.linkage == "extern" and not variable.size


def global_variables(module: Module) -> dict[str, Variable]:
    """Every `.global` and `.const` variable; one inside a function is "function::name"."""
    spaces = ("global", "const")
    found = {name: item for name, item in module.variables.items() if item.space in spaces}
    # Lazy parsing never puts off a body that declares one.
    for function in module.functions.values():
        for index, item in enumerate(function.variables):
            if item.space in spaces:
                name = f"{function.name}::{item.name}"
                found[f"{name}::{index}" if name in found else name] = item
    return found


def function_address(module: Module, function: Function) -> int:
    """What a pointer to the function holds: small, distinct and never 0."""
    return (list(module.functions).index(function.name) + 1) * _FUNCTION_STRIDE


def reachable(module: Module, kernel: Function) -> list[Function]:
    """The kernel, then the functions that it may call, declared or defined, with their bodies.

    An indirect call may go to any `.func` whose address is taken in these or in an initialiser.
    """
    found, known = [kernel], {kernel}
    if all(instruction.opcode != "call" for instruction in instructions(kernel)):
        return found
    taken: list[Variable | Function] = []
    calls_indirectly = False
    for function in found:  # it grows as we go
        callees: list[Variable | Function] = []
        for instruction in instructions(function):
            named = list(_named(instruction.operands))
            if instruction.opcode != "call":
                taken += named
                continue
            callees += named
            if isinstance(instruction.operands[1], Register) and not calls_indirectly:
                calls_indirectly = True
                variables = global_variables(module).values()
                taken += [entry.target for item in variables for entry in item.relocations]
        if calls_indirectly:
            callees, taken = callees + taken, []
        for callee in callees:
            if isinstance(callee, Function) and not callee.is_kernel and callee not in known:
                known.add(callee)
                found.append(callee)
    return found


def instructions(function: Function) -> list[Instruction]:
    return [item for item in function.ensure_body() or () if isinstance(item, Instruction)]


def references(function: Function) -> Iterator[Variable | Function]:
    """Every variable and function that the body names, with repeats."""
    for instruction in instructions(function):
        yield from _named(instruction.operands)


def _named(operands: tuple[Operand, ...]) -> Iterator[Variable | Function]:
    for operand in operands:
        if type(operand) is Register:
            continue
        if isinstance(operand, Symbol):
            yield operand.target
        elif isinstance(operand, Address):
            if isinstance(operand.base, Variable):
                yield operand.base
            yield from _named(operand.rest)
        elif isinstance(operand, Vector | Arguments):
            yield from _named(operand.items)
        elif isinstance(operand, Label):
            yield from operand.callees


def size_in_bits(item: Variable | Register) -> int:
    return item.size * 8 if isinstance(item, Variable) else BITS[item.type] * item.vector


def signature(function: Function) -> tuple[bool, list[int], list[int]]:
    """What two declarations of a function must agree on."""
    results, parameters = function.results, function.parameters
    return function.is_kernel, [*map(size_in_bits, results)], [*map(size_in_bits, parameters)]
