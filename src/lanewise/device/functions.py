"""Kernels in a context: their attributes, their occupancy, and the code for each launch shape."""

from __future__ import annotations

import ctypes
import itertools
import math
from _thread import RLock
from typing import TYPE_CHECKING, Any

from lanewise.cpu import abi
from lanewise.device import contexts, hardware, launching, scheduler, status, watch
from lanewise.device.contexts import Stream
from lanewise.device.handles import Handled, Tag, new_record
from lanewise.device.hardware import WARP, limit
from lanewise.device.launching import Callee, Code, Request, Shape
from lanewise.device.memory import lasting_words, round_up
from lanewise.device.queues import Operation
from lanewise.device.status import require
from lanewise.device.tasks import NodeType, Work
from lanewise.errors import CudaError, LanewiseError
from lanewise.native import system

if TYPE_CHECKING:
    from lanewise.device.modules import Module

Triple = tuple[int, int, int]

_NO_CLUSTER = (0, 0, 0)
_CLUSTER_AXES = ("REQUIRED_CLUSTER_WIDTH", "REQUIRED_CLUSTER_HEIGHT", "REQUIRED_CLUSTER_DEPTH")
_REGISTERS = 32  # none are allocated here; this many never limit occupancy
_compiling = RLock()
_spare_codes: list[Code] = []  # a graph may still point to one, so they are reused and never freed


def triple(shape: Shape) -> Triple:
    return shape.x, shape.y, shape.z


def _kept(code: Code) -> Code:
    if not _spare_codes:
        return system.immortal(code)
    spare = _spare_codes.pop()
    ctypes.pointer(spare)[0] = code
    return spare


class Function(Handled):
    def __init__(self, module: Module, name: str) -> None:
        self.signature = signature = module.image.signature(name)
        self.callee = callee = new_record(Callee, Tag.FUNCTION)
        super().__init__(callee)
        self.module, self.name = module, name
        self._codes: list[Code] = []
        callee.domain = module.context.domain
        callee.parameters = lasting_words(*itertools.chain(*signature.parameters))
        callee.parameter_count = len(signature.parameters)
        callee.parameter_bytes = signature.parameter_bytes
        callee.most_dynamic_shared = limit("MAX_SHARED_MEMORY_PER_BLOCK") - signature.shared_bytes
        directives = signature.directives
        bounds = directives.get("maxntid", (2**31,))
        callee.most_threads = min(math.prod(bounds), limit("MAX_THREADS_PER_BLOCK"))
        self.attributes = {
            "MAX_THREADS_PER_BLOCK": callee.most_threads,
            "SHARED_SIZE_BYTES": signature.shared_bytes,
            "CONST_SIZE_BYTES": module.image.contents.constant_bytes,
            "LOCAL_SIZE_BYTES": signature.local_bytes,
            "NUM_REGS": min(directives.get("maxnreg", (_REGISTERS,))[0], _REGISTERS),
            "PTX_VERSION": module.image.capability,
            "BINARY_VERSION": hardware.capability(),
            "CACHE_MODE_CA": 0,
            "MAX_DYNAMIC_SHARED_SIZE_BYTES": callee.most_dynamic_shared,
            "PREFERRED_SHARED_MEMORY_CARVEOUT": -1,
            "CLUSTER_SIZE_MUST_BE_SET": int("explicitcluster" in directives),
            **dict(
                zip(_CLUSTER_AXES, directives.get("reqnctapercluster", _NO_CLUSTER), strict=True)
            ),
            "NON_PORTABLE_CLUSTER_SIZE_ALLOWED": 0,
            "CLUSTER_SCHEDULING_POLICY_PREFERENCE": 0,
        }

    def destroy(self) -> None:
        super().destroy()
        self.callee.domain = self.callee.codes = None
        # Reports, of a tool or of a fault, know a kernel by its code's address.
        if not (watch.tool().probes or self.module.context.domain.fault):
            _spare_codes.extend(self._codes)

    def set_attribute(self, name: str, value: int) -> None:
        if name == "MAX_DYNAMIC_SHARED_SIZE_BYTES":
            most = limit("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN") - self.signature.shared_bytes
            require(0 <= value <= most)
            self.callee.most_dynamic_shared = value
        elif name == "PREFERRED_SHARED_MEMORY_CARVEOUT":
            require(-1 <= value <= 100)
        elif name == "CLUSTER_SCHEDULING_POLICY_PREFERENCE":
            require(0 <= value <= 2)
        elif name in (*_CLUSTER_AXES, "NON_PORTABLE_CLUSTER_SIZE_ALLOWED"):
            is_fixed = name in _CLUSTER_AXES and "reqnctapercluster" in self.signature.directives
            require(value >= 0 and not is_fixed)
            if value != self.attributes[name]:
                self.callee.codes = None  # the shapes found valid so far may no longer be
        else:
            raise CudaError(status.INVALID_VALUE)
        self.attributes[name] = value

    # Occupancy

    def resident_blocks(self, threads: int, dynamic_shared: int) -> int:
        """How many blocks one multiprocessor holds."""
        require(threads > 0)
        if (
            threads > limit("MAX_THREADS_PER_BLOCK")
            or dynamic_shared > self.callee.most_dynamic_shared
        ):
            return 0
        shared = (
            self.signature.shared_bytes + dynamic_shared + limit("RESERVED_SHARED_MEMORY_PER_BLOCK")
        )
        return min(
            limit("MAX_BLOCKS_PER_MULTIPROCESSOR"),
            limit("MAX_THREADS_PER_MULTIPROCESSOR") // round_up(threads, WARP),
            limit("MAX_SHARED_MEMORY_PER_MULTIPROCESSOR")
            // round_up(shared or 1, hardware.SHARED_GRANULE),
        )

    @property
    def largest_cluster(self) -> int:
        if not limit("CLUSTER_LAUNCH"):
            return 1
        is_free = self.attributes["NON_PORTABLE_CLUSTER_SIZE_ALLOWED"]
        most = hardware.LARGEST_CLUSTER if is_free else hardware.PORTABLE_CLUSTER
        return min(most, self.signature.directives.get("maxclusterrank", (most,))[0])

    # Launching

    @property
    def required_cluster(self) -> Triple:
        x, y, z = (self.attributes[axis] for axis in _CLUSTER_AXES)
        return x, y, z

    def cluster_for(self, asked: Triple) -> Triple | None:
        cluster = asked if any(asked) else self.required_cluster
        if not any(cluster):
            require(not self.attributes["CLUSTER_SIZE_MUST_BE_SET"], status.INVALID_CLUSTER_SIZE)
            return None
        require(self.required_cluster in (cluster, _NO_CLUSTER), status.INVALID_CLUSTER_SIZE)
        require(0 < math.prod(cluster) <= self.largest_cluster, status.INVALID_CLUSTER_SIZE)
        return cluster

    def check_block(self, block: Triple) -> None:
        sides = zip(block, "XYZ", strict=True)
        require(all(0 < side <= limit(f"MAX_BLOCK_DIM_{axis}") for side, axis in sides))
        require(math.prod(block) <= self.attributes["MAX_THREADS_PER_BLOCK"])
        require(self.signature.directives.get("reqntid", block) == block)

    def code_for(self, request: Request) -> Code:
        """Checks the request, and compiles the kernel for its shape if that is new."""
        require(launching.is_within_limits(self.callee, request))
        block, asked = triple(request.block), triple(request.cluster)
        self.check_block(block)
        cluster = self.cluster_for(asked)
        whole = launching.has_whole_clusters(request.grid, Shape(*cluster or (1, 1, 1)))
        require(whole, status.INVALID_CLUSTER_SIZE)
        with _compiling:
            code = launching.find_code(self.callee, request)
            scale = launching.earned_scale(code) if code else launching.scale_of(request)
            if code and scale <= code.scale:
                return code
            is_vast = bool(launching.is_vast(request))
            kernel = self._compile(abi.Variant(block, cluster, scale, watch.tool().probes, is_vast))
            self.module.context.provide(self.signature.services)
            symbols = lasting_words(*map(self.module.address_of, kernel.symbols), 0)
            code = _kept(
                Code(block, asked, cluster or (1, 1, 1), kernel.entry, symbols, kernel.cost)
            )
            code.scale, code.patience, code.is_vast = kernel.scale, kernel.patience, is_vast
            if any(name in abi.NESTING_SERVICES for name in self.signature.services):
                code.runtime = self.module.device_runtime()
            watch.tool().loaded(self, code, kernel)
            contexts.origins[ctypes.addressof(code)] = self.name, kernel.sites
            code.next = self.callee.codes
            self.callee.codes = code
            self._codes.append(code)
            return code

    def _compile(self, variant: abi.Variant) -> abi.Kernel:
        from lanewise.cpu.kernels import load

        image = self.module.image
        try:
            return load(image.text, self.name, variant, lambda: image.tree, watch.tool().routines())
        except LanewiseError:
            from lanewise.device import describe

            with describe.as_status():
                raise


