"""The options of `-Xptxas`. They travel in the fatbin, and the driver applies them.

It refuses the whole module for one that it does not know, so they are checked here.
"""

from __future__ import annotations

from typing import NamedTuple

from lanewise.errors import UnsupportedError

# Long and short names, of the options that shape the code.
_WITH_A_VALUE = {
    "--opt-level": "-O",
    "--maxrregcount": "-maxrregcount",
    "--def-load-cache": "-dlcm",
    "--def-store-cache": "-dscm",
    "--force-load-cache": "-flcm",
    "--force-store-cache": "-fscm",
    "--allow-expensive-optimizations": "-allow-expensive-optimizations",
    "--register-usage-level": "-regUsageLevel",
    "--minnctapersm": "-minnctapersm",
    "--fmad": "-fmad",
}
_SWITCHES = {
    "--generate-line-info": "-lineinfo",
    "--disable-optimizer-constants": "-disable-optimizer-consts",
    "--dont-merge-basicblocks": "-no-bb-merge",
    "--return-at-end": "-ret-end",
}
# These change only the container, or how hard ptxas works. Each says whether a value follows.
_WITHOUT_EFFECT = {
    **dict.fromkeys(("--preserve-relocs", "-preserve-relocs", "-m64"), False),
    **dict.fromkeys(("--compiler-annotations", "-annotate"), False),
    **dict.fromkeys(("--optimize-float-atomics", "-opt-fp-atomics"), False),
    **dict.fromkeys(("--make-errors-visible-at-exit", "-make-errors-visible-at-exit"), False),
    **dict.fromkeys(("--position-independent-code", "-pic", "--Ofast-compile", "-Ofc"), True),
    **dict.fromkeys(("--split-compile", "-split-compile"), True),
    **dict.fromkeys(("--device-function-maxrregcount", "-func-maxrregcount"), True),
}
_REPORTS = ("-v", "--verbose", "-warn-", "--warn-on-")
_ABOUT_WARNINGS = (
    "-w",
    "--disable-warnings",
    "-Werror",
    "--warning-as-",
    "-suppress-",
    "--suppress-",
)


class PtxasOptions(NamedTuple):
    for_driver: list[str]
    reports: list[str]  # which no one will make


def sort(words: list[str]) -> PtxasOptions:
    result, remaining = PtxasOptions([], []), iter(words)
    for word in remaining:
        name, equals, value = word.partition("=")
        if word[:2] == "-O" and word[2:].isdigit():
            result.for_driver.append(word)
        elif name in _WITH_A_VALUE or name in _WITH_A_VALUE.values():
            result.for_driver.append(f"{name}={value if equals else next(remaining, '')}")
        elif word in _SWITCHES or word in _SWITCHES.values():
            result.for_driver.append(word)
        elif name in _WITHOUT_EFFECT:
            if _WITHOUT_EFFECT[name] and not equals:
                next(remaining, "")
        elif word.startswith(_REPORTS):
            result.reports.append(word)
        elif not word.startswith(_ABOUT_WARNINGS):
            known = ", ".join([*_WITH_A_VALUE.values(), *_SWITCHES.values()])
            raise UnsupportedError(f"`-Xptxas {word}` is not supported; choose from {known}")
    return result
