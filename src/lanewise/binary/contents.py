"""Finds the device code in a cubin, fatbin, object, program, shared library or archive."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple

from lanewise import files
from lanewise.binary import cubin_reader, elf, fatbin, host


class Part(NamedTuple):
    """A file, or one member of an archive."""

    member: str
    containers: list[bytes]  # a fatbin for each translation unit; or the file, if it is a cubin


def parts(path: str, everything: bool = False) -> Iterator[Part]:
    """Relocatable device code counts only if there is no other, or `everything` is asked for."""
    data = files.read(path)
    if host.is_archive(data):
        for name, member in host.members(data, os.path.dirname(path)):
            yield Part(name, _containers(member, everything))
    else:
        yield Part("", _containers(data, everything))


def _containers(data: bytes, everything: bool) -> list[bytes]:
    if elf.is_cubin(data):
        return [data]
    sections = [data] if fatbin.is_fatbin(data) else []
    if host.is_elf(data):
        sections = host.section_contents(data, host.FATBIN_SECTION)
        if everything or not sections:
            sections += host.section_contents(data, host.RELOCATABLE_FATBIN_SECTION)
    return [container for section in sections for container in fatbin.split(section)]


def images(container: bytes) -> Iterator[fatbin.Image]:
    if fatbin.is_fatbin(container):
        yield from fatbin.each_image(container)
    else:
        target = cubin_reader.read_target(elf.read(container))
        yield fatbin.Image(fatbin.CUBIN, target.sm, container, target.specific)
