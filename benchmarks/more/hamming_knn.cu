// The nearest 256-bit descriptors to each query, by population count. A thread keeps its best few
// in order in local arrays, and inserts when it meets a better one.
#include "harness.h"

#define WORDS 4
#define NEAREST 8

__global__ void nearest(int n, int known, GLOBAL const uint64_t* queries,
                        GLOBAL const uint64_t* database, GLOBAL int* matches) {
  int q = blockIdx.x * blockDim.x + threadIdx.x;
  if (q >= n) return;
  int best[NEAREST], index[NEAREST];
  for (int k = 0; k < NEAREST; k++) {
    best[k] = 64 * WORDS + 1;
    index[k] = -1;
  }
  for (int j = 0; j < known; j++) {
    int bits = 0;
    for (int w = 0; w < WORDS; w++) {
      bits += __popcll(queries[q * WORDS + w] ^ database[j * WORDS + w]);
    }
    if (bits >= best[NEAREST - 1]) continue;
    int k = NEAREST - 1;
    for (; k > 0 && best[k - 1] > bits; k--) {
      best[k] = best[k - 1];
      index[k] = index[k - 1];
    }
    best[k] = bits;
    index[k] = j;
  }
  for (int k = 0; k < NEAREST; k++) matches[q * NEAREST + k] = index[k];
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("hamming_knn", argc, argv);
  const int n = bench.size(2000), known = 1500;
  const auto descriptors = [&](int count) {
    auto words = bench.random<uint64_t>(count * WORDS, 0, 0x1p32);
    for (uint64_t& word : words) word = word << 32 | bench.random<uint32_t>(1, 0, 0x1p32)[0];
    return words;
  };
  const auto queries = descriptors(n), database = descriptors(known);
  Buffer<uint64_t> d_queries(queries), d_database(database);
  Buffer<int> d_matches(n * NEAREST);

  bench.time(
      [&] { LAUNCH(nearest, ceil_div(n, 128), 128, n, known, d_queries, d_database, d_matches); });

  std::vector<int> want, ranks(known);
  for (int q = 0; q < n; q++) {
    for (int j = 0; j < known; j++) {
      ranks[j] = j;
      for (int w = 0; w < WORDS; w++) {
        ranks[j] += known * __builtin_popcountll(queries[q * WORDS + w] ^ database[j * WORDS + w]);
      }
    }
    std::partial_sort(ranks.begin(), ranks.begin() + NEAREST, ranks.end());
    for (int k = 0; k < NEAREST; k++) want.push_back(ranks[k] % known);
  }
  bench.expect_equal(d_matches.read(), want);
  return bench.report();
}
#endif
