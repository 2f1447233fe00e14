"""The page of `lanewise explore`, for Python callers."""

from __future__ import annotations

import os
import shlex
import tempfile
from collections.abc import Mapping, Sequence

from lanewise import files
from lanewise.errors import CompileError, LanewiseError
from lanewise.tools.explore import html
from lanewise.tools.explore.build import build
from lanewise.tools.explore.inputs import BINARY_STARTS


def explore(paths: Sequence[str], options: Sequence[str] = (), *, text: str | None = None) -> str:
    """A page of HTML that needs no other file. `options` are those of `lanewise cc`.

    With `text`, `paths` is one name, and the text stands for that file's contents.
    """
    if text is None:
        return html.page([build([*paths, *options])])
    if len(paths) != 1:
        raise LanewiseError("text takes the place of one file")
    name, suffix = paths[0], os.path.splitext(paths[0])[1]
    with tempfile.TemporaryDirectory(prefix="explore-") as folder:
        path = _saved(folder, f"text{suffix if suffix in ('.ptx', '.sass') else '.cu'}", text)
        beside = os.path.dirname(os.path.abspath(name)).replace(",", "\\,")
        return _page(path, {path: name}, options, f"-I{beside}")


def explore_image(image: bytes, sources: Mapping[str, str], options: Sequence[str] = ()) -> str:
    """The page of PTX, a cubin or a fatbin. `sources` has the texts that are in no file."""
    with tempfile.TemporaryDirectory(prefix="explore-") as folder:
        path = os.path.join(folder, "module.ptx")
        shown_as = {path: "module"}
        if not image.startswith(BINARY_STARTS):
            image = image.rstrip(b"\0")
            for number, (name, text) in enumerate(sources.items()):
                shown_as[saved := _saved(folder, f"{number}.cu", text)] = name
                image = image.replace(os.fsencode(f'"{name}"'), os.fsencode(f'"{saved}"'))
        files.emit(path, image)
        return _page(path, shown_as, options)


def _saved(folder: str, name: str, text: str) -> str:
    files.emit(path := os.path.join(folder, name), text.encode(errors="replace"))
    return path


def _page(path: str, shown_as: dict[str, str], options: Sequence[str], *unshown: str) -> str:
    name = shown_as[path]
    try:
        result = build([path, *options, *unshown], shown_as=shown_as)
    except LanewiseError as error:
        kind = CompileError if "error: " in str(error) else LanewiseError
        raise kind(str(error).replace(path, name)) from None
    result.title = shlex.join([name, *options])
    result.warnings = result.warnings.replace(path, name)
    for kernel in result.kernels:
        kernel.unit = name
    return html.page([result])
