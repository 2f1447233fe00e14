"""The Python API, on whichever device is chosen.

On a GPU machine with no compiler, set LANEWISE_TEST_PTX to a file that holds `module.ptx`.
"""

import ctypes
import dataclasses
import enum
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import lanewise


@pytest.fixture(scope="module")
def module():
    if path := os.environ.get("LANEWISE_TEST_PTX"):
        return lanewise.load(path)
    return lanewise.compile(Path(__file__).with_name("kernels.cu"))


def floats(n):
    return np.arange(n, dtype=np.float32)


def test_numpy_arrays_hold_the_result(module):
    x, out = floats(1000), np.full(1001, -1, np.float32)
    x.flags.writeable = False
    module.square[4, 256](x, out, 1000)
    assert np.array_equal(out, [*x * x, -1])


@pytest.mark.parametrize("n", [0, 1, 400, 500, 1000, 70_000, 3])
def test_arrays_of_any_size(module, n):
    x, y = floats(n), np.ones(n, np.float32)
    module.saxpy[n // 256 + 1, 256](n, 2, x, y)
    assert np.array_equal(y, 2 * x + 1)


def test_overlapping_arrays_stay_so(module):
    whole, gap = np.zeros(8, np.int32), np.zeros(1, np.int64)
    module.overlap[1, 1](whole[1:5], whole[3:], gap)
    assert (whole.tolist(), gap[0]) == ([0, 0, 0, 7, 8, 0, 0, 0], 2)
    module.first_byte[1, 1](whole.view(np.uint8)[1:], whole[1:])  # the second stays aligned
    x = floats(4)
    module.square[1, 4](x, x, 4)
    assert x.tolist() == [0, 1, 4, 9]


def test_kernels_are_found_by_their_names(module):
    assert {"square", "fill", "maths::scale<double, 3>"} <= set(module.kernels)
    single, double = floats(3), np.arange(3.0)
    module["maths::scale"][1, 3](single)
    module["maths::scale<double,3>"][1, 3](double)
    assert (single.tolist(), double.tolist()) == ([0, 2, 4], [0, 3, 6])
    with pytest.raises(TypeError, match=r"(?s)fit several.*scale<double, 3>\(double\* values\)"):
        module["maths::scale"][1, 3](double)
    with pytest.raises(AttributeError, match=r"`sqare`; the kernels are .* square"):
        _ = module.sqare


def test_arguments_choose_an_overload(module):
    whole, real = np.zeros(2, np.int32), floats(2)
    module.fill[1, 2](whole, 3)
    module.fill[1, 2](real, 0.5)
    assert (whole.tolist(), real.tolist()) == ([3, 3], [0.5, 0.5])
    with pytest.raises(TypeError, match=r"(?s)no kernel of that name.*`int\* out`"):
        module.fill[1, 2](np.zeros(2), 1)


def test_scalars_of_every_type(module):
    out = np.zeros(9)
    values = [True, -128, np.int64(65535), -(2**40), 1.5, 1 + 3 / 256, 0.1, 1, 2**63]
    module.scalars[1, 1](out, *values)
    assert out.tolist() == [1, -128, 65535, -(2**40), 1.5, 1 + 4 / 256, 0.1, 1, 2**63]
    values[4] = 1e6
    with pytest.raises(OverflowError, match=r"`__half e`: 1000000\.0 is too large"):
        module.scalars[1, 1](out, *values)


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        ((floats(4), floats(4)), TypeError, r"square\(const float\* x, .*takes 3 arguments, not 2"),
        ((np.zeros(4), floats(4), 4), TypeError, r"1, `const float\* x`.*float32, not of float64"),
        ((floats(4).astype(">f4"), floats(4), 4), TypeError, r"`const float\* x`.*not of >f4"),
        ((floats(4), floats(8)[::2], 4), ValueError, r"`float\* out`.*not C-contiguous"),
        ((floats(4), np.frombuffer(bytes(16), "f4"), 4), ValueError, r"`float\* out`.*read-only"),
        ((floats(4), [0.0] * 4, 4), TypeError, r"`float\* out`.*an array, not list"),
        ((floats(4), 4096, 4), TypeError, r"`float\* out`.*an array, not int"),
        ((floats(4), floats(4), 4.0), TypeError, r"`int n`.*an integer, not float"),
        ((floats(4), floats(4), 2**31), OverflowError, r"`int n`: 2147483648 is not between"),
    ],
)
def test_a_bad_argument_is_named(module, arguments, error, text):
    with pytest.raises(error, match=text):
        module.square[1, 4](*arguments)


