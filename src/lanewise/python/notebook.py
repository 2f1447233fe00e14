"""`%load_ext lanewise`, and the `%%cuda` cell magic that it brings."""

from __future__ import annotations

import re
import shlex
from typing import Any

import lanewise
from lanewise.errors import LanewiseError
from lanewise.python import children
from lanewise.tools.options import take_options
from lanewise.tools.sources import Unsaved

_NAME = "cell.cu"
_MODES = ("--module", "--check", "--profile", "--explore")
_COMMENT = re.compile(r"""(^|\s)#[^"']*$""")
_NO_MAIN = "\nhint: it has no `main`; for kernels alone, write `%%cuda --module NAME`"


class CellFailed(LanewiseError):
    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback through lanewise."""
        return str(self).splitlines()


def load_ipython_extension(shell: Any) -> None:
    def cuda(line: str, cell: str) -> object:
        """Builds and runs the cell as a program, looks into it, or makes it a module.

        %%cuda [OPTIONS] [-- ARGUMENTS]            the options are those of `lanewise run`
        %%cuda --check [OPTIONS] [-- ARGUMENTS]    also --only, --skip and --suppress
        %%cuda --profile [OPTIONS] [-- ARGUMENTS]
        %%cuda --explore [OPTIONS]
        %%cuda --module NAME [OPTIONS]             NAME = lanewise.compile(cell, OPTIONS)
        """
        try:
            # The first line is added so that lines are numbered as in the cell.
            return _perform(_words(line), f"\n{cell}", shell.user_ns)
        except (LanewiseError, OSError) as error:
            needs_main = not {"--module", "--explore"} & set(re.split(r"[\s=]", line))
            raise CellFailed(str(error) + _NO_MAIN * (needs_main and "main" not in cell)) from None

    shell.register_magic_function(cuda, "cell")


def _words(line: str) -> list[str]:
    try:
        return shlex.split(_COMMENT.sub("", line).replace("--module=", "--module "))
    except ValueError:
        raise LanewiseError("the cell's first line has a quotation that is never closed") from None


def _perform(words: list[str], text: str, variables: dict[str, Any]) -> object:
    source = Unsaved(_NAME, text)
    if len(modes := [word for word in _split(words)[0] if word in _MODES]) > 1:
        raise LanewiseError(f"a cell takes one of {' and '.join(modes)}")
    if modes:  # it may stand anywhere among the options
        at = words.index(modes[0])
        words = [*words[at : (end := at + 1 + (modes == ["--module"]))], *words[:at], *words[end:]]
    match words:
        case ["--module", name, *options] if name.isidentifier():
            variables[name] = lanewise.compile(text, options)
        case ["--module", *_]:
            raise LanewiseError("`--module` takes the name of a Python variable")
        case ["--check", *rest]:
            chosen, rest = take_options(rest, ("only", "skip", "suppress"))
            options, arguments = _split(rest)
            return lanewise.check(source, *arguments, options=options, **chosen)
        case ["--profile", *rest]:
            options, arguments = _split(rest)
            return lanewise.profile(source, *arguments, options=options)
        case ["--explore", *options]:
            return lanewise.explore(source, options)
        case _ if status := children.run_program(children.saved(text, _NAME), words, {}, True):
            raise LanewiseError(f"the cell {children.ending(status)}")
    return None


def _split(words: list[str]) -> tuple[list[str], list[str]]:
    middle = words.index("--") if "--" in words else len(words)
    return words[:middle], words[middle + 1 :]
