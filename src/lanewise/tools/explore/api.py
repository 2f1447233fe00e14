"""The page of `lanewise explore`, for Python callers."""

from __future__ import annotations

import os
import shlex
import tempfile
from collections.abc import Sequence

from lanewise.errors import CompileError, LanewiseError
from lanewise.tools.explore import html
from lanewise.tools.explore.build import build


def explore(paths: Sequence[str], options: Sequence[str] = (), *, text: str | None = None) -> str:
    """A page of HTML that needs no other file. `options` are those of `lanewise cc`.

    With `text`, `paths` is one name, and the text stands for that file's contents.
    """
    if text is None:
        return html.page([build([*paths, *options])])
    if len(paths) != 1:
        raise LanewiseError("text takes the place of one file")
    name = paths[0]
    with tempfile.TemporaryDirectory(prefix="explore-") as folder:
        suffix = os.path.splitext(name)[1]
        path = os.path.join(folder, f"text{suffix if suffix in ('.ptx', '.sass') else '.cu'}")
        with open(path, "w", encoding="utf-8", errors="replace") as file:
            file.write(text)
        beside = os.path.dirname(os.path.abspath(name)).replace(",", "\\,")
        try:
            result = build([path, *options, f"-I{beside}"], shown_as={path: name})
        except LanewiseError as error:
            kind = CompileError if "error: " in str(error) else LanewiseError
            raise kind(str(error).replace(path, name)) from None
    result.title, result.warnings = (
        shlex.join([name, *options]),
        result.warnings.replace(path, name),
    )
    for kernel in result.kernels:
        kernel.unit = name
    return html.page([result])
