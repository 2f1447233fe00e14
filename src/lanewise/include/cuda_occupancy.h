/* The occupancy calculator, which needs no device. It knows compute capability 7.0 and later. */
#pragma once
#pragma GCC system_header
#define __cuda_occupancy_h__

#include <limits.h>
#include <stddef.h>

typedef enum cudaOccError_enum {
  CUDA_OCC_SUCCESS,
  CUDA_OCC_ERROR_INVALID_INPUT,
  CUDA_OCC_ERROR_UNKNOWN_DEVICE
} cudaOccError;

typedef enum cudaOccPartitionedGCConfig_enum {
  PARTITIONED_GC_OFF,
  PARTITIONED_GC_ON,
  PARTITIONED_GC_ON_STRICT
} cudaOccPartitionedGCConfig;

typedef enum cudaOccFuncShmemConfig_enum {
  FUNC_SHMEM_LIMIT_DEFAULT,
  FUNC_SHMEM_LIMIT_OPTIN
} cudaOccFuncShmemConfig;

typedef enum cudaOccCacheConfig_enum {
  CACHE_PREFER_NONE,
  CACHE_PREFER_SHARED,
  CACHE_PREFER_L1,
  CACHE_PREFER_EQUAL
} cudaOccCacheConfig;

typedef enum cudaOccCarveoutConfig_enum {
  SHAREDMEM_CARVEOUT_DEFAULT = -1,
  SHAREDMEM_CARVEOUT_MAX_L1 = 0,
  SHAREDMEM_CARVEOUT_HALF = 50,
  SHAREDMEM_CARVEOUT_MAX_SHARED = 100
} cudaOccCarveoutConfig;

typedef enum cudaOccLimitingFactor_enum {
  OCC_LIMIT_WARPS = 1,
  OCC_LIMIT_REGISTERS = 2,
  OCC_LIMIT_SHARED_MEMORY = 4,
  OCC_LIMIT_BLOCKS = 8,
  OCC_LIMIT_BARRIERS = 16
} cudaOccLimitingFactor;

typedef struct cudaOccDeviceProp {
  int computeMajor, computeMinor, maxThreadsPerBlock, maxThreadsPerMultiprocessor;
  int regsPerBlock, regsPerMultiprocessor, warpSize;
  size_t sharedMemPerBlock, sharedMemPerMultiprocessor;
  int numSms;
  size_t sharedMemPerBlockOptin, reservedSharedMemPerBlock;
#ifdef __cplusplus
  cudaOccDeviceProp() { __builtin_memset((void*)this, 0, sizeof *this); }
  template <class DeviceProp> cudaOccDeviceProp(const DeviceProp& device)
      : computeMajor(device.major),
        computeMinor(device.minor),
        maxThreadsPerBlock(device.maxThreadsPerBlock),
        maxThreadsPerMultiprocessor(device.maxThreadsPerMultiProcessor),
        regsPerBlock(device.regsPerBlock),
        regsPerMultiprocessor(device.regsPerMultiprocessor),
        warpSize(device.warpSize),
        sharedMemPerBlock(device.sharedMemPerBlock),
        sharedMemPerMultiprocessor(device.sharedMemPerMultiprocessor),
        numSms(device.multiProcessorCount),
        sharedMemPerBlockOptin(device.sharedMemPerBlockOptin),
        reservedSharedMemPerBlock(device.reservedSharedMemPerBlock) {}
#endif
} cudaOccDeviceProp;

typedef struct cudaOccFuncAttributes {
  int maxThreadsPerBlock, numRegs;
  size_t sharedSizeBytes;
  cudaOccPartitionedGCConfig partitionedGCConfig;
  cudaOccFuncShmemConfig shmemLimitConfig;
  size_t maxDynamicSharedSizeBytes;
  int numBlockBarriers;
#ifdef __cplusplus
  cudaOccFuncAttributes() { __builtin_memset((void*)this, 0, sizeof *this); }
  template <class FuncAttributes> cudaOccFuncAttributes(const FuncAttributes& kernel)
      : maxThreadsPerBlock(kernel.maxThreadsPerBlock),
        numRegs(kernel.numRegs),
        sharedSizeBytes(kernel.sharedSizeBytes),
        partitionedGCConfig(PARTITIONED_GC_OFF),
        shmemLimitConfig(FUNC_SHMEM_LIMIT_OPTIN),
        maxDynamicSharedSizeBytes(kernel.maxDynamicSharedSizeBytes),
        numBlockBarriers(1) {}
#endif
} cudaOccFuncAttributes;

