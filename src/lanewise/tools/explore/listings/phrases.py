"""The wording that the explanations of PTX and of SASS share."""

from __future__ import annotations

import math
import re
import struct

_LIKELY_FLOATS = range(0x30000000, 0x50000000)  # the bits of 5e-10 to 9e9


def sentence(
    doc: str, operands: dict[str, str], results: list[str], guard: tuple[str, bool] | None
) -> str:
    """A table's doc, with an instruction's own operands in place of the table's names."""
    text = re.sub(r"`(\w+)`", lambda name: f"`{operands.get(name[1], name[1])}`", doc)
    if results or guard:
        text = text[0].lower() + text[1:]
    if results:
        text = f"{', '.join(f'`{result}`' for result in results)} ← {text}"
    if guard:
        text = f"If `{guard[0]}` is {'true' if guard[1] else 'false'}: {text}"
    return text


def float_text(value: float, width: int) -> str:
    """With as few digits as give the same float."""
    if width == 32 and math.isfinite(value):
        bits = struct.pack("<f", value)
        for digits in range(1, 10):
            rounded = float(f"{value:.{digits}g}")
            if abs(rounded) < 3.4028236e38 and struct.pack("<f", rounded) == bits:
                return repr(rounded)
    return repr(value)


def describe_integer(text: str) -> str:
    """In the other base, where that tells something."""
    if not re.fullmatch(r"-?(?:0x[\da-fA-F]{1,32}|[1-9]\d{0,30})", text):
        return ""
    value = int(text, 0)
    if abs(value) < 10:
        return ""
    other = f"{value} in decimal" if "x" in text else f"{value:#x} in hexadecimal"
    if value & 0x7FFFFFFF in _LIKELY_FLOATS and abs(value) < 1 << 32:
        (number,) = struct.unpack("<f", (value % (1 << 32)).to_bytes(4, "little"))
        return f"{other}, or the bits of the float {float_text(number, 32)}."
    return f"{other}."
