// A quantised 3 x 3 convolution layer with stride 2, channels last: 8-bit products summed in 32
// bits, then a shift and a saturating ReLU. Blocks are 16 filters x 7 x 2 pixels.
#include "harness.h"

__global__ void conv_layer(int side, int channels, int filters, int shift, GLOBAL const int8_t* in,
                           GLOBAL const int8_t* weights, GLOBAL const int* bias,
                           GLOBAL int8_t* out) {
  int f = blockIdx.x * blockDim.x + threadIdx.x;
  int x = blockIdx.y * blockDim.y + threadIdx.y;
  int y = blockIdx.z * blockDim.z + threadIdx.z;
  int out_side = side / 2;
  if (f >= filters || x >= out_side || y >= out_side) return;
  int sum = bias[f];
  for (int ky = 0; ky < 3; ky++) {
    for (int kx = 0; kx < 3; kx++) {
      int u = 2 * x + kx - 1, v = 2 * y + ky - 1;
      if (u < 0 || u >= side || v < 0 || v >= side) continue;
      for (int c = 0; c < channels; c++) {
        sum += in[(v * side + u) * channels + c] * weights[((f * 3 + ky) * 3 + kx) * channels + c];
      }
    }
  }
  out[(y * out_side + x) * filters + f] = (int8_t)min(max(sum >> shift, 0), 127);
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("int8_conv", argc, argv);
  const int side = bench.size(80, 2, 2), out_side = side / 2;
  const int channels = 24, filters = 48, shift = 10;
  const auto in = bench.random<int8_t>(side * side * channels, -128, 128);
  const auto weights = bench.random<int8_t>(filters * 9 * channels, -128, 128);
  const auto bias = bench.random<int>(filters, -20'000, 20'000);
  std::vector<int8_t> want(out_side * out_side * filters);
  Buffer<int8_t> d_in(in), d_weights(weights), d_out(want.size());
  Buffer<int> d_bias(bias);

  const dim3 grid(ceil_div(filters, 16), ceil_div(out_side, 7), ceil_div(out_side, 2));
  const dim3 block(16, 7, 2);
  bench.time([&] {
    LAUNCH(conv_layer, grid, block, side, channels, filters, shift, d_in, d_weights, d_bias, d_out);
  });

  for (size_t i = 0; i < want.size(); i++) {
    const int f = i % filters, x = i / filters % out_side, y = i / filters / out_side;
    int sum = bias[f];
    for (int tap = 0; tap < 9; tap++) {
      const int u = 2 * x + tap % 3 - 1, v = 2 * y + tap / 3 - 1;
      for (int c = 0; u >= 0 && v >= 0 && c < channels; c++) {
        sum += in[(v * side + u) * channels + c] * weights[(f * 9 + tap) * channels + c];
      }
    }
    want[i] = std::clamp(sum >> shift, 0, 127);
  }
  bench.expect_equal(d_out.read(), want);
  return bench.report();
}
#endif
