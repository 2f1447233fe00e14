import random
import re

from lanewise.tools.explore import diff

BODY = """ld.global.u32 %r1, [%rd1];
ld.global.u32 %r2, [%rd1+4];
mov.u32 %r3, 0;
$L1:
sub.u32 %r4, %r1, %r2;
add.u32 %r3, %r3, %r4;
setp.lt.u32 %p1, %r3, 100;
@%p1 bra $L2;
st.global.u32 [%rd1], %r3;
$L2:
@%p1 bra $L1;"""


def changed(of_ptx, old, new):
    """The text of each side of each changed line, and of the tokens that are marked."""
    (pair,) = diff.compare(of_ptx(old, "sm_100"), of_ptx(new, "sm_100"))
    return [
        (
            None if a is None else pair.old.ptx.rows[a].text,
            None if b is None else pair.new.ptx.rows[b].text,
            [pair.new.ptx.rows[b].tokens[at].text for at in marks],
        )
        for a, b, is_same, _, marks in pair.layers["ptx"]
        if not is_same
    ]


def renumbered(text, seed):
    numbers = random.Random(seed).sample(range(5, 90), 9)
    return re.sub(r"(%r|%p|\$L)(\d)", lambda m: f"{m[1]}{numbers[int(m[2])]}", text)


def test_renumbering_is_no_change(of_ptx):
    for seed in range(5):
        assert changed(of_ptx, BODY, renumbered(BODY, seed)) == []


def test_a_change_is_found_among_renumbered_lines(of_ptx):
    ((old, _, marks),) = changed(of_ptx, BODY, renumbered(BODY.replace("100", "101"), 0))
    assert old.startswith("setp") and marks == ["101"]


def test_swapped_operands_are_a_change(of_ptx):
    swapped = BODY.replace("%r1, %r2;", "%r2, %r1;")
    assert changed(of_ptx, BODY, swapped) == [
        ("sub.u32 %r4, %r1, %r2;", "sub.u32 %r4, %r2, %r1;", ["%r2", "%r1"])
    ]


def test_another_destination_in_a_loop_is_a_change(of_ptx):
    tail = "\n@%p1 bra $L1;"
    old, new = (BODY.replace(tail, f"\nmov.u32 %r{n}, 7;{tail}") for n in (1, 2))
    assert [line for line, *_ in changed(of_ptx, old, new)] == ["sub.u32 %r4, %r1, %r2;"]


def test_another_branch_target_is_a_change(of_ptx):
    assert changed(of_ptx, BODY, BODY.replace("bra $L2", "bra $L1")) == [
        ("@%p1 bra $L2;", "@%p1 bra $L1;", ["$L1"])
    ]


def test_an_added_line_stands_alone(of_ptx):
    new = BODY.replace("$L2:", "membar.gl;\n$L2:")
    assert changed(of_ptx, BODY, new) == [(None, "membar.gl;", [])]


def test_kernels_pair_by_name(of_ptx):
    old = of_ptx(
        "", head=".entry _Z1fi() { ret; }\n.entry gone() { ret; }\n.entry too() { ret; }\n"
    )
    new = of_ptx("", head=".entry _Z1ff() { ret; }\n")
    pairs = [tuple(x and x.symbol for x in pair[:2]) for pair in diff.compare(old, new)]
    assert pairs == [("_Z1fi", "_Z1ff"), ("k", "k"), ("gone", None), ("too", None)]
