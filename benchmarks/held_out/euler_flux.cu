// Finite-volume fluxes of the Euler equations on an unstructured mesh: each cell visits its four
// faces, of which some are walls.
#include "harness.h"

typedef struct {
  float rho, mx, my, energy;
} State;

__host__ __device__ State load(GLOBAL const float* u, int n, int i) {
  State s = {u[i], u[n + i], u[2 * n + i], u[3 * n + i]};
  return s;
}

__host__ __device__ float pressure(State s) {
  return 0.4f * (s.energy - 0.5f * (s.mx * s.mx + s.my * s.my) / s.rho);
}

__host__ __device__ void cell_flux(int n, int i, GLOBAL const int* neighbours,
                                   GLOBAL const float* normals, GLOBAL const float* u,
                                   GLOBAL float* flux) {
  State a = load(u, n, i), f = {0, 0, 0, 0};
  float pa = pressure(a), ca = sqrtf(1.4f * pa / a.rho);
  for (int face = 0; face < 4; face++) {
    int other = neighbours[face * n + i];
    float nx = normals[2 * face * n + i], ny = normals[(2 * face + 1) * n + i];
    if (other < 0) {
      f.mx += pa * nx;
      f.my += pa * ny;
      continue;
    }
    State b = load(u, n, other);
    float pb = pressure(b), cb = sqrtf(1.4f * pb / b.rho), area = sqrtf(nx * nx + ny * ny);
    float va = (a.mx * nx + a.my * ny) / a.rho, vb = (b.mx * nx + b.my * ny) / b.rho;
    float speed = fmaxf(fabsf(va) + ca * area, fabsf(vb) + cb * area);
    f.rho += 0.5f * (a.rho * va + b.rho * vb - speed * (b.rho - a.rho));
    f.mx += 0.5f * (a.mx * va + b.mx * vb + (pa + pb) * nx - speed * (b.mx - a.mx));
    f.my += 0.5f * (a.my * va + b.my * vb + (pa + pb) * ny - speed * (b.my - a.my));
    f.energy += 0.5f * ((a.energy + pa) * va + (b.energy + pb) * vb);
    f.energy -= 0.5f * speed * (b.energy - a.energy);
  }
  flux[i] = f.rho;
  flux[n + i] = f.mx;
  flux[2 * n + i] = f.my;
  flux[3 * n + i] = f.energy;
}

__global__ void fluxes(int n, GLOBAL const int* neighbours, GLOBAL const float* normals,
                       GLOBAL const float* u, GLOBAL float* flux) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) cell_flux(n, i, neighbours, normals, u, flux);
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("euler_flux", argc, argv);
  const int n = bench.size(250'000);
  auto near = bench.random<int>(4 * n, 0, 1000);
  for (int i = 0; i < 4 * n; i++) near[i] = near[i] < 50 ? -1 : (i + near[i]) % n;
  auto normals = bench.random<float>(8 * n, -1, 1), u = bench.random<float>(4 * n, -0.5, 0.5);
  for (int i = 0; i < n; i++) u[i] += 1.5f, u[3 * n + i] += 3;
  Buffer<int> d_near(near);
  Buffer<float> d_normals(normals), d_u(u), d_flux(4 * n);

  bench.time([&] { LAUNCH(fluxes, ceil_div(n, 192), 192, n, d_near, d_normals, d_u, d_flux); });

  std::vector<float> want(4 * n);
  for (int i = 0; i < n; i++) cell_flux(n, i, near.data(), normals.data(), u.data(), want.data());
  bench.expect_close(d_flux.read(), want, 1e-5, 2e-5);
  return bench.report();
}
#endif
