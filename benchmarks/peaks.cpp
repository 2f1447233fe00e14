// Prints what all cores of this machine can do: bytes of memory, then float operations, a second.
#include <omp.h>

#include <algorithm>
#include <cstdio>
#include <vector>

using Floats = float __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));

template <class Work>
double best_seconds(Work work) {
  double best = 1e9;
  for (int turn = 0; turn < 10; turn++) {
    const double start = omp_get_wtime();
    work();
    best = std::min(best, omp_get_wtime() - start);
  }
  return best;
}

int main() {
  const long count = 1 << 26, trips = 1 << 22, chains = 12;
  std::vector<float> x(count, 1), y(count, 2);
  const double streaming = best_seconds([&] {
#pragma omp parallel for
    for (long i = 0; i < count; i++) y[i] += x[i];
  });
  const double multiplying = best_seconds([&] {
#pragma omp parallel
    {
      Floats sums[chains], factor = Floats{} + x[0] / 2;
      for (int k = 0; k < chains; k++) sums[k] = factor + float(k);
      for (long i = 0; i < trips; i++)
        for (Floats& sum : sums) sum = sum * factor + factor;
      for (Floats& sum : sums) asm volatile("" : : "x"(sum));
    }
  });
  const double operations = 2.0 * trips * chains * sizeof(Floats) / 4 * omp_get_max_threads();
  std::printf("%g %g\n", 3.0 * sizeof(float) * count / streaming, operations / multiplying);
}
