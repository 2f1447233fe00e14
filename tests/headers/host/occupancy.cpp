// The occupancy calculator on random kernels, for each generation. `occupancy all` shows each case.
#include <cuda_occupancy.h>

#include <cstdio>
#include <random>

struct Card { int major, minor, threads, shared_kib; };
const Card cards[] = {{7, 0, 2048, 96},   {7, 5, 1024, 64},   {8, 0, 2048, 164},  {8, 6, 1536, 100},
                      {8, 7, 1536, 164},  {8, 9, 1536, 100},  {9, 0, 2048, 228},  {10, 0, 2048, 228},
                      {10, 3, 2048, 228}, {11, 0, 1536, 228}, {12, 0, 1536, 100}, {12, 1, 1536, 100}};

int main(int count, char**) {
  std::mt19937 random;
  for (Card card : cards) {
    cudaOccDeviceProp device;
    device.computeMajor = card.major, device.computeMinor = card.minor;
    device.maxThreadsPerBlock = 1024, device.maxThreadsPerMultiprocessor = card.threads;
    device.regsPerBlock = device.regsPerMultiprocessor = 65536;
    device.warpSize = 32, device.numSms = 10;
    device.sharedMemPerBlock = 48 << 10, device.sharedMemPerMultiprocessor = card.shared_kib << 10;
    device.reservedSharedMemPerBlock = card.major < 8 ? 0 : 1024;
    device.sharedMemPerBlockOptin = (card.shared_kib << 10) - device.reservedSharedMemPerBlock;
    unsigned digest = 0;
    for (int round = 0; round < 2000; round++) {
      const auto below = [&](unsigned end) { return random() % end; };
      const auto mostly_small = [&](unsigned end) { return below(1 + (end >> below(12))); };
      cudaOccFuncAttributes kernel;
      kernel.maxThreadsPerBlock = below(2) ? 1024 : 1 + below(1024);
      kernel.numRegs = below(2) ? below(64) : below(260);
      kernel.sharedSizeBytes = mostly_small(48 << 10);
      kernel.shmemLimitConfig = cudaOccFuncShmemConfig(below(2));
      kernel.maxDynamicSharedSizeBytes =
          below(device.sharedMemPerBlockOptin - kernel.sharedSizeBytes);
      kernel.numBlockBarriers = below(5);
      cudaOccDeviceState state;
      state.cacheConfig = cudaOccCacheConfig(below(4));
      state.carveoutConfig = below(2) ? -1 : int(below(101));
      const int threads = 1 + mostly_small(1100), blocks = 1 + below(4);
      const size_t dynamic = mostly_small(240 << 10);
      cudaOccResult r = {};
      int grid = 0, block = 0, varied_grid = 0, varied_block = 0;
      size_t available = 0;
      const long errors[] = {
          cudaOccMaxActiveBlocksPerMultiprocessor(&r, &device, &kernel, &state, threads, dynamic),
          cudaOccMaxPotentialOccupancyBlockSize(&grid, &block, &device, &kernel, &state, dynamic),
          cudaOccMaxPotentialOccupancyBlockSizeVariableSMem(
              &varied_grid, &varied_block, &device, &kernel, &state, [](int n) { return 64 * n; }),
          cudaOccAvailableDynamicSMemPerBlock(&available, &device, &kernel, &state, blocks, threads)};
      const long figures[] = {errors[0], r.activeBlocksPerMultiprocessor, r.limitingFactors,
                              r.blockLimitWarps, r.blockLimitRegs, r.blockLimitSharedMem,
                              r.blockLimitBlocks, r.blockLimitBarriers, r.allocatedRegistersPerBlock,
                              long(r.allocatedSharedMemPerBlock), errors[1], grid, block, errors[2],
                              varied_grid, varied_block, errors[3], long(available)};
      for (long figure : figures) digest = digest * 31 + figure;
      if (count == 1) continue;
      printf("sm_%d%d regs %d shared %zu+%zu of %zu optin %d barriers %d cache %d/%d %dx%d:",
             card.major, card.minor, kernel.numRegs, kernel.sharedSizeBytes, dynamic,
             kernel.maxDynamicSharedSizeBytes, kernel.shmemLimitConfig, kernel.numBlockBarriers,
             state.cacheConfig, state.carveoutConfig, blocks, threads);
      for (long figure : figures) printf(" %ld", figure);
      printf("\n");
    }
    printf("sm_%d%d %08x\n", card.major, card.minor, digest);
  }
}