@pytest.mark.parametrize(
    ("configuration", "error", "text"),
    [
        (4, TypeError, r"write square\[grid, block\]"),
        ((1.5, 4), TypeError, "the grid must be one to three integers"),
        ((1, (1, 2, 3, 4)), TypeError, "the block must be"),
        ((0, 4), ValueError, "the grid cannot be 0"),
        ((1, 2048), lanewise.DeviceError, "at most 1024 threads"),
        ((1, 4, 1 << 20), lanewise.DeviceError, "bytes of dynamic shared memory, not 1048576"),
    ],
)
def test_a_bad_configuration_is_explained(module, configuration, error, text):
    with pytest.raises(error, match=text):
        module.square[configuration](floats(4), floats(4), 4)


class Affine(ctypes.Structure):
    _fields_ = (
        *(("tag", ctypes.c_int8), ("scale", ctypes.c_double), ("shift", ctypes.c_float * 2)),
        *(("terms", ctypes.c_short * 2), ("extra", ctypes.c_uint64)),
    )


def test_structs_in_every_form(module):
    extra = lanewise.to_device([1000], np.int32)
    members = {"tag": 1, "scale": 2.0, "shift": (10, 100), "terms": (0, 5), "extra": extra}
    laid_out = Affine(1, 2.0, (10, 100), (0, 5), extra.address)
    as_class = dataclasses.make_dataclass("Affine", members)(**members)
    record = np.frombuffer(laid_out, Affine)[0]
    for form in members, tuple(members.values()), as_class, laid_out, record:
        out = np.zeros(1)
        module.apply[1, 1](out, form)
        assert out[0] == 1126
    with pytest.raises(TypeError, match=r"`Affine f`: member `terms`: it takes 2 values"):
        module.apply[1, 1](out, members | {"terms": 1})
    with pytest.raises(TypeError, match=r"member `extra`: .* see `lanewise.to_device`"):
        module.apply[1, 1](out, members | {"extra": np.zeros(1, np.int32)})
    module.apply[1, 1](out, members | {"extra": None})
    assert out[0] == 1126 - members["extra"].numpy().item()


def test_assigning_to_a_variable_reaches_the_device(module):
    fresh = pickle.loads(pickle.dumps(module))
    fresh.counter, fresh["tables::weights"] = 9, 1
    fresh["tables::weights"][1, 1:] = 2, 3
    assert fresh["counter"].numpy() == 9
    assert fresh["tables::weights"].numpy().tolist() == [[1, 1, 1], [1, 2, 3]]
    with pytest.raises(AttributeError, match="no device variable is named `conter`"):
        fresh.conter = 9


def test_misuse_is_named():
    array = lanewise.zeros((2, 3))
    for index, text in (2, "outside"), ((0, 0, 0), "too many"), ((slice(1), 0), "contiguous"):
        with pytest.raises(IndexError, match=text):
            array[index]
    with pytest.raises(ValueError, match="until `record`"):
        lanewise.Event().record().seconds_since(lanewise.Event())
    with pytest.raises(lanewise.LanewiseError, match="`compile` takes CUDA C"):
        lanewise.load("__global__ void k() {}")


def test_arrays_of_structs(module):
    particles = np.array([(1, 2), (3, -4)], [("x", "f4"), ("q", "i4")])
    module.drift[1, 2](particles)
    assert particles["x"].tolist() == [3, -1]
    with pytest.raises(TypeError, match=r"`Particle\* all`"):
        module.drift[1, 2](particles.view([("q", "i4"), ("x", "f4")]))
    pairs = np.array([1 + 2j], np.complex64)
    module.swap[1, 1](pairs)
    assert pairs[0] == 2 + 1j
    module.swap[1, 1](pairs.view(np.float32))
    assert pairs[0] == 1 + 2j
    with pytest.raises(ValueError, match="whole number of 8-byte elements"):
        module.swap[1, 1](floats(3))
    grid = np.zeros((2, 3), np.int32)
    module.rows[1, (3, 2)](grid)
    assert grid.tolist() == [[0, 1, 2], [10, 11, 12]]


