"""Read a command line by nvcc's rules."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Iterator

from lanewise import files
from lanewise.compiler.option_table import BY_SPELLING, PHASES, REFUSED, Option, Takes
from lanewise.errors import LanewiseError, UnsupportedError

INPUT, UNKNOWN = "<input>", "<unknown>"  # beside the options' long names
_JOINED = re.compile(r"(-[DUILlO]|-isystem|-t(?=\d))(.+)", re.DOTALL)  # -Ifolder
_LIST_ITEM = re.compile(r"""(?:\\,|"[^"]*"|'[^']*'|\([^()]*\)|[^,])+""")
_QUOTED = re.compile(r"""'[^']*+'|"(?:[^"\\]|\\.)*+"|\\.""", re.DOTALL)
_SHELL_WORD = re.compile(rf"""(?:{_QUOTED.pattern}|[^ \t\r\n'"\\])++""", re.DOTALL)
_SHELL_TEXT = re.compile(rf"""(?:{_QUOTED.pattern}|[^'"\\])*+""", re.DOTALL)
_NUMERIC = ("threads", "maxrregcount", "ftemplate-depth", "ftemplate-backtrace-limit")
_DEEPEST_OPTIONS_FILE = 16
_MOST_FROM_FILES, _LEAST_COST_OF_A_FILE = 4 << 20, 1 << 10  # bytes


class Options:
    """The command line as (long name, value) pairs, in order. Inputs go by the name INPUT."""

    def __init__(self, argv: list[str]) -> None:
        before, after = (
            _split(os.environ.get(f"NVCC_{x}_FLAGS", "")) for x in ("PREPEND", "APPEND")
        )
        self.items = list(_parse([*before, *argv, *after], 0, [_MOST_FROM_FILES]))
        forwards = ("to-host-compiler", "to-host-linker", "opts")
        if not self.has(*(f"forward-unknown-{to}" for to in forwards)):
            for word in self.all(UNKNOWN):
                raise LanewiseError(_unknown_message(word))

    def all(self, *names: str) -> list[str]:
        assert all(name in (INPUT, UNKNOWN) or f"--{name}" in BY_SPELLING for name in names), names
        return [value for name, value in self.items if name in names]

    def has(self, *names: str) -> bool:
        return bool(self.all(*names))

    def last(self, name: str, default: str = "") -> str:
        return [default, *self.all(name)][-1]

    def is_true(self, name: str, default: bool) -> bool:
        return self.last(name, str(default).lower()) == "true"

    @property
    def phase(self) -> str:
        """The short name of the option that says what to make."""
        given = {row.short for row in PHASES if self.has(row.long)}
        if given & {"dc", "dw"}:
            given = given - {"dc", "dw"} | {"c"}
        if given & {"E", "M", "MM", "ptx", "cubin", "fatbin", "dlink"}:
            given.discard("c")
        if "dlink" in given:
            given.discard("fatbin")  # which only changes the form of its output
        if "run" in given:
            given.discard("link")
        if len(given) > 1:
            raise LanewiseError("choose one of " + " and ".join(f"`-{x}`" for x in sorted(given)))
        return given.pop() if given else "link"

    @property
    def relocatable(self) -> bool:
        return self.is_true("relocatable-device-code", self.has("device-c"))


def _parse(argv: list[str], depth: int, budget: list[int]) -> Iterator[tuple[str, str]]:
    """`budget` holds how much more may be read from files, which can name each other."""
    words = deque(argv)
    while words:
        word = words.popleft()
        if not word.startswith("-"):
            if word.startswith("@"):
                yield from _parse_file(word[1:], depth, budget)
            elif word:
                yield INPUT, word
            continue
        option, value = _recognise(word)
        if word == "-Werror" and not re.match(r"\w[\w,-]*$", words[0] if words else ""):
            option = None  # with no kind after it, it is the host compiler's
        if option is None:
            yield UNKNOWN, word
            continue
        if option in REFUSED:
            raise UnsupportedError(f"`{word}` is not supported: {option.help}")
        if option.takes is Takes.NOTHING:
            yield option.long, word
            continue
        if value is None and not words:
            raise LanewiseError(f"`{word}` needs a value")
        for item in _items(option, words.popleft() if value is None else value):
            if option.long == "options-file":
                yield from _parse_file(item, depth, budget)
            else:
                yield option.long, _checked(option, item)


def _recognise(word: str) -> tuple[Option | None, str | None]:
    name, equals, value = word.partition("=")
    option = BY_SPELLING.get(name)
    if option and not (equals and option.takes is Takes.NOTHING):
        return option, value if equals else None
    if joined := _JOINED.fullmatch(word):
        return BY_SPELLING[joined[1]], joined[2]
    return None, None


def _items(option: Option, value: str) -> list[str]:
    if option.takes is Takes.ONE:
        return [value]
    if option.takes is Takes.LIST:
        return [item.replace("\\,", ",") for item in _LIST_ITEM.findall(value)]
    items: list[str] = []
    for word in _split(value.replace("\\,", "\0")):
        # The commas of -Wl,-rpath,x and of -fsanitize=address,undefined are the host's own.
        pieces = [word] if re.match(r"-W[lap],|-f[\w-]+=[\w,]*$", word) else word.split(",")
        items += [piece.replace("\0", ",") for piece in pieces if piece]
    return items


def _checked(option: Option, value: str) -> str:
    if option.choices and value not in option.choices:
        raise LanewiseError(f"`-{option.short}` takes {', '.join(option.choices)}; not `{value}`")
    if option.long in _NUMERIC and not re.fullmatch(r"[0-9]{1,9}", value):
        raise LanewiseError(f"`-{option.short}` takes a number; not `{value}`")
    return value


def _parse_file(path: str, depth: int, budget: list[int]) -> Iterator[tuple[str, str]]:
    if depth >= _DEEPEST_OPTIONS_FILE:
        raise LanewiseError(f"{path}: options files nest more than {_DEEPEST_OPTIONS_FILE} deep")
    data = files.read(path, _MOST_FROM_FILES)
    budget[0] -= max(len(data), _LEAST_COST_OF_A_FILE)
    if budget[0] < 0:
        raise LanewiseError(f"{path}: options files hold over {_MOST_FROM_FILES >> 20} MiB in all")
    text = data.decode("utf-8-sig", "surrogateescape")
    if "\0" in text:
        raise LanewiseError(f"{path}: an options file must be text, in UTF-8")
    yield "options-file", path
    yield from _parse(_split(text), depth + 1, budget)


def _split(text: str) -> list[str]:
    """As a shell would. `shlex` takes quadratic time over a long word."""
    if not _SHELL_TEXT.fullmatch(text):
        raise LanewiseError(f"cannot read the options `{text[:80]}`: a quotation is never closed")
    return [_QUOTED.sub(_unquote, word) for word in _SHELL_WORD.findall(text)]


def _unquote(quoted: re.Match[str]) -> str:
    text = quoted[0]
    if text[0] == '"':
        return re.sub(r'\\(["\\])', r"\1", text[1:-1])
    return text[1:-1] if text[0] == "'" else text[1]


def _unknown_message(word: str) -> str:
    from difflib import get_close_matches

    close = get_close_matches(word.partition("=")[0], BY_SPELLING, n=1, cutoff=0.75)
    if close:
        return f"unknown option `{word}`; did you mean `{close[0]}`?"
    return f"unknown option `{word}`; if it is for the host compiler, write `-Xcompiler {word}`"
