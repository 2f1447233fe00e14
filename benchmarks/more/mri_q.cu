// The Q matrix of non-Cartesian MRI reconstruction: each voxel sums a sine and a cosine over the
// k-space samples, which are structs in constant memory.
#include "harness.h"

#define SAMPLES 256
#define TWO_PI 6.2831853f

typedef struct {
  float kx, ky, kz, magnitude;
} Sample;

CONSTANT_ARRAY(Sample, samples, SAMPLES);

__global__ void compute_q(int n, GLOBAL const float* x, GLOBAL const float* y,
                          GLOBAL const float* z, GLOBAL float* real,
                          GLOBAL float* imaginary USES_CONSTANT(samples)) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float px = x[i], py = y[i], pz = z[i], re = 0.0f, im = 0.0f;
  for (int k = 0; k < SAMPLES; k++) {
    float phase = TWO_PI * (samples[k].kx * px + samples[k].ky * py + samples[k].kz * pz);
    re += samples[k].magnitude * cosf(phase);
    im += samples[k].magnitude * sinf(phase);
  }
  real[i] = re;
  imaginary[i] = im;
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("mri_q", argc, argv);
  const int n = bench.size(10'000);
  const auto x = bench.random<float>(n, -0.5, 0.5), y = bench.random<float>(n, -0.5, 0.5);
  const auto z = bench.random<float>(n, -0.5, 0.5);
  std::vector<Sample> trajectory(SAMPLES);
  for (Sample& s : trajectory) {
    const auto r = bench.random<float>(4, -1, 1);
    s = {16 * r[0], 16 * r[1], 16 * r[2], r[3] * r[3]};
  }
  Buffer<float> d_x(x), d_y(y), d_z(z), d_real(n), d_imaginary(n);
  SET_CONSTANT(samples, trajectory);

  bench.time(
      [&] { LAUNCH(compute_q, ceil_div(n, 256), 256, n, d_x, d_y, d_z, d_real, d_imaginary); });

  std::vector<double> real(n), imaginary(n);
  for (int i = 0; i < n; i++) {
    for (const Sample& s : trajectory) {
      const double turns = double(s.kx) * x[i] + double(s.ky) * y[i] + double(s.kz) * z[i];
      real[i] += s.magnitude * std::cos(TWO_PI * turns);
      imaginary[i] += s.magnitude * std::sin(TWO_PI * turns);
    }
  }
  bench.expect_close(d_real.read(), real, 1e-5, 5e-4);
  bench.expect_close(d_imaginary.read(), imaginary, 1e-5, 5e-4);
  return bench.report();
}
#endif
