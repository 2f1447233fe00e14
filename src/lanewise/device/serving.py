"""What a native service may do to the kernel that has called it: read its memory, or stop it."""

from __future__ import annotations

from lanewise.cpu.abi import Fault, Launch, Worker
from lanewise.native.dialect import call, compare_exchange, native, u8


@native
def stop(worker: Worker, fault: int) -> None:
    compare_exchange(Launch.from_address(worker.launch).fault, 0, fault)


@native
def read_byte(worker: Worker, at: int) -> int:
    """From a generic address. A bad one stops the kernel, and gives 0."""
    byte = call(worker.read_byte, worker, at)
    if byte < 0:
        stop(worker, Fault.ILLEGAL_ADDRESS)
    return max(byte, 0)


@native
def read_bytes(worker: Worker, at: int, to: int, size: int) -> None:
    for index in range(size):
        u8[to + index] = read_byte(worker, at + index)
