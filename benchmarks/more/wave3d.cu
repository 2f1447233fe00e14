// A step of the acoustic wave equation, eighth order in space. A block marches along z with the
// plane and its halo in shared memory, and each thread's column in a queue of registers.
#include "harness.h"

#define RADIUS 4
#define TILE_X 32
#define TILE_Y 8

CONSTANT_ARRAY(float, weights, RADIUS + 1);

// The arrays have a border of RADIUS on every side. `other` holds the last step, then the next.
__global__ void propagate(int nx, int ny, int nz, GLOBAL const float* speed,
                          GLOBAL const float* now, GLOBAL float* other USES_CONSTANT(weights)) {
  __shared__ float tile[TILE_Y + 2 * RADIUS][TILE_X + 2 * RADIUS];
  int tx = threadIdx.x + RADIUS, ty = threadIdx.y + RADIUS;
  int row = nx + 2 * RADIUS, plane = row * (ny + 2 * RADIUS);
  int i = (blockIdx.y * TILE_Y + ty) * row + blockIdx.x * TILE_X + tx;
  float column[2 * RADIUS + 1];
  for (int k = 0; k < 2 * RADIUS; k++) column[k + 1] = now[i + k * plane];
  i += RADIUS * plane;
  for (int z = 0; z < nz; z++, i += plane) {
    for (int k = 0; k < 2 * RADIUS; k++) column[k] = column[k + 1];
    column[2 * RADIUS] = now[i + RADIUS * plane];
    __syncthreads();
    tile[ty][tx] = column[RADIUS];
    if (threadIdx.y < RADIUS) {
      tile[ty - RADIUS][tx] = now[i - RADIUS * row];
      tile[ty + TILE_Y][tx] = now[i + TILE_Y * row];
    }
    if (threadIdx.x < RADIUS) {
      tile[ty][tx - RADIUS] = now[i - RADIUS];
      tile[ty][tx + TILE_X] = now[i + TILE_X];
    }
    __syncthreads();
    float laplacian = 3.0f * weights[0] * column[RADIUS];
    for (int k = 1; k <= RADIUS; k++) {
      laplacian += weights[k] * (column[RADIUS - k] + column[RADIUS + k] + tile[ty - k][tx] +
                                 tile[ty + k][tx] + tile[ty][tx - k] + tile[ty][tx + k]);
    }
    other[i] = 2.0f * column[RADIUS] - other[i] + speed[i] * laplacian;
  }
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("wave3d", argc, argv);
  const int nx = 160, ny = bench.size(120, TILE_Y, 2), nz = bench.size(100, 1, 2);
  const int row = nx + 2 * RADIUS, plane = row * (ny + 2 * RADIUS);
  const int count = plane * (nz + 2 * RADIUS);
  const std::vector<float> w = {-205.0f / 72, 8.0f / 5, -1.0f / 5, 8.0f / 315, -1.0f / 560};
  const auto speed = bench.random<float>(count, 0.05, 0.15);
  const auto now = bench.random<float>(count, -1, 1);
  auto other = bench.random<float>(count, -1, 1);
  Buffer<float> d_speed(speed), d_now(now), d_other(other);
  SET_CONSTANT(weights, w);

  const dim3 grid(nx / TILE_X, ny / TILE_Y), block(TILE_X, TILE_Y);
  bench.time([&] { d_other.write(other); },
             [&] { LAUNCH(propagate, grid, block, nx, ny, nz, d_speed, d_now, d_other); });

  for (int p = 0; p < nx * ny * nz; p++) {
    const int i = (p / nx / ny + RADIUS) * plane + (p / nx % ny + RADIUS) * row + p % nx + RADIUS;
    double laplacian = 0;
    for (int stride : {1, row, plane}) {
      for (int k = -RADIUS; k <= RADIUS; k++) laplacian += w[std::abs(k)] * now[i + k * stride];
    }
    other[i] = 2 * now[i] - other[i] + speed[i] * laplacian;
  }
  bench.expect_close(d_other.read(), other, 1e-5, 1e-5);
  return bench.report();
}
#endif
