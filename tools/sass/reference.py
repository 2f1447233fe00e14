"""Writes docs/sass-instructions.md from the encoding and timing tables.

python tools/sass/reference.py
"""

from collections.abc import Iterator
from pathlib import Path

from lanewise.sass import timing
from lanewise.sass.forms import Form
from lanewise.sass.glossary import OPCODES
from lanewise.sass.notation import format_syntax
from lanewise.sass.syntax import Instruction
from lanewise.sass.table import table_for
from lanewise.sass.words import OPCODE, Bits

PAGE = Path(__file__).parents[2] / "docs/sass-instructions.md"
HEAD = """\
# sm_90 instructions

Each instruction's forms, bit layout and latency class. `tools/sass/reference.py` generates this
page from the tables that the assembler and the disassembler use. [Machine code](sass.md) explains
the fields that every word has, and the rules of timing.

A line gives bits 0-11, the syntax, and the other bits that are set. The remaining bits are zero.
In the descriptions, `a`, `b` and `c` are the first three sources.

| Notation | Meaning |
| --- | --- |
| `?` after the code | nvdisasm reads this form, but ptxas did not emit it. It may not run |
| `R<16-23>` | A number in those bits, lowest first |
| `R`, `UR`, `P`, `UP` | A register or a predicate, of each thread or uniform in the warp |
| `B`, `SB` | A convergence barrier, a scoreboard |
| `I`, `F16`, `BF16`, `F32`, `F64` | An integer, a float, or a double's upper half |
| `signed`, `*4`, `+1` | It is in two's complement; counts in fours; counts from 1 |
| `inverted`, `relative` | It is stored inverted; counts from the next instruction |
| `{78-79: _ .RM}` | Text chosen by those bits: items count from 0, `_` is empty, `5:` skips to 5 |
| `$name` | A list of such items, given [at the end](#lists) |
"""


def latency_class(form: Form) -> str:
    always = "".join(choice.texts[0] for choice in form.modifiers if not choice.bits)
    unit = timing.unit_of(Instruction(form.opcode, always))
    if unit == timing.BRANCH:
        return "control, with no result"
    if unit.is_variable:
        return f"{unit.name}, variable latency{', in order' * unit.is_ordered}"
    return f"{unit.name}, fixed latency of {unit.latency}"


def lines() -> Iterator[str]:
    table, lists = table_for(90), dict[str, str]()
    yield HEAD
    yield " ".join(f"[{opcode}](#{opcode.lower()})" for opcode in table.opcodes)
    for opcode in table.opcodes:
        forms = list(table.forms(opcode))
        classes = "; ".join(sorted({latency_class(form) for form, _ in forms}))
        yield f"\n## {opcode}\n\n{OPCODES[opcode].doc} Unit: {classes}.\n\n```text"
        for form, is_seen in forms:
            ones = Bits.of(form.fixed.value & ~OPCODE.mask)
            notes = f"  ; set {ones}" * bool(ones) + f"  ; hidden {form.hidden}" * bool(form.hidden)
            code = f"{OPCODE.get(form.fixed.value):03x}{' ' if is_seen else '?'}"
            yield f"{code} {format_syntax(form, lists)}{notes}"
        yield "```"
    yield "\n## Lists\n\n```text"
    yield from (f"{name} = {items}" for name, items in sorted(lists.items()))
    yield "```\n"


if __name__ == "__main__":
    PAGE.write_text("\n".join(lines()))
