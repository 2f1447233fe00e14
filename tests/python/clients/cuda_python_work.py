"""NVIDIA's own Python packages: `cuda.bindings`, and `cuda.core` on top of it."""

import numpy as np
from cuda.bindings import driver, nvrtc
from cuda.core import (
    Device,
    EventOptions,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Program,
    ProgramOptions,
    launch,
)

SOURCE = """
template <class T> __global__ void saxpy(T a, const T* x, T* y, size_t n) {
  size_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}"""
NAME, N = "saxpy<float>", 1000
X = np.arange(N, dtype=np.float32)


def ok(results):
    status, *values = results
    assert not status, status
    return values[0] if len(values) == 1 else values


def with_bindings():
    ok(driver.cuInit(0))
    ok(driver.cuCtxSetCurrent(ok(driver.cuDevicePrimaryCtxRetain(ok(driver.cuDeviceGet(0))))))
    program = ok(nvrtc.nvrtcCreateProgram(SOURCE.encode(), b"saxpy.cu", 0, [], []))
    ok(nvrtc.nvrtcAddNameExpression(program, NAME.encode()))
    ok(nvrtc.nvrtcCompileProgram(program, 1, [b"--gpu-architecture=compute_90"]))
    ok(nvrtc.nvrtcGetPTX(program, ptx := b" " * ok(nvrtc.nvrtcGetPTXSize(program))))
    symbol = ok(nvrtc.nvrtcGetLoweredName(program, NAME.encode()))
    kernel = ok(driver.cuModuleGetFunction(ok(driver.cuModuleLoadData(ptx)), symbol))
    ok(driver.cuMemcpyHtoD(there := ok(driver.cuMemAlloc(X.nbytes)), X, X.nbytes))
    values = [np.array([2], "f4"), *(np.array([x], "u8") for x in (int(there), int(there), N))]
    pointers = np.array([value.ctypes.data for value in values], "u8")
    ok(driver.cuLaunchKernel(kernel, 4, 1, 1, 256, 1, 1, 0, 0, pointers.ctypes.data, 0))
    ok(driver.cuMemcpyDtoH(y := np.empty_like(X), there, X.nbytes))
    print("bindings", np.array_equal(y, 3 * X))


def with_core(kind):
    (device := Device()).set_current()
    stream, options = device.create_stream(), ProgramOptions(std="c++17", arch=f"sm_{device.arch}")
    kernel = Program(SOURCE, "c++", options).compile(kind, name_expressions=[NAME]).get_kernel(NAME)
    pinned, there = (
        LegacyPinnedMemoryResource().allocate(X.nbytes),
        device.allocate(X.nbytes, stream=stream),
    )
    y = np.from_dlpack(pinned).view(np.float32)
    y[:] = X
    there.copy_from(pinned, stream=stream)
    work = LaunchConfig(grid=4, block=256), kernel, np.float32(2), there, pinned, np.uint64(N)
    start = stream.record(options=EventOptions(timing_enabled=True))
    launch(stream, *work)
    builder = stream.create_graph_builder().begin_building()
    launch(builder, *work)
    builder.end_building().complete().launch(stream)
    (end := stream.record(options=EventOptions(timing_enabled=True))).sync()
    print("core", kind, np.array_equal(y, 5 * X) and end - start > 0)


with_bindings()
with_core("ptx")
with_core("cubin")
