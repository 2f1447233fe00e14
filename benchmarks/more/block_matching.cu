// Motion estimation: a block for each 8 x 8 patch and a thread for each of 15 x 15 displacements,
// which sums absolute differences. An atomic minimum in shared memory picks the best.
#include "harness.h"

#define PATCH 8
#define RANGE 7
#define SPAN (2 * RANGE + 1)

__global__ void match(int width, int height, GLOBAL const uint8_t* frame,
                      GLOBAL const uint8_t* previous, GLOBAL unsigned* motion) {
  __shared__ uint8_t patch[PATCH][PATCH];
  __shared__ unsigned best;
  int tx = threadIdx.x, ty = threadIdx.y;
  int left = blockIdx.x * PATCH, top = blockIdx.y * PATCH;
  if (tx < PATCH && ty < PATCH) patch[ty][tx] = frame[(top + ty) * width + left + tx];
  if (tx == 0 && ty == 0) best = 0xffffffffu;
  __syncthreads();
  unsigned sad = 0;
  for (int y = 0; y < PATCH; y++) {
    for (int x = 0; x < PATCH; x++) {
      int u = min(max(left + x + tx - RANGE, 0), width - 1);
      int v = min(max(top + y + ty - RANGE, 0), height - 1);
      sad += abs(patch[y][x] - previous[v * width + u]);
    }
  }
  atomicMin(&best, sad << 8 | (ty * SPAN + tx));
  __syncthreads();
  if (tx == 0 && ty == 0) motion[blockIdx.y * gridDim.x + blockIdx.x] = best;
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("block_matching", argc, argv);
  const int width = bench.size(320, PATCH, 2), height = bench.size(200, PATCH, 2);
  const auto frame = bench.random<uint8_t>(width * height, 0, 256);
  const auto previous = bench.random<uint8_t>(width * height, 0, 256);
  const dim3 grid(width / PATCH, height / PATCH), block(SPAN, SPAN);
  Buffer<uint8_t> d_frame(frame), d_previous(previous);
  Buffer<unsigned> d_motion(grid.x * grid.y);

  bench.time([&] { LAUNCH(match, grid, block, width, height, d_frame, d_previous, d_motion); });

  std::vector<unsigned> want(grid.x * grid.y, UINT32_MAX);
  for (int move = 0; move < SPAN * SPAN; move++) {
    std::vector<unsigned> sad(want.size());
    for (int y = 0; y < height; y++) {
      for (int x = 0; x < width; x++) {
        const int u = std::clamp(x + move % SPAN - RANGE, 0, width - 1);
        const int v = std::clamp(y + move / SPAN - RANGE, 0, height - 1);
        const int difference = frame[y * width + x] - previous[v * width + u];
        sad[y / PATCH * grid.x + x / PATCH] += std::abs(difference);
      }
    }
    for (size_t i = 0; i < want.size(); i++) want[i] = std::min(want[i], sad[i] << 8 | move);
  }
  bench.expect_equal(d_motion.read(), want);
  return bench.report();
}
#endif
