// Rotates an image of floats through a texture, with linear filtering and clamped edges.
#include "host.h"

constexpr float kCos = 0.8f, kSin = 0.6f;

__host__ __device__ float2 source_of(int x, int y, int n) {
  const float u = x - 0.5f * n, v = y - 0.5f * n;
  return {kCos * u - kSin * v + 0.5f * n, kSin * u + kCos * v + 0.5f * n};
}

__global__ void rotate(int n, cudaTextureObject_t image, float* out) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  float2 at = source_of(x, y, n);
  out[y * n + x] = tex2D<float>(image, at.x, at.y);
}

static float filtered(int n, const float* image, float2 at) {
  const float left = std::floor(at.x - 0.5f), top = std::floor(at.y - 0.5f);
  const float across = at.x - 0.5f - left, down = at.y - 0.5f - top;
  const auto row = [&](int y) {
    const float* texels = &image[std::clamp(y, 0, n - 1) * n];
    const float a = texels[std::clamp(int(left), 0, n - 1)];
    return a + across * (texels[std::clamp(int(left) + 1, 0, n - 1)] - a);
  };
  const float upper = row(top);
  return upper + down * (row(top + 1) - upper);
}

int main(int argc, char** argv) {
  Bench bench("texture_rotate", argc, argv), host("texture_rotate_host", argc, argv);
  const int n = bench.size(1024, 128, 2);
  const auto in = bench.random<float>(size_t(n) * n, 0, 1);
  Buffer<float> d_in(in), d_out(in.size());

  cudaResourceDesc resource = {cudaResourceTypePitch2D};
  resource.res.pitch2D = {(float*)d_in, cudaCreateChannelDesc<float>(), size_t(n), size_t(n),
                          n * sizeof(float)};
  cudaTextureDesc sampling = {{cudaAddressModeClamp, cudaAddressModeClamp}, cudaFilterModeLinear};
  cudaTextureObject_t image;
  device::check(cudaCreateTextureObject(&image, &resource, &sampling, nullptr));
  bench.time([&] { LAUNCH(rotate, dim3(n / 16, n / 16), dim3(16, 16), n, image, d_out); });

  std::vector<float> want(in.size());
  host.time([&] {
    in_parallel(n, [&, n](int, size_t begin, size_t end) {
      for (size_t y = begin; y < end; y++) {
        for (int x = 0; x < n; x++) want[y * n + x] = filtered(n, in.data(), source_of(x, y, n));
      }
    });
  });
  bench.expect_close(d_out.read(), want, 0, 0.01);  // the card's weights have 8 bits
  host.report();
  return bench.report();
}
