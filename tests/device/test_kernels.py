import re
import signal
import struct

import pytest
from device.driving import HEADER, cu, download, fails_with, kernel, launch, load, run, spawn, word

from lanewise.binary import fatbin
from lanewise.device import images
from lanewise.errors import CudaError

pytestmark = pytest.mark.usefixtures("context")

COUNT = """.visible .entry k(.param .u64 p) {
  .reg .u64 %a; ld.param.u64 %a, [p]; red.add.u32 [%a], 1; }"""
SPIN = """.visible .entry k(.param .u64 p) {
  .reg .u64 %a; .reg .u32 %r; .reg .pred %p; ld.param.u64 %a, [p];
again: ld.volatile.u32 %r, [%a]; setp.eq.u32 %p, %r, 0; @%p bra again; }"""
PRINT = """.extern .func (.param .u32 r) vprintf(.param .u64 f, .param .u64 a);
.visible .entry k(.param .u64 format, .param .u64 arguments) {
  .reg .u64 %f, %a; .param .u64 f; .param .u64 a; .param .u32 r;
  ld.param.u64 %f, [format]; ld.param.u64 %a, [arguments];
  st.param.u64 [f], %f; st.param.u64 [a], %a; call (r), vprintf, (f, a); }"""


def zeroed():
    pointer = cu.cuMemAlloc(4)
    cu.cuMemsetD32(pointer, 0, 1)
    return pointer


def test_every_block_runs_once_and_a_long_queue_drains():
    function, total = kernel(COUNT), zeroed()
    grids = [1, 2, 3, 127, 129, 100_003, *[2] * 5000]
    for grid in grids:
        launch(function, total, grid=grid, block=3)
    assert word(total) == 3 * sum(grids)


def test_a_repeat_launch_runs_no_python():
    run(
        f"""
        start()
        function, total = kernel({COUNT!r}), upload(bytes(4))
        launch(function, total)
        from lanewise.api.driver import fast
        fast.slow.launch = fast.slow.synchronize_context = 0
        launch(function, total, grid=5)
        cu.cuCtxSynchronize()
        assert word(total) == 6
        """
    )


def test_a_warm_start_parses_and_compiles_nothing(tmp_path):
    script = f"""
        start()
        launch(kernel({COUNT!r}), cu.cuMemAlloc(4))
        cu.cuCtxSynchronize()
        print([name for name in ("llvmlite", "lanewise.ptx.parser") if name in sys.modules])
        """
    assert [run(script, LANEWISE_CACHE=str(tmp_path))[0] for _ in range(2)][1] == "[]\n"


def test_a_fault_stops_the_other_kernels_of_its_context_and_no_others(capfd):
    bystander, spin, count = zeroed(), kernel(SPIN), kernel(COUNT)
    doomed = cu.cuCtxCreate(None, 0, 0)
    launch(kernel(SPIN), zeroed(), stream=cu.cuStreamCreate(1))
    launch(kernel(COUNT), 8, stream=cu.cuStreamCreate(1))
    for call in (cu.cuCtxSynchronize, cu.cuCtxSynchronize, zeroed):
        with fails_with("ILLEGAL_ADDRESS"):
            call()
    cu.cuCtxDestroy(doomed)
    assert capfd.readouterr().err.count("kernel k accessed an illegal address") == 1
    launch(count, bystander)
    launch(spin, bystander)
    assert word(bystander) == 1


def test_more_kernels_than_cores_wait_for_one_launched_after_them():
    flag, spin, count = zeroed(), kernel(SPIN), kernel(COUNT)
    cu.cuCtxSynchronize()
    for _ in range(3):
        launch(spin, flag, grid=64, stream=cu.cuStreamCreate(1))
    launch(count, flag, stream=cu.cuStreamCreate(1))
    cu.cuCtxSynchronize()
    assert word(flag) == 1


def test_a_host_that_flushes_subnormals_does_not_change_kernels():
    halve = """.entry k(.param .u64 p) { .reg .u64 %a; .reg .f32 %x; ld.param.u64 %a, [p];
        ld.f32 %x, [%a]; mul.rn.f32 %x, %x, 0.5; st.f32 [%a], %x; }"""
    run(
        f"""
        start()
        function, pointer = kernel({halve!r}), upload(b"\\0\\1\\0\\0")
        launch(function, upload(bytes(4)))
        libm, modes = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 2)()
        libm.fegetmode(modes)
        modes[1] |= 0x8040  # what -ffast-math sets in MXCSR
        libm.fesetmode(modes)
        launch(function, pointer)
        assert word(pointer) == 128
        libm.fegetmode(modes)
        assert modes[1] & 0x8040 == 0x8040
        """,
        LANEWISE_THREADS="1",
    )