typedef struct cudaOccDeviceState {
  cudaOccCacheConfig cacheConfig;
  int carveoutConfig;
#ifdef __cplusplus
  cudaOccDeviceState()
      : cacheConfig(CACHE_PREFER_NONE), carveoutConfig(SHAREDMEM_CARVEOUT_DEFAULT) {}
#endif
} cudaOccDeviceState;

typedef struct cudaOccResult {
  int activeBlocksPerMultiprocessor;
  unsigned limitingFactors;
  int blockLimitRegs, blockLimitSharedMem, blockLimitWarps, blockLimitBlocks, blockLimitBarriers;
  int allocatedRegistersPerBlock;
  size_t allocatedSharedMemPerBlock;
  cudaOccPartitionedGCConfig partitionedGCConfig;
} cudaOccResult;

/* What the device's properties do not say about a multiprocessor. */
typedef struct __lw_multiprocessor {
  int capability, blocks, barriers; /* 0 barriers: they never run out */
  int shared_kib[10];               /* the ways to divide memory between shared and L1 */
} __lw_multiprocessor;

static inline const __lw_multiprocessor* __lw_multiprocessor_of(const cudaOccDeviceProp* device) {
  static const __lw_multiprocessor known[] = {
      {70, 32, 0, {0, 8, 16, 32, 64, 96}},
      {75, 16, 0, {32, 64}},
      {80, 32, 0, {0, 8, 16, 32, 64, 100, 132, 164}},
      {86, 16, 0, {0, 8, 16, 32, 64, 100}},
      {87, 16, 0, {0, 8, 16, 32, 64, 100, 132, 164}},
      {89, 24, 0, {0, 8, 16, 32, 64, 100}},
      {90, 32, 64, {0, 8, 16, 32, 64, 100, 132, 164, 196, 228}},
      {100, 32, 64, {0, 8, 16, 32, 64, 100, 132, 164, 196, 228}},
      {103, 32, 64, {0, 8, 16, 32, 64, 100, 132, 164, 196, 228}},
      {110, 24, 24, {0, 8, 16, 32, 64, 100, 132, 164, 196, 228}},
      {120, 24, 24, {0, 8, 16, 32, 64, 100}},
      {121, 24, 24, {0, 8, 16, 32, 64, 100}},
  };
  for (size_t i = 0; i < sizeof known / sizeof *known; i++)
    if (known[i].capability == 10 * device->computeMajor + device->computeMinor) return &known[i];
  return NULL;
}

static inline size_t __lw_round_up(size_t n, size_t unit) { return (n + unit - 1) / unit * unit; }
static inline int __occMin(int a, int b) { return a < b ? a : b; }
static inline int __occRoundUp(int n, int unit) { return (int)__lw_round_up(n, unit); }
static inline int __occDivideRoundUp(int n, int unit) { return __occRoundUp(n, unit) / unit; }

static inline cudaOccError __lw_check_occupancy(const cudaOccDeviceProp* device,
                                                const cudaOccFuncAttributes* kernel,
                                                const cudaOccDeviceState* state) {
  if (!device || !kernel || !state || device->maxThreadsPerBlock <= 0 ||
      device->maxThreadsPerMultiprocessor <= 0 || device->regsPerBlock <= 0 ||
      device->regsPerMultiprocessor <= 0 || device->warpSize <= 0 || !device->sharedMemPerBlock ||
      !device->sharedMemPerMultiprocessor || device->numSms <= 0 ||
      kernel->maxThreadsPerBlock <= 0 || kernel->numRegs < 0 || state->carveoutConfig < -1 ||
      state->carveoutConfig > 100)
    return CUDA_OCC_ERROR_INVALID_INPUT;
  return __lw_multiprocessor_of(device) ? CUDA_OCC_SUCCESS : CUDA_OCC_ERROR_UNKNOWN_DEVICE;
}

/* A multiprocessor's shared memory: the least division that meets the preference and one block. */
static inline size_t __lw_shared_memory(const cudaOccDeviceProp* device,
                                        const cudaOccDeviceState* state, size_t for_block) {
  static const int preferred[] = {100, 100, 0, 50};
  const int percent =
      state->carveoutConfig < 0 ? preferred[state->cacheConfig & 3] : state->carveoutConfig;
  const size_t wanted = device->sharedMemPerMultiprocessor * percent / 100;
  const int* choices = __lw_multiprocessor_of(device)->shared_kib;
  for (int i = 0; i < 10; i++) {
    const size_t bytes = (size_t)choices[i] << 10;
    if (bytes >= wanted && bytes >= for_block) return bytes;
  }
  return 0;
}

