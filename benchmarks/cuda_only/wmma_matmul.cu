// A half-precision matrix product on tensor cores, summed in float: a warp for each 16 x 16 tile.
#include <cuda_fp16.h>
#include <mma.h>

#include "host.h"

using namespace nvcuda;

constexpr int kTile = 16;

__global__ void hgemm(int n, const half* a, const half* b, float* c) {
  int row = (blockIdx.y * blockDim.y + threadIdx.y) * kTile;
  int col = (blockIdx.x * blockDim.x + threadIdx.x) / warpSize * kTile;
  wmma::fragment<wmma::matrix_a, kTile, kTile, kTile, half, wmma::row_major> from_a;
  wmma::fragment<wmma::matrix_b, kTile, kTile, kTile, half, wmma::row_major> from_b;
  wmma::fragment<wmma::accumulator, kTile, kTile, kTile, float> sums;
  wmma::fill_fragment(sums, 0.0f);
  for (int k = 0; k < n; k += kTile) {
    wmma::load_matrix_sync(from_a, a + row * n + k, n);
    wmma::load_matrix_sync(from_b, b + k * n + col, n);
    wmma::mma_sync(sums, from_a, from_b, sums);
  }
  wmma::store_matrix_sync(c + row * n + col, sums, n, wmma::mem_row_major);
}

// Four rows of the product, 16 columns at a time, which stay in registers.
static void four_rows(size_t n, const float* a, const float* b, float* c) {
  typedef float Lanes __attribute__((vector_size(4 * kTile), aligned(4)));
  for (size_t col = 0; col < n; col += kTile) {
    Lanes sums[4] = {};
    for (size_t k = 0; k < n; k++) {
      for (int i = 0; i < 4; i++) sums[i] += a[i * n + k] * *(const Lanes*)&b[k * n + col];
    }
    for (int i = 0; i < 4; i++) *(Lanes*)&c[i * n + col] = sums[i];
  }
}

int main(int argc, char** argv) {
  Bench bench("wmma_matmul", argc, argv), host("wmma_matmul_host", argc, argv);
  Bench inexact("wmma_matmul_inexact", argc, argv);
  const int n = bench.size(384, 4 * kTile, 3);
  const size_t count = size_t(n) * n;
  // Small whole numbers keep every sum exact, however it is rounded.
  const auto whole_a = bench.random<int>(count, -8, 8), whole_b = bench.random<int>(count, -8, 8);
  const std::vector<float> a(whole_a.begin(), whole_a.end()), b(whole_b.begin(), whole_b.end());
  Buffer<half> d_a(std::vector<half>(a.begin(), a.end()));
  Buffer<half> d_b(std::vector<half>(b.begin(), b.end()));
  Buffer<float> d_c(count);

  const dim3 grid(n / (4 * kTile), n / (4 * kTile)), block(128, 4);
  bench.time([&] { LAUNCH(hgemm, grid, block, n, d_a, d_b, d_c); });

  std::vector<float> want(count);
  host.time([&] {
    in_parallel(n / 4, [&](int, size_t begin, size_t end) {
      for (size_t i = begin; i < end; i++) four_rows(n, &a[4 * i * n], b.data(), &want[4 * i * n]);
    });
  });
  bench.expect_equal(d_c.read(), want);

  // Numbers that use every bit, as real data does, have their products cut before they are added.
  const auto real_a = bench.random<float>(count, -1, 1), real_b = bench.random<float>(count, -1, 1);
  const std::vector<half> half_a(real_a.begin(), real_a.end()), half_b(real_b.begin(), real_b.end());
  const std::vector<float> x(half_a.begin(), half_a.end()), y(half_b.begin(), half_b.end());
  Buffer<half> d_x(half_a), d_y(half_b);
  inexact.time([&] { LAUNCH(hgemm, grid, block, n, d_x, d_y, d_c); });
  for (int i = 0; i < n; i += 4) four_rows(n, &x[i * n], y.data(), &want[i * n]);
  bench.expect_close(d_c.read(), want, 0, 1e-6 * n);
  host.report();
  inexact.report();
  return bench.report();
}
