"""Images loaded into contexts: their variables, and their functions."""

from __future__ import annotations

from _thread import RLock
from ctypes import addressof
from typing import TYPE_CHECKING

from lanewise.cpu.abi import CONSTANT_BANK, CONSTANT_BANK_BYTES
from lanewise.device import contexts, status
from lanewise.device.contexts import Context, Possession
from lanewise.device.functions import Function
from lanewise.device.handles import Handled, Tag, new_record
from lanewise.device.images import Image, Variable
from lanewise.device.launching import Callee
from lanewise.device.memory import Allocation, Sort, space
from lanewise.device.status import require
from lanewise.errors import CudaError

if TYPE_CHECKING:
    from lanewise.device.nesting import ModuleRuntime

_lock = RLock()


class Module(Possession):
    def __init__(self, context: Context, image: Image, library: Library | None = None) -> None:
        super().__init__(context)
        self.image, self.library = image, library
        self._functions: dict[str, Function] = {}
        self._allocations: list[Allocation] = []
        self._runtime: ModuleRuntime | None = None
        self._addresses = dict(library.managed) if library else {}
        variables = image.contents.variables
        fresh = {name: each for name, each in variables.items() if name not in self._addresses}
        try:
            for name, variable in fresh.items():
                self._addresses[name] = self._place(variable)
            for name, variable in fresh.items():
                self._initialise(self._addresses[name], variable)
        except CudaError:
            self.destroy()
            raise
        if library:
            library.managed |= {n: self._addresses[n] for n, v in fresh.items() if v.is_managed}

    def allocate(self, size: int, sort: Sort = Sort.DEVICE, align: int = 1) -> int:
        allocation = self.context.allocate_zeros(size, sort, self, align)
        if self.library and sort == Sort.MANAGED:  # one copy serves every context
            allocation.context = 0
            self.library.allocations.append(allocation)
        else:
            self._allocations.append(allocation)
        return allocation.start

    def _place(self, variable: Variable) -> int:
        if variable.bank_offset is not None:
            return self.address_of(CONSTANT_BANK) + variable.bank_offset
        sort = Sort.MANAGED if variable.is_managed else Sort.DEVICE
        return self.allocate(variable.size, sort, variable.align)

    def _initialise(self, start: int, variable: Variable) -> None:
        space().write(start, variable.initial)
        for offset, size, first, symbol, addend in variable.relocations:
            value = ((self.address_of(symbol) if symbol else 0) + addend) % 2**64
            space().write(start + offset, value.to_bytes(8, "little")[first : first + size])

    def address_of(self, symbol: str) -> int:
        if symbol not in self._addresses:
            if symbol != CONSTANT_BANK:
                raise CudaError(status.INVALID_PTX, f"`{symbol}` is declared but never defined")
            self._addresses[symbol] = self.allocate(CONSTANT_BANK_BYTES)
        return self._addresses[symbol]

    def variable(self, name: str) -> tuple[int, int]:
        """Its address and size."""
        require(name in self.image.contents.variables, status.NOT_FOUND)
        return self._addresses[name], self.image.contents.variables[name].size

    def function(self, name: str) -> Function:
        with _lock:
            if name not in self._functions:
                require(name in self.image.contents.kernels, status.NOT_FOUND)
                self._functions[name] = Function(self, name)
            return self._functions[name]

    def device_runtime(self) -> int:
        from lanewise.device.nesting import ModuleRuntime

        self._runtime = self._runtime or ModuleRuntime(self)
        return addressof(self._runtime.record)

    def destroy(self) -> None:
        if Module.exists(self.handle):
            super().destroy()
            self.context.drain()
            if self._runtime:
                self._runtime.destroy()
            for function in self._functions.values():
                function.destroy()
            for allocation in self._allocations:
                space().free(allocation)
            if self.library:
                self.library.forget(self)


class Library(Handled):
    """An image that loads itself into each context that uses it."""

    def __init__(self, image: Image) -> None:
        super().__init__()
        self.image = image
        self.managed: dict[str, int] = {}
        self.allocations: list[Allocation] = []
        self._modules: dict[int, Module] = {}  # by the context's serial number
        self._kernels: dict[str, Kernel] = {}

    def module(self, context: Context) -> Module:
        with _lock:
            if context.serial not in self._modules:
                self._modules[context.serial] = Module(context, self.image, self)
            return self._modules[context.serial]

    def forget(self, module: Module) -> None:
        with _lock:
            self._modules = {key: each for key, each in self._modules.items() if each is not module}
            for kernel in self._kernels.values():
                kernel.functions = [each for each in kernel.functions if each.module is not module]

    def kernel(self, name: str) -> Kernel:
        with _lock:
            if name not in self._kernels:
                # The driver names functions too, though none launches.
                contents = self.image.contents
                require(name in contents.kernels + contents.visible_functions, status.NOT_FOUND)
                self._kernels[name] = Kernel(self, name)
            return self._kernels[name]

    def destroy(self) -> None:
        super().destroy()
        for part in (*self._kernels.values(), *self._modules.values()):
            part.destroy()
        for allocation in self.allocations:
            space().free(allocation)


class Kernel(Handled):
    """A library's kernel, which stands for its function in whichever context is current."""

    def __init__(self, library: Library, name: str) -> None:
        self._callee = new_record(Callee, Tag.FUNCTION)
        super().__init__(self._callee)
        self.library, self.name = library, name
        self.settings: dict[int, dict[str, int]] = {}  # attributes, by device
        self.functions: list[Function] = []

    def function(self, context: Context) -> Function:
        with _lock:
            function = self.library.module(context).function(self.name)
            if function not in self.functions:
                for name, value in self.settings.get(context.device, {}).items():
                    function.set_attribute(name, value)
                self.functions.append(function)
                function.callee.sibling = self._callee.sibling
                self._callee.sibling = function.callee
            return function


def function_named(handle: int, context: Context | None = None) -> Function:
    """The function that an API call means by a function's or a kernel's handle."""
    if Kernel.exists(handle):
        return Kernel.of(handle).function(context or contexts.active())
    contexts.require_initialised()
    return Function.of(handle)
