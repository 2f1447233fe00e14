"""Regions add up to a few times their kernel, however many stops threads can skip."""

import struct

import pytest
from cpu.launching import own_context, status_of
from device.driving import cu, download, upload

from lanewise.cpu import abi, overlap, plan, target
from lanewise.ptx.parser import parse

STOPS = {
    "barriers": "setp.eq.u32 %p, %b, {0}; @%p bar.sync 0;",
    "waits": "w{0}: ld.volatile.global.u32 %x, [%out+256]; setp.ne.u32 %p, %x, 0; @%p bra w{0};",
}


def chain(stop, count):
    """Each thread adds the number of its neighbour after each stop, and goes round twice."""
    step = "shfl.sync.bfly.b32 %x, %t, 1, 31, -1; mad.lo.u32 %sum, %sum, 3, %x;"
    steps = "\n".join(STOPS[stop].format(number) + step for number in range(count))
    return f""".version 8.0\n.target sm_90\n.address_size 64
    .visible .entry k(.param .u64 out) {{
        .reg .b32 %t, %b, %x, %sum; .reg .b64 %out; .reg .pred %p;
        ld.param.u64 %out, [out]; mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x; mov.u32 %sum, 0;
        again: {steps}
        add.u32 %b, %b, 1; setp.lt.u32 %p, %b, 2; @%p bra again;
        mad.wide.u32 %out, %t, 4, %out; st.global.u32 [%out], %sum;
        ret;
    }}"""


@pytest.fixture(autouse=True)
def little_allowance(monkeypatch):
    monkeypatch.setattr(overlap, "_ALLOWANCE_IN_STEP", 100)
    monkeypatch.setattr(overlap, "_ALLOWANCE_IN_TURNS", 100)


@pytest.mark.parametrize("stop", STOPS)
def test_twice_the_stops_make_about_twice_the_code(stop):
    def size(count):
        module, variant = parse(chain(stop, count)), abi.Variant((64, 1, 1), scale=0)
        (planned,) = plan.plan(module, module.functions["k"], variant, target.chosen())
        return sum(1 for region in planned.general.regions for _ in region.function.values())

    assert size(32) < 2.3 * size(16)


@pytest.mark.parametrize("stop", STOPS)
def test_added_stops_change_no_result(stop):
    with own_context():
        function = cu.cuModuleGetFunction(cu.cuModuleLoadData(chain(stop, 12).encode()), b"k")
        out = upload(bytes(260))
        assert status_of(function, out) == 0
        found = struct.unpack("64I", download(out, 256))
    assert list(found) == [(thread ^ 1) * (3**24 // 2) % 2**32 for thread in range(64)]
