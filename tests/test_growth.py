"""Ten times the job takes about ten times the work. Work is counted in lines run, not in time."""

import ctypes
import sys

import pytest
from device.driving import HEADER, cu, start

from lanewise.ptx import linker
from lanewise.ptx.parser import parse
from lanewise.ptx.printer import format_module


def kernels(count):
    text = "".join(f".entry k{n}() {{ .reg .b32 r<2>; mov.b32 r1, r0; }}" for n in range(count))
    format_module(linker.link([parse(HEADER + text)]))


def allocations_beside_holes(count):
    pointers = [cu.cuMemAlloc(100) for _ in range(2 * count)]
    for pointer in pointers[::2]:
        cu.cuMemFree(pointer)
    for _ in range(count):
        cu.cuMemFree(cu.cuMemAlloc(5000))


def frees_behind_a_wait(count):
    stream, word = cu.cuStreamCreate(1), ctypes.c_int.from_address(cu.cuMemAllocHost(4))
    cu.cuStreamWaitValue32(stream, ctypes.addressof(word), word.value + 1, 0)
    for pointer in [cu.cuMemAllocAsync(100, stream) for _ in range(count)]:
        cu.cuMemFreeAsync(pointer, stream)
    word.value += 1
    cu.cuStreamSynchronize(stream)
    cu.cuMemGetInfo()  # which completes the frees


def registrations(count):
    memory = ctypes.create_string_buffer(64 * count)
    starts = range(ctypes.addressof(memory), ctypes.addressof(memory) + len(memory), 64)
    for at in starts:
        cu.cuMemHostRegister(at, 64, 0)
    for at in starts:
        cu.cuMemHostUnregister(at)


def lines_run(job, count):
    lines = 0

    def trace(*_):
        nonlocal lines
        lines += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        job(count)
    finally:
        sys.settrace(before)
    return lines


@pytest.mark.parametrize(
    "job", [kernels, allocations_beside_holes, frees_behind_a_wait, registrations]
)
def test_work_grows_as_the_job_does(job):
    context = start()
    job(2)
    small, large = lines_run(job, 30), lines_run(job, 300)
    cu.cuCtxDestroy(context)
    assert large < 12 * small
