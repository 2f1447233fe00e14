"""The runtime on the virtual device, where no recording from a card can say what is right."""

import ctypes
import random

import pytest

from lanewise.api.binding import Client
from lanewise.api.runtime import fast
from lanewise.api.runtime.binding import RUNTIME
from lanewise.api.structures import ctype
from lanewise.device.status import MISSING_CONFIGURATION

cuda = Client(RUNTIME.address)
DEFAULT = 4


def test_names_that_cuda_13_dropped(run_cuda):
    source = """
    #include <cstdio>
    #include <cuda.h>
    int main() {
      cudaDeviceProp properties;
      cudaGetDeviceProperties(&properties, 0);
      int* managed;
      cudaMallocManaged(&managed, 64);
      printf("%d %d ", properties.clockRate, properties.deviceOverlap);
      printf("%d ", cudaMemAdvise(managed, 64, cudaMemAdviseSetPreferredLocation, cudaCpuDeviceId));
      printf("%d ", cudaMemPrefetchAsync(managed, 64, 0, NULL));
      printf("%d ", cudaThreadSynchronize());
      printf("%d ", cudaThreadExit());
      CUcontext context;
      printf("%d", cuCtxCreate(&context, 0, 0));
    }"""
    assert run_cuda(source, "-lcuda") == "1980000 1 0 0 0 0 0"


def test_abandoned_launch_configurations_do_not_pile_up():
    grid, block = (ctypes.c_uint32 * 3)(), (ctypes.c_uint32 * 3)()
    shared, stream = ctypes.c_uint64(), ctypes.c_uint64()
    places = [ctypes.addressof(each) for each in (grid, block, shared, stream)]
    pushes = 3 * fast.MAX_NESTING
    for number in range(pushes):
        fast.push_configuration(number | 2 << 32, 3, 4 | 5 << 32, 6, 7, 8)
    for number in range(pushes - 1, pushes - 1 - fast.MAX_NESTING, -1):
        assert fast.pop_configuration(*places) == 0
        assert [*grid, *block, shared.value, stream.value] == [number, 2, 3, 4, 5, 6, 7, 8]
    assert fast.pop_configuration(*places) == fast.take_last_error() == MISSING_CONFIGURATION


@pytest.mark.parametrize("seed", range(5))
def test_runs_of_bytes_wrap_over_an_arrays_rows(seed):
    chance = random.Random(seed)
    width, height = chance.randint(1, 9), chance.randint(1, 9)
    size = width * height
    array = cuda.cudaMallocArray(ctype("cudaChannelFormatDesc")(8, 0, 0, 0, 1), width, height, 0)
    model, seen = bytearray(chance.randbytes(size)), ctypes.create_string_buffer(size)
    cuda.cudaMemcpy2DToArray(array, 0, 0, bytes(model), width, width, height, DEFAULT)
    for _ in range(20):
        start = chance.randrange(size)
        data = chance.randbytes(chance.randint(1, size - start))
        model[start : start + len(data)] = data
        cuda.cudaMemcpyToArray(array, start % width, start // width, data, len(data), DEFAULT)
        cuda.cudaMemcpy2DFromArray(seen, width, array, 0, 0, width, height, DEFAULT)
        assert seen.raw == model
    cuda.cudaFreeArray(array)


@pytest.mark.parametrize("seed", range(10))
def test_a_fill_touches_only_its_box(seed):
    chance = random.Random(seed)
    pitch, rows, planes = 8, 4, 3
    size = pitch * rows * planes
    width, height, depth = (chance.randint(0, most) for most in (pitch, rows, planes))
    memory, seen = cuda.cudaMalloc(size), ctypes.create_string_buffer(size)
    cuda.cudaMemset(memory, 0, size)
    volume = ctype("cudaPitchedPtr")(memory, pitch, pitch, rows)
    cuda.cudaMemset3D(volume, 0x101, ctype("cudaExtent")(width, height, depth))
    cuda.cudaMemcpy(seen, memory, size, DEFAULT)
    cells = ((x, y, z) for z in range(planes) for y in range(rows) for x in range(pitch))
    assert seen.raw == bytes(x < width and y < height and z < depth for x, y, z in cells)
    cuda.cudaFree(memory)
