"""`lanewise as`: compile PTX, or assemble SASS, into a cubin."""

from __future__ import annotations

import argparse
import codecs
import gc
import os
import sys

from lanewise import files
from lanewise.binary import cubin_writer
from lanewise.errors import LanewiseError
from lanewise.sass.backend import ptxas
from lanewise.ssa.pipeline import without_collection

_EXAMPLES = """examples:
  lanewise as kernel.ptx -arch=sm_90 -o kernel.cubin -v
  lanewise as kernel.sass --fill-control"""


def main(argv: list[str]) -> int:
    options = _parse(argv)
    output = options.output or os.path.splitext(os.path.basename(options.file))[0] + ".cubin"
    if os.path.exists(output) and os.path.samefile(output, options.file):
        raise LanewiseError(f"the output `{output}` is the input")
    image = (_compile_ptx if options.file.lower().endswith(".ptx") else _assemble_sass)(options)
    files.emit(output, image)
    return 0


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "lanewise as",
        description="Make a cubin from PTX, or from SASS as `lanewise dump --editable` prints it.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("file", metavar="FILE.ptx|FILE.sass")
    add = parser.add_argument
    add("-o", "--output-file", dest="output", metavar="FILE", help="by default FILE.cubin")
    add("-arch", "--gpu-name", dest="arch", metavar="sm_NN", help="by default the file's own")
    add("-v", "--verbose", action="store_true", help="print each function's resources")
    add("--fill-control", action="store_true", help="raise stalls and add waits to remove hazards")
    add("--allow-hazards", action="store_true", help="report hazards as warnings")
    add("-m64", action="store_true", help=argparse.SUPPRESS)
    ptxas.add_options(parser)
    return parser.parse_args(argv)


def _read_text(path: str) -> str:
    data = files.read(path, files.LARGEST_TEXT)
    if b"\0" in data and not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise LanewiseError(
            f"`{path}` is not text; `lanewise dump --editable` prints a binary's SASS"
        )
    return files.decoded(data)


def _compile_ptx(options: argparse.Namespace) -> bytes:
    text = files.read(options.file, files.LARGEST_TEXT)
    with without_collection():
        output = ptxas.compile_text(text, options.file, options.arch, ptxas.options_of(options))
        gc.freeze()  # the process is about to end, so nothing need be freed
    if options.verbose:
        sys.stderr.write(output.report)
    return output.image


def _assemble_sass(options: argparse.Namespace) -> bytes:
    from lanewise.sass.hazards import CHECKED_TARGETS
    from lanewise.sass.source import Assembler

    assembler = Assembler(options.file, options.fill_control, options.allow_hazards)
    cubin = assembler.assemble(_read_text(options.file))
    if options.arch not in (None, cubin.target):
        raise LanewiseError(f"`{options.file}` is for {cubin.target}, not {options.arch}")
    messages = assembler.warnings
    if cubin.sm not in CHECKED_TARGETS:
        messages.append(f"{options.file}: warning: hazards are not checked for {cubin.target}")
    if options.verbose:
        messages += [
            f"{f.name}: {len(f.code)} bytes of code, {f.frame} of stack, {f.registers} registers"
            for f in cubin.functions
        ]
    for message in messages:
        print(message, file=sys.stderr)
    return cubin_writer.write(cubin)
