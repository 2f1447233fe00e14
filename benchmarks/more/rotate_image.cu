// Rotation of an image about its centre, with bilinear sampling and clamped edges.
#include "harness.h"

__host__ __device__ float pixel(GLOBAL const float* image, int width, int height, int x, int y) {
  x = x < 0 ? 0 : x >= width ? width - 1 : x;
  y = y < 0 ? 0 : y >= height ? height - 1 : y;
  return image[y * width + x];
}

__host__ __device__ float sample(GLOBAL const float* image, int width, int height, float u,
                                 float v) {
  int x = (int)floor(u), y = (int)floor(v);
  float a = u - x, b = v - y;
  return (1 - a) * (1 - b) * pixel(image, width, height, x, y) +
         a * (1 - b) * pixel(image, width, height, x + 1, y) +
         (1 - a) * b * pixel(image, width, height, x, y + 1) +
         a * b * pixel(image, width, height, x + 1, y + 1);
}

__global__ void turn(GLOBAL const float* in, GLOBAL float* out, int width, int height, float c,
                     float s) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < width && y < height) {
    float dx = x - width / 2.0f, dy = y - height / 2.0f;
    out[y * width + x] = sample(in, width, height, c * dx - s * dy + width / 2.0f,
                                s * dx + c * dy + height / 2.0f);
  }
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("rotate_image", argc, argv);
  const int width = bench.size(2560, 1, 2), height = bench.size(1440, 1, 2);
  const float c = std::cos(0.3f), s = std::sin(0.3f);
  const auto in = bench.random<float>(size_t(width) * height, 0, 1);
  Buffer<float> d_in(in), d_out(in.size());

  const dim3 grid(ceil_div(width, 16), ceil_div(height, 16));
  bench.time([&] { LAUNCH(turn, grid, dim3(16, 16), d_in, d_out, width, height, c, s); });

  std::vector<float> want;
  for (int i = 0; i < width * height; i++) {
    const float dx = i % width - width / 2.0f, dy = i / width - height / 2.0f;
    want.push_back(sample(in.data(), width, height, c * dx - s * dy + width / 2.0f,
                          s * dx + c * dy + height / 2.0f));
  }
  bench.expect_close(d_out.read(), want, 0, 1e-5 + 1e-6 * width);
  return bench.report();
}
#endif
