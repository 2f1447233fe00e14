"""`lanewise dump`: look inside a binary, with cuobjdump's options."""

from __future__ import annotations

import argparse
import io
import sys

from lanewise.errors import LanewiseError
from lanewise.tools.dump import Dump

_SWITCHES = {
    "-sass --dump-sass": "print the machine code",
    "-ptx --dump-ptx": "print the PTX",
    "-elf --dump-elf": "print each cubin's sections",
    "-symbols --dump-elf-symbols": "print each cubin's symbols",
    "-res-usage --dump-resource-usage": "print each function's registers and memory",
    "-lelf --list-elf": "list the cubins",
    "-lptx --list-ptx": "list the PTX images",
    "-all --all-fatbin": "include relocatable code beside linked code",
    "-sort --sort-functions": "print functions in the order of their names",
    "--bits": "print the machine code, and name every field of every word",
    "--editable": "print a cubin as text that `lanewise as` assembles",
    "--hazards": "check the machine code's stalls, scoreboards, reuse flags and registers",
    "--compat": "say which GPUs run this binary, and how",
    "--demangle": "print C++ names as in the source",
    "--source": "print the text of source lines, where the files exist",
}
_LISTS = {
    "-xelf --extract-elf": "save the cubins whose names hold one of these, or `all`",
    "-xptx --extract-ptx": "save the PTX images whose names hold one of these, or `all`",
    "-fun --function": "only these functions, by mangled or plain name",
    "-arch --gpu-architecture": "only images for these targets, such as sm_90",
}
_EXAMPLES = """examples:
  lanewise dump -sass -fun saxpy a.out
  lanewise dump --compat a.out
  lanewise dump --editable kernel.cubin > kernel.sass"""


def main(argv: list[str]) -> int:
    options = parse_arguments(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # names and PTX are bytes of any encoding
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    status = 0
    for path in options.files:
        dump = Dump(path, options)
        try:
            sys.stdout.writelines(line + "\n" for line in dump.lines())
        except LanewiseError as error:
            raise LanewiseError(f"{path}: {error}") from None
        sys.stdout.flush()
        for problem in dump.problems:
            print(f"lanewise: error: {path}: {problem}", file=sys.stderr)
        if dump.raw_words:
            count = f"{dump.raw_words} of {dump.words} words"
            print(f"lanewise: note: {path}: {count} are printed as raw data", file=sys.stderr)
        status |= bool(dump.problems)
    return status


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "lanewise dump",
        description="Look inside a cubin, fatbin, object, archive, shared library or program.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("files", nargs="+", metavar="FILE")
    for names, text in _SWITCHES.items():
        name = names.split()[0].lstrip("-").replace("-", "_")
        parser.add_argument(*names.split(), dest=name, action="store_true", help=text)
    for names, text in _LISTS.items():
        parser.add_argument(
            *names.split(),
            dest=names.split()[0][1:],
            action="extend",
            type=lambda value: value.split(","),
            default=[],
            metavar="NAME,...",
            help=text,
        )
    return parser.parse_intermixed_args(argv)