def test_a_void_pointer_takes_any_buffer_or_none(module):
    out = np.zeros(1, np.int32)
    for value, first in (np.array([9], np.int64), 9), (bytearray(b"A"), 65), (None, -1):
        module.first_byte[1, 1](value, out)
        assert out[0] == first


def test_device_arrays(module):
    x, out = lanewise.to_device(floats(6).reshape(3, 2)), lanewise.zeros((3, 2))
    module.square[1, 4](x[1:], out[:2], 4)
    assert np.asarray(out).tolist() == [[4, 9], [16, 25], [0, 0]]
    out[-1].set(7)
    x.set(out)
    assert pickle.loads(pickle.dumps(x)).numpy().tolist() == [[4, 9], [16, 25], [7, 7]]
    assert lanewise.zeros(0).numpy().shape == (0,)
    with pytest.raises(TypeError, match="not of int32"):
        module.square[1, 4](lanewise.zeros(4, np.int32), out, 4)
    with pytest.raises(lanewise.DeviceError, match="OUT_OF_MEMORY"):
        lanewise.empty(1 << 45)


def test_managed_arrays_are_used_in_place(module):
    first, second, gap = lanewise.managed(4, "i4"), lanewise.managed(4, "i4"), np.zeros(1, "i8")
    module.overlap[1, 1](first, second[1:], gap)
    assert (first.tolist(), second.tolist()) == ([0, 0, 7, 0], [0, 0, 1, 0])
    assert gap[0] * 4 == second[1:].ctypes.data - first.ctypes.data


class Tensor:
    """Offers another array through one protocol alone."""

    def __init__(self, array, *protocol):
        self.array = array
        vars(self).update({name: getattr(array, name) for name in protocol})


def test_dlpack_in_and_out(module):
    dlpack = "__dlpack__", "__dlpack_device__"
    x, out = floats(4), lanewise.zeros(4)
    module.square[1, 4](Tensor(x, *dlpack), Tensor(out, *dlpack), 4)
    module.square[1, 4](out, Tensor(x, *dlpack), 4)
    assert x.tolist() == [0, 1, 16, 81]
    with pytest.raises(ValueError, match="not C-contiguous"):
        module.square[1, 2](Tensor(x[::2], *dlpack), out, 2)
    if lanewise.is_gpu():
        module.square[1, 4](x, Tensor(out, "__cuda_array_interface__"), 4)
        assert out.numpy()[3] == 81 * 81
    else:
        np.from_dlpack(out)[0] = 5
        assert out.numpy().tolist() == [5, 1, 4, 9]
        assert not hasattr(out, "__cuda_array_interface__")


def test_variables(module):
    weights, out = module["tables::weights"], floats(3)
    assert (weights.shape, weights.dtype, module.counter.numpy()) == ((2, 3), np.float32, 5)
    weights.set([[1, 2, 3], [4, 5, 6]])
    module.weigh[1, 3](out)
    assert (out.tolist(), module.counter.numpy()) == ([4, 5, 6], 8)


def test_streams_and_events(module):
    first, second, x = lanewise.Stream(), lanewise.Stream(), lanewise.to_device(floats(4))
    start = lanewise.Event().record(first)
    module.square[1, 4, 0, first](x, x, 4)
    squared = lanewise.Event().record(first)
    second.wait(squared)
    module.saxpy[1, 4, 0, second](4, 1.0, x, x)
    second.synchronize()
    assert second.is_done() and squared.is_done() and 0 <= squared.seconds_since(start) < 100
    assert x.numpy().tolist() == [0, 2, 8, 18]


def test_large_shared_memory_clusters_and_cooperation(module):
    values = np.arange(25_000, dtype=np.int32)
    module.reverse[1, 256, values.nbytes](values, len(values))
    assert values.tolist() == list(range(25_000))[::-1]
    ranks, ring = np.zeros(4, np.uint32), np.arange(4, dtype=np.int32)
    module.ranks.configure(4, 1, cluster=2)(ranks)
    module.rotate.configure(4, 1, cooperative=True)(ring)
    assert (ranks.tolist(), ring.tolist()) == ([0, 1, 0, 1], [1, 2, 3, 0])


