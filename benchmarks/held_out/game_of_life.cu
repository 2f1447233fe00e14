// Conway's Life on a torus of bytes. A block loads its tile and a halo, wrapping by modulo.
#include "harness.h"

#define TILE 16

__global__ void generation(int width, int height, GLOBAL const uint8_t* in, GLOBAL uint8_t* out) {
  __shared__ uint8_t tile[TILE + 2][TILE + 2];
  int tx = threadIdx.x, ty = threadIdx.y;
  int left = blockIdx.x * TILE, top = blockIdx.y * TILE;
  for (int i = ty * TILE + tx; i < (TILE + 2) * (TILE + 2); i += TILE * TILE) {
    int row = i / (TILE + 2), col = i % (TILE + 2);
    int x = (left + col - 1 + width) % width, y = (top + row - 1 + height) % height;
    tile[row][col] = in[y * width + x];
  }
  __syncthreads();
  if (left + tx >= width || top + ty >= height) return;
  int neighbours = 0;
  for (int dy = 0; dy < 3; dy++) {
    for (int dx = 0; dx < 3; dx++) {
      if (dx != 1 || dy != 1) neighbours += tile[ty + dy][tx + dx];
    }
  }
  bool alive = tile[ty + 1][tx + 1];
  out[(top + ty) * width + left + tx] = neighbours == 3 || (alive && neighbours == 2);
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("game_of_life", argc, argv);
  const int width = bench.size(900, 1, 2), height = bench.size(600, 1, 2), generations = 4;
  auto cells = bench.random<uint8_t>(width * height, 0, 2);
  Buffer<uint8_t> d_a(cells), d_b(cells.size());

  const dim3 grid(ceil_div(width, TILE), ceil_div(height, TILE)), block(TILE, TILE);
  const auto run = [&] {
    for (int g = 0; g < generations; g += 2) {
      LAUNCH(generation, grid, block, width, height, d_a, d_b);
      LAUNCH(generation, grid, block, width, height, d_b, d_a);
    }
  };
  bench.time([&] { d_a.write(cells); }, run);

  for (int g = 0; g < generations; g++) {
    const auto old = cells;
    for (int y = 0; y < height; y++) {
      for (int x = 0; x < width; x++) {
        int sum = 0;
        for (int v : {y ? y - 1 : height - 1, y, y + 1 < height ? y + 1 : 0}) {
          for (int u : {x ? x - 1 : width - 1, x, x + 1 < width ? x + 1 : 0}) {
            sum += old[v * width + u];
          }
        }
        cells[y * width + x] = sum == 3 || (sum == 4 && old[y * width + x]);
      }
    }
  }
  bench.expect_equal(d_a.read(), cells);
  return bench.report();
}
#endif