static inline size_t __lw_shared_unit(const cudaOccDeviceProp* device) {
  return device->computeMajor < 8 ? 256 : 128;
}

#define __LW_QUERY(name, value)                                                   \
  static inline cudaOccError name(int* answer, const cudaOccDeviceProp* device) { \
    if (!__lw_multiprocessor_of(device)) return CUDA_OCC_ERROR_UNKNOWN_DEVICE;    \
    *answer = (int)(value);                                                       \
    return CUDA_OCC_SUCCESS;                                                      \
  }
__LW_QUERY(cudaOccSMemAllocationGranularity, __lw_shared_unit(device))
__LW_QUERY(cudaOccRegAllocationGranularity, 256)
__LW_QUERY(cudaOccRegAllocationMaxPerThread, 256)
__LW_QUERY(cudaOccSubPartitionsPerMultiprocessor, 4)
__LW_QUERY(cudaOccMaxBlocksPerMultiprocessor, __lw_multiprocessor_of(device)->blocks)
#undef __LW_QUERY

static inline size_t __lw_most_shared(const cudaOccDeviceProp* device,
                                      const cudaOccFuncAttributes* kernel) {
  return device->reservedSharedMemPerBlock +
         (kernel->shmemLimitConfig ? device->sharedMemPerBlockOptin : device->sharedMemPerBlock);
}

static inline int __lw_limit_by_shared(cudaOccResult* result, const cudaOccDeviceProp* device,
                                       const cudaOccFuncAttributes* kernel,
                                       const cudaOccDeviceState* state, size_t dynamic) {
  const size_t asked = kernel->sharedSizeBytes + dynamic;
  const size_t taken =
      __lw_round_up(asked + device->reservedSharedMemPerBlock, __lw_shared_unit(device));
  result->allocatedSharedMemPerBlock = taken;
  if (taken > __lw_most_shared(device, kernel)) return 0;
  if (kernel->shmemLimitConfig && dynamic > kernel->maxDynamicSharedSizeBytes) return 0;
  return taken ? (int)(__lw_shared_memory(device, state, taken) / taken) : INT_MAX;
}

/* A warp's registers come in units of 256, from one quarter of the multiprocessor's. */
static inline int __lw_limit_by_registers(cudaOccResult* result, const cudaOccDeviceProp* device,
                                          const cudaOccFuncAttributes* kernel, int warps) {
  const int for_warp = (int)__lw_round_up((size_t)kernel->numRegs * device->warpSize, 256);
  result->allocatedRegistersPerBlock = for_warp * warps;
  if (kernel->numRegs > 256 || for_warp * __occRoundUp(warps, 4) > device->regsPerBlock)
    return 0;
  return for_warp ? device->regsPerMultiprocessor / 4 / for_warp * 4 / warps : INT_MAX;
}

static inline cudaOccError cudaOccMaxActiveBlocksPerMultiprocessor(
    cudaOccResult* result, const cudaOccDeviceProp* device, const cudaOccFuncAttributes* kernel,
    const cudaOccDeviceState* state, int threads, size_t dynamic) {
  if (!result || threads <= 0) return CUDA_OCC_ERROR_INVALID_INPUT;
  const cudaOccError error = __lw_check_occupancy(device, kernel, state);
  if (error) return error;
  const __lw_multiprocessor* multiprocessor = __lw_multiprocessor_of(device);
  const int warps = (threads - 1) / device->warpSize + 1;
  const int most_warps = device->maxThreadsPerMultiprocessor / device->warpSize;
  const int barriers = multiprocessor->barriers ? kernel->numBlockBarriers : 0;
  const int limits[] = {/* in the order of cudaOccLimitingFactor */
      result->blockLimitWarps = threads > device->maxThreadsPerBlock ? 0 : most_warps / warps,
      result->blockLimitRegs = __lw_limit_by_registers(result, device, kernel, warps),
      result->blockLimitSharedMem = __lw_limit_by_shared(result, device, kernel, state, dynamic),
      result->blockLimitBlocks = multiprocessor->blocks};
  result->blockLimitBarriers = barriers ? multiprocessor->barriers / barriers : INT_MAX;
  int blocks = INT_MAX;
  for (int i = 0; i < 4; i++) blocks = __occMin(blocks, limits[i]);
  result->activeBlocksPerMultiprocessor = __occMin(blocks, result->blockLimitBarriers);
  result->limitingFactors = result->blockLimitBarriers <= blocks ? OCC_LIMIT_BARRIERS : 0;
  for (int i = 0; i < 4; i++) result->limitingFactors |= (unsigned)(limits[i] == blocks) << i;
  result->partitionedGCConfig = PARTITIONED_GC_OFF;
  return CUDA_OCC_SUCCESS;
}

