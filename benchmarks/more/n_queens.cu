// Backtracking: each thread counts the ways to finish a board whose first queens stand at random,
// with its stack in local arrays. Some boards fail at once and others take hundreds of steps.
#include "harness.h"

#define MAX_SIDE 16

typedef struct {
  uint32_t columns, rising, falling;  // the squares of the next row that are under attack
} Board;

__global__ void count_solutions(int n, int side, GLOBAL const Board* boards, GLOBAL int* counts) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  Board stack[MAX_SIDE];
  uint32_t tried[MAX_SIDE], all = (1u << side) - 1;
  int depth = 0, found = 0;
  stack[0] = boards[i];
  tried[0] = 0;
  while (depth >= 0) {
    Board b = stack[depth];
    uint32_t open = all & ~(b.columns | b.rising | b.falling | tried[depth]);
    if (open == 0) {
      if (b.columns == all) found++;
      depth--;
      continue;
    }
    uint32_t queen = open & -open;
    tried[depth++] |= queen;
    stack[depth].columns = b.columns | queen;
    stack[depth].rising = (b.rising | queen) << 1;
    stack[depth].falling = (b.falling | queen) >> 1;
    tried[depth] = 0;
  }
  counts[i] = found;
}

#ifndef __OPENCL_VERSION__
bool attacked(Board b, uint32_t queen) { return queen & (b.columns | b.rising | b.falling); }

Board with(Board b, uint32_t queen) {
  return {b.columns | queen, (b.rising | queen) << 1, (b.falling | queen) >> 1};
}

int solutions(Board b, uint32_t all) {
  int found = b.columns == all;
  for (uint32_t queen = 1; queen < all; queen *= 2) {
    if (!attacked(b, queen)) found += solutions(with(b, queen), all);
  }
  return found;
}

int main(int argc, char** argv) {
  Bench bench("n_queens", argc, argv);
  const int n = bench.size(3000), side = 12, placed = 4;
  std::vector<Board> boards(n);
  std::vector<int> want;
  for (Board& b : boards) {
    for (int row = 0; row < placed;) {
      const uint32_t queen = 1u << bench.random<int>(1, 0, side)[0];
      if (!attacked(b, queen)) b = with(b, queen), row++;
    }
    want.push_back(solutions(b, (1u << side) - 1));
  }
  Buffer<Board> d_boards(boards);
  Buffer<int> d_counts(n);

  bench.time([&] { LAUNCH(count_solutions, ceil_div(n, 64), 64, n, side, d_boards, d_counts); });

  bench.expect_equal(d_counts.read(), want);
  return bench.report();
}
#endif
