"""Our machine code, lifted and run on the virtual device, does what its PTX does."""

import shlex
from pathlib import Path

import pytest
from backend.compare import SPILLING, options_for, replay, units, verdict_on
from backend.operands import STATEMENTS, case_for
from coop import recording
from isa import harness
from isa.cases import cases
from programs import check
from random_kernels.case import Case
from random_kernels.device import Device
from random_kernels.generator import generate

from lanewise.api import drivers
from lanewise.sass.backend.target import Options

PROGRAMS = Path(check.__file__).parent
SMALL_SEEDS = sorted(range(60), key=lambda seed: len(generate(seed).ptx))[:16]


@pytest.mark.parametrize("seed", SMALL_SEEDS)
def test_a_random_kernel(device, seed):
    assert verdict_on(device, generate(seed), options_for(seed)).startswith("agrees")


def test_a_phi_keeps_its_value_when_the_next_turn_would_get_a_constant(device):
    ptx = """.version 8.0
    .target sm_90
    .address_size 64
    .entry k(.param .b64 in, .param .b64 out, .param .align 8 .b8 blob[64]) {
    .reg .b32 turns, old, flag; .reg .b64 to; .reg .pred more;
    ld.param.b64 to, [out]; mov.u32 turns, %tid.x; mad.wide.u32 to, turns, 4, to; mov.b32 flag, 7;
    again: mov.b32 old, flag; mov.b32 flag, 9; sub.s32 turns, turns, 1;
    setp.gt.s32 more, turns, 0; @more bra again;
    st.global.b32 [to], old; }"""
    assert verdict_on(device, Case([1, 1, 1], [32, 1, 1], 128, [], ptx), Options()) == "agrees"


def test_logic_after_a_join_is_not_fused_with_one_of_its_ways(device):
    ptx = """.version 8.0
    .target sm_90
    .address_size 64
    .entry k(.param .b64 in, .param .b64 out, .param .align 8 .b8 blob[64]) {
    .reg .b32 t, x, y; .reg .b64 to; .reg .pred p;
    ld.param.b64 to, [out]; mov.u32 t, %tid.x; mad.wide.u32 to, t, 4, to; mul.lo.u32 y, t, 77;
    setp.lt.u32 p, t, 9; @p bra other; bar.warp.sync 0xfffffe00; xor.b32 x, t, y; bra join;
    other: bar.warp.sync 0x1ff; or.b32 x, t, y;
    join: xor.b32 x, x, 0x55; st.global.b32 [to], x; }"""
    assert verdict_on(device, Case([1, 1, 1], [32, 1, 1], 128, [], ptx), Options()) == "agrees"


def test_spills_keep_the_results(device):
    verdicts = (verdict_on(device, generate(seed), SPILLING) for seed in range(100, 130))
    assert next(verdict for verdict in verdicts if verdict != "agrees") == "agrees, with spills"


def test_code_for_sm_80(monkeypatch):
    monkeypatch.setenv("LANEWISE_COMPUTE_CAPABILITY", "8.6")
    with Device() as device:
        for statement in ("fma.rn.f64", "max.u32", "shfl.sync.up"):
            case = case_for(next(line for line in STATEMENTS if line.startswith(statement)))
            assert verdict_on(device, case, Options(), "sm_80") == "agrees"


@pytest.mark.parametrize(
    "start", ["sub.s64", "max.u32 %t32", "mad.wide.s32", "shl.b64 %t64", "setp.lt.s64"]
)
def test_each_kind_of_operand(device, start):
    case = case_for(next(line for line in STATEMENTS if line.startswith(start)))
    assert verdict_on(device, case, Options()) == "agrees"


@pytest.mark.parametrize(
    "mnemonic", ["div.rn.f32", "div.rn.f64", "sqrt.rn.f32", "sqrt.rn.f64", "div.u32", "rem.s64"]
)
def test_routines_give_the_cards_results(mnemonic):
    batch = [case for case in cases(mnemonic.partition(".")[0]) if case.mnemonic == mnemonic][:1]
    assert replay(harness.connect(drivers.address), batch) == ["agrees"]


@pytest.mark.parametrize(
    "family",
    ["products", "warpgroup_products", "barriers", "bulk_copies", "tensor_copies", "gathers",
     "mipmap_samples", "surfaces"],
)  # fmt: skip
def test_the_special_units_give_the_cards_results(family):
    assert set(units((family, 1, len(recording.cases(family)) // 2))) == {"agrees"}


@pytest.mark.parametrize(
    "name",
    ["basics/device_printf", "basics/symbols", "language/calls", "language/warp_collectives"],
)
def test_a_program(project, name):
    case = check.Case(PROGRAMS / f"{name}.cu")
    flags = shlex.split(case.directive("flags", check.DEFAULT_FLAGS))
    assert "note" not in project.cc(*case.sources, *flags, "--sass", "-o", "program").stderr
    done = project.run("./program", env={"LANEWISE_FORCE_SASS": "1"})
    assert done.stdout == case.recording.read_text()
