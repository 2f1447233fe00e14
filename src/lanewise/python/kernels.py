"""Kernels, and their launches."""

from __future__ import annotations

import ctypes
import operator
import struct
import threading
from typing import TYPE_CHECKING, Any, NamedTuple

from lanewise.api import table
from lanewise.api.structures import ctype
from lanewise.cpu.abi import MOST_GRID_YZ
from lanewise.python import arguments, arrays, sending, session
from lanewise.python.arguments import Borrowed
from lanewise.python.session import DeviceError, Session
from lanewise.python.streams import Stream, handle_of

if TYPE_CHECKING:
    from lanewise.python.modules import Module

Sides = int | tuple[int, ...]
Triple = tuple[int, int, int]
_BAD_ARGUMENT = TypeError, ValueError, OverflowError, BufferError
_MOST_REMEMBERED = 256  # launch configurations of one kernel
_LEAST_SCRATCH_BYTES, _KEPT_SCRATCH_BYTES = 1 << 16, 256 << 20
_INVALID_VALUE = 1
_scratch: list[tuple[int, object, object]] = []  # idle: a size, a `sending.Scratch`, and its memory


class Configuration(NamedTuple):
    grid: Triple
    block: Triple
    shared: int
    stream: Stream | None
    cluster: Triple | None
    cooperative: bool


class Kernel:
    """The kernels of one name. If there are several, a launch's arguments choose among them."""

    def __init__(self, module: Module, name: str, symbols: list[str]) -> None:
        self.module, self.name, self.symbols = module, name, symbols
        self._launches: dict[object, Launch] = {}

    def __getitem__(self, configuration: tuple[Any, ...]) -> Launch:
        """`kernel[grid, block, shared, stream]`, as `<<<...>>>` in C++."""
        try:
            return self._launches[configuration]
        except (KeyError, TypeError):
            pass
        if not isinstance(configuration, tuple) or not 2 <= len(configuration) <= 4:
            raise TypeError(f"write {self.name}[grid, block] or [grid, block, shared, stream]")
        launch = self.configure(*configuration)
        if len(self._launches) >= _MOST_REMEMBERED:
            self._launches.clear()
        if not any(isinstance(part, list) for part in configuration):
            self._launches[configuration] = launch
        return launch

    def configure(
        self,
        grid: Sides,
        block: Sides,
        shared: int = 0,
        stream: Stream | None = None,
        *,
        cluster: Sides | None = None,
        cooperative: bool = False,
    ) -> Launch:
        """`shared` is in bytes, and may be as much as the device has."""
        sides = arguments.dimensions(grid, "grid"), arguments.dimensions(block, "block")
        if not isinstance(shared, int) and not hasattr(shared, "__index__"):
            raise TypeError(
                "the third item is the dynamic shared memory in bytes; a stream is fourth"
            )
        if not 0 <= shared < 2**31:
            raise ValueError(f"a block cannot have {shared} bytes of shared memory")
        handle_of(stream)
        group = None if cluster is None else arguments.dimensions(cluster, "cluster")
        return Launch(
            self, Configuration(*sides, operator.index(shared), stream, group, cooperative)
        )

    def __call__(self, *_: object) -> None:
        raise TypeError(f"a kernel needs a grid and a block: {self.name}[grid, block](...)")

    def __repr__(self) -> str:
        return "\n".join(f"<kernel {self.module._declaration(each)}>" for each in self.symbols)


