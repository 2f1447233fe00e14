// A database query over columns: filter rows by date and discount, then sum revenue by category in
// each thread and in each block.
#include "harness.h"

#define GROUPS 6
#define THREADS 128

__global__ void query(int n, int before, GLOBAL const int* date, GLOBAL const uint8_t* category,
                      GLOBAL const double* price, GLOBAL const float* discount,
                      GLOBAL double* partial) {
  __shared__ double totals[GROUPS][THREADS];
  double revenue[GROUPS] = {0};
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    if (date[i] < before && discount[i] >= 0.02f) {
      revenue[category[i]] += price[i] * (1.0 - discount[i]);
    }
  }
  for (int g = 0; g < GROUPS; g++) totals[g][threadIdx.x] = revenue[g];
  __syncthreads();
  if (threadIdx.x < GROUPS) {
    double sum = 0.0;
    for (int t = 0; t < THREADS; t++) sum += totals[threadIdx.x][t];
    partial[blockIdx.x * GROUPS + threadIdx.x] = sum;
  }
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("group_by", argc, argv);
  const int n = bench.size(1'500'000), blocks = 120;
  const auto date = bench.random<int>(n, 0, 2500);
  const auto group = bench.random<uint8_t>(n, 0, GROUPS);
  const auto price = bench.random<double>(n, 1, 1000);
  const auto cut = bench.random<float>(n, 0, 0.1);
  Buffer<int> d_date(date);
  Buffer<uint8_t> d_group(group);
  Buffer<double> d_price(price), d_sums(blocks * GROUPS);
  Buffer<float> d_cut(cut);

  bench.time(
      [&] { LAUNCH(query, blocks, THREADS, n, 1800, d_date, d_group, d_price, d_cut, d_sums); });

  std::vector<double> want(blocks * GROUPS);
  for (int i = 0; i < n; i++) {
    if (date[i] >= 1800 || cut[i] < 0.02f) continue;
    want[i / THREADS % blocks * GROUPS + group[i]] += price[i] * (1.0 - cut[i]);
  }
  bench.expect_close(d_sums.read(), want, 1e-12, 0);
  return bench.report();
}
#endif
