"""What `check` and `profile` share: their own options, and running the program under a tool."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys

from lanewise import files
from lanewise.cli import program
from lanewise.errors import LanewiseError
from lanewise.tools.recording import BUILD_FLAGS, environment


def run(tool: str, argv: list[str], folder: str) -> int:
    """Gives the exit status as a shell would."""
    os.environ["LANEWISE_DEVICE"] = "cpu"
    path, words = program.prepare(argv, BUILD_FLAGS[tool])
    if os.environ["LANEWISE_DEVICE"] == "gpu":
        raise LanewiseError(f"`lanewise {tool}` runs programs on the virtual device only")
    sys.stdout.flush()
    try:
        process = subprocess.Popen(
            words, executable=path, env=os.environ | environment(tool, folder), close_fds=False
        )
    except OSError as error:
        raise LanewiseError(f"cannot start {words[0]}: {error.strerror}") from None
    # What was recorded until the program was stopped is still worth reporting.
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda number, _: process.send_signal(number))
    status = process.wait()
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_DFL)
    if status < 0:
        print(
            f"lanewise {tool}: the program was ended by {signal.strsignal(-status)}",
            file=sys.stderr,
        )
    if not os.listdir(folder):
        print(
            f"lanewise {tool}: the program never called lanewise's CUDA libraries", file=sys.stderr
        )
    return status if status >= 0 else 128 - status


def save(paths: list[str], content: object) -> None:
    """Text as it is, and anything else as JSON."""
    for path in paths:
        text = content if isinstance(content, str) else json.dumps(content, indent=2) + "\n"
        files.emit(path, text.encode(errors="replace"))
