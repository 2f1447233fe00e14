"""The functions that the device supplies to kernels. Most programs never load this."""

from __future__ import annotations

from collections.abc import Callable

from lanewise.cpu.abi import NESTING_SERVICES, SERVICES, Fault, Worker
from lanewise.device import heap, printing, ranges, serving
from lanewise.device.memory import lasting_words
from lanewise.device.ranges import Sort
from lanewise.native.dialect import address, native, u32, u64

LIMITS = {"vprintf": "PRINTF_FIFO_SIZE", "malloc": "MALLOC_HEAP_SIZE", "free": "MALLOC_HEAP_SIZE"}


@native
def _set_conditional(worker: Worker, handle: int, value: int) -> int:
    if ranges.classify(handle, 4) == Sort.DEVICE:
        u32[ranges.host_address(handle)] = value
    else:
        serving.stop(worker, Fault.ILLEGAL_ADDRESS)
    return 0


_FUNCTIONS: dict[str, Callable[..., int]] = {
    "vprintf": printing.vprintf,
    "__assertfail": printing.assert_failed,
    "malloc": heap.malloc,
    "free": heap.free,
    "cudaGraphSetConditional": _set_conditional,
}
_table = lasting_words(*[0] * len(SERVICES))


def table(names: list[str]) -> int:
    """For `Machine.services`, with these filled in. The others' code is not loaded."""
    for name in names:
        if name in NESTING_SERVICES:
            from lanewise.device import nesting

            function = getattr(nesting, name.removeprefix("__lanewise_"))
        else:
            function = _FUNCTIONS[name]
        u64[_table + 8 * SERVICES.index(name)] = address(function)
    return _table
