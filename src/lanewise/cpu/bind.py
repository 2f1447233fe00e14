"""Binds a kernel to one block shape: special registers, symbols and parameters become numbers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from lanewise.cpu import abi
from lanewise.cpu.geometry import AS_ON_THE_CARD, WARP, Geometry
from lanewise.cpu.probes.records import Spot
from lanewise.errors import UnsupportedError
from lanewise.ptx import layout, syntax
from lanewise.ssa.build import emit, eq, fit_words, pack, resize, special, udiv, ult, urem
from lanewise.ssa.builder import Builder, expand
from lanewise.ssa.inputs import local_frame, supply_inputs
from lanewise.ssa.ir import Block, Function, Value, constant, given
from lanewise.ssa.operations import CLUSTER_STRIDE

_AXES = "xyz"
_FIXED = {
    "nwarpid": 64,
    "nsmid": abi.MULTIPROCESSORS,
    "reserved_smem_offset_end": abi.SHARED_START,
    "reserved_smem_offset_cap": abi.SHARED_START,
}
_ZERO_PREFIXES = ("pm", "envreg", "reserved_smem_offset", "current_graph_exec")
_WINDOWS = {"shared": abi.SHARED_WINDOW, "local": abi.LOCAL_WINDOW, "param": abi.PARAM_WINDOW}
_LOCAL_ALIGN = 16


def state(name: str, bits: int = 32, ceiling: int | None = None, low_zeros: int = 0) -> Value:
    """A field of the running block's `runtime.Context`."""
    return given("state", bits, name, ceiling, low_zeros)


def lane(geometry: Geometry) -> Value:
    return given("lane", 32, None, geometry.width - 1) if geometry.width > 1 else constant(0, 32)


def gang(geometry: Geometry) -> Value:
    return given("gang", 32, None, geometry.gangs - 1) if geometry.gangs > 1 else constant(0, 32)


