import ctypes
import os

import pytest
from device.driving import cu, download, fails_with, run, upload

from lanewise.api.structures import ctype

pytestmark = pytest.mark.usefixtures("context")


@pytest.mark.parametrize("size", [8, 5_000_001])
def test_another_process_shares_memory_and_an_event(size):
    before, pointer, after = upload(b"left"), upload(b"ours" + bytes(size - 4)), upload(b"right")
    memory, signal = ctype("CUipcMemHandle")(), ctype("CUipcEventHandle")()
    event = cu.cuEventCreate(6)
    cu.cuIpcGetMemHandle(memory, pointer)
    cu.cuIpcGetEventHandle(signal, event)
    cu.cuEventRecord(event, 0)
    run(
        f"""
        from lanewise.api.structures import ctype
        start()
        memory = ctype("CUipcMemHandle").from_buffer_copy({bytes(memory)})
        pointer = cu.cuIpcOpenMemHandle(memory, 1)
        event = cu.cuIpcOpenEventHandle(ctype("CUipcEventHandle").from_buffer_copy({bytes(signal)}))
        cu.cuStreamWaitEvent(0, event, 0)
        cu.cuMemcpyDtoD(pointer + {size - 4}, pointer, 4)
        cu.cuEventRecord(event, 0)
        cu.cuEventSynchronize(event)
        cu.cuIpcCloseMemHandle(pointer)
        with fails_with("INVALID_VALUE"):
            download(pointer, 4)
        """
    )
    cu.cuEventQuery(event)
    assert download(pointer + size - 4, 4) == b"ours"
    with fails_with("INVALID_CONTEXT"):
        cu.cuIpcOpenMemHandle(memory, 1)
    cu.cuMemFree(pointer)
    assert (download(before, 4), download(after, 5)) == (b"left", b"right")


def test_a_shared_event_is_incomplete_until_its_stream_reaches_it():
    event, stream, flag = cu.cuEventCreate(6), cu.cuStreamCreate(1), upload(bytes(4))
    cu.cuStreamWaitValue32(stream, flag, 1, 1)
    cu.cuEventRecord(event, stream)
    with fails_with("NOT_READY"):
        cu.cuEventQuery(event)
    cu.cuMemsetD32(flag, 1, 1)
    cu.cuEventSynchronize(event)
    cu.cuEventQuery(event)


def test_a_handle_that_is_none_is_refused():
    with fails_with("INVALID_VALUE"):
        cu.cuIpcOpenMemHandle(ctype("CUipcMemHandle")(), 1)


def shareable_pool():
    return cu.cuMemPoolCreate(ctype("CUmemPoolProps")(1, 1, (1, 0)))


def test_another_process_imports_a_pool_and_its_memory():
    pool, stranger, file = shareable_pool(), shareable_pool(), ctypes.c_int()
    pointer, foreign = (cu.cuMemAllocFromPoolAsync(8, each, 0) for each in (pool, stranger))
    cu.cuMemsetD8(pointer, ord("a"), 8)
    cu.cuMemPoolExportToShareableHandle(ctypes.addressof(file), pool, 1, 0)
    ours, theirs = ctype("CUmemPoolPtrExportData")(), ctype("CUmemPoolPtrExportData")()
    cu.cuMemPoolExportPointer(ours, pointer)
    cu.cuMemPoolExportPointer(theirs, foreign)
    run(
        f"""
        import os
        from lanewise.api.structures import ctype
        start()
        file = os.open("/proc/{os.getpid()}/fd/{file.value}", os.O_RDONLY)
        pool = cu.cuMemPoolImportFromShareableHandle(file, 1, 0)
        os.close(file)
        described = ctype("CUmemPoolPtrExportData").from_buffer_copy
        with fails_with("INVALID_VALUE"):
            cu.cuMemPoolImportPointer(pool, described({bytes(theirs)}))
        with fails_with("INVALID_VALUE"):
            cu.cuMemAllocFromPoolAsync(8, pool, 0)
        pointer = cu.cuMemPoolImportPointer(pool, described({bytes(ours)}))
        assert download(pointer, 8) == b"aaaaaaaa"
        cu.cuMemsetD8Async(pointer, ord("b"), 4, 0)
        cu.cuMemFreeAsync(pointer, 0)
        with fails_with("INVALID_VALUE"):
            download(pointer, 4)
        """
    )
    assert download(pointer, 8) == b"bbbbaaaa"
    cu.cuMemFreeAsync(pointer, 0)
    cu.cuMemPoolDestroy(pool)


def test_only_a_shareable_pool_is_shared(tmp_path):
    file, pointer = ctypes.c_int(), cu.cuMemAllocAsync(8, 0)
    with fails_with("INVALID_VALUE"):
        default = cu.cuDeviceGetDefaultMemPool(0)
        cu.cuMemPoolExportToShareableHandle(ctypes.addressof(file), default, 1, 0)
    with fails_with("INVALID_VALUE"):
        cu.cuMemPoolExportPointer(ctype("CUmemPoolPtrExportData")(), pointer)
    with open(tmp_path / "other", "w+b") as other, fails_with("INVALID_VALUE"):
        cu.cuMemPoolImportFromShareableHandle(other.fileno(), 1, 0)
