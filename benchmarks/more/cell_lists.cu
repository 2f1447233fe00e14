// Neighbour search in a periodic box: points take a slot in their cell with an atomic, then each
// counts the points within a cell's width in the 27 cells around it.
#include "harness.h"

#define CAPACITY 24

// Counts the points of a cell, moved by (sx, sy, sz), that lie within 1 of p.
__device__ int count_near(float4 p, float sx, float sy, float sz, int count,
                          GLOBAL const int* members, GLOBAL const float4* points) {
  int found = 0;
  for (int k = 0; k < count; k++) {
    float4 q = points[members[k]];
    float dx = q.x + sx - p.x, dy = q.y + sy - p.y, dz = q.z + sz - p.z;
    if (dx * dx + dy * dy + dz * dz < 1.0f) found++;
  }
  return found;
}

__global__ void bin_points(int n, int side, GLOBAL const float4* points, GLOBAL int* counts,
                           GLOBAL int* members) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float4 p = points[i];
  int cell = ((int)p.z * side + (int)p.y) * side + (int)p.x;
  int slot = atomicAdd(&counts[cell], 1);
  if (slot < CAPACITY) members[cell * CAPACITY + slot] = i;
}

__global__ void neighbours(int n, int side, GLOBAL const float4* points, GLOBAL const int* counts,
                           GLOBAL const int* members, GLOBAL int* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float4 p = points[i];
  int found = 0;
  for (int z = (int)p.z - 1; z <= (int)p.z + 1; z++) {
    for (int y = (int)p.y - 1; y <= (int)p.y + 1; y++) {
      for (int x = (int)p.x - 1; x <= (int)p.x + 1; x++) {
        int cx = (x + side) % side, cy = (y + side) % side, cz = (z + side) % side;
        int cell = (cz * side + cy) * side + cx;
        found += count_near(p, x - cx, y - cy, z - cz, min(counts[cell], CAPACITY),
                            members + cell * CAPACITY, points);
      }
    }
  }
  out[i] = found - 1;
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("cell_lists", argc, argv);
  const int side = std::max(3, bench.size(16, 1, 3)), cells = side * side * side, n = 3 * cells;
  std::vector<float4> points(n);
  for (float4& p : points) {
    const auto r = bench.random<int>(3, 0, 256 * side);  // a lattice, so that distances are exact
    p = make_float4(r[0] / 256.0f, r[1] / 256.0f, r[2] / 256.0f, 1);
  }
  Buffer<float4> d_points(points);
  Buffer<int> d_counts(cells), d_members(cells * CAPACITY), d_out(n);

  const auto run = [&] {
    LAUNCH(bin_points, ceil_div(n, 128), 128, n, side, d_points, d_counts, d_members);
    LAUNCH(neighbours, ceil_div(n, 128), 128, n, side, d_points, d_counts, d_members, d_out);
  };
  bench.time([&] { d_counts.fill(0); }, run);

  // Sweep along x, round the box.
  std::vector<int> order(n), want(n);
  for (int i = 0; i < n; i++) order[i] = i;
  std::sort(order.begin(), order.end(), [&](int a, int b) { return points[a].x < points[b].x; });
  std::vector<float4> sorted;
  for (int i : order) sorted.push_back(points[i]);
  for (int i : order) sorted.push_back(points[i]), sorted.back().x += side;
  const auto apart = [&](float d) { return std::min(std::fabs(d), side - std::fabs(d)); };
  for (int a = 0; a < n; a++) {
    for (int b = a + 1; sorted[b].x < sorted[a].x + 1; b++) {
      const float4 p = sorted[a], q = sorted[b];
      const float dx = q.x - p.x, dy = apart(q.y - p.y), dz = apart(q.z - p.z);
      if (dx * dx + dy * dy + dz * dz < 1) want[order[a]]++, want[order[b % n]]++;
    }
  }
  bench.expect_equal(d_out.read(), want);
  return bench.report();
}
#endif
