// Counts the occurrences of a few patterns in DNA, a thread for each starting place.
#include "harness.h"

__global__ void count_matches(GLOBAL const char* text, int n, GLOBAL const char* patterns,
                              int count, int length, GLOBAL int* matches) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i > n - length) return;
  for (int p = 0; p < count; p++) {
    int j = 0;
    while (j < length && text[i + j] == patterns[p * length + j]) j++;
    if (j == length) atomicAdd(&matches[p], 1);
  }
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("text_search", argc, argv);
  const int n = bench.size(2'000'000), count = 8, length = 6;
  const auto dna = [&](int size) {
    std::vector<char> letters;
    for (int base : bench.random<int>(size, 0, 4)) letters.push_back("ACGT"[base]);
    return letters;
  };
  const auto text = dna(n), patterns = dna(count * length);
  Buffer<char> d_text(text), d_patterns(patterns);
  Buffer<int> d_matches(count);

  const auto reset = [&] { d_matches.fill(0); };
  bench.time(reset, [&] {
    LAUNCH(count_matches, ceil_div(n, 256), 256, d_text, n, d_patterns, count, length, d_matches);
  });

  std::vector<int> want(count);
  for (int i = 0; i + length <= n; i++) {
    for (int p = 0; p < count; p++) {
      want[p] += std::equal(&text[i], &text[i] + length, &patterns[p * length]);
    }
  }
  bench.expect_equal(d_matches.read(), want);
  return bench.report();
}
#endif
