import random
import re
import struct
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest
from pygments.token import Error, Keyword, Name

from lanewise.ptx import glossary
from lanewise.ptx.table import TABLE
from lanewise.ptx.types import BITS, SPACES
from lanewise.sass import glossary as sass_glossary
from lanewise.sass.table import table_for, targets
from lanewise.tools.explore.listings.phrases import float_text

ROOT = Path(__file__).parents[2]


def said(row):
    return " ".join([row.summary, *row.remarks, *(token.meaning for token in row.tokens)])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("mad.lo.s32 %r1, %r2, %r3, %r4;", "`%r1` ← `%r2` times `%r3` .*, plus `%r4`.* low half"),
        ("fma.rn.f32 %r1, %r2, 0f3FC00000, %r4;", "times `1.5` plus.* once.* nearest.* number 1.5"),
        ("mov.f64 %rd2, 0dBFB999999999999A;", "number -0.1, .* 64-bit"),
        ("mov.b32 %r1, 1065353216;", "bits of the float 1.0"),
        ("mov.u32 %r1, %ctaid.x;", "block's place in the grid: CUDA's `blockIdx`"),
        ("ld.shared.b32 %r1, [%r2+8]; add.f32 %r1, %r1, %r1;", r"`\[%r2\+8\]`.*textbooks.*Shared"),
        (".reg .b32 %s<5>;", "5 registers, `%s0` to `%s4`.* textbooks"),
        ("@!%p1 st.global.v2.u32 [%rd1], {%r1, %r2};", "If `%p1` is false: store `{%r1, %r2}`"),
        ("setp.lo.u32 %p1, %r1, %r2;", "less than, unsigned"),
        ("elect.sync %r1|%p1, -1;", "needs `.version 8.0` and `.target sm_90`"),
    ],
)
def test_ptx_explains_itself(of_ptx, line, words):
    (row,) = (x for x in of_ptx(line, "sm_100").kernels[0].ptx.rows if x.text == line)
    assert re.search(words, said(row)), said(row)


def test_version_and_target(of_ptx):
    version, target, *_ = of_ptx("", "sm_90a").kernels[0].ptx.rows
    assert "PTX 8.7" in said(version) and "driver" in said(version)
    assert "`sm_90a` alone" in said(target)


def test_a_ptx_doc_names_only_operands_that_its_row_has():
    for row in (row for rows in TABLE.values() for row in rows if row.operands != "unchecked"):
        for name in re.findall(r"`([a-d])`", row.doc):
            assert re.search(rf"\b{name}\b", row.operands), (row.pattern, row.doc)


def test_the_glossaries_are_complete():
    opcodes = {opcode for sm in targets() for opcode in table_for(sm).opcodes}
    assert opcodes <= set(sass_glossary.OPCODES)
    assert all(glossary.describe(word) for word in {*BITS, *SPACES} - {"ue8m0", "ue4m3"})


def test_every_bit_of_a_word_is_in_one_field_at_least(built):
    for row in (row for kernel in built.kernels for row in kernel.sass.rows):
        runs = [run for field in row.fields for run in field.runs]
        assert {bit for start, size in runs for bit in range(start, start + size)} == set(
            range(128)
        )
        assert not re.search("`[abc]`", row.summary)


def test_a_wait_names_what_it_waits_for(built):
    rows = built.kernels[0].sass.rows
    loads = {at for at, row in enumerate(rows) if "LDG" in row.text}
    first = next(row for row in rows if any(loads & set(writers) for writers in row.writers))
    assert loads & {at for _, holders in first.awaited for at in holders}


def test_floats_print_with_the_digits_that_they_need():
    generator = random.Random(1)
    for bits in 0x7F7FFFFF, 1, 0x80000000, *(generator.getrandbits(32) for _ in range(2000)):
        (value,) = struct.unpack("<f", packed := struct.pack("<I", bits))
        assert value != value or struct.pack("<f", float(float_text(value, 32))) == packed
    assert float_text(struct.unpack("<f", struct.pack("<f", 0.1))[0], 32) == "0.1"


def test_the_registered_lexer():
    points = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    ((name, value),) = points["pygments.lexers"].items()
    lexer = EntryPoint(name, value, "pygments.lexers").load()()
    assert name in lexer.aliases
    text = (ROOT / "tests/sass/module.sass").read_text()
    text += "\t\tFunction : k\n  /*0010*/  @!P0 LDG.E R2, desc[UR4][R2.64] ;  /* 0x0000 */\n"
    tokens = list(lexer.get_tokens(text))
    assert "".join(piece for _, piece in tokens) == text
    assert Error not in {kind for kind, _ in tokens}
    assert {(Keyword, "LDG"), (Keyword.Type, ".E"), (Name.Variable, "UR4")} <= set(tokens)
