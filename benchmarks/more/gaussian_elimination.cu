// Gaussian elimination of a column-major system, with two launches for each pivot and a grid that
// shrinks. The right-hand side is the matrix's last column; the host substitutes back.
#include "harness.h"

#define AT(row, col) ((col) * n + (row))

__global__ void multipliers(int n, int k, GLOBAL float* a) {
  int row = k + 1 + blockIdx.x * blockDim.x + threadIdx.x;
  if (row < n) a[AT(row, k)] /= a[AT(k, k)];
}

__global__ void eliminate(int n, int k, GLOBAL float* a) {
  int col = k + 1 + blockIdx.x * blockDim.x + threadIdx.x;
  int row = k + 1 + blockIdx.y * blockDim.y + threadIdx.y;
  if (row < n && col <= n) a[AT(row, col)] -= a[AT(row, k)] * a[AT(k, col)];
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("gaussian_elimination", argc, argv);
  const int n = bench.size(270, 1, 3);
  auto a = bench.random<float>(n * n, -1, 1);
  const auto want = bench.random<float>(n, -1, 1);
  for (int i = 0; i < n; i++) a[AT(i, i)] += n;  // dominant, so that no pivoting is needed
  for (int row = 0; row < n; row++) {
    double sum = 0;
    for (int col = 0; col < n; col++) sum += double(a[AT(row, col)]) * want[col];
    a.push_back(sum);
  }
  Buffer<float> d_a(a);

  const auto run = [&] {
    for (int k = 0; k < n - 1; k++) {
      const int left = n - 1 - k;
      const dim3 grid(ceil_div(left + 1, 16), ceil_div(left, 16)), block(16, 16);
      LAUNCH(multipliers, ceil_div(left, 128), 128, n, k, d_a);
      LAUNCH(eliminate, grid, block, n, k, d_a);
    }
  };
  bench.time([&] { d_a.write(a); }, run);

  const auto upper = d_a.read();
  std::vector<double> x(n);
  for (int row = n - 1; row >= 0; row--) {
    x[row] = upper[AT(row, n)];
    for (int col = row + 1; col < n; col++) x[row] -= upper[AT(row, col)] * x[col];
    x[row] /= upper[AT(row, row)];
  }
  bench.expect_close(x, want, 1e-5, 1e-5);
  return bench.report();
}
#endif
