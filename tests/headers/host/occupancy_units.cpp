// The units and limits that the occupancy calculator works with, for each generation.
#include <cuda_occupancy.h>

#include <cstdio>
#include <initializer_list>

int main() {
  for (int capability : {70, 75, 80, 86, 89, 90, 100, 120, 990}) {
    cudaOccDeviceProp device;
    device.computeMajor = capability / 10, device.computeMinor = capability % 10;
    printf("%d:", capability);
    for (auto query : {cudaOccSMemAllocationGranularity, cudaOccRegAllocationGranularity,
                       cudaOccRegAllocationMaxPerThread, cudaOccSubPartitionsPerMultiprocessor,
                       cudaOccMaxBlocksPerMultiprocessor}) {
      int answer = -1;
      const int error = query(&answer, &device);
      printf(" %d", error ? -error : answer);
    }
    printf("\n");
  }
  printf("%d %d %d\n", __occMin(3, 2), __occRoundUp(13, 4), __occDivideRoundUp(13, 4));
}
