"""cudaDeviceProp, filled from the driver's attributes."""

from __future__ import annotations

import ctypes
from functools import cache
from typing import Any

from lanewise.api import table
from lanewise.api.runtime.context import no_context
from lanewise.api.structures import ctype
from lanewise.device.status import INVALID_VALUE
from lanewise.errors import CudaError

# Each field, then its attribute. For an array, a prefix and each element's ending.
_ATTRIBUTES = """
sharedMemPerBlock MAX_SHARED_MEMORY_PER_BLOCK
regsPerBlock MAX_REGISTERS_PER_BLOCK
warpSize WARP_SIZE
memPitch MAX_PITCH
maxThreadsPerBlock MAX_THREADS_PER_BLOCK
maxThreadsDim MAX_BLOCK_DIM X Y Z
maxGridSize MAX_GRID_DIM X Y Z
totalConstMem TOTAL_CONSTANT_MEMORY
major COMPUTE_CAPABILITY_MAJOR
minor COMPUTE_CAPABILITY_MINOR
textureAlignment TEXTURE_ALIGNMENT
texturePitchAlignment TEXTURE_PITCH_ALIGNMENT
multiProcessorCount MULTIPROCESSOR_COUNT
integrated INTEGRATED
canMapHostMemory CAN_MAP_HOST_MEMORY
maxTexture1D MAXIMUM_TEXTURE1D_WIDTH
maxTexture1DMipmap MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH
maxTexture2D MAXIMUM_TEXTURE2D WIDTH HEIGHT
maxTexture2DMipmap MAXIMUM_TEXTURE2D_MIPMAPPED WIDTH HEIGHT
maxTexture2DLinear MAXIMUM_TEXTURE2D_LINEAR WIDTH HEIGHT PITCH
maxTexture2DGather MAXIMUM_TEXTURE2D_GATHER WIDTH HEIGHT
maxTexture3D MAXIMUM_TEXTURE3D WIDTH HEIGHT DEPTH
maxTexture3DAlt MAXIMUM_TEXTURE3D WIDTH_ALTERNATE HEIGHT_ALTERNATE DEPTH_ALTERNATE
maxTextureCubemap MAXIMUM_TEXTURECUBEMAP_WIDTH
maxTexture1DLayered MAXIMUM_TEXTURE1D_LAYERED WIDTH LAYERS
maxTexture2DLayered MAXIMUM_TEXTURE2D_LAYERED WIDTH HEIGHT LAYERS
maxTextureCubemapLayered MAXIMUM_TEXTURECUBEMAP_LAYERED WIDTH LAYERS
maxSurface1D MAXIMUM_SURFACE1D_WIDTH
maxSurface2D MAXIMUM_SURFACE2D WIDTH HEIGHT
maxSurface3D MAXIMUM_SURFACE3D WIDTH HEIGHT DEPTH
maxSurface1DLayered MAXIMUM_SURFACE1D_LAYERED WIDTH LAYERS
maxSurface2DLayered MAXIMUM_SURFACE2D_LAYERED WIDTH HEIGHT LAYERS
maxSurfaceCubemap MAXIMUM_SURFACECUBEMAP_WIDTH
maxSurfaceCubemapLayered MAXIMUM_SURFACECUBEMAP_LAYERED WIDTH LAYERS
surfaceAlignment SURFACE_ALIGNMENT
concurrentKernels CONCURRENT_KERNELS
ECCEnabled ECC_ENABLED
pciBusID PCI_BUS_ID
pciDeviceID PCI_DEVICE_ID
pciDomainID PCI_DOMAIN_ID
tccDriver TCC_DRIVER
asyncEngineCount ASYNC_ENGINE_COUNT
unifiedAddressing UNIFIED_ADDRESSING
memoryBusWidth GLOBAL_MEMORY_BUS_WIDTH
l2CacheSize L2_CACHE_SIZE
persistingL2CacheMaxSize MAX_PERSISTING_L2_CACHE_SIZE
maxThreadsPerMultiProcessor MAX_THREADS_PER_MULTIPROCESSOR
streamPrioritiesSupported STREAM_PRIORITIES_SUPPORTED
globalL1CacheSupported GLOBAL_L1_CACHE_SUPPORTED
localL1CacheSupported LOCAL_L1_CACHE_SUPPORTED
sharedMemPerMultiprocessor MAX_SHARED_MEMORY_PER_MULTIPROCESSOR
regsPerMultiprocessor MAX_REGISTERS_PER_MULTIPROCESSOR
managedMemory MANAGED_MEMORY
isMultiGpuBoard MULTI_GPU_BOARD
multiGpuBoardGroupID MULTI_GPU_BOARD_GROUP_ID
hostNativeAtomicSupported HOST_NATIVE_ATOMIC_SUPPORTED
pageableMemoryAccess PAGEABLE_MEMORY_ACCESS
concurrentManagedAccess CONCURRENT_MANAGED_ACCESS
computePreemptionSupported COMPUTE_PREEMPTION_SUPPORTED
canUseHostPointerForRegisteredMem CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM
cooperativeLaunch COOPERATIVE_LAUNCH
sharedMemPerBlockOptin MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
pageableMemoryAccessUsesHostPageTables PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES
directManagedMemAccessFromHost DIRECT_MANAGED_MEM_ACCESS_FROM_HOST
maxBlocksPerMultiProcessor MAX_BLOCKS_PER_MULTIPROCESSOR
accessPolicyMaxWindowSize MAX_ACCESS_POLICY_WINDOW_SIZE
reservedSharedMemPerBlock RESERVED_SHARED_MEMORY_PER_BLOCK
hostRegisterSupported HOST_REGISTER_SUPPORTED
sparseCudaArraySupported SPARSE_CUDA_ARRAY_SUPPORTED
hostRegisterReadOnlySupported READ_ONLY_HOST_REGISTER_SUPPORTED
timelineSemaphoreInteropSupported TIMELINE_SEMAPHORE_INTEROP_SUPPORTED
memoryPoolsSupported MEMORY_POOLS_SUPPORTED
gpuDirectRDMASupported GPU_DIRECT_RDMA_SUPPORTED
gpuDirectRDMAFlushWritesOptions GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS
gpuDirectRDMAWritesOrdering GPU_DIRECT_RDMA_WRITES_ORDERING
memoryPoolSupportedHandleTypes MEMPOOL_SUPPORTED_HANDLE_TYPES
deferredMappingCudaArraySupported DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED
ipcEventSupported IPC_EVENT_SUPPORTED
clusterLaunch CLUSTER_LAUNCH
unifiedFunctionPointers UNIFIED_FUNCTION_POINTERS
deviceNumaConfig NUMA_CONFIG
deviceNumaId NUMA_ID
mpsEnabled MPS_ENABLED
hostNumaId HOST_NUMA_ID
gpuPciDeviceID GPU_PCI_DEVICE_ID
gpuPciSubsystemID GPU_PCI_SUBSYSTEM_ID
hostNumaMultinodeIpcSupported HOST_NUMA_MULTINODE_IPC_SUPPORTED
clockRate CLOCK_RATE
memoryClockRate MEMORY_CLOCK_RATE
deviceOverlap GPU_OVERLAP
kernelExecTimeoutEnabled KERNEL_EXEC_TIMEOUT
computeMode COMPUTE_MODE
maxTexture1DLinear MAXIMUM_TEXTURE1D_LINEAR_WIDTH
singleToDoublePrecisionPerfRatio SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO
cooperativeMultiDeviceLaunch COOPERATIVE_MULTI_DEVICE_LAUNCH
"""


def attributes(device: int) -> dict[str, int | tuple[int, ...]]:
    """The numeric fields of cudaDeviceProp."""
    found: dict[str, int | tuple[int, ...]] = {
        "totalGlobalMem": no_context.cuDeviceTotalMem(device)
    }
    for field, name, *endings in map(str.split, _ATTRIBUTES.strip().splitlines()):
        elements = tuple(_attribute(f"{name}_{ending}", device) for ending in endings)
        found[field] = elements or _attribute(name, device)
    return found


def _attribute(name: str, device: int) -> int:
    try:
        return int(
            no_context.cuDeviceGetAttribute(table.members("CUdevice_attribute")[name], device)
        )
    except CudaError as error:
        if error.code != INVALID_VALUE:
            raise
        return 0  # newer than this driver


def properties(device: int) -> Any:
    return _properties(no_context.cuDeviceGet(device))


@cache
def _properties(device: int) -> Any:
    result = ctype("cudaDeviceProp")(**attributes(device))
    no_context.cuDeviceGetName(ctypes.byref(result), type(result).name.size, device)
    no_context.cuDeviceGetUuid(result.uuid, device)
    return result
