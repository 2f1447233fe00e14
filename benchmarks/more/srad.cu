// Speckle-reducing anisotropic diffusion of an ultrasound image. The image is column-major, a flat
// index is split by the height, and the clamped neighbours come from tables.
#include "harness.h"

__host__ __device__ float coefficient(float here, float n, float s, float w, float e, float q0) {
  float gradient = (n * n + s * s + w * w + e * e) / (here * here);
  float laplacian = (n + s + w + e) / here;
  float denominator = 1.0f + 0.25f * laplacian;
  float q = (0.5f * gradient - 0.0625f * laplacian * laplacian) / (denominator * denominator);
  float c = 1.0f / (1.0f + (q - q0) / (q0 * (1.0f + q0)));
  return fminf(fmaxf(c, 0.0f), 1.0f);
}

__global__ void differences(int n, float q0, GLOBAL const int* before, GLOBAL const int* after,
                            GLOBAL const float* image, GLOBAL float* dn, GLOBAL float* ds,
                            GLOBAL float* dw, GLOBAL float* de, GLOBAL float* c) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n * n) return;
  int row = i % n, col = i / n;
  float here = image[i];
  dn[i] = image[before[row] + n * col] - here;
  ds[i] = image[after[row] + n * col] - here;
  dw[i] = image[row + n * before[col]] - here;
  de[i] = image[row + n * after[col]] - here;
  c[i] = coefficient(here, dn[i], ds[i], dw[i], de[i], q0);
}

__global__ void diffuse(int n, float lambda, GLOBAL const int* after, GLOBAL const float* dn,
                        GLOBAL const float* ds, GLOBAL const float* dw, GLOBAL const float* de,
                        GLOBAL const float* c, GLOBAL float* image) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n * n) return;
  int row = i % n, col = i / n;
  float south = c[after[row] + n * col], east = c[row + n * after[col]];
  image[i] += 0.25f * lambda * (c[i] * dn[i] + south * ds[i] + c[i] * dw[i] + east * de[i]);
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("srad", argc, argv);
  const int n = bench.size(900, 1, 2), count = n * n, blocks = ceil_div(count, 512);
  const float q0 = 0.08f, lambda = 0.5f;
  const auto image = bench.random<float>(count, 1, 2.7);
  std::vector<int> before(n), after(n);
  for (int i = 0; i < n; i++) before[i] = std::max(i - 1, 0), after[i] = std::min(i + 1, n - 1);
  Buffer<int> d_before(before), d_after(after);
  Buffer<float> d_image(image), d_n(count), d_s(count), d_w(count), d_e(count), d_c(count);

  const auto run = [&] {
    LAUNCH(differences, blocks, 512, n, q0, d_before, d_after, d_image, d_n, d_s, d_w, d_e, d_c);
    LAUNCH(diffuse, blocks, 512, n, lambda, d_after, d_n, d_s, d_w, d_e, d_c, d_image);
  };
  bench.time([&] { d_image.write(image); }, run);

  // Each pixel's coefficient governs the exchange with its northern and western neighbours.
  std::vector<double> want(image.begin(), image.end());
  for (int i = 0; i < count; i++) {
    const int row = i % n, col = i / n, north = before[row] + n * col, west = row + n * before[col];
    const auto to = [&](int j) { return image[j] - image[i]; };
    const float c = coefficient(image[i], to(north), to(after[row] + n * col), to(west),
                                to(row + n * after[col]), q0);
    for (int j : {north, west}) {
      want[i] += 0.25 * lambda * c * to(j);
      want[j] -= 0.25 * lambda * c * to(j);
    }
  }
  bench.expect_close(d_image.read(), want, 1e-5, 0);
  return bench.report();
}
#endif