static inline cudaOccError cudaOccAvailableDynamicSMemPerBlock(
    size_t* dynamic, const cudaOccDeviceProp* device, const cudaOccFuncAttributes* kernel,
    const cudaOccDeviceState* state, int blocks, int threads) {
  cudaOccResult result;
  if (!dynamic || blocks <= 0) return CUDA_OCC_ERROR_INVALID_INPUT;
  const cudaOccError error =
      cudaOccMaxActiveBlocksPerMultiprocessor(&result, device, kernel, state, threads, 0);
  if (error) return error;
  if (result.activeBlocksPerMultiprocessor < blocks) return CUDA_OCC_ERROR_INVALID_INPUT;
  /* A single block gets what it needs, whatever the preference. */
  const size_t all = blocks == 1
                         ? device->sharedMemPerMultiprocessor
                         : __lw_shared_memory(device, state, result.allocatedSharedMemPerBlock);
  const size_t unit = __lw_shared_unit(device), most = __lw_most_shared(device, kernel);
  const size_t share = all / blocks / unit * unit;
  const size_t left = (share < most ? share : most) - kernel->sharedSizeBytes;
  *dynamic = left < kernel->maxDynamicSharedSizeBytes ? left : kernel->maxDynamicSharedSizeBytes;
  return CUDA_OCC_SUCCESS;
}

/* The largest of the block sizes that keep the most threads resident. */
static inline cudaOccError __lw_best_block(int* grid, int* block, const cudaOccDeviceProp* device,
                                           const cudaOccFuncAttributes* kernel,
                                           const cudaOccDeviceState* state,
                                           size_t (*needed)(void*, int), void* context) {
  if (!grid || !block) return CUDA_OCC_ERROR_INVALID_INPUT;
  const cudaOccError error = __lw_check_occupancy(device, kernel, state);
  if (error) return error;
  const int most = __occMin(device->maxThreadsPerBlock, kernel->maxThreadsPerBlock);
  int best_blocks = 0, best_threads = 0;
  for (int whole = __occRoundUp(most, device->warpSize); whole; whole -= device->warpSize) {
    const int threads = __occMin(whole, most);
    cudaOccResult result;
    cudaOccMaxActiveBlocksPerMultiprocessor(&result, device, kernel, state, threads,
                                            needed(context, threads));
    if (result.activeBlocksPerMultiprocessor * threads > best_blocks * best_threads)
      best_blocks = result.activeBlocksPerMultiprocessor, best_threads = threads;
  }
  *grid = best_blocks * device->numSms;
  *block = best_threads;
  return CUDA_OCC_SUCCESS;
}

typedef struct __lw_shared_need {
  size_t (*for_block)(int);
  size_t fixed;
} __lw_shared_need;

static inline size_t __lw_shared_needed(void* context, int threads) {
  const __lw_shared_need* need = (const __lw_shared_need*)context;
  return need->for_block ? need->for_block(threads) : need->fixed;
}

static inline cudaOccError cudaOccMaxPotentialOccupancyBlockSize(
    int* grid, int* block, const cudaOccDeviceProp* device, const cudaOccFuncAttributes* kernel,
    const cudaOccDeviceState* state, size_t (*dynamic_for_block)(int), size_t dynamic) {
  __lw_shared_need need = {dynamic_for_block, dynamic};
  return __lw_best_block(grid, block, device, kernel, state, __lw_shared_needed, &need);
}

#ifdef __cplusplus
static inline cudaOccError cudaOccMaxPotentialOccupancyBlockSize(
    int* grid, int* block, const cudaOccDeviceProp* device, const cudaOccFuncAttributes* kernel,
    const cudaOccDeviceState* state, size_t dynamic = 0) {
  return cudaOccMaxPotentialOccupancyBlockSize(grid, block, device, kernel, state, NULL, dynamic);
}

template <class Function>
static inline cudaOccError cudaOccMaxPotentialOccupancyBlockSizeVariableSMem(
    int* grid, int* block, const cudaOccDeviceProp* device, const cudaOccFuncAttributes* kernel,
    const cudaOccDeviceState* state, Function dynamic_for_block) {
  const auto needed = [](void* call, int threads) -> size_t { return (*(Function*)call)(threads); };
  return __lw_best_block(grid, block, device, kernel, state, needed, &dynamic_for_block);
}
#endif
