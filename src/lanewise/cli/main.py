"""The `lanewise` and `lanewise-nvcc` commands. A command's module is imported only to run it."""

import _signal  # type: ignore[import-not-found]  # `signal` imports `enum`, which is slow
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
_AFTER_COMMANDS = """
examples:
  lanewise run app.cu
  lanewise check --help

Each command has a --help of its own. `lanewise --version` prints the version."""
_PIPE_CLOSED = 128 + 13


class _Stopped(BaseException):
    """A signal, as an exception, so that tools are ended and temporary files removed."""


def main() -> int:
    name, *argv = sys.argv[1:] or ["--help"]
    if name == "help" and argv:
        return _dispatch(argv[0], ["--help"])
    if name in ("-h", "--help", "help"):
        print("usage: lanewise COMMAND [ARGUMENTS]\n")
        for command, summary in COMMANDS.items():
            print(f"  {command:<10}{summary}")
        print(_AFTER_COMMANDS)
        return 0
    if name in ("-V", "--version"):
        print(f"lanewise {__version__}")
        return 0
    return _dispatch(name, argv)


def nvcc() -> int:
    return _dispatch("cc", sys.argv[1:])


def _stop(number: int, _frame: object) -> None:
    raise _Stopped(number)


def _end_by(number: int) -> int:
    """A shell or `make` stops only if its child was ended by the signal."""
    _signal.signal(number, _signal.SIG_DFL)
    os.kill(os.getpid(), number)
    return 128 + number


def _prefer_installed_modules() -> None:
    """A `random.py` in the working folder or on PYTHONPATH must not stand in for Python's own."""
    strays = {os.getcwd(), *map(os.path.abspath, os.environ.get("PYTHONPATH", "").split(":"))}
    sys.path.sort(key=lambda folder: os.path.abspath(folder) in strays)


def _dispatch(name: str, argv: list[str]) -> int:
    for number in _signal.SIGTERM, _signal.SIGHUP:
        if _signal.getsignal(number) == _signal.SIG_DFL:
            _signal.signal(number, _stop)
    try:
        _prefer_installed_modules()
        from lanewise import cache

        cache.keep_bytecode()
        if name not in COMMANDS:
            raise LanewiseError(f"unknown command `{name}`; choose from {', '.join(COMMANDS)}")
        status: int = __import__(f"lanewise.cli.{name}", fromlist=["main"]).main(argv)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exit flushes again
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        return _end_by(_signal.SIGINT)
    except _Stopped as stop:
        return _end_by(stop.args[0])
    except MemoryError:
        print("lanewise: error: out of memory", file=sys.stderr)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"lanewise: error: {place}{error.strerror or error}", file=sys.stderr)
    except LanewiseError as error:
        # A diagnostic that names its place already reads as a compiler's own.
        text = str(error)
        print(text if "error: " in text else f"lanewise: error: {text}", file=sys.stderr)
    return 1
