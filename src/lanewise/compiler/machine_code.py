"""Machine code for fatbins and for `-cubin`, from the back end."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from lanewise.binary import fatbin
from lanewise.compiler.flags import Flags
from lanewise.compiler.session import Session
from lanewise.compiler.targets import Target
from lanewise.errors import LanewiseError, UnsupportedError

if TYPE_CHECKING:
    from lanewise.sass.backend.target import Options

_TESTED = 90


def back_end_options(flags: Flags) -> Options:
    from lanewise.sass.backend import ptxas

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    ptxas.add_options(parser)
    words = ["-O0"] * flags.unoptimised + ["-lineinfo"] * flags.options.has("generate-line-info")
    try:
        given, unknown = parser.parse_known_args(words + flags.ptxas.for_driver)
    except argparse.ArgumentError as error:
        raise LanewiseError(f"`-Xptxas`: {error}") from None
    if unknown:
        raise UnsupportedError(f"the back end has no `-Xptxas {unknown[0]}`")
    return ptxas.options_of(given)


def make_cubin(session: Session, flags: Flags, ptx: bytes, path: str, target: Target) -> bytes:
    from lanewise.sass.backend import ptxas

    output = ptxas.compile_text(ptx, path, f"sm_{target}", back_end_options(flags))
    if flags.ptxas.reports or flags.options.has("resource-usage"):
        session.show(output.report)
    if target.sm != _TESTED and not flags.options.has("disable-warnings"):
        note = f"our machine code for sm_{target} has not been run on such a card"
        session.show(f"lanewise: note: {note}; `-arch=sm_{target}` embeds PTX instead\n")
    return output.image


def with_machine_code(session: Session, flags: Flags, text: fatbin.Image) -> list[fatbin.Image]:
    """What a fatbin holds for one PTX image. The PTX stays wherever machine code cannot be made."""
    virtual = Target(text.sm, text.specific)
    keeps_ptx, images = virtual not in flags.selection.machine_code_only, []
    for target in flags.machine_targets(virtual):
        try:
            code = make_cubin(session, flags, text.data, f"compute_{virtual}.ptx", target)
        except UnsupportedError as error:
            if not flags.options.has("disable-warnings"):
                reason = str(error).rpartition("error: ")[2]
                note = f"embedding PTX for compute_{virtual} in place of machine code: {reason}"
                session.show(f"lanewise: note: {note}\n")
            keeps_ptx = True
        else:
            kind = fatbin.CUBIN
            images.append(
                fatbin.Image(
                    kind, target.sm, code, target.specific, fatbin.CUBIN_VERSION, text.name
                )
            )
    return images + [text] * (keeps_ptx or not images)
