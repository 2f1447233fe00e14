"""Each release of Thrust includes less on its own, and programs lean on what an older one did."""

from __future__ import annotations

import glob
import os
import re

from lanewise.compiler import lexing, toolchain
from lanewise.files import read

_UNDECLARED = re.compile(r"error: no (?:member|template|type) named '(\w+)' in namespace 'thrust'")


def missing_headers(messages: str) -> list[str]:
    """The headers that declare the names of Thrust's that clang did not find."""
    names = sorted(set(_UNDECLARED.findall(messages)))
    return list(dict.fromkeys(filter(None, map(_header_of, names))))


def _header_of(name: str) -> str | None:
    root = toolchain.cccl_headers()
    patterns = "thrust/*.h", "thrust/iterator/*.h"
    headers = [x for pattern in patterns for x in sorted(glob.glob(pattern, root_dir=root))]
    # Declarations start at the margin, and uses are indented.
    declaration = re.compile(
        rb"^(?:\w[^\n(=]*[\s:])?%s(?:\s*[(:{=;]|$)" % name.encode(), re.MULTILINE
    )
    for header in sorted(headers, key=lambda path: os.path.basename(path)[:-2] not in name):
        text = read(os.path.join(root, header))
        if name.encode() in text and declaration.search(lexing.code_only(text)):
            return header
    return None
