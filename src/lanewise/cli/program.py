"""What the commands that run a program share: its command line, its cached build, its start.

An unchanged program starts without the compiler being imported.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

from lanewise import cache
from lanewise.compiler import freshness
from lanewise.errors import LanewiseError

_DEVICES = ("auto", "cpu", "gpu")
_LITTLE_ROOM = 1 << 20
_FIRST_RUN = "lanewise: preparing the CUDA headers and the runtime; this happens once"


def prepare(argv: list[str], flags: Sequence[str] = ()) -> tuple[str, list[str]]:
    """From `[--device D] FILE... [OPTIONS] [-- ARGS]`, an executable and the words to give it."""
    split = argv.index("--") if "--" in argv else len(argv)
    words, arguments = _take_device(argv[:split]), argv[split + 1 :]
    if not words:
        return _any_command(arguments)
    if not _is_program(words[0]):
        return _built([*words, *flags], arguments)
    if len(words) > 1:
        raise LanewiseError(f"put `--` before the arguments for {words[0]}")
    if not os.access(words[0], os.X_OK):
        raise LanewiseError(f"{words[0]} may not be executed; try `chmod +x {words[0]}`")
    _offer_libraries()
    return os.path.abspath(words[0]), [words[0], *arguments]


def _any_command(command: list[str]) -> tuple[str, list[str]]:
    """A command that finds lanewise wherever it looks for CUDA."""
    if not command:
        raise LanewiseError("name a .cu file or an executable, or give a command after `--`")
    import shutil

    from lanewise.api.toolkit import toolkit_dir

    _offer_libraries()
    os.environ["CUDA_HOME"] = os.environ["CUDA_PATH"] = toolkit = toolkit_dir()
    os.environ["PATH"] = f"{toolkit}/bin:{os.environ.get('PATH', os.defpath)}"
    # For a Makefile that gives g++ the folders of a toolkit that is not there.
    for name in "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH":
        folder = f"{toolkit}/{'include' if 'INCLUDE' in name else 'lib'}"
        os.environ[name] = ":".join(filter(None, [os.environ.get(name), folder]))
    if not (path := shutil.which(command[0])):
        raise LanewiseError(f"{command[0]}: command not found")
    return path, command


def _offer_libraries() -> None:
    from lanewise.api.library import search_dir

    search = [search_dir(), os.environ.get("LD_LIBRARY_PATH")]
    os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, search))


def execute(path: str, argv: list[str]) -> None:
    """Become the program, so that its signals and its exit status are its own."""
    import signal

    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    sys.stdout.flush()
    try:
        os.execv(path, argv)
    except OSError as error:
        raise LanewiseError(f"cannot start {argv[0]}: {error.strerror}") from None


def _take_device(words: list[str]) -> list[str]:
    others, remaining = [], iter(words)
    for word in remaining:
        name, equals, value = word.partition("=")
        if name != "--device":
            others.append(word)
        elif (device := value if equals else next(remaining, "")) in _DEVICES:
            os.environ["LANEWISE_DEVICE"] = device
        else:
            raise LanewiseError(f"`--device` takes {', '.join(_DEVICES)}; not `{device}`")
    return others


def _is_program(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        start = file.read(18)
    is_object = start[16:] == b"\1\0" or path.endswith(".so")
    return start.startswith(b"#!") or (start.startswith(b"\x7fELF") and not is_object)


def _built(words: list[str], arguments: list[str]) -> tuple[str, list[str]]:
    from lanewise.api.library import library_dir

    cache.remember("notices", "first-run", _announce_first_run)

    def make(output: str) -> bytes:
        import shutil

        from lanewise.api import toolkit
        from lanewise.compiler import driver
        from lanewise.compiler.options import INPUT, Options
        from lanewise.compiler.session import StepFailed

        options = Options([*words, "-lineinfo"])  # so that a fault names its source line
        if options.phase != "link" or options.has("output-file", "shared", "dryrun"):
            raise LanewiseError(
                "`lanewise run` keeps its own output; to make a file, use `lanewise cc`"
            )
        options.items.append(("output-file", output))
        try:
            inputs = driver.build(options, toolkit.runtime(), describe_inputs=True).inputs
        except StepFailed:
            if shutil.disk_usage(cache.root()).free < _LITTLE_ROOM:
                print(f"hint: {cache.root()} is full; LANEWISE_CACHE moves it", file=sys.stderr)
            raise SystemExit(1) from None
        # Programs look for their data beside argv[0], so that is named after the first source.
        return os.fsencode(os.path.splitext(options.all(INPUT)[0])[0]) + b"\0" + inputs

    name = cache.key(
        *(
            cache.fingerprint("compiler", "include", "binary", "ptx", "ssa", "sass"),
            library_dir(),
            os.getcwd(),
        ),
        *(*freshness.environment(*freshness.SHAPES_A_BUILD), *words),
    )
    path, note = cache.remember_file(
        "programs", name, make, lambda note: freshness.is_fresh(note.partition(b"\0")[2])
    )
    return path, [os.fsdecode(note.partition(b"\0")[0]), *arguments]


def _announce_first_run() -> bytes:
    print(_FIRST_RUN, file=sys.stderr, flush=True)
    return b""
