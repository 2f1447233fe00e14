"""Which of clang's warnings `-Werror` makes errors.

A project that is clean under nvcc and GCC has never met the warnings that only clang gives, and GCC
does not see device code. Those stay warnings.
"""

from __future__ import annotations

import os
import re

from lanewise.compiler import sides
from lanewise.files import read

_PROMOTED = re.compile(r"(?!at (?:error|note): ).*\[-Werror,-W([\w#+-]+)\]$")
# Those that GCC or nvcc gives for the same code, under the same options.
_SHARED = re.compile(
    r"#warnings|comment|deprecated-declarations|division-by-zero|ignored-qualifiers|macro-redefined"
    r"|format(-extra-args|-insufficient-args)?|old-style-cast|return-(stack-address|type)|shadow"
    r"|sign-compare|switch|undef|uninitialized|unused-(label|parameter|result|variable)"
)


def pardons(errors: list[tuple[str, ...]], command: list[str], is_for_host: bool) -> list[str]:
    """The options under which clang would let these errors pass, as nvcc does."""
    seen, fatal = set[str](), set[str]()
    for path, line, column, message in errors:
        if (promoted := _PROMOTED.match(message)) and (name := promoted[1]) not in fatal:
            seen.add(name)
            if _SHARED.fullmatch(name) or f"-Werror={name}" in command:
                text = read(path) if is_for_host and os.path.isfile(path) else b""
                if not sides.is_in_device_function(text, int(line), int(column)):
                    fatal.add(name)
    options = (f"-Wno-error={name}" for name in sorted(seen - fatal))
    return [option for option in options if option not in command]
