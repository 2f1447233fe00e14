// The overlap masks of non-maximum suppression: a thread compares its box with 64 later ones in
// shared memory, and sets a bit for each that it would suppress.
#include "harness.h"

__host__ __device__ bool overlaps(float4 a, float4 b, float threshold) {
  float w = fmaxf(fminf(a.z, b.z) - fmaxf(a.x, b.x), 0.0f);
  float h = fmaxf(fminf(a.w, b.w) - fmaxf(a.y, b.y), 0.0f);
  float both = w * h, areas = (a.z - a.x) * (a.w - a.y) + (b.z - b.x) * (b.w - b.y);
  return both / (areas - both) > threshold;
}

__global__ void mark(int n, float threshold, GLOBAL const float4* boxes, GLOBAL uint64_t* masks) {
  __shared__ float4 others[64];
  int t = threadIdx.x, row = blockIdx.y, col = blockIdx.x;
  if (row > col) return;
  int count = min(n - col * 64, 64), i = row * 64 + t;
  if (t < count) others[t] = boxes[col * 64 + t];
  __syncthreads();
  if (i < n) {
    uint64_t mask = 0;
    for (int j = row == col ? t + 1 : 0; j < count; j++) {
      if (overlaps(boxes[i], others[j], threshold)) mask |= (uint64_t)1 << j;
    }
    masks[i * gridDim.x + col] = mask;
  }
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("box_suppression", argc, argv);
  const int n = bench.size(4000, 1, 2), words = ceil_div(n, 64);
  const float threshold = 0.49999f;  // far from any ratio of two small whole areas
  std::vector<float4> boxes(n);
  for (float4& b : boxes) {
    const auto at = bench.random<int>(2, 0, 200), side = bench.random<int>(2, 20, 80);
    b = make_float4(at[0], at[1], at[0] + side[0], at[1] + side[1]);
  }
  Buffer<float4> d_boxes(boxes);
  Buffer<uint64_t> d_masks(n * words);

  bench.time([&] { d_masks.fill(0); },
             [&] { LAUNCH(mark, dim3(words, words), 64, n, threshold, d_boxes, d_masks); });

  std::vector<uint64_t> want(n * words);
  for (int i = 0; i < n; i++) {
    for (int j = i + 1; j < n; j++) {
      want[i * words + j / 64] |= uint64_t(overlaps(boxes[i], boxes[j], threshold)) << j % 64;
    }
  }
  bench.expect_equal(d_masks.read(), want);
  return bench.report();
}
#endif
