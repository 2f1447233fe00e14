"""Gives special registers, symbols and parameters their places on the card."""

from __future__ import annotations

from math import prod

from lanewise.ptx import layout, syntax
from lanewise.sass.backend.frame import promote_frame
from lanewise.sass.backend.native import SHARED_BASE, STACK_POINTER, bank, machine, system_register
from lanewise.sass.backend.overlay.clusters import MAP
from lanewise.sass.backend.overlay.memory import CLUSTER
from lanewise.sass.backend.predicate import unguarded
from lanewise.sass.backend.target import (
    ADDRESS_BANK,
    FRAME_ALIGN,
    IN_CLUSTER,
    RESERVED_SHARED,
    Refusal,
    Target,
)
from lanewise.ssa.build import emit, eq, fit_words, pack, resize, udiv, ult, unpack, urem
from lanewise.ssa.builder import expand
from lanewise.ssa.graph import sort_blocks
from lanewise.ssa.inputs import local_frame, supply_inputs
from lanewise.ssa.ir import Function, Value, constant
from lanewise.ssa.spaces import ACCESSES, resolve_spaces

_BOUND_OPERATIONS = ("to_generic", "from_generic", "in_space", "call")
_MAY_LOAD = ("load", "guarded")
_BLOCK_LIMITS = {"x": 1024, "y": 1024, "z": 64}
_GRID_LIMITS = {"x": 2**31 - 1, "y": 65535, "z": 65535}
_BANK_BYTES = 1 << 16
_OPERAND_REACH = 1 << 15  # into a bank
_MOST_WARPS = 64
# What the driver's own functions may use below the stack pointer.
SYSTEM_STACK = 1024


class Addresses:
    """Constant bank 4: a slot for each global variable and system function that a module uses."""

    def __init__(self) -> None:
        self.slots: dict[str, int] = {}

    def of(self, name: str) -> Value:
        return bank(ADDRESS_BANK, self.slots.setdefault(name, 8 * len(self.slots)), 64)


