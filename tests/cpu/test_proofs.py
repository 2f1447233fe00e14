"""Code that runs unchecked, because ranges prove it safe, at the edges of those proofs."""

import pytest
from cpu.launching import ILLEGAL_ADDRESS
from device.driving import run

from lanewise.cpu.bind import state
from lanewise.cpu.ranges import Ranges
from lanewise.ssa.builder import Builder
from lanewise.ssa.ir import Function

# A broken proof crashes its process, so each launch has its own.
LAUNCH = """
from cpu.launching import status_of
start()
memory = {memory}
print(status_of(kernel({ptx!r}), memory, *{arguments}, grid=(4, 1, 1)))
{after}
"""
TEMPLATE = """
.visible .entry k(.param .u64 base, .param .u64 a, .param .u64 b) {{
    .reg .b32 %t, %i, %v; .reg .b64 %p, %q, %a, %b, %n; .reg .pred %again;
    ld.param.u64 %p, [base]; ld.param.u64 %a, [a]; ld.param.u64 %b, [b];
    mov.u32 %t, %tid.x; mov.u32 %i, %ctaid.x; mad.lo.s32 %t, %i, 64, %t;
    {}
    ret;
}}"""


def outcome(body, arguments=(0, 0), memory="upload(bytes(4096))", after="", width="32"):
    ptx = TEMPLATE.format(body)
    script = LAUNCH.format(ptx=ptx, arguments=arguments, memory=memory, after=after)
    return run(script, LANEWISE_WIDTH=width)[0].split()


def test_a_stray_pointer_before_anything_is_allocated():
    body = "mad.wide.u32 %q, %t, 4, %p; st.global.u32 [%q], %t;"
    assert outcome(body, memory=1 << 20) == [str(ILLEGAL_ADDRESS)]


@pytest.mark.parametrize(("divisor", "width"), [(3, "32"), (3, "16"), (1, "32")])
def test_an_unsigned_index_with_its_top_bit_set(divisor, width):
    """As into an array of 3 GiB, of which only the part that is used exists."""
    body = f"""
        div.u32 %i, %t, {divisor}; cvt.u32.u64 %v, %a; add.s32 %i, %i, %v; max.u32 %i, %i, 1000;
        sub.s64 %p, %p, %a; cvt.u64.u32 %q, %i; add.s64 %q, %p, %q;
        ld.global.u8 %v, [%q]; st.global.u8 [%q+256], %v;"""
    memory, after = "upload(bytes(range(256)) + bytes(256))", "print(*download(memory + 256, 256))"
    copied = [str(index * (index <= 255 // divisor)) for index in range(256)]
    assert outcome(body, (3 << 30, 0), memory, after, width) == ["0", *copied]


def test_a_loop_with_more_trips_than_a_signed_number_can_count():
    body = """
        mov.u64 %n, %a; mad.wide.u32 %q, %t, 4, %p;
        again: st.global.u32 [%q], %t; add.s64 %q, %q, 1073741824;
        add.s64 %n, %n, 1; setp.lt.s64 %again, %n, %b;
        @%again bra again;"""
    assert outcome(body, (2**64 - 100, 2**63 - 10)) == [str(ILLEGAL_ADDRESS)]


@pytest.mark.parametrize(("factor", "is_position"), [(1024, True), (-3, True), (1103515245, False)])
def test_a_hash_of_an_index_is_no_position(factor, is_position):
    """A guess at its sign would never hold, and no block would run unchecked."""
    with Builder(function := Function("kernel")):
        product = state("block_x") * factor
    with Builder(Function("guard")):
        assert Ranges(function)[product].is_position == is_position