class Launch:
    """A kernel with its configuration. Call it with the kernel's arguments."""

    def __init__(self, kernel: Kernel, configuration: Configuration) -> None:
        self.kernel, self.configuration = kernel, configuration
        self._bind()

    def __repr__(self) -> str:
        grid, block = self.configuration[:2]
        return f"<launch of {self.kernel.name}[{grid}, {block}]: call it with the arguments>"

    def _bind(self) -> None:
        owner = session.current()
        kind, module = _CheckedForm if owner.tool.gap_after(1) else _Form, self.kernel.module
        self._forms = [kind(module, x, self.configuration, owner) for x in self.kernel.symbols]
        self._only = self._forms[0] if len(self._forms) == 1 else None
        self._session = owner

    def __call__(self, *values: Any) -> None:
        """Returns at once if every array is a DeviceArray, and otherwise when the kernel ends."""
        if not self._session.is_alive:
            self._bind()
        form = self._only or self._choose(values)
        borrowed = Borrowed()
        borrowed.stream, borrowed.copies = form.stream, []
        message = form.pack(values, borrowed)
        if not borrowed:
            status = form.send(form.plan, message, None, -1, None)
        else:
            status = form.send_with_copies(message, borrowed.copies)
        if status:
            raise form.failure(status)

    def _choose(self, values: tuple[Any, ...]) -> _Form:
        fitting, complaints = [], []
        for form in self._forms:
            borrowed = Borrowed()
            borrowed.stream, borrowed.copies = form.stream, []
            try:
                form.pack(values, borrowed)
                fitting.append(form)
            except _BAD_ARGUMENT as error:
                complaints.append(str(error))
        if len(fitting) == 1:
            return fitting[0]
        if not fitting:
            raise TypeError(
                "\n  ".join(["no kernel of that name takes these arguments:", *complaints])
            )
        choices = [f"{x.module._declaration(x.symbol)}: {x.symbol}" for x in fitting]
        heading = "the arguments fit several kernels; choose one as module[NAME] or module[SYMBOL]:"
        raise TypeError("\n  ".join([heading, *choices]))


class _Form:
    """One kernel, ready to be launched in one configuration."""

    def __init__(self, module: Module, symbol: str, wanted: Configuration, owner: Session) -> None:
        self.module, self.symbol, self.session, self._wanted = module, symbol, owner, wanted
        self._function, self._parameters = module._function(symbol)
        self.stream, self.send = handle_of(wanted.stream), sending.sender()
        self._converters, slots, layout = [], [], "="
        for parameter in self._parameters:
            slots.append(struct.calcsize(layout))
            code, convert = arguments.converter(parameter, slots[-1], owner)
            self._converters.append(convert)
            layout += code
        self._pack = struct.Struct(layout).pack
        self._slots = (ctypes.c_int64 * len(slots))(*slots)
        self._config = self._configure()
        self._plan = sending.Plan(
            *(owner.handle, self._function, ctypes.addressof(self._config), self.stream),
            *(len(slots), ctypes.addressof(self._slots), struct.calcsize(layout)),
        )
        self.plan = ctypes.byref(self._plan)
        self._pack_copies = [struct.Struct(f"{4 * n}q").pack for n in range(len(slots) + 1)]

    def _configure(self) -> Any:
        wanted, names = self._wanted, table.members("CUlaunchAttributeID")
        if wanted.shared and wanted.shared > self._attribute("MAX_DYNAMIC_SHARED_SIZE_BYTES"):
            most = table.members("CUfunction_attribute")["MAX_DYNAMIC_SHARED_SIZE_BYTES"]
            try:
                self.session.call("cuFuncSetAttribute", self._function, most, wanted.shared)
            except DeviceError as error:
                if error.code != _INVALID_VALUE:
                    raise
                limits = table.members("CUdevice_attribute")
                room = self.session.call(
                    "cuDeviceGetAttribute", limits["MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"], 0
                ) - self._attribute("SHARED_SIZE_BYTES")
                raise DeviceError(
                    error.code,
                    f"{self._name} can have {room} bytes of dynamic shared memory, "
                    f"not {wanted.shared}",
                ) from None
        self._extras = extras = (ctype("CUlaunchAttribute") * 2)()
        if wanted.cluster:
            extras[0].id, extras[0].value.clusterDim = names["CLUSTER_DIMENSION"], wanted.cluster
        if wanted.cooperative:
            extras[1].id, extras[1].value.cooperative = names["COOPERATIVE"], 1
        count = 2 if wanted.cooperative else int(bool(wanted.cluster))
        sizes = *wanted.grid, *wanted.block, wanted.shared
        return ctype("CUlaunchConfig")(*sizes, self.stream, ctypes.addressof(extras), count)

    def _attribute(self, name: str) -> int:
        number = table.members("CUfunction_attribute")[name]
        return int(self.session.call("cuFuncGetAttribute", number, self._function))

    def pack(self, values: tuple[Any, ...], borrowed: Borrowed) -> bytes:
        converted = []
        if len(values) != len(self._converters):
            count, given = len(self._converters), len(values)
            declaration = self.module._declaration(self.symbol)
            raise TypeError(
                f"{declaration} takes {count} argument{'s' * (count != 1)}, not {given}"
            )
        try:
            for convert, value in zip(self._converters, values):  # noqa: B905 (strict is slower)
                converted.append(convert(value, borrowed))
        except _BAD_ARGUMENT as error:
            kind = next(kind for kind in _BAD_ARGUMENT if isinstance(error, kind))
            raise kind(f"{self._place(len(converted))}: {error}") from None
        return self._pack(*converted)

    def send_with_copies(self, message: bytes, copies: list[int]) -> int:
        """A launch takes a scratch array for itself, so that threads can launch at once."""
        size, count = sum(copies[2::4]) + len(copies) * sending.PADDING, len(copies) >> 2
        try:
            scratch = _scratch.pop()
        except IndexError:
            scratch = _new_scratch(size)
        if scratch[0] < size:
            del scratch  # so that it is freed first
            scratch = _new_scratch(size)
        words = self._pack_copies[count](*copies)
        status: int = self.send(self.plan, message, words, count, scratch[1])
        if scratch[0] <= _KEPT_SCRATCH_BYTES:
            _scratch.append(scratch)
        return status

    def _place(self, index: int) -> str:
        return f"{self._name}: parameter {index + 1}, `{self._parameters[index]}`"

    @property
    def _name(self) -> str:
        return self.module._interface.name_of(self.symbol)

    def failure(self, status: int) -> DeviceError:
        if status != _INVALID_VALUE:
            return self.session.failure(status)
        grid, block, shared = self._wanted[:3]
        limit = f"its blocks take at most {self._attribute('MAX_THREADS_PER_BLOCK')} threads"
        if max(grid[1:]) > MOST_GRID_YZ:
            limit = f"a grid's y and z are at most {MOST_GRID_YZ}"
        return DeviceError(
            status,
            f"{self._name} cannot be launched with the grid {grid},"
            f" the block {block} and {shared} bytes of dynamic shared memory; {limit}",
        )


