"""nvcc's options. The parser, `--help` and the suggestions for a misspelt option all read this."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple


class Takes(Enum):
    NOTHING = ""
    ONE = "VALUE"
    LIST = "A,B,..."  # may be repeated
    WORDS = "OPTIONS"  # a list whose items are split again as a shell would


class Option(NamedTuple):
    long: str
    short: str
    takes: Takes
    help: str
    choices: tuple[str, ...] = ()


def _flag(long: str, short: str, help: str) -> Option:
    return Option(long, short, Takes.NOTHING, help)


def _one(long: str, short: str, help: str, choices: str = "") -> Option:
    return Option(long, short, Takes.ONE, help, tuple(choices.split()))


def _list(long: str, short: str, help: str) -> Option:
    return Option(long, short, Takes.LIST, help)


def _words(long: str, short: str, help: str) -> Option:
    return Option(long, short, Takes.WORDS, help)


_BOOLEAN = "true false"
_STANDARDS = " ".join(f"{c}++{year}" for c in ("c", "gnu") for year in (11, 14, 17, 20, 23))

PHASES = (
    _flag("preprocess", "E", "Preprocess"),
    _flag("generate-dependencies", "M", "Print a make rule"),
    _flag("generate-nonsystem-dependencies", "MM", "The same, without system headers"),
    _flag("ptx", "ptx", "Make PTX"),
    _flag("cubin", "cubin", "Make machine code"),
    _flag("fatbin", "fatbin", "Make a fatbin"),
    _flag("compile", "c", "Make an object"),
    _flag("device-c", "dc", "Make an object with relocatable device code"),
    _flag("device-w", "dw", "Make an object with whole-program device code"),
    _flag("device-link", "dlink", "Link relocatable device code into one object"),
    _flag("lib", "lib", "Make a static library"),
    _flag("link", "link", "Make an executable (the default)"),
    _flag("run", "run", "Make an executable and run it"),
)

HONOURED = {
    "What to make": (
        *PHASES,
        _flag("shared", "shared", "Link a shared library"),
        _flag("relocatable-link", "r", "Link a relocatable object"),
        _one("output-file", "o", "Name the output"),
        _one("output-directory", "odir", "Put outputs here, unless -o names them"),
        _one("x", "x", "Take every source for this language", "c c++ cu"),
        _list("run-args", "run-args", "Arguments for -run"),
    ),
    "Preprocessor": (
        _list("define-macro", "D", "Define macros"),
        _list("undefine-macro", "U", "Undefine macros"),
        _list("include-path", "I", "Search these folders for headers"),
        _list("system-include", "isystem", "The same, for system headers"),
        _list("pre-include", "include", "Include these files first"),
        _flag("generate-dependencies-with-compile", "MD", "Also write a make rule"),
        _flag("generate-nonsystem-dependencies-with-compile", "MMD", "The same, as -MM"),
        _one("dependency-output", "MF", "Write the rule to this file"),
        _one("dependency-target-name", "MT", "Name the rule's target"),
        _flag("generate-dependency-targets", "MP", "Add an empty rule for each header"),
    ),
    "Language and host code": (
        _one("std", "std", "The C++ standard (default: gnu++17)", _STANDARDS),
        _one("optimize", "O", "Optimise host code", "0 1 2 3 4 s z g fast"),
        _flag("debug", "g", "Debug information for host code"),
        _flag("profile", "pg", "Instrument host code for gprof"),
        _flag("extended-lambda", "extended-lambda", "Define __CUDACC_EXTENDED_LAMBDA__"),
        _flag("expt-extended-lambda", "expt-extended-lambda", "The same"),
        _flag("expt-relaxed-constexpr", "expt-relaxed-constexpr", "Define its macro"),
        _flag("no-exceptions", "noeh", "Host code has no exceptions"),
        _one("ftemplate-depth", "ftemplate-depth", "Limit the nesting of templates"),
        _one("ftemplate-backtrace-limit", "ftemplate-backtrace-limit", "Limit notes on errors"),
        _one("default-stream", "default-stream", "What stream 0 is", "legacy null per-thread"),
        _one("compiler-bindir", "ccbin", "The host's g++ or clang++, or its folder"),
        _words("compiler-options", "Xcompiler", "Pass options to the host compiler"),
        _flag("forward-unknown-to-host-compiler", "forward-unknown-to-host-compiler", "As named"),
        _flag("forward-unknown-to-host-linker", "forward-unknown-to-host-linker", "As named"),
        _flag("forward-unknown-opts", "forward-unknown-opts", "Both of those"),
    ),
    "Device code": (
        _one("gpu-architecture", "arch", "sm_NN, compute_NN, native, all or all-major"),
        _list("gpu-code", "code", "What to embed for -arch"),
        _one("generate-code", "gencode", "arch=compute_NN,code=...; may be repeated"),
        _flag("sass", "sass", "Embed our machine code beside the PTX"),
        _one("relocatable-device-code", "rdc", "Separate compilation", _BOOLEAN),
        _flag("generate-line-info", "lineinfo", "Line numbers in device code"),
        _flag("device-debug", "G", "Debug information, and no optimisation"),
        _one("dopt", "dopt", "Optimise under -G too, keeping line numbers only", "on"),
        _flag(
            "use_fast_math", "use_fast_math", "Fast functions, and the next three at their fastest"
        ),
        _one("ftz", "ftz", "Flush float subnormals to zero (default: false)", _BOOLEAN),
        _one("prec-div", "prec-div", "Round float division exactly (default: true)", _BOOLEAN),
        _one(
            "prec-sqrt", "prec-sqrt", "Round float square roots exactly (default: true)", _BOOLEAN
        ),
        _one("fmad", "fmad", "Fuse a * b + c (default: true)", _BOOLEAN),
        _one("maxrregcount", "maxrregcount", "Limit the registers of each kernel"),
        _flag("keep-device-functions", "keep-device-functions", "Keep unused ones in the PTX"),
        _words("ptxas-options", "Xptxas", "Options for the driver's compilation of the PTX"),
    ),
    "Linking": (
        _list("library", "l", "Link these libraries"),
        _list("library-path", "L", "Search these folders for libraries"),
        _words("linker-options", "Xlinker", "Pass options to the host linker"),
        _one("cudart", "cudart", "How to link the runtime", "none shared static"),
        _flag("no-device-link", "nodlink", "Leave out the device link"),
        _one("archiver-binary", "arbin", "The archiver for -lib"),
        _words("archive-options", "Xarchive", "Pass options to the archiver"),
    ),
    "Messages and steps": (
        _flag("disable-warnings", "w", "No warnings"),
        _list("Werror", "Werror", "Make these warnings, or all-warnings, errors"),
        _flag("Wreorder", "Wreorder", "Warn of member initialisers out of order"),
        _flag("Wno-deprecated-declarations", "Wno-deprecated-declarations", "As named"),
        _flag("verbose", "v", "Print each step"),
        _flag("dryrun", "dryrun", "Print each step and run none"),
        _flag("keep", "keep", "Keep intermediate files"),
        _flag("save-temps", "save-temps", "The same"),
        _one("keep-dir", "keep-dir", "Keep them in this folder"),
        _one("threads", "t", "Steps at once (default: one a core)"),
        _list("options-file", "optf", "Read options from these files"),
        _flag("list-gpu-arch", "arch-ls", "List the virtual architectures"),
        _flag("list-gpu-code", "code-ls", "List the real architectures"),
        _flag("clangd-flags", "clangd-flags", "Print the flags that clangd needs, one a line"),
        _flag("toolkit-root", "toolkit-root", "Print a folder to use as CUDA_HOME"),
        _flag("version", "V", "Print the version"),
        _flag("help", "h", "Print this"),
    ),
}


def _rows(takes: Takes, reason: str, names: str) -> tuple[Option, ...]:
    """`names` holds LONG/SHORT pairs, or one name where the two are alike."""
    pairs = (name.split("/") for name in names.split())
    return tuple(Option(pair[0], pair[-1], takes, reason) for pair in pairs)


# These cannot change what a correct program does.
_TUNES = "tunes one of NVIDIA's tools"
_ALWAYS = "is how lanewise always works"
WITHOUT_EFFECT = (
    *_rows(Takes.NOTHING, _ALWAYS, "m64 dlink-time-opt/dlto lto no-compress"),
    *_rows(Takes.NOTHING, _ALWAYS, "allow-unsupported-compiler Wno-deprecated-gpu-targets"),
    _one("machine", "m", _ALWAYS, "64"),
    *_rows(
        Takes.NOTHING,
        _TUNES,
        """restrict extra-device-vectorization objdir-as-tempdir/objtemp use-local-env jobserver
        dont-use-profile/noprof source-in-ptx/src-in-ptx display-error-number/err-no
        no-display-error-number/no-err-no Wdefault-stream-launch Wmissing-launch-bounds
        Wext-lambda-captures-this no-host-device-initializer-list/nohdinitlist
        no-host-device-move-forward/nohdmoveforward""",
    ),
    *_rows(
        Takes.ONE,
        _TUNES,
        """Xcudafe Xfatbin nvlink-options/Xnvlink diag-suppress diag-warn diag-error cudadevrt
        compress-mode split-compile split-compile-extended Ofast-compile/Ofc frandom-seed
        jump-table-density/jtd brief-diagnostics/brief-diag static-global-template-stub
        device-entity-has-hidden-visibility target-directory/target-dir""",
    ),
)

# Accepted with a notice: they ask for a report that we do not make.
UNREPORTED = (
    *_rows(Takes.NOTHING, "registers are allocated by the driver", "resource-usage/res-usage"),
    *_rows(Takes.ONE, "lanewise has no such report", "optimization-info/opt-info time"),
    *_rows(Takes.ONE, "lanewise has no such report", "fdevice-time-trace"),
)

REFUSED = (
    *_rows(
        Takes.NOTHING, "it asks for a format of NVIDIA's own", "cuda optix-ir ltoir gen-opt-lto"
    ),
    *_rows(
        Takes.NOTHING,
        "lanewise has nothing like it",
        """extensible-whole-program/ewp compile-as-tools-patch/astoolspatch clean-targets/clean
        relocatable-ptx/reloc-ptx fdevice-syntax-only no-align-double
        augment-host-linker-script/aug-hls""",
    ),
    *_rows(
        Takes.ONE,
        "lanewise has nothing like it",
        "entries/e sanitize device-stack-protector host-linker-script/hls libdevice-directory/ldir",
    ),
)

ALL = (*(row for rows in HONOURED.values() for row in rows), *WITHOUT_EFFECT, *UNREPORTED, *REFUSED)
BY_SPELLING = {name: row for row in ALL for name in (f"--{row.long}", f"-{row.short}")}
_EXAMPLES = """
examples:
  lanewise cc -arch=sm_90 app.cu -o app
  lanewise cc -dc main.cu utils.cu && lanewise cc main.o utils.o
  lanewise cc -ptx app.cu -o -"""


def help_text() -> str:
    import textwrap

    lines = ["usage: lanewise cc [OPTIONS] FILE...   (.cu, .cpp, .c, .ptx, .o, .a, .so)"]
    for heading, rows in HONOURED.items():
        lines.append(f"\n{heading}:")
        for row in rows:
            names = f"-{row.short}" + (f", --{row.long}" if row.long != row.short else "")
            value = "|".join(row.choices) if 0 < len(row.choices) < 4 else row.takes.value
            lines.append(f"  {f'{names} {value}':<46} {row.help}")
    lines.append("\nAccepted, with no effect on the program:")
    names = " ".join(f"-{row.short}" for row in WITHOUT_EFFECT)
    lines += [f"  {line}" for line in textwrap.wrap(names, 98, break_on_hyphens=False)]
    return "\n".join([*lines, _EXAMPLES])
