"""`lanewise explore`: source, PTX, SASS and bits side by side."""

from __future__ import annotations

import os
import shlex
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from lanewise import files
from lanewise.errors import LanewiseError

if TYPE_CHECKING:
    from lanewise.tools.explore.model import Build

_HELP = """\
usage: lanewise explore FILE... [OPTIONS] [-o PAGE.html] [-- ARGUMENTS]
       lanewise explore [FILE...] [OPTIONS] --diff OLD NEW

Writes one page that shows each kernel's source, PTX, SASS and bits side by side, and opens it if
there is a display. FILE is a .cu, .ptx or .sass file, or a binary. OPTIONS are those of
`lanewise cc`, such as -arch=sm_80 or -DN=4.

  -o FILE          where to write, or `-` for standard output (default: NAME.html)
  --text           print the listing in place of a page
  --kernel NAME    only this kernel; may be repeated
  --profile        run the program with the ARGUMENTS, and show its counts beside the lines
  --diff OLD NEW   compare two builds; each is a file, or options in quotes
  --watch          build again whenever a file is saved; the open page follows
  --no-open        do not start a browser

examples:
  lanewise explore app.cu
  lanewise explore --diff old.cu new.cu
  lanewise explore app.cu --diff "" --use_fast_math --text"""
_SWITCHES = ("--text", "--profile", "--watch", "--no-open", "-h", "--help")
_WITH_VALUES = {"-o": "output", "--output-file": "output", "--kernel": "kernel"}


class _Command:
    def __init__(self, argv: list[str]) -> None:
        split = argv.index("--") if "--" in argv else len(argv)
        self.arguments = argv[split + 1 :]
        self.switches: set[str] = set()
        values: dict[str, list[str]] = {"output": [], "kernel": []}
        words, remaining = [], iter(argv[:split])
        for word in remaining:
            name, equals, value = word.partition("=")
            if word in _SWITCHES:
                self.switches.add(word)
            elif name not in _WITH_VALUES:
                words.append(word)
            elif value := value if equals else next(remaining, ""):
                values[_WITH_VALUES[name]].append(value)
            else:
                raise LanewiseError(f"`{name}` needs a value")
        if self.arguments and "--profile" not in self.switches:
            raise LanewiseError("the program runs, and takes arguments, only with `--profile`")
        self.sides, self.kernels = _sides(words), values["kernel"]
        self.is_text = "--text" in self.switches
        self.output = ["-" if self.is_text else "", *values["output"]][-1]
        self.files: set[str] = set()  # that the builds have read

    def builds(self) -> list[Build]:
        from lanewise.tools.explore.build import build

        builds = [build(words, self.kernels, self.files) for words in self.sides]
        sys.stderr.write("".join(dict.fromkeys(each.warnings for each in builds)))
        if "--profile" in self.switches:
            for words, each in zip(self.sides, builds, strict=True):
                _profile(each, words, self.arguments)
        return builds

    def choose_output(self) -> None:
        from lanewise.compiler.options import INPUT, Options

        inputs = [path for words in self.sides for path in Options(words).all(INPUT)]
        if not inputs:
            raise LanewiseError("name a .cu, .ptx or .sass file, or a binary")
        self.output = self.output or Path(inputs[-1 if self.sides[1:] else 0]).stem + ".html"
        for path in inputs:
            os.stat(path)
            if os.path.exists(self.output) and os.path.samefile(path, self.output):
                raise LanewiseError(f"the output {self.output} would overwrite an input")

    def render(self, builds: list[Build]) -> str:
        from lanewise.tools.explore import html, text

        in_colour = self.output == "-" and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        return text.Printer(in_colour).text(builds) if self.is_text else html.page(builds)

    def write(self, text: str) -> None:
        files.emit(self.output, text.encode(errors="replace"))
        sys.stdout.flush()

    def announce(self) -> None:
        if self.output == "-" or self.is_text:
            return
        print(f"lanewise explore: wrote {self.output}", file=sys.stderr)
        has_display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
        if has_display and "--no-open" not in self.switches:
            import webbrowser

            address = Path(self.output).absolute().as_uri()
            if "--watch" in self.switches:  # a browser that $BROWSER names is waited for
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            else:
                webbrowser.open(address)


def main(argv: list[str]) -> int:
    command = _Command(argv)
    if command.switches & {"-h", "--help"}:
        print(_HELP)
        return 0
    command.choose_output()
    if "--watch" in command.switches:
        _watch(command)
    command.write(command.render(command.builds()))
    command.announce()
    return 0


def _sides(words: list[str]) -> list[list[str]]:
    """The files and options of each build."""
    if "--diff" not in words:
        return [words]
    at = words.index("--diff")
    common, given = words[:at] + words[at + 3 :], words[at + 1 : at + 3]
    if len(given) < 2:
        raise LanewiseError(
            "`--diff` takes two files, or two sets of options\n"
            'hint: as in `--diff old.cu new.cu`, or `k.cu --diff "" --use_fast_math`'
        )
    try:
        return [common + ([x] if os.path.exists(x) else shlex.split(x)) for x in given]
    except ValueError as error:
        raise LanewiseError(f"cannot read what follows `--diff`: {error}") from None


def _profile(build: Build, words: list[str], arguments: list[str]) -> None:
    from lanewise.cli import watching
    from lanewise.tools.explore.counts import add_counts
    from lanewise.tools.profile.measures import read_profiles

    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    with tempfile.TemporaryDirectory(prefix="lanewise-") as folder:
        try:
            status = watching.run("profile", [*words, "--", *arguments], folder)
        except SystemExit:
            raise LanewiseError("`--profile` needs a whole program to run, with `main`") from None
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
        add_counts(build, read_profiles(folder))
    if status:
        note = f"lanewise: warning: the program ended with status {status}\n"
        sys.stderr.write(note)
        build.warnings += note


def _watch(command: _Command) -> None:
    """Until it is interrupted. A page cannot read files, but it can load a script beside it."""
    from lanewise.tools.explore import html
    from lanewise.tools.explore.watch import Watcher

    has_page = not command.is_text
    if has_page and command.output == "-":
        raise LanewiseError("`--watch` needs a file for the page")
    watcher, script = Watcher(command.files), Path(command.output + ".watch.js")
    builds: list[Build] = []
    is_first = True
    try:
        while True:
            error, stamp = "", str(time.time_ns())
            watcher.start_build()
            try:
                builds = command.builds()
            except (LanewiseError, OSError) as failure:
                print(error := str(failure), file=sys.stderr)
            watcher.note_build(error)
            if has_page:
                command.write(html.page(builds, error, (quote(os.fsencode(script.name)), stamp)))
                files.emit(str(script), f'noteStamp("{stamp}");\n'.encode())
            elif not error:
                command.write(command.render(builds))
            if is_first:
                command.announce()
            is_first, outcome = False, "the build failed" if error else "built"
            print(f"lanewise explore: {outcome}; waiting for a change", file=sys.stderr, flush=True)
            watcher.wait()
    finally:
        if has_page:
            script.unlink(missing_ok=True)