class Binding:
    def __init__(
        self, module: syntax.Module, kernel: syntax.Function, target: Target, addresses: Addresses
    ) -> None:
        self.module, self.kernel, self.addresses = module, kernel, addresses
        self.parameters = layout.parameter_layout(kernel)
        self.padding = -target.parameters % self.parameters.align  # to align them in the bank
        self.target = target.padded(self.padding)
        self.uses_reserved_shared = False
        self.shared = layout.shared_layout(module, kernel)
        self.frame = layout.place(())
        self.has_stack = False  # for recursion and `alloca`
        self.system_calls: list[str] = []
        self._names = {item: name for name, item in layout.global_variables(module).items()}
        self._constants = layout.constant_layout(module).offsets

    @property
    def most_threads(self) -> int | None:
        shape = self.kernel.directives.get("reqntid") or self.kernel.directives.get("maxntid")
        return prod(shape) if shape else None

    def bind_inputs(self, function: Function) -> None:
        self.frame = local_frame(function)
        called = (value.attr.name for value in function.values() if value.op == "call")
        self.system_calls = list(dict.fromkeys(called))
        supply_inputs(function, self._special, self._symbol)

    def promote_frame(self, function: Function) -> None:
        if not self.has_stack and promote_frame(function, self.frame.size):
            self.frame = layout.place(())

    def _special(self, name: str) -> Value:
        base, _, axis = name.partition(".")
        threads = self.most_threads or 1024
        if axis == "w":
            return constant(0, 32)
        if base in ("tid", "ctaid"):
            extent = min(_BLOCK_LIMITS[axis], threads) if base == "tid" else _GRID_LIMITS[axis]
            return system_register(name.upper(), extent - 1)
        if name.startswith("reserved_smem") and name in self.target.registers:
            self.uses_reserved_shared = True
            return SHARED_BASE + bank(0, self.target.registers[name])
        if name in self.target.registers:
            ceiling = {"ntid": _BLOCK_LIMITS, "nctaid": _GRID_LIMITS}.get(base, {}).get(axis)
            return bank(0, self.target.registers[name], 64 if name == "gridid" else 32, ceiling)
        if base in ("clusterid", "nclusterid", "cluster_ctaid"):
            blocks = self._special(f"{'nctaid' if base == 'nclusterid' else 'ctaid'}.{axis}")
            size = self._special(f"cluster_nctaid.{axis}")
            return urem(blocks, size) if base == "cluster_ctaid" else udiv(blocks, size)
        match name:
            case "cluster_ctarank":
                return SHARED_BASE >> 24
            case "is_explicit_cluster":
                return resize(eq(bank(0, IN_CLUSTER), 1), 32)
            case "laneid":
                return system_register("LANEID", 31)
            case "warpid":
                return system_register("VIRTID") >> 8 & 0x7F
            case "nwarpid" if self.target.is_hopper:
                return system_register("VIRTCFG") >> 8 & 0xFF
            case "nwarpid":
                return constant(_MOST_WARPS, 32)
            case "smid":
                return system_register("VIRTUALSMID")
            case "total_smem_size":
                return system_register("SMEMSZ") - bank(0, RESERVED_SHARED)
            case "stack_start":
                self.has_stack = True
                return system_register("LMEMHIOFF") + (FRAME_ALIGN - 1) & -FRAME_ALIGN
            case "stack_end":
                return STACK_POINTER - SYSTEM_STACK * bool(self.system_calls)
        raise Refusal(None, f"`%{name}`")

    def _symbol(self, target: syntax.Variable | syntax.Function) -> Value:
        if isinstance(target, syntax.Function):
            if target.is_kernel:
                raise Refusal(None, f"the address of the kernel `{target.name}`")
            return constant(layout.function_address(self.module, target), 64)
        if target in self.frame.offsets:
            return STACK_POINTER + self.frame.offsets[target]
        if target in self.shared.offsets:
            start = constant(self.target.shared_start + self.shared.offsets[target], 32)
            return SHARED_BASE + start if self.target.is_hopper else start
        if target in self._constants:
            return constant(self._constants[target], 64)
        if target not in self._names or target.linkage == "extern":
            raise Refusal(None, f"the address of `{target.name}`")
        return self.addresses.of(self._names[target])

    def bind_spaces(self, function: Function) -> None:
        """Only generic accesses reach another block, and only `mapa` gives its addresses."""
        is_remote = any(value.op == "machine" and value.attr == MAP for value in function.values())
        tagged = {v for v in function.values() if v.op in ACCESSES and v.attr.space == CLUSTER}

        def lower(value: Value) -> None:
            if value in tagged and is_remote:
                value.args[0] = self._convert("shared", value.args[0], to_generic=True)
            if value in tagged:
                value.attr = value.attr._replace(space="generic" if is_remote else "shared")

        if tagged:
            expand(function, lower)
        if not is_remote:
            resolve_spaces(function, left_generic=("load", "store"))

    def bind_operations(self, function: Function) -> None:
        """Lowers address conversions, and calls to the driver."""
        split: dict[Value, list[Value]] = {}
        widths: dict[Value, dict[int, int]] = {}
        for value in function.values():
            if value.op == "part":
                widths.setdefault(value.args[0], {})[value.attr] = value.bits

        def lower(value: Value) -> Value | None:
            if value.op in ("to_generic", "from_generic"):
                return self._convert(value.attr, value.args[0], value.op == "to_generic")
            if value.op == "in_space":
                return self._in_space(value.attr, value.args[0])
            if value.op == "part" and value.args[0] in split:
                return split[value.args[0]][int(value.attr)]
            if value.op == "call":
                parts = widths.get(value, {})
                wanted = [parts.get(index, 32) for index in range(max(parts, default=-1) + 1)]
                split[value] = fit_words([self._call(value.attr, value.args)], wanted)
                return value
            return None

        if function.has(_BOUND_OPERATIONS):
            expand(function, lower)
        for block in function.blocks:
            for index, value in enumerate(block.body):
                if value.op == "call" and value.attr == "__assertfail":  # it never returns
                    del block.body[index + 1 :]
                    for successor in block.successors:
                        successor.forget(block)
                    block.successors, block.condition = [], None
        sort_blocks(function)

    def _call(self, callee: syntax.Function, words: list[Value]) -> Value:
        """Arguments go in registers from R4 on, wide ones in even pairs."""
        given = iter([piece for word in words for piece in unpack(word, 32)])
        registers: list[Value] = []
        for parameter in callee.parameters:
            count = -(-layout.size_in_bits(parameter) // 32)
            registers += [constant(0, 32)] * (-len(registers) % count)
            registers += [next(given) for _ in range(count)]
        return emit("call", 64, self.addresses.of(callee.name), *registers, attr=callee.name)

    def bind_constants(self, function: Function) -> None:
        """A constant at a known address needs no load: it can be an operand."""
        fixed = [v for v in function.values() if v.op in _MAY_LOAD and v.args[0].op == "const"]
        known = [value for value in fixed if unguarded(value)[0] == "load"]
        split: dict[Value, list[Value]] = {load: [] for load in known}

        def lower(value: Value) -> Value | None:
            if value.op == "part" and split.get(value.args[0]):
                return split[value.args[0]][int(value.attr)]
            if value in split and (elements := self._constant_elements(value)):
                split[value] = elements
                return elements[0] if value.bits else value
            return None

        if known:
            expand(function, lower)

    def _constant_elements(self, load: Value) -> list[Value]:
        access, start = unguarded(load)[1], load.args[0].known
        if access.space not in ("param", "const") or start is None:
            return []
        number, first = self.target.start_of(access.space)
        if start % access.size or first + start + access.size > _OPERAND_REACH:
            return []
        places = range(first + start, first + start + access.size, access.bits // 8)
        if access.bits >= 32:
            return [bank(number, at, access.bits) for at in places]
        return [resize(bank(number, at & -4) >> at % 4 * 8, access.bits) for at in places]

    def _convert(self, space: str, address: Value, to_generic: bool) -> Value:
        if space == "global":
            return address
        if space in self.target.windows:
            window = bank(0, self.target.windows[space], 64)
            window += self.target.parameter_window * (space == "param")
            return address + window if to_generic else address - window
        if not to_generic:
            return resize(resize(address, 32), 64)
        return pack([resize(address, 32), system_register("SWINHI")])

    def _in_space(self, space: str, address: Value) -> Value:
        if space in ("const", "param"):
            return ult(self._convert(space, address, to_generic=False), _BANK_BYTES)
        if space == CLUSTER:
            return eq(unpack(address, 32)[1], system_register("SWINHI"))
        inside = machine(f"QSPC.E.{space[0].upper()} {{d}}, RZ, [{{r}}]", 1, address)
        return inside & ~self._in_space("const", address) if space == "global" else inside
