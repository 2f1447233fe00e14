"""Modules: device code from source or from a file, with its kernels and its variables."""

from __future__ import annotations

import codecs
import ctypes
import os
import re
import shlex
import warnings
from _thread import RLock
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from lanewise.api import compiling, drivers, table
from lanewise.binary import fatbin
from lanewise.errors import CudaError, LanewiseError
from lanewise.python import session, signatures
from lanewise.python.arrays import DeviceArray, Holder
from lanewise.python.kernels import Kernel
from lanewise.python.session import DeviceError, Session, driver
from lanewise.python.signatures import Parameter
from lanewise.tools.sources import Unsaved

_NOT_FOUND, _INVALID_VALUE = 500, 1
_LOG_BYTES = 1 << 14
_ELF = b"\x7fELF"
_NAMES_A_TARGET = re.compile(r"--?(arch|gpu-architecture|gencode|generate-code)\b")
_lock = RLock()


def compile(
    source: str | bytes | os.PathLike[str],
    options: Iterable[str] | str = (),
    *,
    instantiate: Iterable[str] | str = (),
    headers: Mapping[str, str] | None = None,
) -> Module:
    """Compiles CUDA C++, given as text or as a `pathlib.Path`, with nvcc's options.

    `instantiate` names template kernels to make, such as "scale<float>".
    """
    given, sources = words_of(options), dict(headers or {})
    words = [*given]
    if isinstance(source, os.PathLike):
        name = os.fspath(source)
        with open(name, "rb") as file:
            text = file.read()
    elif isinstance(source, str) and is_file_name(source):
        raise TypeError(f"a string is source text; for a file, write pathlib.Path({source!r})")
    else:
        name, text = "kernel.cu", os.fsencode(source)
        sources[name] = text.decode(errors="replace")
    if re.search(rb'include\s*"', text):
        words += ["-I", os.path.abspath(os.path.dirname(name)).replace(",", "\\,")]
    if not any(map(_NAMES_A_TARGET.match, words)):
        words.append(f"-arch={_own_target()}")
    result = compiling.compile_text(
        text,
        name,
        ["-lineinfo", *words],
        headers={header: os.fsencode(body) for header, body in (headers or {}).items()},
        expressions=(names := [instantiate] if isinstance(instantiate, str) else [*instantiate]),
        describe=True,
    )
    if result.log:
        warnings.warn(result.log.rstrip(), stacklevel=2)
    result.interface["aliases"] = dict(zip(names, result.symbols, strict=True))
    module = Module(result.ptx + signatures.note(result.interface), sources)
    if not (names or headers):
        module._recipe = Unsaved(name, sources[name]) if sources else name, given
    return module


def words_of(options: Iterable[str] | str) -> list[str]:
    return shlex.split(options) if isinstance(options, str) else [*map(os.fspath, options)]


def is_file_name(source: str) -> bool:
    return bool(re.fullmatch(r"[^\n;{#]+\.cuh?", source))


def load(code: str | bytes | os.PathLike[str]) -> Module:
    """Loads PTX, a fatbin or a cubin: the code itself, or the name of its file."""
    if isinstance(code, os.PathLike) or (
        isinstance(code, str) and not re.search(r"\.version\s|\n|__global__\s", code)
    ):
        with open(code, "rb") as file:
            code = file.read()
    module = Module(os.fsencode(code) if isinstance(code, str) else bytes(code))
    module._loaded()
    return module


def _own_target() -> str:
    attributes = table.members("CUdevice_attribute")
    major, minor = (
        session.current().call("cuDeviceGetAttribute", attributes[f"COMPUTE_CAPABILITY_{part}"], 0)
        for part in ("MAJOR", "MINOR")
    )
    return f"compute_{major}{minor}"


class _Loaded(Holder):
    """A module in one session."""

    session: Session

    def __init__(self, image: bytes, sources: Mapping[str, str]) -> None:
        self.session = session.current()
        log = ctypes.create_string_buffer(_LOG_BYTES)
        names = [table.value(f"CU_JIT_ERROR_LOG_BUFFER{end}") for end in ("", "_SIZE_BYTES")]
        values = (ctypes.c_uint64 * 2)(ctypes.addressof(log), _LOG_BYTES)
        with self.session.entered():
            try:
                self.handle = driver.cuModuleLoadDataEx(
                    image, 2, (ctypes.c_int * 2)(*names), values
                )
            except CudaError as error:
                told = CudaError(error.code, log.value.decode(errors="replace").strip())
                raise drivers.explained(told, image) from None
            self.session.own(self, "cuModuleUnload", self.handle)
            self.session.tool.was_text(self.handle, sources)
            handles = (ctypes.c_uint64 * driver.cuModuleGetFunctionCount(self.handle))()
            if handles:
                driver.cuModuleEnumerateFunctions(handles, len(handles), self.handle)
            self.symbols = [ctypes.string_at(driver.cuFuncGetName(x)).decode() for x in handles]
        self.functions: dict[str, tuple[int, list[Parameter]]] = {}
        self.variables: set[str] = set()  # those that Python has asked for


