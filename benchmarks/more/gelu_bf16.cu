// Bias and GELU on activations stored as bfloat16: a grid-stride loop over size_t, the channel by
// modulo, tanhf, and rounding to 16 bits by hand.
#include "harness.h"

__device__ float widen(uint16_t half_word) { return __uint_as_float((uint32_t)half_word << 16); }

__device__ uint16_t narrow(float value) {
  uint32_t bits = __float_as_uint(value);
  return (uint16_t)((bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
}

__global__ void bias_gelu(int tokens, int channels, GLOBAL const uint16_t* in,
                          GLOBAL const float* bias, GLOBAL uint16_t* out) {
  size_t count = (size_t)tokens * channels, stride = (size_t)gridDim.x * blockDim.x;
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += stride) {
    float x = widen(in[i]) + bias[i % channels];
    out[i] = narrow(0.5f * x * (1.0f + tanhf(0.7978845608f * (x + 0.044715f * x * x * x))));
  }
}

#ifndef __OPENCL_VERSION__
#include <cstring>

int main(int argc, char** argv) {
  Bench bench("gelu_bf16", argc, argv);
  const int tokens = bench.size(600), channels = 3072, count = tokens * channels;
  std::vector<uint16_t> in;
  for (float value : bench.random<float>(count, -4, 4)) {
    uint32_t bits;
    std::memcpy(&bits, &value, sizeof bits);
    in.push_back(bits >> 16);
  }
  const auto bias = bench.random<float>(channels, -0.5, 0.5);
  Buffer<uint16_t> d_in(in), d_out(count);
  Buffer<float> d_bias(bias);

  bench.time([&] { LAUNCH(bias_gelu, 528, 256, tokens, channels, d_in, d_bias, d_out); });

  const auto floats = [](const std::vector<uint16_t>& packed) {
    std::vector<float> values(packed.size());
    for (size_t i = 0; i < packed.size(); i++) {
      const uint32_t bits = uint32_t(packed[i]) << 16;
      std::memcpy(&values[i], &bits, sizeof bits);
    }
    return values;
  };
  auto want = floats(in);
  for (int i = 0; i < count; i++) {
    const double x = want[i] + bias[i % channels];
    want[i] = x / (1 + std::exp(-2 * 0.7978845608 * (x + 0.044715 * x * x * x)));
  }
  bench.expect_close(floats(d_out.read()), want, 0x1p-8, 2e-6);
  return bench.report();
}
#endif
