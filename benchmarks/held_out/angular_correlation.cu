// The two-point correlation of galaxies: each pair's cosine finds its bin among uneven edges, and
// counts in shared memory.
#include "harness.h"

#define BINS 20
#define TILE 128

__global__ void count_pairs(int n, GLOBAL const float4* sky, GLOBAL const float* edges,
                            GLOBAL unsigned* counts) {
  __shared__ float4 tile[TILE];
  __shared__ unsigned bins[BINS];
  int t = threadIdx.x, i = blockIdx.x * TILE + t;
  if (t < BINS) bins[t] = 0;
  float4 a = sky[i];
  for (int base = blockIdx.x * TILE; base < n; base += TILE) {
    tile[t] = sky[base + t];
    __syncthreads();
    for (int j = 0; j < TILE; j++) {
      if (base + j <= i) continue;
      float cosine = a.x * tile[j].x + a.y * tile[j].y + a.z * tile[j].z;
      int bin = 0;
      while (bin < BINS - 1 && cosine > edges[bin]) bin++;
      atomicAdd(&bins[bin], 1u);
    }
    __syncthreads();
  }
  if (t < BINS) atomicAdd(&counts[t], bins[t]);
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("angular_correlation", argc, argv);
  const int n = bench.size(1536, TILE, 2);
  const auto snap = [](float x) { return std::round(x * 1024) / 1024; };  // so products are exact
  std::vector<float4> sky(n);
  for (float4& p : sky) {
    const auto r = bench.random<float>(2, -1, 1);
    p = make_float4(snap(cos(r[0]) * cos(r[1])), snap(cos(r[0]) * sin(r[1])), snap(sin(r[0])), 0);
  }
  std::vector<float> edges;
  for (int b = 0; b < BINS - 1; b++) edges.push_back(cos(2 * std::pow(0.8, b)));
  Buffer<float4> d_sky(sky);
  Buffer<float> d_edges(edges);
  Buffer<unsigned> d_counts(BINS);

  bench.time([&] { d_counts.fill(0); },
             [&] { LAUNCH(count_pairs, n / TILE, TILE, n, d_sky, d_edges, d_counts); });

  std::vector<unsigned> want(BINS);
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < i; j++) {
      const float c = sky[i].x * sky[j].x + sky[i].y * sky[j].y + sky[i].z * sky[j].z;
      want[std::lower_bound(edges.begin(), edges.end(), c) - edges.begin()]++;
    }
  }
  bench.expect_equal(d_counts.read(), want);
  return bench.report();
}
#endif
