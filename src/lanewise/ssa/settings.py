"""The settings that decide whether compiled code may be reused. This imports no compiler."""

import os

from lanewise.errors import LanewiseError


def is_exact() -> bool:
    """Whether to spend time on the bits that the card gives and the manual does not promise."""
    choice = os.environ.get("LANEWISE_EXACT") or "0"
    if choice not in ("0", "1"):
        raise LanewiseError(f"LANEWISE_EXACT is `{choice}`; it must be 0 or 1")
    return choice == "1"


def is_dumping() -> bool:
    return bool(os.environ.get("LANEWISE_DUMP"))
