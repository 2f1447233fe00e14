"""The toolkit's `bin2c`, with which builds embed PTX or a fatbin in C."""

from __future__ import annotations

import argparse
import struct

_TYPES = {"char": "B", "short": "H", "int": "I", "longlong": "Q"}
_VALUES_A_LINE = 16


def _byte_list(text: str) -> bytes:
    return bytes(int(each, 0) for each in text.split(","))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "bin2c",
        description="Print a file as a C array.",
        epilog="example: bin2c --const --padd 0 --name kernels kernels.ptx > kernels.h",
    )
    add = parser.add_argument
    add("file")
    add("-n", "--name", default="imageBytes")
    add("-t", "--type", choices=_TYPES, default="char")
    add("-p", "--padd", type=_byte_list, default=b"", metavar="BYTE,...", help="bytes to append")
    add("-a", "--alignment", type=int, metavar="BYTES")
    add("-s", "--section")
    add("-c", "--const", action="store_true")
    add("-st", "--static", action="store_true")
    add("-l", "--length", action="store_true", help="also define NAMELength, in elements")
    add("-stdint", "--stdint", action="store_true", help="write longlong as uint64_t")
    return parser


def _as_c(data: bytes, options: argparse.Namespace) -> str:
    code = _TYPES[options.type]
    padded = data + bytes(-len(data) % struct.calcsize(code))
    values = [f"{value:#x}" for (value,) in struct.iter_unpack(f"<{code}", padded)]
    rows = (",".join(values[i : i + _VALUES_A_LINE]) for i in range(0, len(values), _VALUES_A_LINE))
    widest = "uint64_t" if options.stdint else "unsigned long long"
    declaration = [
        *["static"] * options.static,
        *["const"] * options.const,
        widest if options.type == "longlong" else f"unsigned {options.type}",
        f"{options.name}[]",
        *[f"__attribute__((aligned({options.alignment})))"] * bool(options.alignment),
        *[f'__attribute__((section("{options.section}")))'] * bool(options.section),
    ]
    lines = [
        *["#include <stdint.h>"] * (options.length or options.stdint),
        '#ifdef __cplusplus\nextern "C" {\n#endif',
        " ".join(declaration) + " = {\n" + ",\n".join(rows) + "\n};",
        *[f"uint32_t {options.name}Length = {len(values)};"] * options.length,
        "#ifdef __cplusplus\n}\n#endif",
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    parser = _parser()
    chosen = parser.parse_args()
    try:
        with open(chosen.file, "rb") as file:
            print(_as_c(file.read() + chosen.padd, chosen))
    except OSError as error:
        parser.exit(1, f"bin2c: error: {chosen.file}: {error.strerror}\n")
