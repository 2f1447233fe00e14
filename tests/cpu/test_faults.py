"""Stray accesses fault and harm nothing, whatever their shape; lanes that are off never fault."""

import ctypes
import itertools

import pytest
from cpu.launching import (
    ILLEGAL_ADDRESS,
    MISALIGNED_ADDRESS,
    STACK_OVERFLOW,
    own_context,
    status_of,
)
from device.driving import cu, download, kernel, upload

BYTES = 1 << 16
FAR = 1 << 26  # elements

# The threads below `active` access `base[index]`. The index is `step` times a number, plus a shape.
TEMPLATE = """
.visible .entry k(.param .u64 base, .param .u64 sink, .param .u64 active, .param .u64 step) {{
    .reg .b32 %x, %y, %t, %i, %n, %s, %k, %v, %w; .reg .b64 %p, %q; .reg .pred %off, %again;
    {declarations}
    ld.param.u64 %p, [base]; ld.param.u32 %n, [active]; ld.param.u32 %s, [step];
    mov.u32 %x, %tid.x; mov.u32 %y, %tid.y; mov.u32 %k, %ctaid.x;
    mad.lo.s32 %t, %y, 16, %x; mad.lo.s32 %t, %k, 64, %t;
    mov.b32 %v, 7; mov.b32 %w, 7; mov.b32 %k, 0;
    setp.ge.u32 %off, %t, %n;
    @%off bra done;
again:
    {index}
    {address}
    {access}
    add.s32 %k, %k, 1;
    setp.lt.u32 %again, %k, {trips};
    @%again bra again;
done:
    ld.param.u64 %q, [sink]; mad.wide.u32 %q, %t, 4, %q; xor.b32 %v, %v, %w;
    st.global.u32 [%q], %v;
    ret;
}}"""
GRID, BLOCK, THREADS = (4, 1, 1), (16, 4, 1), 256

# With a far step, only the threads from 200 on stray, and in `loop` only on the last trip.
_LATE = "div.u32 %i, %t, 200; mul.lo.s32 %i, %i, %s;"
SHAPES = {
    "uniform": "mov.u32 %i, %ctaid.x; div.u32 %i, %i, 3; mul.lo.s32 %i, %i, %s;",
    "contiguous": "mov.u32 %i, %ctaid.x; div.u32 %i, %i, 3; mad.lo.s32 %i, %i, %s, %t;",
    "reversed": "mov.u32 %i, %ctaid.x; div.u32 %i, %i, 3; mad.lo.s32 %i, %i, %s, 255; "
    "sub.s32 %i, %i, %t;",
    "strided": "mov.u32 %i, %ctaid.x; div.u32 %i, %i, 3; mul.lo.s32 %i, %i, %s; "
    "mad.lo.s32 %i, %t, 3, %i;",
    "per_row": "shr.u32 %i, %t, 4; div.u32 %i, %i, 13; mad.lo.s32 %i, %i, %s, %x;",
    "gathered": _LATE + "mul.lo.s32 %w, %t, %t; and.b32 %w, %w, 255; add.s32 %i, %i, %w;",
    "loop": "mov.u32 %i, %ctaid.x; div.u32 %i, %i, 3; mul.lo.s32 %i, %i, %k; "
    "mad.lo.s32 %i, %i, %s, %t;",
}
ACCESSES = {
    "load": ("ld{}.u32 %v, [%q];", 4),
    "store": ("st{}.u32 [%q], %t;", 4),
    "atomic": ("atom{}.add.u32 %v, [%q], 1;", 4),
    "vector_load": ("ld{}.v2.u32 {{%v, %w}}, [%q];", 8),
    "vector_store": ("st{}.v4.u32 [%q], {{%t, %t, %t, %t}};", 16),
    "byte_store": ("st{}.u8 [%q], %t;", 1),
}
# Every shape meets every access, and the widths take turns among them.
CASES = [
    (*pair, width)
    for pair, width in zip(
        itertools.product(SHAPES, ACCESSES), itertools.cycle(["", "1", "16", "32", "64"])
    )
]