class Binding:
    def __init__(
        self,
        module: syntax.Module,
        kernel: syntax.Function,
        variant: abi.Variant,
        shape: Geometry,
        symbols: list[str],
    ) -> None:
        self.module, self.geometry = module, shape
        self.symbols = symbols  # whose addresses the device supplies; it gains those used
        self.parameter_bytes = layout.parameter_layout(kernel).size
        self.shared = layout.shared_layout(module, kernel)
        self.local_bytes = 0
        self.has_stack = False
        self.tally_bytes = 0  # the size of its deferred atomic additions, if it has any
        self.spots: list[Spot] = []  # what its probes refer to
        across = abi.MOST_GRID_X if variant.is_vast else abi.MODEST_THREADS // variant.block[0]
        self._most_blocks = across, abi.MOST_GRID_YZ, abi.MOST_GRID_YZ
        self._explicit_cluster = variant.cluster is not None
        self._names = {item: name for name, item in layout.global_variables(module).items()}
        self._local_offsets: dict[syntax.Variable, int] = {}

    def least_bytes(self, space: str) -> int:
        """What a space is sure to hold; for constants and parameters, exactly what it holds."""
        return {
            "shared": abi.SHARED_START + self.shared.size,
            "private": self.local_bytes * self.geometry.gangs * self.geometry.width,
            "const": abi.CONSTANT_BANK_BYTES,
            "param": self.parameter_bytes,
        }.get(space, 0)

    def bind_inputs(self, function: Function) -> None:
        frame = local_frame(function)
        self._local_offsets = frame.offsets
        self.local_bytes = -(-frame.size // _LOCAL_ALIGN) * _LOCAL_ALIGN
        lanes = self.geometry.width * self.geometry.gangs * self.geometry.ranks
        if self.local_bytes > (most := abi.ARENA_BYTES // 2 // lanes):
            raise UnsupportedError(
                f"{self.module.path}: a thread of `{function.name}` needs {self.local_bytes} bytes "
                f"of local memory, and the limit is {most} for this block"
            )
        if self.geometry.order.padding:
            self._idle_padding(function)
        supply_inputs(function, self._special, self._symbol)

    def _idle_padding(self, function: Function) -> None:
        entry, axis = function.blocks[0], self.geometry.order.axes[0]
        function.blocks.insert(0, start := Block())
        with Builder(function, start):
            is_thread = ult(special(f"tid.{_AXES[axis]}"), self.geometry.block[axis])
        start.branch(is_thread, entry, function.new_block())

    def _special(self, name: str) -> Value:
        base, _, axis = name.partition(".")
        if axis:
            return self._vector(base, _AXES.index(axis)) if axis in _AXES else constant(0, 32)
        dynamic = state("dynamic_shared_bytes", ceiling=CLUSTER_STRIDE)
        self.has_stack |= name == "stack_start"
        derived: dict[str, Callable[[], Value | int]] = {
            "laneid": lambda: self._thread() & WARP - 1,
            "warpid": lambda: udiv(self._thread(), WARP),
            "smid": lambda: urem(self._block_number(), abi.MULTIPROCESSORS),
            "gridid": partial(state, "grid_id", 64),
            "envreg1": lambda: state("environment", 64) >> 32,
            "envreg2": partial(state, "environment", 64),
            "dynamic_smem_size": lambda: dynamic,
            "total_smem_size": lambda: dynamic + self.shared.size + 127 & -128,
            "aggr_smem_size": lambda: dynamic + self.shared.size + abi.SHARED_START + 127 & -128,
            "cluster_ctarank": self._rank,
            "cluster_nctarank": lambda: self.geometry.ranks,
            "is_explicit_cluster": lambda: int(self._explicit_cluster),
            "stack_start": lambda: self.local_bytes,
            "stack_end": partial(state, "local_bytes"),
        }
        value = derived[name]() if name in derived else _FIXED.get(name)
        if value is None and not name.startswith(_ZERO_PREFIXES):
            raise UnsupportedError(f"{self.module.path}: the virtual device lacks `%{name}`")
        return value if isinstance(value, Value) else constant(value or 0, 32)

    def _vector(self, name: str, axis: int) -> Value:
        block, cluster = self.geometry.block, self.geometry.cluster
        if name == "tid":
            extents, order = self.geometry.extents, self.geometry.order
            return _coordinate(self._place(), extents, order.axes.index(axis))
        if name == "cluster_ctaid":
            return _coordinate(self._rank(), cluster, axis)
        if name in ("ntid", "cluster_nctaid"):
            return constant((block if name == "ntid" else cluster)[axis], 32)
        if name in ("ctaid", "clusterid"):
            value = state(f"block_{_AXES[axis]}", ceiling=self._most_blocks[axis] - 1)
        else:
            value = state(f"grid_{_AXES[axis]}", ceiling=self._most_blocks[axis])
        return udiv(value, cluster[axis]) if "cluster" in name else value

    def _thread(self) -> Value:
        if self.geometry.order == AS_ON_THE_CARD:
            return self._place()
        (across, down, _), (x, y, z) = (
            self.geometry.block,
            (self._vector("tid", n) for n in range(3)),
        )
        return (z * down + y) * across + x

    def _place(self) -> Value:
        return gang(self.geometry) * self.geometry.width + lane(self.geometry)

    def _rank(self) -> Value:
        ranks = self.geometry.ranks
        return state("rank", ceiling=ranks - 1) if ranks > 1 else constant(0, 32)

    def _block_number(self) -> Value:
        x, y, z = (self._vector("ctaid", axis) for axis in range(3))
        return (z * self._vector("nctaid", 1) + y) * self._vector("nctaid", 0) + x

    def _symbol(self, target: syntax.Variable | syntax.Function) -> Value:
        if isinstance(target, syntax.Function):
            return constant(layout.function_address(self.module, target), 64)
        if target in self._local_offsets:
            return constant(self._local_offsets[target], 64)
        if target in self.shared.offsets:
            return self._rank() * CLUSTER_STRIDE + (abi.SHARED_START + self.shared.offsets[target])
        if target.space == "const":
            return constant(layout.constant_layout(self.module).offsets[target], 64)
        if target not in self._names:
            raise UnsupportedError(
                f"{self.module.path}: the virtual device cannot address `{target.name}`"
            )
        return self.device_address(self._names[target])

    def device_address(self, name: str) -> Value:
        if name not in self.symbols:
            self.symbols.append(name)
        return given("device_address", 64, self.symbols.index(name))

    def bind_operations(self, function: Function) -> None:
        """Lowers address conversions, reads of parameters, and calls to the device."""
        split: dict[Value, list[Value]] = {}
        wanted: dict[Value, dict[int, int]] = {}
        for value in function.values():
            if value.op == "part":
                wanted.setdefault(value.args[0], {})[value.attr] = value.bits

        def lower(value: Value) -> Value | None:
            if value.op in ("to_generic", "from_generic", "in_space"):
                return self._convert(value.op, value.attr, value.args[0])
            if value.op == "part" and value.args[0] in split:
                return split[value.args[0]][int(value.attr)]
            if value.op == "call":
                parts = wanted.get(value, {})
                widths = [parts.get(index, 32) for index in range(max(parts, default=-1) + 1)]
                split[value] = fit_words([_serve(value.attr, value.args)], widths)
                return value
            if value.op == "load" and value.attr.space == "const":
                self.device_address(abi.CONSTANT_BANK)
            if value.op == "load" and value.attr.space == "param":
                start, access = value.args[0].known, value.attr
                if start is None or start + access.size > self.parameter_bytes:
                    return None
                offsets = range(start, start + access.size, access.bits // 8)
                split[value] = [given("kernel_argument", access.bits, at) for at in offsets]
                return split[value][0] if value.bits else value
            return None

        expand(function, lower)

    def _convert(self, op: str, space: str, address: Value) -> Value:
        if op == "in_space":
            if space in _WINDOWS:
                return eq(address >> 32, _WINDOWS[space] >> 32)
            if space == "const":
                return eq(address - self.device_address(abi.CONSTANT_BANK) >> 16, 0)
            high = address >> 32
            return ~(eq(high, abi.SHARED_WINDOW >> 32) | eq(high, abi.LOCAL_WINDOW >> 32))
        if space == "global":
            return address
        if space == "const":
            bank = self.device_address(abi.CONSTANT_BANK)
            return address + bank if op == "to_generic" else address - bank
        return address + _WINDOWS[space] if op == "to_generic" else address - _WINDOWS[space]


def _coordinate(number: Value, shape: Sequence[int], axis: int) -> Value:
    if shape[axis] == 1:
        return constant(0, 32)
    quotient = udiv(number, (1, shape[0], shape[0] * shape[1])[axis])
    is_last = all(extent == 1 for extent in shape[axis + 1 :])
    return quotient if is_last else urem(quotient, shape[axis])


def _serve(callee: syntax.Function, words: list[Value]) -> Value:
    arguments = []
    for parameter in callee.parameters:
        count = -(-layout.size_in_bits(parameter) // words[0].bits)
        arguments.append(resize(pack(words[:count]), 64))
        words = words[count:]
    return emit("service", 64, *arguments, attr=abi.SERVICES.index(callee.name))
