"""How many blocks the card would hold at once, were registers no limit."""

from __future__ import annotations

import ctypes
import math
from typing import Any

from lanewise.api import caller
from lanewise.api.driver.common import name_of
from lanewise.api.driver.launch import attributes_of, cluster_in, sizes_of
from lanewise.device import status
from lanewise.device.hardware import WARP, limit
from lanewise.device.modules import function_named
from lanewise.device.status import require

_CLUSTERED_BLOCKS = 8  # the most that a multiprocessor holds of a launch with clusters
_SHARED_FOR_BLOCK = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_int)


def cuOccupancyMaxActiveBlocksPerMultiprocessor(
    function: int, threads: int, shared: int, flags: int = 0
) -> int:
    name_of("CUoccupancy_flags", flags)
    return function_named(function).resident_blocks(threads, shared)


def cuOccupancyMaxPotentialBlockSize(
    handle: int, shared_for_block: int, shared: int, most_threads: int, flags: int = 0
) -> tuple[int, int]:
    function = function_named(handle)
    name_of("CUoccupancy_flags", flags)
    require(most_threads >= 0 and (not shared_for_block or caller.check(shared_for_block)))
    most = min(function.attributes["MAX_THREADS_PER_BLOCK"], most_threads or 2**31)
    best_blocks = best_threads = 0
    for whole in range(-(-most // WARP) * WARP, 0, -WARP):
        threads = min(whole, most)
        needed = _SHARED_FOR_BLOCK(shared_for_block)(threads) if shared_for_block else shared
        blocks = function.resident_blocks(threads, needed)
        if blocks * threads > best_blocks * best_threads:
            best_blocks, best_threads = blocks, threads
    return best_blocks * limit("MULTIPROCESSOR_COUNT"), best_threads


cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags = cuOccupancyMaxActiveBlocksPerMultiprocessor
cuOccupancyMaxPotentialBlockSizeWithFlags = cuOccupancyMaxPotentialBlockSize


def cuOccupancyAvailableDynamicSMemPerBlock(handle: int, blocks: int, threads: int) -> int:
    function = function_named(handle)
    require(0 < blocks <= function.resident_blocks(threads, 0))
    # Like the driver's, this forgets the memory that each block keeps in reserve.
    share = limit("MAX_SHARED_MEMORY_PER_MULTIPROCESSOR") // blocks
    return min(share - function.signature.shared_bytes, function.callee.most_dynamic_shared)


def cuOccupancyMaxPotentialClusterSize(handle: int, _config: Any) -> int:
    function = function_named(handle)
    required = function.required_cluster
    return math.prod(required) if all(required) else function.largest_cluster


def cuOccupancyMaxActiveClusters(handle: int, config: Any) -> int:
    """An upper bound: the card loses a few more where its multiprocessors come in uneven groups."""
    function, sizes = function_named(handle), sizes_of(config)
    cluster = function.cluster_for(cluster_in(attributes_of(config)))
    require(cluster, status.INVALID_CLUSTER_SIZE)
    blocks = min(function.resident_blocks(math.prod(sizes[3:6]), sizes[6]), _CLUSTERED_BLOCKS)
    return blocks * limit("MULTIPROCESSOR_COUNT") // math.prod(cluster or ())
