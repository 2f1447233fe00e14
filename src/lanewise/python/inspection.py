"""`check`, `profile` and `explore`, for Python and for notebooks."""

from __future__ import annotations

import html
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from lanewise import files
from lanewise.errors import LanewiseError
from lanewise.python import children, replay
from lanewise.python.modules import Module, is_file_name, words_of
from lanewise.python.session import KernelFault
from lanewise.tools import recording
from lanewise.tools.check import kinds
from lanewise.tools.check.findings import Suppressions
from lanewise.tools.check.formats import Report
from lanewise.tools.profile import formats
from lanewise.tools.sources import Unsaved

if TYPE_CHECKING:
    from lanewise.tools.profile.measures import KernelProfile

Source = str | os.PathLike[str]
Target = Callable[..., Any] | Source
Words = Iterable[str] | str
_Read = TypeVar("_Read")
_FRAME = '<iframe srcdoc="{}" style="width: 100%; height: 720px; border: 0"></iframe>'


class _Shown:
    """A notebook shows its page, and a terminal its text."""

    @property
    def html(self) -> str:
        raise NotImplementedError

    def save(self, path: Source) -> None:
        files.emit(os.fspath(path), self.html.encode(errors="replace"))

    def _repr_html_(self) -> str:
        return _FRAME.format(html.escape(self.html))


@dataclass(repr=False)
class Profile(_Shown):
    kernels: list[KernelProfile]  # the slowest first
    status: int = 0
    result: Any = None

    @property
    def html(self) -> str:
        from lanewise.tools.profile.page import as_html

        return as_html(self.kernels)

    def as_json(self) -> dict[str, Any]:
        return formats.as_json(self.kernels)

    def __repr__(self) -> str:
        return formats.as_text(self.kernels)


class Page(_Shown):
    def __init__(self, text: str) -> None:
        self._text = text

    @property
    def html(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return "<a page of lanewise's explorer: show it in a notebook, or save(path) it>"


def check(
    target: Target,
    *arguments: Any,
    options: Words = (),
    only: Words = (),
    skip: Words = (),
    suppress: Iterable[Source] | Source = (),
) -> Report:
    """Runs a launch, a function or a program on the virtual device, and gives what it did wrong.

    A call is made on copies, so the caller's arrays do not change. A program is source text or a
    `pathlib.Path`, which is built with `options`.
    """
    from lanewise.tools.check.report import read_findings

    groups = kinds.choose(*([each] if isinstance(each, str) else each for each in (only, skip)))
    paths = [suppress] if isinstance(suppress, str | os.PathLike) else suppress
    suppressions = Suppressions(os.fspath(path) for path in paths)
    found, outcome = _watch(
        "check",
        target,
        arguments,
        options,
        lambda folder, unsaved: read_findings(folder, groups, unsaved),
        {kinds.GROUPS_VARIABLE: " ".join(groups)},
    )
    report = Report(found, suppressions, outcome.status, outcome.result)
    if outcome.error and not (isinstance(outcome.error, KernelFault) and report.errors):
        if report.findings:
            outcome.error.add_note(str(report))
        raise outcome.error
    return report


def profile(target: Target, *arguments: Any, options: Words = ()) -> Profile:
    """Runs what `check` takes, and gives what each kernel and line did."""
    from lanewise.tools.profile.measures import read_profiles

    kernels, outcome = _watch("profile", target, arguments, options, read_profiles, {})
    if outcome.error:
        raise outcome.error
    return Profile(kernels, outcome.status, outcome.result)


def explore(source: Module | Source, options: Words = ()) -> Page:
    """Source, PTX and machine code side by side: for a module, CUDA C++, or a `pathlib.Path`."""
    from lanewise.tools.explore import api

    if not isinstance(source, Module):
        name, own = _named(source, "kernel.cu"), list[str]()
    elif source._recipe:
        name, own = source._recipe
    else:
        return Page(api.explore_image(source._image, source._sources, words_of(options)))
    text = name.text if isinstance(name, Unsaved) else None
    return Page(api.explore([str(name)], [*own, *words_of(options)], text=text))


def _named(source: Source, name: str) -> str:
    """A file's path, or an `Unsaved`."""
    if isinstance(source, str) and not is_file_name(source):
        return Unsaved(name, source)
    return os.fspath(source)


def _watch(
    tool: str,
    target: Target,
    arguments: tuple[Any, ...],
    options: Words,
    read: Callable[[str, Mapping[str, str]], _Read],
    more: Mapping[str, str],
) -> tuple[_Read, replay.Outcome]:
    unsaved: dict[str, str] = {}
    with tempfile.TemporaryDirectory(prefix="lanewise-") as folder:
        settings = {**recording.environment(tool, folder), **more}
        if isinstance(target, str | os.PathLike):
            source = _named(target, "program.cu")
            if isinstance(source, Unsaved):
                unsaved[children.saved(source.text, source)] = source
            path = next(iter(unsaved), source)
            flags = recording.BUILD_FLAGS[tool] * path.endswith(".cu")
            words = [*flags, *words_of(options), "--", *map(str, arguments)]
            if status := children.run_program(path, words, settings, bool(unsaved)):
                if not recording.stems(folder):  # as when it does not compile
                    raise LanewiseError(f"the program {children.ending(status)}")
                print(f"lanewise {tool}: the program {children.ending(status)}", file=sys.stderr)
            outcome = replay.Outcome(status=status)
        elif options:
            raise TypeError("`options` are for building a program; give a module's to `compile`")
        elif not callable(target):
            raise TypeError(f"{tool} takes kernel[grid, block], a function or a program")
        else:
            outcome = replay.call(target, arguments, folder, settings)
        return read(folder, unsaved), outcome
