// Global alignment of two proteins as a wavefront: a launch for each diagonal of tiles, a barrier
// for each diagonal within a tile, and substitution scores from a table in constant memory.
#include "harness.h"

#define TILE 32
#define LETTERS 20

CONSTANT_ARRAY(int, substitution, LETTERS * LETTERS);

__global__ void align(int n, int diagonal, int first, int gap, GLOBAL const uint8_t* a,
                      GLOBAL const uint8_t* b, GLOBAL int* score USES_CONSTANT(substitution)) {
  __shared__ int tile[TILE + 1][TILE + 1];
  int t = threadIdx.x, pitch = n + 1;
  int left = (first + blockIdx.x) * TILE, top = diagonal * TILE - left;
  if (t == 0) tile[0][0] = score[top * pitch + left];
  tile[0][t + 1] = score[top * pitch + left + t + 1];
  tile[t + 1][0] = score[(top + t + 1) * pitch + left];
  __syncthreads();
  for (int d = 0; d < 2 * TILE - 1; d++) {
    int row = d - t;
    if (row >= 0 && row < TILE) {
      int match = tile[row][t] + substitution[a[top + row] * LETTERS + b[left + t]];
      tile[row + 1][t + 1] = max(match, max(tile[row][t + 1], tile[row + 1][t]) - gap);
    }
    __syncthreads();
  }
  for (int row = 1; row <= TILE; row++) {
    score[(top + row) * pitch + left + t + 1] = tile[row][t + 1];
  }
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("needleman_wunsch", argc, argv);
  const int n = bench.size(1280, TILE, 2), tiles = n / TILE, pitch = n + 1, gap = 4;
  const auto a = bench.random<uint8_t>(n, 0, LETTERS), b = bench.random<uint8_t>(n, 0, LETTERS);
  auto table = bench.random<int>(LETTERS * LETTERS, -5, 4);
  for (int i = 0; i < LETTERS; i++) table[i * LETTERS + i] = 6;
  std::vector<int> score(pitch * pitch);
  for (int i = 0; i <= n; i++) score[i] = score[i * pitch] = -gap * i;
  Buffer<uint8_t> d_a(a), d_b(b);
  Buffer<int> d_score(score);
  SET_CONSTANT(substitution, table);

  const auto run = [&] {
    for (int d = 0; d < 2 * tiles - 1; d++) {
      const int first = std::max(0, d - tiles + 1), last = std::min(d, tiles - 1);
      LAUNCH(align, last - first + 1, TILE, n, d, first, gap, d_a, d_b, d_score);
    }
  };
  bench.time([&] { d_score.write(score); }, run);

  for (int i = 1; i <= n; i++) {
    for (int j = 1; j <= n; j++) {
      int* cell = &score[i * pitch + j];
      const int match = cell[-pitch - 1] + table[a[i - 1] * LETTERS + b[j - 1]];
      *cell = std::max({match, cell[-pitch] - gap, cell[-1] - gap});
    }
  }
  bench.expect_equal(d_score.read(), score);
  return bench.report();
}
#endif
