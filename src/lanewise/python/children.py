"""Runs programs and functions in processes of their own, whose output appears in this one's."""

from __future__ import annotations

import codecs
import os
import selectors
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache

from lanewise.cache import key

PYTHON = (sys.executable, "-P", "-m")


@cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    """One for the life of the process, so that builds are cached."""
    return tempfile.TemporaryDirectory(prefix="lanewise-")


def saved(text: str, name: str) -> str:
    """The path of a file with that name and that text."""
    path = os.path.join(_folder().name, key(data := os.fsencode(text)), name)
    if not os.path.exists(path):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as file:
            file.write(data)
    return path


def run_program(
    path: str, words: Sequence[str], settings: Mapping[str, str], is_saved: bool
) -> int:
    """As `lanewise run`. Messages name a `saved` file without its folder."""
    command = [*PYTHON, "lanewise", "run", path, *["-I."] * is_saved, *words]
    return run(command, settings, hidden=os.path.dirname(path) + os.sep if is_saved else "")


def run(command: Sequence[str], settings: Mapping[str, str], hidden: str = "") -> int:
    """Gives the exit status, or the negative of a signal's number."""
    pipe, variables = subprocess.PIPE, {**os.environ, **settings}
    with subprocess.Popen(
        command, env=variables, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe
    ) as child:
        try:
            _relay(child, hidden)
        except BaseException:  # Ctrl-C, or a notebook's stop button
            child.kill()
            raise
    return child.returncode


def ending(status: int) -> str:
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"failed with status {status}"


def _relay(child: subprocess.Popen[bytes], hidden: str) -> None:
    with selectors.DefaultSelector() as pipes:
        for pipe, target in (child.stdout, sys.stdout), (child.stderr, sys.stderr):
            assert pipe
            decoder = codecs.getincrementaldecoder("utf-8")("replace")
            pipes.register(pipe, selectors.EVENT_READ, (target, decoder))
        while pipes.get_map():
            for ready, _ in pipes.select():
                (target, decoder), data = ready.data, os.read(ready.fd, 1 << 16)
                target.write(decoder.decode(data, final=not data).replace(hidden, ""))
                target.flush()
                if not data:
                    pipes.unregister(ready.fileobj)