def source(shape, access, space=".global", declarations="", start=""):
    text, size = ACCESSES[access]
    return TEMPLATE.format(
        declarations=declarations,
        index=SHAPES[shape],
        address=f"{start or 'mov.u64 %q, %p;'} mad.wide.s32 %q, %i, {size}, %q;",
        access=text.format(space),
        trips=2 if shape == "loop" else 1,
    )


def outcome(ptx, base=None, shift=0, active=THREADS, step=0, shared=0):
    """`base` defaults to device memory."""
    with own_context():
        memory, sink = upload(bytes(BYTES)), upload(bytes(4 * THREADS))
        arguments = (memory if base is None else base) + shift, sink, active, step % 2**32
        return status_of(kernel(ptx), *arguments, grid=GRID, block=BLOCK, shared=shared)


@pytest.mark.parametrize(("shape", "access", "width"), CASES)
def test_global_memory(shape, access, width, monkeypatch, capfd):
    monkeypatch.setenv("LANEWISE_WIDTH", width)
    ptx = source(shape, access, "" if width == "32" else ".global")
    host = ctypes.create_string_buffer(b"h" * BYTES, BYTES)
    aligned = ctypes.addressof(host) + 15 & -16
    far = FAR * 16 // ACCESSES[access][1]

    assert outcome(ptx) == 0
    for wild in aligned, 0, 1 << 63, 2**64 - 16:
        assert outcome(ptx, wild) == ILLEGAL_ADDRESS
        assert outcome(ptx, wild, active=1) == ILLEGAL_ADDRESS
        assert outcome(ptx, wild, active=0) == 0
    assert host.raw == b"h" * BYTES
    for step in far, -far:
        assert outcome(ptx, step=step) == ILLEGAL_ADDRESS
        sound = {"gathered": 200, "per_row": 208}.get(shape, 192)
        assert outcome(ptx, step=step, active=sound) == 0
        assert outcome(ptx, step=step, active=sound + 1) == ILLEGAL_ADDRESS
    if (size := ACCESSES[access][1]) > 1:
        assert outcome(ptx, shift=size // 2) == MISALIGNED_ADDRESS
        assert outcome(ptx, shift=size // 2, active=0) == 0
    line = 4 + next(n for n, text in enumerate(ptx.splitlines()) if "[%q]" in text)
    assert f"at PTX line {line}\n" in capfd.readouterr().err


SMALL_SPACES = {
    "shared": ".shared .align 16 .b8 array[16384];",
    "local": ".local .align 16 .b8 array[16384];",
}


@pytest.mark.parametrize("generic", [False, True])
@pytest.mark.parametrize("space", SMALL_SPACES)
@pytest.mark.parametrize(
    ("shape", "access"),
    list(zip(SHAPES, itertools.cycle(["store", "load", "vector_store", "vector_load"]))),
)
def test_shared_and_local_memory(shape, access, space, generic):
    start = f"mov.u64 %q, array; {f'cvta.{space}.u64 %q, %q;' * generic} add.s64 %q, %q, %p;"
    ptx = source(shape, access, f".{space}" * (not generic), SMALL_SPACES[space], start)
    assert outcome(ptx, 0) == 0
    for step in 1 << 18, -(1 << 18):
        assert outcome(ptx, 0, step=step) == ILLEGAL_ADDRESS
        assert outcome(ptx, 0, step=step, active=192) == 0
    assert outcome(ptx, 1 << 20, active=1) == ILLEGAL_ADDRESS
    assert outcome(ptx, 2) == MISALIGNED_ADDRESS


def test_dynamic_shared_memory_ends_where_the_launch_says():
    ptx = ".extern .shared .align 16 .b8 array[];" + source(
        "contiguous", "store", ".shared", start="mov.u64 %q, array;"
    )
    assert outcome(ptx, shared=4 * THREADS) == 0
    assert outcome(ptx, shared=2 * THREADS) == ILLEGAL_ADDRESS
    assert outcome(ptx, shared=2 * THREADS, active=THREADS // 2) == 0


@pytest.mark.parametrize("width", ["", "16"])
def test_a_store_that_runs_off_the_end_of_all_memory(width, monkeypatch):
    """Lanes of one vector fall on both sides of the last byte that the device has."""
    monkeypatch.setenv("LANEWISE_WIDTH", width)
    ptx = source("contiguous", "store")
    inside, outside = 0, 1 << 34
    while outside - inside > 4:
        middle = (inside + outside) // 2
        faults = outcome(source("contiguous", "load"), shift=middle, active=1)
        inside, outside = (inside, middle) if faults else (middle, outside)
    for lanes in 1, 5, 40, 255:
        assert outcome(ptx, shift=outside - 4 * lanes, active=lanes) == 0
        assert outcome(ptx, shift=outside - 4 * lanes, active=lanes + 1) == ILLEGAL_ADDRESS


RECURSION = """
.func (.param .b32 result) count(.param .b32 n) {
    .reg .b32 %n, %r; .reg .pred %p;
    ld.param.b32 %n, [n];
    mov.b32 %r, 0;
    setp.eq.u32 %p, %n, 0;
    @%p bra done;
    sub.s32 %r, %n, 1;
    { .param .b32 in; .param .b32 out;
      st.param.b32 [in], %r; call (out), count, (in); ld.param.b32 %r, [out]; }
    mad.lo.s32 %r, %r, 3, %n;
done:
    st.param.b32 [result], %r;
    ret;
}
.visible .entry k(.param .u64 sink, .param .u64 depth) {
    .reg .b32 %n, %t; .reg .b64 %q; .reg .pred %p;
    ld.param.u32 %n, [depth]; mov.u32 %t, %tid.x;
    setp.eq.u32 %p, %t, 37; selp.b32 %n, %n, 2, %p;
    { .param .b32 in; .param .b32 out;
      st.param.b32 [in], %n; call (out), count, (in); ld.param.b32 %n, [out]; }
    ld.param.u64 %q, [sink];
    @%p st.global.u32 [%q], %n;
    ret;
}"""


@pytest.mark.parametrize(
    ("depth", "stack_bytes", "status"),
    [
        (20, 1024, 0),
        (5000, 1024, STACK_OVERFLOW),
        (5000, 1 << 17, 0),
        (-1, 1 << 17, STACK_OVERFLOW),
    ],
)
def test_the_stack_has_a_limit(depth, stack_bytes, status):
    with own_context():
        cu.cuCtxSetLimit(0, stack_bytes)
        sink = upload(bytes(4))
        assert status_of(kernel(RECURSION), sink, depth % 2**32) == status
        if not status:
            total = sum(n * pow(3, depth - n, 2**32) for n in range(depth + 1)) % 2**32
            assert download(sink, 4) == total.to_bytes(4, "little")


def test_local_memory_and_stacks_together_stay_below_two_gibibytes():
    """Beyond that, the last threads' offsets would be negative."""
    array = ".local .b32 array[500000]; .reg .b64 %a; mov.u64 %a, array; mov.u32 %t, %tid.x;"
    touch = "mad.wide.u32 %a, %t, 4, %a; st.local.u32 [%a], %t; bar.sync 0;"
    ptx = RECURSION.replace("mov.u32 %t, %tid.x;", array + touch)
    with own_context():
        cu.cuCtxSetLimit(0, 1 << 19)
        sink = upload(bytes(4))
        assert status_of(kernel(ptx), sink, 2, block=(1024, 1, 1)) == 0
        assert download(sink, 4) == (5).to_bytes(4, "little")


def test_more_local_memory_than_a_block_can_have_is_refused(capfd):
    ptx = source("gathered", "store", ".local", ".local .b32 array[2097152];", "mov.u64 %q, array;")
    with own_context():
        assert status_of(kernel(ptx), 0, upload(bytes(1 << 16)), 1024, 0, block=(1024, 1, 1))
    assert "needs 8388608 bytes of local memory" in capfd.readouterr().err