class Module:
    """`module.name` or `module["space::name<int>"]` is a kernel, or else a device variable."""

    def __init__(self, image: bytes, sources: Mapping[str, str] | None = None) -> None:
        self._sources = sources or {}  # the texts that are in no file, for reports to quote
        self._recipe: tuple[str, list[str]] | None = None  # a source and options that make it
        self._ptx: bytes | None = None
        self._cubin: bytes | None = None
        if fatbin.is_fatbin(image):
            newest = {x.kind: x.data for x in sorted(fatbin.read(image), key=lambda x: x.sm)}
            self._ptx, self._cubin = newest.get(fatbin.PTX), newest.get(fatbin.CUBIN)
        elif image.startswith(_ELF):
            self._cubin = image
        elif b".version" in image:
            self._ptx = image = image.removeprefix(codecs.BOM_UTF8)
        else:
            raise LanewiseError("this is not PTX, a fatbin or a cubin; `compile` takes CUDA C++")
        self._image, self._interface = image, signatures.Interface(self._ptx)
        self._in_session: _Loaded | None = None
        self._kernels: dict[str, Kernel] = {}

    @property
    def ptx(self) -> str:
        """Loading this text elsewhere gives the same module, with its names and types."""
        if self._ptx is None:
            raise LanewiseError("this module holds machine code and no PTX")
        return self._ptx.rstrip(b"\0").decode(errors="replace")

    @property
    def sass(self) -> str:
        """The cubin's machine code, or else what lanewise's back end makes of the PTX."""
        from lanewise.binary import cubin_reader
        from lanewise.sass import code, listing

        cubin = cubin_reader.read(self._cubin or compiling.machine_code(self._ptx or b""))
        lines = []
        for function in cubin.functions:
            statements = code.decode(function.code, cubin.sm)
            lines.append(f"Function : {function.name}")
            lines += listing.listing(statements, listing.texts(statements), {}, with_bits=False)
        return "\n".join(lines)

    @property
    def kernels(self) -> list[str]:
        return sorted({*map(self._interface.name_of, self._loaded().symbols)})

    def __getitem__(self, name: str) -> Any:
        if name not in self._kernels:
            if not (symbols := self._symbols_named(name)):
                return self._variable(name)
            self._kernels[name] = Kernel(self, name, symbols)
        return self._kernels[name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        try:
            found = self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None
        if isinstance(found, Kernel):
            vars(self)[name] = found
        return found

    def __setitem__(self, name: str, values: Any) -> None:
        """Overwrites a device variable."""
        self._variable(name).set(values)

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            vars(self)[name] = value
            return
        try:
            self[name] = value
        except KeyError:
            raise AttributeError(f"no device variable is named `{name}`") from None

    def __dir__(self) -> list[str]:
        return ["kernels", "ptx", "sass", *{name.partition("<")[0] for name in self.kernels}]

    def __reduce__(self) -> tuple[Any, ...]:
        return Module, (self._image, self._sources)

    def __repr__(self) -> str:
        return f"<lanewise.Module with {', '.join(self.kernels) or 'no kernels'}>"

    def _loaded(self) -> _Loaded:
        """After a fault it is loaded afresh."""
        with _lock:
            if not (self._in_session and self._in_session.session.is_alive):
                self._in_session = _Loaded(self._image, self._sources)
            return self._in_session

    def _symbols_named(self, name: str) -> list[str]:
        symbols, wanted = self._loaded().symbols, "".join(name.split())
        if (exact := self._interface.alias(name)) in symbols:
            return [exact]
        names = {symbol: "".join(self._interface.name_of(symbol).split()) for symbol in symbols}
        return [each for each in symbols if wanted in (names[each], names[each].partition("<")[0])]

    def _variable(self, name: str) -> DeviceArray:
        loaded, (symbol, dtype) = self._loaded(), self._interface.variable(name)
        try:
            start, size = loaded.session.call("cuModuleGetGlobal", loaded.handle, symbol.encode())
        except DeviceError as error:
            if error.code not in (_NOT_FOUND, _INVALID_VALUE):
                raise
            raise KeyError(
                f"no kernel or variable is named `{name}`; the kernels are "
                f"{', '.join(self.kernels) or 'none'}. A template's must be named in `instantiate`"
            ) from None
        loaded.variables.add(name)
        dtype = np.dtype((np.uint8, (size,))) if dtype is None else dtype
        return DeviceArray(start, dtype.shape, dtype.base, loaded)

    def _function(self, symbol: str) -> tuple[int, list[Parameter]]:
        loaded = self._loaded()
        if symbol not in loaded.functions:
            with loaded.session.entered():
                function = driver.cuModuleGetFunction(loaded.handle, symbol.encode())
                sizes: list[int] = []
                try:
                    while True:
                        sizes.append(driver.cuFuncGetParamInfo(function, len(sizes))[1])
                except CudaError as error:
                    if error.code != _INVALID_VALUE:
                        raise
            loaded.functions[symbol] = function, self._interface.parameters(symbol, sizes)
        return loaded.functions[symbol]

    def _declaration(self, symbol: str) -> str:
        parameters = ", ".join(map(str, self._function(symbol)[1]))
        return f"{self._interface.name_of(symbol)}({parameters})"