def test_a_deadlock_is_reported_with_its_place(capfd):
    stuck = """.entry k() { .reg .u32 %r; mov.u32 %r, %tid.x; shr.u32 %r, %r, 5;
        bar.sync %r, 64; }"""
    launch(kernel(stuck), block=64)
    with fails_with("LAUNCH_TIMEOUT"):
        cu.cuCtxSynchronize()
    assert re.search(r"kernel k is deadlocked: .*line 5\b", capfd.readouterr().err)


def test_exit_while_a_kernel_runs():
    assert run(f"start(); launch(kernel({SPIN!r}), upload(bytes(4)), grid=9)") == ("", "")


def test_an_interrupt_ends_a_kernel_that_never_returns():
    script = f"""
        import signal
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # as in a C program
        start()
        launch(kernel({SPIN!r}), upload(bytes(4)), grid=9)
        print(flush=True)
        cu.cuCtxSynchronize()
        """
    with spawn(script) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=30) == -signal.SIGINT
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("text", "layout", "values", "printed"),
    [
        ("[%*d] [%-*d] [%.*f]", "iiii", (5, 42, 5, 42), "[   42] [42   ] [%.*f]"),
        (
            "%s %p %p %hu [%5c]",
            "QQQii",
            (0, 0, 0x1234, 70000, 120),
            "(null) (nil) 0x1234 4464 [    x]",
        ),
        ("%d %lf %d %lx", "idiq", (-1, 0.5, 2, 1 << 40), "-1 0.500000 2 10000000000"),
        ("%500d|%.300f", "id", (1, 0.5), f"{1:500}|{0.5:.300f}"),
        ("%n %y 100%% %", "", (), "%n %y 100% %"),
        ("%" + "0" * 200 + "d", "", (), "%" + "0" * 200 + "d"),
    ],
)
def test_printf(capfd, text, layout, values, printed):
    buffer = cu.cuMemAlloc(1024)
    for offset, data in ((0, text.encode() + b"\0"), (512, struct.pack(layout, *values))):
        cu.cuMemcpyHtoD(buffer + offset, data, len(data))
    launch(kernel(PRINT), buffer, buffer + 512)
    assert capfd.readouterr().out == ""
    cu.cuCtxSynchronize()
    assert capfd.readouterr().out == printed


def test_printf_of_a_wild_string_is_a_fault():
    buffer = cu.cuMemAlloc(16)
    cu.cuMemcpyHtoD(buffer, struct.pack("8sQ", b"%s", 64), 16)
    launch(kernel(PRINT), buffer, buffer + 8)
    with fails_with("ILLEGAL_ADDRESS"):
        cu.cuCtxSynchronize()


def test_variables_start_with_their_initialisers_in_reused_memory():
    dirty = cu.cuMemAlloc(1 << 20)
    cu.cuMemsetD8(dirty, 255, 1 << 20)
    cu.cuMemFree(dirty)
    module = load(""".global .align 2048 .u8 text[6] = {1, 2};
        .const .u32 table[2] = {3, 4};
        .global .u64 pointers[2] = {generic(text) + 1, generic(table) + 4};""")
    text, table, pointers = (
        cu.cuModuleGetGlobal(module, n) for n in (b"text", b"table", b"pointers")
    )
    assert text[0] % 2048 == 0 and download(*text) == b"\1\2\0\0\0\0"
    assert download(*table) == struct.pack("2I", 3, 4)
    assert download(*pointers) == struct.pack("2Q", text[0] + 1, table[0] + 4)


def fatbin_of(*targets):
    def image(target):
        text = HEADER.replace("90", target).replace("8.0", "8.7") + f".global .u8 for_{target};"
        return fatbin.Image(fatbin.PTX, int(target.rstrip("a")), text.encode(), "a" in target)

    return fatbin.write(map(image, targets))


@pytest.mark.parametrize(
    ("targets", "chosen"),
    [(("75", "80", "100"), "80"), (("90a", "90", "80"), "90a"), (("100a", "90"), "90")],
)
def test_the_newest_ptx_that_runs_is_chosen(targets, chosen):
    assert cu.cuModuleGetGlobal(cu.cuModuleLoadData(fatbin_of(*targets)), f"for_{chosen}".encode())


def test_code_for_other_cards_is_explained():
    with pytest.raises(CudaError) as failure:
        images.choose_ptx(fatbin_of("100", "120"))
    assert "the code is for sm_100, sm_120" in failure.value.detail


def test_another_compute_capability():
    run(
        f"""
        start()
        assert cu.cuDeviceComputeCapability(0) == [8, 6]
        assert not cu.cuDeviceGetAttribute(table.value("CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH"), 0)
        cu.cuModuleGetGlobal(cu.cuModuleLoadData({fatbin_of("75", "90")!r}), b"for_75")
        with fails_with("NO_BINARY_FOR_GPU"):
            cu.cuModuleLoadData({fatbin_of("90")!r})
        with fails_with("INVALID_PTX"):
            load("")
        """,
        LANEWISE_COMPUTE_CAPABILITY="8.6",
    )
