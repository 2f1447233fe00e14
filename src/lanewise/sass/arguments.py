"""The arguments of a directive, and the control fields after an instruction."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache

from lanewise.sass.syntax import SassError
from lanewise.sass.words import LONGEST_STALL, SCOREBOARDS, Control


def parse_number(word: str, bits: int) -> int:
    if not re.fullmatch(r"0[xX][0-9a-fA-F]{1,40}|[0-9]{1,40}", word):
        raise SassError(f"`{word[:40]}` is not a number")
    value = int(word, 16 if word[1:2] in ("x", "X") else 10)
    if value >> bits:
        raise SassError(f"{word} does not fit in {bits} bits")
    return value


class Arguments:
    """Words in order, and `name=value` options in any order. Each is taken once."""

    def __init__(self, directive: str, words: list[str]) -> None:
        self.directive = directive
        self.words = [word for word in words if "=" not in word]
        self.options = dict(word.split("=", 1) for word in words if "=" in word)

    def word(self, what: str) -> str:
        if not self.words:
            raise SassError(f"`{self.directive}` needs {what}")
        return self.words.pop(0)

    def rest(self) -> list[str]:
        words, self.words = " ".join(self.words).replace(",", " ").split(), []
        return words

    def number(self, what: str, bits: int = 32) -> int:
        return parse_number(self.word(what), bits)

    def choice(self, names: Mapping[str, int], bits: int, default: int | None = None) -> int:
        """One of the names, or a number."""
        if not self.words and default is not None:
            return default
        word = self.word(f"one of {', '.join(names)}")
        if word not in names and not word[0].isdigit():
            raise SassError(
                f"`{word[:40]}` is not known here\nhint: choose from {', '.join(names)}"
            )
        return names[word] if word in names else parse_number(word, bits)

    def flag(self, name: str) -> bool:
        if found := name in self.words:
            self.words.remove(name)
        return found

    def text(self, name: str) -> str:
        return self.options.pop(name, "")

    def option(self, name: str, default: int, bits: int = 32) -> int:
        return parse_number(self.text(name), bits) if name in self.options else default

    def finish(self) -> None:
        for extra in [*self.words, *self.options]:
            raise SassError(f"`{self.directive}` does not take `{extra[:40]}`")


@lru_cache(1 << 12)
def parse_control(text: str) -> tuple[Control | None, int | None]:
    """`{stall=2 yield wait=0,1 write=2 read=3 hidden=4}`: control fields and hidden bits."""
    if text and not (text.startswith("{") and text.endswith("}")):
        raise SassError("only control fields, in braces, may follow an instruction")
    arguments = Arguments("{...}", re.sub(r", ", ",", text[1:-1]).split())
    hidden = arguments.option("hidden", 0, 128) if "hidden" in arguments.options else None
    if not arguments.words and not arguments.options:
        return None, hidden
    stall = arguments.option("stall", 1, LONGEST_STALL.bit_length())
    yields = arguments.flag("yield")
    write, read, wait = (
        [_scoreboard(word) for word in arguments.text(name).split(",") if word]
        for name in ("write", "read", "wait")
    )
    arguments.finish()
    if len(write) > 1 or len(read) > 1:
        raise SassError("`write=` and `read=` take one scoreboard each")
    mask = sum(1 << board for board in set(wait))
    return Control(stall, yields, max(write, default=None), max(read, default=None), mask), hidden


def _scoreboard(word: str) -> int:
    if (board := parse_number(word, 32)) >= SCOREBOARDS:
        raise SassError(f"scoreboards are numbered from 0 to {SCOREBOARDS - 1}")
    return board
