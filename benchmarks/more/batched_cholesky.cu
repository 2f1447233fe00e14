// Many small positive definite systems in double precision, a thread for each: a Cholesky factor in
// a two-dimensional local array, then two triangular solves.
#include "harness.h"

#define MAX_ORDER 12

__global__ void solve(int count, int n, GLOBAL const double* matrices, GLOBAL const double* sides,
                      GLOBAL double* solutions) {
  int s = blockIdx.x * blockDim.x + threadIdx.x;
  if (s >= count) return;
  GLOBAL const double* a = matrices + (size_t)s * n * n;
  double lower[MAX_ORDER][MAX_ORDER], x[MAX_ORDER];
  for (int i = 0; i < n; i++) {
    for (int j = 0; j <= i; j++) {
      double sum = a[i * n + j];
      for (int k = 0; k < j; k++) sum -= lower[i][k] * lower[j][k];
      lower[i][j] = i == j ? sqrt(sum) : sum / lower[j][j];
    }
  }
  for (int i = 0; i < n; i++) {
    double sum = sides[s * n + i];
    for (int k = 0; k < i; k++) sum -= lower[i][k] * x[k];
    x[i] = sum / lower[i][i];
  }
  for (int i = n - 1; i >= 0; i--) {
    for (int k = i + 1; k < n; k++) x[i] -= lower[k][i] * x[k];
    x[i] /= lower[i][i];
    solutions[s * n + i] = x[i];
  }
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("batched_cholesky", argc, argv);
  const int count = bench.size(20'000), n = 9;
  auto matrices = bench.random<double>(size_t(count) * n * n, -1, 1);
  const auto want = bench.random<double>(count * n, -1, 1);
  std::vector<double> sides(count * n);
  for (int s = 0; s < count; s++) {
    double* a = &matrices[s * n * n];
    for (int i = 0; i < n; i++) {
      a[i * n + i] += n + 1;
      for (int j = 0; j < i; j++) a[i * n + j] = a[j * n + i];
      for (int j = 0; j < n; j++) sides[s * n + i] += a[i * n + j] * want[s * n + j];
    }
  }
  Buffer<double> d_matrices(matrices), d_sides(sides), d_x(want.size());

  bench.time([&] { LAUNCH(solve, ceil_div(count, 64), 64, count, n, d_matrices, d_sides, d_x); });

  bench.expect_close(d_x.read(), want, 1e-12, 1e-12);
  return bench.report();
}
#endif
