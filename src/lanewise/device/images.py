"""Device code as programs hand it over, and what is in it. A warm start parses no PTX."""

from __future__ import annotations

import marshal
import os
from collections.abc import Callable
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from lanewise import cache as disk
from lanewise.binary import fatbin
from lanewise.device import hardware, status
from lanewise.errors import CudaError, LanewiseError, UnsupportedError

if TYPE_CHECKING:
    from lanewise.ptx.syntax import Module

ELF_MAGIC = b"\x7fELF"


class Variable(NamedTuple):
    size: int
    align: int
    is_managed: bool
    bank_offset: int | None  # of a `.const` variable
    initial: bytes
    # (offset, size, first byte of the address, the symbol that is added or "", addend)
    relocations: list[tuple[int, int, int, str, int]]


class Contents(NamedTuple):
    target: str
    variables: dict[str, Variable]
    kernels: list[str]
    visible_functions: list[str]
    constant_bytes: int


class Signature(NamedTuple):
    parameters: list[tuple[int, int]]  # offset and size
    parameter_bytes: int
    shared_bytes: int
    local_bytes: int
    directives: dict[str, tuple[int, ...]]
    services: list[str]  # those of `abi.SERVICES` that it may call


class Image:
    """One module's PTX."""

    def __init__(self, text: bytes, *, is_trusted: bool) -> None:
        """A compiler's output is trusted: its functions are parsed only when they are needed."""
        self.text, self._is_trusted = text, is_trusted
        self._key = disk.key(disk.fingerprint("ptx"), _describer_stamp(), text, str(is_trusted))
        target, variables, *rest = self._remember(
            "", lambda describe: describe.contents(self.tree, is_trusted)
        )
        self.contents = Contents(target, {n: Variable(*v) for n, v in variables.items()}, *rest)
        number = int(target[3:].rstrip("af"))
        if not _runs(number, is_specific=target.endswith("a")):
            problem = f"PTX for {target} does not run on sm_{hardware.capability()}"
            raise CudaError(status.INVALID_PTX, problem)
        self.capability = number

    @cached_property
    def tree(self) -> Module:
        from lanewise.ptx.parser import parse

        return parse(self.text, lazy=self._is_trusted)

    def signature(self, name: str) -> Signature:
        return Signature(*self._remember(name, lambda describe: describe.kernel(self.tree, name)))

    def launchable_kernels(self) -> dict[str, int]:
        """The kernels whose addresses device code holds, with those addresses."""
        return dict(self._remember("<launchable>", lambda describe: describe.launchable(self.tree)))

    def _remember(self, part: str, make: Callable[[Any], Any]) -> Any:
        def describe() -> bytes:
            from lanewise.device import describe

            with describe.as_status():
                return marshal.dumps(make(describe))

        return marshal.loads(disk.remember("modules", disk.key(self._key, part), describe))


@cache
def _describer_stamp() -> str:
    return str(os.stat(os.path.join(os.path.dirname(__file__), "describe.py")).st_mtime_ns)


def _runs(capability: int, *, is_specific: bool) -> bool:
    ours = hardware.capability()
    return capability == ours if is_specific else capability <= ours


def load(data: bytes) -> Image:
    """From a fatbin or from PTX text."""
    return Image(choose_ptx(data), is_trusted=fatbin.is_fatbin(data) or data.startswith(ELF_MAGIC))


def choose_ptx(data: bytes) -> bytes:
    """The newest PTX that this device can run, or else machine code lifted to PTX."""
    if data.startswith(ELF_MAGIC):
        return _lifted(data)
    if not fatbin.is_fatbin(data):
        status.require(b".version" in data, status.INVALID_IMAGE)
        return data
    try:
        images = fatbin.read(data)
    except LanewiseError as error:
        raise CudaError(status.INVALID_IMAGE, str(error)) from None
    usable = [image for image in images if _runs(image.sm, is_specific=image.specific)]
    texts = [image for image in usable if image.kind == fatbin.PTX]
    if texts and os.environ.get("LANEWISE_FORCE_SASS") != "1":
        return max(texts, key=lambda image: (image.sm, image.specific)).data
    family = hardware.capability() // 10
    cubins = [image for image in usable if image.kind == fatbin.CUBIN and image.sm // 10 == family]
    if not cubins:
        raise CudaError(status.NO_BINARY_FOR_GPU, _for_other_cards([x.sm for x in images]))
    return _lifted(max(cubins, key=lambda image: (image.sm, image.specific)).data)


def _for_other_cards(targets: list[int]) -> str:
    ours, theirs = hardware.capability(), ", ".join(f"sm_{sm}" for sm in sorted(set(targets)))
    hint = f"hint: build with -arch=sm_{ours}, or name such a card in LANEWISE_COMPUTE_CAPABILITY"
    return f"this device is sm_{ours}, and the code is for {theirs or 'none'}\n{hint}"


def _lifted(code: bytes) -> bytes:
    def lift() -> bytes:
        from lanewise.binary import cubin_reader
        from lanewise.sass import lifter

        try:
            cubin = cubin_reader.read(code)
        except LanewiseError as error:
            raise CudaError(status.INVALID_IMAGE, str(error)) from None
        fits = _runs(cubin.sm, is_specific=cubin.specific)
        status.require(fits and cubin.sm // 10 == ours // 10, status.NO_BINARY_FOR_GPU)
        try:
            return lifter.lift(cubin).encode()
        except UnsupportedError as error:
            problem = f"{error}\nhint: embed PTX too, with -arch=sm_90 or code=compute_90"
            raise CudaError(status.NO_BINARY_FOR_GPU, problem) from None

    ours = hardware.capability()
    key = disk.key(disk.fingerprint("binary", "sass"), code, str(ours))
    return disk.remember("modules", key, lift)
