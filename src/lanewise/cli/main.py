"""The `lanewise` and `lanewise-nvcc` commands. A command's module is imported only to run it."""

import os
import sys

from lanewise import __version__
from lanewise.errors import LanewiseError

# Each is the module lanewise.cli.NAME, which has `main(argv: list[str]) -> int`.
COMMANDS = {
    "run": "Build if needed, then run",
    "cc": "Compile and link, with nvcc's options",
    "as": "Make machine code from PTX or SASS",
    "dump": "Look inside a binary, with cuobjdump's options",
    "check": "Run, and find memory errors, races and bad barriers",
    "profile": "Run, and count what each line does",
    "explore": "Source, PTX, SASS and bits side by side",
    "devices": "List the devices and measure their bandwidth",
}
_INTERRUPTED, _PIPE_CLOSED = 128 + 2, 128 + 13


def main() -> int:
    name, *argv = sys.argv[1:] or ["--help"]
    if name in ("-h", "--help", "help"):
        print("usage: lanewise COMMAND [ARGUMENTS]\n")
        for command, summary in COMMANDS.items():
            print(f"  {command:<10}{summary}")
        print("\n`lanewise COMMAND --help` describes a command.")
        return 0
    if name in ("-V", "--version"):
        print(f"lanewise {__version__}")
        return 0
    return _dispatch(name, argv)


def nvcc() -> int:
    return _dispatch("cc", sys.argv[1:])


def _dispatch(name: str, argv: list[str]) -> int:
    try:
        if name not in COMMANDS:
            raise LanewiseError(f"unknown command `{name}`; choose from {', '.join(COMMANDS)}")
        status: int = __import__(f"lanewise.cli.{name}", fromlist=["main"]).main(argv)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exit flushes again
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        return _INTERRUPTED
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"lanewise: error: {place}{error.strerror or error}", file=sys.stderr)
    except LanewiseError as error:
        # A diagnostic that names its place already reads as a compiler's own.
        text = str(error)
        print(text if "error: " in text else f"lanewise: error: {text}", file=sys.stderr)
    return 1
