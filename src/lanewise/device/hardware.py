"""What the virtual devices are: the settings that choose them, and their attributes."""

from __future__ import annotations

import contextlib
import os
import sys
from functools import cache

from lanewise.device.status import NO_DEVICE
from lanewise.errors import CudaError

WARP = 32
SHARED_GRANULE = 128
PORTABLE_CLUSTER, LARGEST_CLUSTER = 8, 16
FILE_DESCRIPTOR = 1  # the one kind of shareable handle that there is
_MOST_DEVICES, _MOST_THREADS = 16, 4096
_CARD_BYTES = 85_017_493_504
_RESERVED_BYTES = 64 << 20  # for code, stacks and the interpreter
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_CPU_QUOTA = "/sys/fs/cgroup/cpu.max"
_LOCAL_RANKS = ("MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE")  # MPICH's and Open MPI's

# A multiprocessor's threads, blocks and KiB of shared memory, from the CUDA programming guide.
CAPACITIES = {
    75: (1024, 16, 64),
    80: (2048, 32, 164),
    86: (1536, 16, 100),
    87: (1536, 16, 164),
    89: (1536, 24, 100),
    90: (2048, 32, 228),
    100: (2048, 32, 228),
    103: (2048, 32, 228),
    110: (1536, 24, 228),
    120: (1536, 24, 100),
    121: (1536, 24, 100),
}

# The card has these, but the virtual device has not, and programs ask before they use them.
_ABSENT = (
    "DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED",
    "DMA_BUF_SUPPORTED",
    "GPU_DIRECT_RDMA_SUPPORTED",
    "GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED",
    "HANDLE_TYPE_FABRIC_SUPPORTED",
    "SPARSE_CUDA_ARRAY_SUPPORTED",
    "TIMELINE_SEMAPHORE_INTEROP_SUPPORTED",
)


def _count_setting(name: str, default: int, most: int) -> int:
    text = os.environ.get(name) or str(default)
    if not (text.isdecimal() and len(text) < 9 and 1 <= int(text) <= most):
        raise CudaError(NO_DEVICE, f"{name} must be a number from 1 to {most}, not `{text}`")
    return int(text)


@cache
def device_count() -> int:
    return _count_setting("LANEWISE_DEVICE_COUNT", 1, _MOST_DEVICES)


def core_count() -> int:
    allowed = len(os.sched_getaffinity(0))
    cores = os.cpu_count() or allowed
    if os.path.exists(_CPU_QUOTA):  # a container's share: threads beyond it only get throttled
        with open(_CPU_QUOTA, "rb") as file:
            quota, period = file.read().split()
        if quota.isdigit():
            cores = min(cores, -(-int(quota) // int(period)))
    ranks = max(_count_setting(name, 1, sys.maxsize) for name in _LOCAL_RANKS)
    share = min(allowed, max(cores // ranks, 1))  # a rank may be bound to its share already
    return _count_setting("LANEWISE_THREADS", share, _MOST_THREADS)


def memory_bytes() -> tuple[int, int]:
    """How much memory the device has, and how much of that is free."""
    with open("/proc/meminfo", "rb") as file:
        figures = {name: int(number) << 10 for name, number, *_ in map(bytes.split, file)}
    total = min(figures[b"MemTotal:"], _CARD_BYTES)
    for path in _CGROUP_LIMITS:
        with contextlib.suppress(OSError, ValueError), open(path, "rb") as file:
            total = min(total, int(file.read()))
    return total, min(total, figures.get(b"MemAvailable:", total)) - _RESERVED_BYTES


@cache
def capability() -> int:
    """90 for compute capability 9.0."""
    text = os.environ.get("LANEWISE_COMPUTE_CAPABILITY") or "9.0"
    spellings = {f"{number // 10}.{number % 10}": number for number in CAPACITIES}
    for dotted, number in spellings.items():
        if text in (dotted, str(number), f"sm_{number}"):
            return number
    raise CudaError(
        NO_DEVICE,
        f"LANEWISE_COMPUTE_CAPABILITY must be one of {', '.join(spellings)}, not `{text}`",
    )


def name() -> str:
    return "Lanewise virtual " + ("H100" if capability() == 90 else f"GPU (sm_{capability()})")


@cache
def attributes() -> dict[str, int]:
    """By the names of CUdevice_attribute. Those that are left out are zero."""
    with open(os.path.join(os.path.dirname(__file__), "h100.txt"), encoding="ascii") as file:
        words = [word for line in file if line[0] != "#" for word in line.split()]
    values = {name: int(value) for name, value in (word.split("=") for word in words)}
    threads, blocks, shared_kib = CAPACITIES[capability()]
    reserved = values["RESERVED_SHARED_MEMORY_PER_BLOCK"] if capability() >= 80 else 0
    return values | dict.fromkeys(_ABSENT, 0) | {
        "COMPUTE_CAPABILITY_MAJOR": capability() // 10,
        "COMPUTE_CAPABILITY_MINOR": capability() % 10,
        "MAX_THREADS_PER_MULTIPROCESSOR": threads,
        "MAX_BLOCKS_PER_MULTIPROCESSOR": blocks,
        "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": shared_kib << 10,
        "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": (shared_kib << 10) - reserved,
        "RESERVED_SHARED_MEMORY_PER_BLOCK": reserved,
        "MEMPOOL_SUPPORTED_HANDLE_TYPES": FILE_DESCRIPTOR,
        "CLUSTER_LAUNCH": int(capability() >= 90),
        "TENSOR_MAP_ACCESS_SUPPORTED": int(capability() >= 90),
    }  # fmt: skip


def limit(name: str) -> int:
    return attributes()[name]
