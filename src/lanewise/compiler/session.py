"""Run a plan's steps side by side, and show what their tools say, once."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_HEADLINE = re.compile(r"(?:\S.*?: )?(?:fatal error|error|warning): ")
_INCLUDED_FROM = re.compile(r"In file included from |\s+from \S+:\d+[,:]$")
_NOISE = re.compile(r"\d+ (?:warning|error).* generated.*\.$|In file included from <built-in>:")
_SECONDS_TO_STOP = 1


class StepFailed(Exception):
    """A tool failed, and its messages have been shown."""


class Step(NamedTuple):
    title: str
    action: Callable[[], object]
    after: Sequence[Step] = ()


class Outcome(NamedTuple):
    succeeded: bool
    messages: str


class Session:
    def __init__(self, verbose: bool, report: Callable[[str], None] | None = None) -> None:
        """Messages go to `report`, or else to stderr."""
        self.verbose = verbose
        self._print = report or _to_stderr
        self._shown: set[str] = set()
        self._lock = threading.Lock()
        self._children: set[subprocess.Popen[bytes]] = set()
        self._stopping = False

    def attempt(self, command: list[str]) -> Outcome:
        self.trace(shlex.join(command))
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as child:
            self._children.add(child)
            if self._stopping:
                child.terminate()
            messages = os.fsdecode(child.communicate()[1])
            self._children.discard(child)
        if self._stopping:
            raise StepFailed
        if child.returncode < 0:
            messages += f"lanewise: error: {command[0]} was ended by signal {-child.returncode}\n"
        return Outcome(child.returncode == 0, messages)

    def run(self, command: list[str]) -> None:
        self.conclude(self.attempt(command))

    def conclude(self, outcome: Outcome) -> None:
        self.show(outcome.messages)
        if not outcome.succeeded:
            raise StepFailed

    def show(self, messages: str) -> None:
        """Print the diagnostics that no other pass over the same text has printed."""
        with self._lock:
            blocks = list(_diagnostics(messages))
            self._print("".join(text for identity, text in blocks if identity not in self._shown))
            self._shown.update(identity for identity, _ in blocks)

    def warn(self, message: str) -> None:
        self.show(f"lanewise: warning: {message}\n")

    def trace(self, line: str) -> None:
        if self.verbose:
            self._print(f"#$ {line}\n")

    def execute(self, steps: list[Step], jobs: int) -> None:
        """`steps` stand after those they wait for. After a failure no more of them start."""
        waiting, done, failures = list(steps), set[int](), list[BaseException]()
        changed = threading.Condition()

        def take() -> Step | None:
            with changed:
                while waiting and not failures:
                    for index, step in enumerate(waiting):
                        if done.issuperset(map(id, step.after)):
                            return waiting.pop(index)
                    changed.wait()
            return None

        def work(ended: threading.Event) -> None:
            while step := take():
                try:
                    step.action()
                except BaseException as failure:
                    failures.append(failure)
                with changed:
                    done.add(id(step))
                    changed.notify_all()
            ended.set()

        # Not `join`: once that is interrupted, Python 3.11 takes the thread for ended.
        endings = [threading.Event() for _ in range(min(jobs, len(steps)))]
        try:
            for ended in endings:
                threading.Thread(target=work, args=(ended,)).start()
            for ended in endings:
                ended.wait()
        except BaseException:
            self._stopping = True
            for child in list(self._children):
                child.terminate()
            for ended in endings:  # so that each has removed what it half wrote
                ended.wait(_SECONDS_TO_STOP)
            raise
        if failures:
            raise failures[0]


def _to_stderr(text: str) -> None:
    sys.stderr.flush()
    sys.stderr.buffer.write(os.fsencode(text))
    sys.stderr.flush()


def plain(messages: str) -> str:
    return _COLOUR.sub("", messages)


def _diagnostics(messages: str) -> Iterator[tuple[str, str]]:
    """Each diagnostic's headline, and its whole text with the include stack and the notes."""
    headline, block, include_stack = "", "", ""
    for line in messages.splitlines(keepends=True):
        bare = plain(line)
        if _NOISE.match(bare):
            block += "".join(_COLOUR.findall(line))
        elif _INCLUDED_FROM.match(bare):
            include_stack += line
        else:
            if _HEADLINE.match(bare):
                yield headline or block, block
                headline, block = bare, ""
            block += include_stack + line
            include_stack = ""
    yield headline or block, block + include_stack
