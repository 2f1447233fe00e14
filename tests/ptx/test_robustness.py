"""Whatever the text, parsing ends soon, with a module that prints or with a PtxError."""

import random
import re
import time
from pathlib import Path

import pytest

from lanewise.ptx.diagnostics import PtxError
from lanewise.ptx.parser import parse
from lanewise.ptx.printer import format_module

SOURCES = [path.read_text() for path in sorted(Path(__file__).with_name("cases").glob("*.ptx"))]
VALID = [re.findall(r"\s*(?:[.%$]?\w+|.)", text) for text in SOURCES if text.startswith("//")]
WORDS = sorted({word for words in VALID for word in words}) + list("{}[]()<>\"'\\@#\0é٣\u2028")
HEADER = ".version 8.0\n.target sm_90\n"
KERNEL = HEADER + ".entry k() { .reg .b32 r;\n"


def mutant(rng):
    words = list(rng.choice(VALID))
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        at = rng.randrange(len(words))
        words[at : at + rng.choice([0, 1, 1, 2])] = rng.choices(WORDS, k=rng.choice([0, 1, 1, 2]))
    return "".join(words[: rng.randrange(len(words) * 20)])


def check_mutants(seed, count):
    rng, accepted = random.Random(seed), 0
    for _ in range(count):
        try:
            module = parse(mutant(rng))
        except PtxError as error:
            assert re.match(r"<ptx>:\d+:\d+: error: ", str(error))
            continue
        text = format_module(module)
        assert format_module(parse(text)) == text
        accepted += 1
    return accepted


def test_mutants():
    assert check_mutants(0, 1500) > 50


MANY = 100_000
EXTREMES = {
    "parentheses": (KERNEL + "mov.b32 r, " + "(" * MANY + "1;}", "nested more than 100"),
    "signs": (KERNEL + "mov.b32 r, " + "-" * MANY + "1;}", "nested more than 100"),
    "operators": (KERNEL + "mov.b32 r, " + "1||1&&1|1^1&1==1<1<<1+1*(" * 999 + ";}", "nested"),
    "conditionals": (KERNEL + "mov.b32 r, " + "1?1:" * MANY + "1;}", "nested more than 100"),
    "blocks": (KERNEL + "{" * MANY + "}" * MANY + "}", "nest more than 1000"),
    "unclosed blocks": (KERNEL + "{" * MANY, "never closed"),
    "vectors": (KERNEL + "mov.b32 r, " + "{" * MANY + "}" * MANY + ";}", "expected"),
    "dimensions": (HEADER + ".global .u8 x" + "[1]" * MANY + ";", "at most 32"),
    "sparse initialiser": (
        HEADER + ".global .u8 x[2][99999999999] = {{1}, {1}};",
        "gaps in initialisers",
    ),
    "index": (KERNEL + f".global .u32 a[2]; ld.u32 r, a[{2**63}]; }}", "does not fit"),
    "digits": (KERNEL + "mov.b32 r, " + "9" * MANY + ";}", "not a number"),
    "register number": (KERNEL + ".reg .b32 q<2>; not.b32 r, q" + "1" * MANY + ";}", "not decl"),
    "modifiers": (KERNEL + "ld" + ".u32" * MANY + " r;}", "no form"),
    "no semicolons": (KERNEL + "ret\n" * MANY + "}", "expected `;`"),
    "comment": (HEADER + "/* " * MANY, "never ends"),
    "quotes": (HEADER + '"' + '\\"' * MANY, "expected"),
    "quotes in a body": (KERNEL + '"' + '\\"' * MANY + "\n}", "expected"),
    "labels": (KERNEL + "".join(f"L{n}: bra M{n};" for n in range(20_000)) + "}", "no label"),
    "binary": (random.Random(0).randbytes(MANY), "error"),
    "empty": ("", "expected `.version`"),
}


@pytest.mark.parametrize(("text", "message"), EXTREMES.values(), ids=EXTREMES)
def test_extremes_are_refused_quickly_and_briefly(text, message):
    start = time.process_time()
    with pytest.raises(PtxError, match=message) as caught:
        parse(text)
    assert len(str(caught.value)) < 20_000
    assert time.process_time() - start < 5


def test_a_huge_count_of_registers_costs_nothing():
    module = parse(KERNEL + ".reg .b32 q<2000000000>; not.b32 r, q1999999999; }")
    assert "q1999999999" in format_module(module)