def test_threads_launch_at_once(module):
    def work(seed):
        y = np.zeros(64, np.float32)
        for _ in range(50):
            module.saxpy[1, 64](64, seed, floats(64), y)
        return np.array_equal(y, 50 * seed * floats(64))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(8)))


def test_ptx_without_the_note_is_typed_by_its_names(module):
    bare = lanewise.load(module.ptx.rpartition("// lanewise interface")[0])
    y = floats(4)
    bare.saxpy[1, 4](4, 2, floats(4), y)
    bare["maths::scale<float, 2>"][1, 4](y)
    bare.square[1, 4](y, y, 4)
    assert y.tolist() == [0, 36, 144, 324]
    with pytest.raises(TypeError, match=r"parameter 4, `float\*`.*not of float64"):
        bare.saxpy[1, 4](4, 2, y, np.zeros(4))
    with pytest.raises(TypeError, match=r"square_param_2`: it takes 4 bytes, and int64 has 8"):
        bare.square[1, 4](y, y, np.int64(4))
    assert bare.counter.numpy().tolist() == [5, 0, 0, 0]


def test_bad_code_is_refused():
    with pytest.raises(lanewise.LanewiseError, match="not PTX"):
        lanewise.load(b"__global__ void k() {}")
    with pytest.raises(lanewise.DeviceError, match=r"(?s)frob.*INVALID_PTX"):
        lanewise.load(".version 8.0\n.target sm_75\n.address_size 64\n.entry k() { frob; }")


def in_new_process(module, script):
    start = "import pickle, sys, numpy as np, lanewise\nmodule = pickle.load(sys.stdin.buffer)\n"
    command = [sys.executable, "-c", start + script]
    done = subprocess.run(command, input=pickle.dumps(module), capture_output=True, timeout=200)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def test_text_printed_by_the_last_kernel_is_not_lost(module):
    assert in_new_process(module, "module.greet[1, 1](3)") == "hello 3\n"


AFTER_A_FAULT = """
kept, shared, variable = lanewise.zeros(2, "i4"), lanewise.managed(2, "i4"), module.counter
x, launch = np.zeros(2, "i4"), module.wild[1, 1]
for attempt in range(2):
    try:
        launch(x, 1 << 44)
    except lanewise.KernelFault as fault:
        print(fault.name, "kernels.cu:" in str(fault))
    for each in x, kept, shared:
        launch(each, attempt)
    print(x, kept.numpy(), shared)
del kept, shared
lanewise.synchronize()
try:
    launch(variable, 0)
except lanewise.LanewiseError as error:
    print(error)
"""


def test_the_process_carries_on_after_a_fault(module):
    if lanewise.is_gpu():
        pytest.skip("NVIDIA's driver refuses all calls after a fault")
    fault = "CUDA_ERROR_ILLEGAL_ADDRESS True"
    lost = "this object was lost in a kernel's fault; make it again"
    lines = in_new_process(module, AFTER_A_FAULT).splitlines()
    assert lines == [fault, "[1 0] [1 0] [1 0]", fault, "[1 1] [1 1] [1 1]", lost]


def test_a_device_array_converts_and_compares_by_value():
    array = lanewise.to_device([0.0, 2.5])
    assert (int(array[1]), float(array[1]), bool(array[0])) == (2, 2.5, False)
    assert array[1] == 2.5 and list(array != [0, 1]) == [False, True]


def test_enums_and_bytes_are_arguments(module):
    class Count(enum.Enum):
        TWO = 2

    out = np.zeros(3, np.float32)
    module.square[1, 32](floats(3) + 1, out, Count.TWO)
    assert list(out) == [1, 4, 0]
    with pytest.raises(TypeError, match="float32, not of uint8"):
        module.square[1, 32](bytes(4), out, 1)


def test_a_tall_grid_is_named(module):
    with pytest.raises(lanewise.DeviceError, match="y and z are at most 65535"):
        module.square[(1, 70000), 32](floats(1), floats(1), 1)


def test_a_forked_child_is_told_to_spawn():
    script = """import lanewise, os
lanewise.zeros(1)
os.wait() if os.fork() else lanewise.zeros(1)"""
    assert (
        "spawn"
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )
