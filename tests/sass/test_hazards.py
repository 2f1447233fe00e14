import random
from dataclasses import replace

import pytest

from lanewise.errors import LanewiseError
from lanewise.sass import code, hazards, timing
from lanewise.sass.dependences import Spacing, nodes_of
from lanewise.sass.source import Assembler
from lanewise.sass.table import table_for
from lanewise.sass.words import CONTROL, Control, to_bytes, to_words


def assemble(body, **options):
    text = ".target sm_90\n.kernel k\n" + body.replace(" / ", "\n") + "\nEXIT; {stall=5}"
    return Assembler("k.sass", **options).assemble(text)


LOAD = "LDG.E R0, desc[UR4][R2.64];"
# Each has a blank, what makes it wrong there, what makes it right, and the complaint.
CASES = [
    ("UIADD3 UR4, UR5, 1, URZ; {stall=%s} / UMOV UR4, 0; {stall=1}", 6, 7, "write of UR4"),
    ("UIADD3 UR4, UR5, 1, URZ; {stall=%s} / UMOV UR5, 0; {stall=1}", 2, 3, "read of UR5"),
    ("MOV R0, 1; {stall=%s} / IADD3 R1, R0, R0, RZ; {stall=1}", 3, 4, "write of R0 takes 4"),
    ("MOV R0, 1; {stall=%s} / FADD R1, R0, R0; {stall=1}", 4, 5, "write of R0 takes 5"),
    ("DADD R0, R2, R2; {stall=%s} / MOV R4, R1; {stall=1}", 7, 8, "write of R1 takes 8"),
    ("ISETP.LT.AND P0, PT, R0, R1, PT; {stall=%s yield} / @P0 NOP; {stall=1}", 12, 13, "P0"),
    ("UIADD3 UR4, UR4, 1, URZ; {stall=%s} / MOV R0, UR4; {stall=1}", 5, 6, "UR4"),
    ("DADD R0, R2, R2; {stall=%s} / MOV R0, RZ; {stall=1}", 5, 6, "write of R0"),
    (
        "BAR.SYNC.DEFER_BLOCKING 0; {stall=%s} / STS [R0], R1; {stall=1}",
        5,
        6,
        "`BAR`, but its effect",
    ),
    (LOAD + "{stall=2 write=1} / MOV R1, R0; {wait=%s}", 0, 1, "R0 is used before `LDG`"),
    (LOAD + "{stall=%s write=1} / MOV R1, R0; {wait=1}", 1, 2, "its scoreboard takes 2"),
    (LOAD + "{stall=2 write=1} / MOV R0, RZ; {wait=%s}", 0, 1, "R0 is used before `LDG`"),
    (LOAD + "{stall=2 %s} / MOV R1, R0; {wait=1}", "read=1", "write=1", "give `LDG` a scoreboard"),
    ("STS.64 [R0], R2; {stall=2 read=3} / MOV R3, RZ; {wait=%s}", 0, 3, "R3 is overwritten"),
    # Shared memory answers in order, and global memory does not.
    (
        "%s {stall=1} / LDS R1, [R4]; {stall=2 write=0} / MOV R5, R0; {wait=0}",
        LOAD,
        "LDS R0, [R4];",
        "R0",
    ),
    # Around a loop, and on one side of a branch.
    (
        f"a: MOV R1, R0; {{stall=2 wait=%s}} / {LOAD} {{write=1}} / @P0 BRA `(a); {{stall=5}}",
        0,
        1,
        "R0",
    ),
    (
        LOAD + "{write=1} / @P0 BRA `(a); {stall=5} / NOP; {wait=1} / a: MOV R1, R0; {wait=%s}",
        0,
        1,
        "R0",
    ),
    (f"@P0 {LOAD} {{write=1}} / @%s MOV R0, RZ; {{stall=1}}", "P0", "!P0", "R0"),
    ("FADD R0, R0%s, R1; {stall=4} / FADD R2, R0, R1; {stall=1}", ".reuse", "", "operand cache"),
    ("FADD R2, R0.reuse, R1; {%s}", "stall=1 yield", "stall=1", "`.reuse` cannot"),
    (".registers %s / MOV R30, RZ; {stall=1}", 32, 33, "R30 is beyond"),
    ("LDS.64 R%s, [R0]; {stall=1}", 3, 4, "cannot start at R3"),
    ("LDS.128 R%s, [R0]; {stall=1}", 6, 8, "multiple of 4"),
    ("NOP; {stall=12 %s}", "", "yield", "illegal"),
    ("LDGDEPBAR; {stall=1 %s}", "", "write=0", "group of copies"),
]


@pytest.mark.parametrize(("body", "wrong", "right", "complaint"), CASES)
def test_a_hazard_is_refused_and_its_cure_accepted(body, wrong, right, complaint):
    assemble(body % right)
    with pytest.raises(LanewiseError, match=complaint):
        assemble(body % wrong)


@pytest.mark.parametrize(("body", "wrong"), [case[:2] for case in CASES[:18]])
def test_filling_repairs_control_fields(body, wrong):
    cubin = assemble(body % wrong, fill=True)
    assert not hazards.check(cubin, cubin.functions[0])


def test_every_instruction_has_a_latency_class():
    assert set(table_for(90).opcodes) <= set(timing.UNITS)


def test_what_depends_on_more_than_registers_is_not_filled_in():
    with pytest.raises(LanewiseError, match="`FENCE` must be given"):
        assemble("FENCE.VIEW.ASYNC.S;")


def controls(cubin):
    return [Control.decode(word) for word in to_words(cubin.functions[0].code)]


def test_filled_stalls_are_the_least():
    cubin = assemble("MOV R0, 1; / MOV R1, 2; / IADD3 R2, R0, R0, RZ; / IADD3 R3, R1, R1, RZ;")
    assert [control.stall for control in controls(cubin)[:4]] == [1, 3, 1, 1]


def test_a_latency_past_the_longest_stall_gets_a_nop():
    cubin = assemble("HMMA.16816.F32 R0, R4, R8, R0; / FADD R0, R0, R1;")
    assert [control.stall for control in controls(cubin)[:2]] == [9, 15]


def test_independent_loads_get_their_own_scoreboards():
    cubin = assemble(f"{LOAD} / LDG.E R1, desc[UR4][R2.64+4]; / MOV R4, R0; / MOV R5, R1;")
    first, second, use_first, use_second, _ = controls(cubin)
    assert (use_first.awaited, use_second.awaited) == ([first.write], [second.write])
    assert first.write != second.write


STEPS = [
    "IADD3 R{0}, R{1}, R{2}, RZ;",
    "FFMA R{0}, R{1}, R{2}, R{0};",
    "IMAD.WIDE R{3}, R{0}, R{1}, R{4};",
    "DFMA R{3}, R{4}, R{4}, R{3};",
    "MUFU.RCP R{0}, R{1};",
    "LDG.E.64 R{3}, desc[UR4][R{4}.64];",
    "STG.E desc[UR4][R{4}.64], R{0};",
    "LDS R{0}, [R{1}];",
    "STS [R{0}], R{1};",
    "S2R R{0}, SR_TID.X;",
    "R2UR UR4, R{0};",
    "ISETP.LT.AND P{5}, PT, R{0}, R{1}, PT;",
    "BAR.SYNC.DEFER_BLOCKING 0;",
    "@P{5} BRA `(at{6});",
]


@pytest.mark.parametrize("seed", range(40))
def test_filled_random_code_has_no_hazard_and_needs_its_waits(seed):
    rng, lines = random.Random(seed), []
    for index in range(50):
        numbers = [*rng.choices(range(12), k=3), *rng.choices(range(0, 12, 2), k=2)]
        step = rng.choice(STEPS).format(*numbers, rng.randrange(2), rng.randrange(50))
        guard = rng.choice(["", "", "", "@P0 ", "@!P0 "]) * (step[0] != "@")
        lines.append(f"at{index}: {guard}{step}")
    cubin = assemble("\n".join(lines))
    function = cubin.functions[0]
    assert not hazards.check(cubin, function)
    impatient = [
        word & ~CONTROL.mask | Control.decode(word)._replace(wait=0).encode()
        for word in to_words(function.code)
    ]
    assert hazards.check(cubin, replace(function, code=to_bytes(impatient)))


def test_spacing_finds_the_same_whatever_it_measured_before():
    chance = random.Random(1)
    choices = ["FADD R%d, R%d, R2;", "DADD R%d, R%d, R4;", "ISETP.LT.AND P0, PT, R%d, R%d, PT;"]
    lines = [
        chance.choice(choices) % (2 * chance.randrange(4), 2 * chance.randrange(4))
        for _ in range(60)
    ]
    lines[20:20], lines[45:45] = ["top:"], ["@P0 BRA `(top);"]
    cubin = assemble("\n".join(lines))
    statements = code.decode(cubin.functions[0].code, cubin.sm)
    flow = nodes_of(statements), code.successors_in(cubin, cubin.functions[0], statements)
    used, stalls = Spacing(*flow), [1] * len(statements)
    for change in (0, 1, 1, -1, 2, -2, 1):
        stalls = [max(stall + change * chance.randrange(2), 1) for stall in stalls]
        controls = list(map(Control, stalls))
        assert used.shortfalls(controls) == Spacing(*flow).shortfalls(controls) != []
