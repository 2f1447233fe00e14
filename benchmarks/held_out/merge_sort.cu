// Bottom-up merge sort of 64-bit keys, a launch for each run length. A thread finds where its share
// of the output starts in both runs (the co-rank), then merges that share alone.
#include "harness.h"

#define SHARE 16

// How many of the first k merged keys come from a.
__device__ int co_rank(int k, GLOBAL const uint64_t* a, int m, GLOBAL const uint64_t* b, int n) {
  int low = max(0, k - n), high = min(k, m);
  while (low < high) {
    int i = (low + high) / 2;
    if (a[i] <= b[k - i - 1]) {
      low = i + 1;
    } else {
      high = i;
    }
  }
  return low;
}

__global__ void merge_runs(int count, int run, int share, GLOBAL const uint64_t* in,
                           GLOBAL uint64_t* out) {
  int first = (blockIdx.x * blockDim.x + threadIdx.x) * share;
  if (first >= count) return;
  int start = first / (2 * run) * (2 * run);
  int m = min(run, count - start), n = min(run, count - start - m);
  GLOBAL const uint64_t* a = in + start;
  GLOBAL const uint64_t* b = a + m;
  int i = co_rank(first - start, a, m, b, n), j = first - start - i;
  for (int k = first; k < min(first + share, count); k++) {
    if (j >= n || (i < m && a[i] <= b[j])) {
      out[k] = a[i++];
    } else {
      out[k] = b[j++];
    }
  }
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("merge_sort", argc, argv);
  const int count = bench.size(100'000);
  auto keys = bench.random<uint64_t>(count, 0, 1e19);
  Buffer<uint64_t> d_a(keys), d_b(count), *from = &d_a, *to = &d_b;

  const auto sort = [&] {
    for (int run = 1; run < count; run *= 2) {
      const int share = std::min(SHARE, 2 * run);
      LAUNCH(merge_runs, ceil_div(count, 128 * share), 128, count, run, share, *from, *to);
      std::swap(from, to);
    }
  };
  bench.time([&] { from->write(keys); }, sort);

  std::sort(keys.begin(), keys.end());
  bench.expect_equal(from->read(), keys);
  return bench.report();
}
#endif