class Launch(Work):
    type = NodeType.KERNEL

    def __init__(
        self,
        function: Function,
        request: Request,
        packed: bytes | None = None,
        *,
        is_cooperative: bool = False,
        attributes: dict[str, Any] | None = None,
    ) -> None:
        """The arguments come packed, or through `request.arguments`."""
        self.function, self.request, self.is_cooperative = function, request, is_cooperative
        self.attributes = attributes or {}
        code = function.code_for(request)
        if is_cooperative:
            resident = function.resident_blocks(
                math.prod(triple(request.block)), request.dynamic_shared
            )
            fits = math.prod(triple(request.grid)) <= resident * limit("MULTIPROCESSOR_COUNT")
            require(fits, status.COOPERATIVE_LAUNCH_TOO_LARGE)
        self.arguments = ctypes.create_string_buffer(function.signature.parameter_bytes)
        start = ctypes.addressof(self.arguments)
        if packed is None:
            require(launching.pack_arguments(function.callee, request.arguments, start))
        else:
            ctypes.memmove(start, packed, min(len(packed), len(self.arguments)))
        offsets = [offset for offset, _ in function.signature.parameters]
        self.pointers = (ctypes.c_uint64 * len(offsets))(*(start + offset for offset in offsets))
        super().__init__(Operation(), self.arguments)
        launching.describe(self.operation, function.callee, code, request)

    @property
    def is_fixed(self) -> bool:
        return not self.is_cooperative

    def submit(self, stream: Stream) -> None:
        operation = Operation.from_buffer_copy(self.operation)
        if self.is_cooperative:
            operation.launch.environment = stream.grid_workspace()
        scheduler.submit(stream.queue, operation)