class _CheckedForm(_Form):
    """Under `check`, each array has an allocation of its own, so that overruns can be seen."""

    def __init__(self, module: Module, symbol: str, wanted: Configuration, owner: Session) -> None:
        super().__init__(module, symbol, wanted, owner)
        self._own = threading.local()
        self._allocator = sending.ALLOCATOR(self._allocate)
        self._plan.allocate = ctypes.c_uint64.from_buffer(self._allocator).value

    def pack(self, values: tuple[Any, ...], borrowed: Borrowed) -> bytes:
        message = super().pack(values, borrowed)
        self.session.tool.called_from_python()
        return message

    def send_with_copies(self, message: bytes, copies: list[int]) -> int:
        self._own.memory = []
        words, count = self._pack_copies[len(copies) >> 2](*copies), len(copies) >> 2
        status: int = self.send(self.plan, message, words, count, ctypes.byref(sending.Scratch()))
        del self._own.memory
        return status

    def _allocate(self, slot: int, size: int) -> int:
        what = f"the argument `{self._parameters[self._slots[:].index(slot)]}`"
        try:
            self._own.memory.append(memory := arrays.Allocation("cuMemAlloc", size, what=what))
        except DeviceError:
            return 0
        return memory.address


def _new_scratch(size: int) -> tuple[int, object, object]:
    memory = arrays.Allocation("cuMemAlloc", max(size, _LEAST_SCRATCH_BYTES))
    pinned = arrays.Allocation("cuMemHostAlloc", sending.STAGED_BYTES, 0)
    scratch = sending.Scratch(memory.address, pinned.address)
    return memory.size, ctypes.byref(scratch), (memory, pinned)
