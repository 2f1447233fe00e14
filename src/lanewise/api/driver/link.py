"""Linking at run time. What it gives in place of a cubin is a fatbin of the linked PTX."""

from __future__ import annotations

import ctypes
import os

from lanewise.api import caller
from lanewise.api.driver.common import name_of
from lanewise.api.driver.module import JitOptions, image_in
from lanewise.binary import fatbin
from lanewise.device import describe, images, status
from lanewise.device.contexts import active
from lanewise.device.handles import Handled
from lanewise.device.status import require
from lanewise.errors import CudaError, UnsupportedError
from lanewise.ptx import linker, printer, targets
from lanewise.ptx.parser import parse
from lanewise.ptx.syntax import Module


class Link(Handled):
    def __init__(self, options: JitOptions) -> None:
        super().__init__()
        self.options = options
        self.modules: list[Module] = []
        self.result: ctypes.Array[ctypes.c_char] | None = None

    def add(self, kind: int, data: bytes, name: bytes | None) -> None:
        kind_name = name_of("CUjitInputType", kind).removeprefix("INPUT_")
        if kind_name not in ("PTX", "FATBINARY", "CUBIN"):
            raise UnsupportedError(f"linking an input of type {kind_name} at run time")
        with self.options.reporting(), describe.as_status():
            self.modules.append(parse(images.choose_ptx(data), os.fsdecode(name or b"<ptx>")))


def cuLinkCreate(count: int, options: int, values: int) -> int:
    active()
    return Link(JitOptions(count, options, values)).handle


def cuLinkAddData(link: int, kind: int, data: int, size: int, name: bytes | None, *_: int) -> None:
    require(data and size)
    Link.of(link).add(kind, caller.read(data, size), name)


def cuLinkAddFile(link: int, kind: int, path: bytes, *_: int) -> None:
    Link.of(link).add(kind, image_in(path), path)


def cuLinkComplete(handle: int) -> tuple[int, int]:
    link = Link.of(handle)
    if link.result is None:
        require(link.modules)
        with link.options.reporting():
            try:
                module = linker.link(link.modules)
            except linker.LinkError as error:
                raise CudaError(status.INVALID_SOURCE, str(error)) from None
        text = printer.format_module(module).encode()
        number, is_specific = targets.capability(module.target), module.target.endswith("a")
        data = fatbin.write([fatbin.Image(fatbin.PTX, number, text, is_specific, module.version)])
        link.result = ctypes.create_string_buffer(data, len(data))
    return ctypes.addressof(link.result), len(link.result)


def cuLinkDestroy(link: int) -> None:
    Link.of(link).destroy()
