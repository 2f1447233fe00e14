// The pointwise half of an LSTM step: four gates from two products and a bias, then the new state.
#include "harness.h"

__host__ __device__ float sigmoid(float x) { return 1.0f / (1.0f + expf(-x)); }

__global__ void lstm(int batch, int hidden, GLOBAL const float* wx, GLOBAL const float* uh,
                     GLOBAL const float* bias, GLOBAL const float* c, GLOBAL float* c_next,
                     GLOBAL float* h_next) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= batch * hidden) return;
  int unit = i % hidden, base = i / hidden * 4 * hidden + unit;
  float g[4];
  for (int k = 0; k < 4; k++) {
    g[k] = wx[base + k * hidden] + uh[base + k * hidden] + bias[k * hidden + unit];
  }
  float state = sigmoid(g[1]) * c[i] + sigmoid(g[0]) * tanhf(g[2]);
  c_next[i] = state;
  h_next[i] = sigmoid(g[3]) * tanhf(state);
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("lstm_cell", argc, argv);
  const int batch = bench.size(800), H = 512, n = batch * H;
  const auto wx = bench.random<float>(4 * n, -2, 2), uh = bench.random<float>(4 * n, -2, 2);
  const auto bias = bench.random<float>(4 * H, -1, 1), c = bench.random<float>(n, -1, 1);
  Buffer<float> d_wx(wx), d_uh(uh), d_bias(bias), d_c(c), d_next(n), d_h(n);

  bench.time(
      [&] { LAUNCH(lstm, ceil_div(n, 256), 256, batch, H, d_wx, d_uh, d_bias, d_c, d_next, d_h); });

  std::vector<float> next(n), h(n);
  for (int i = 0; i < n; i++) {
    const auto gate = [&](int k) {
      const int at = (i / H * 4 + k) * H + i % H;
      return wx[at] + uh[at] + bias[at % (4 * H)];
    };
    next[i] = sigmoid(gate(1)) * c[i] + sigmoid(gate(0)) * std::tanh(gate(2));
    h[i] = sigmoid(gate(3)) * std::tanh(next[i]);
  }
  bench.expect_close(d_next.read(), next, 1e-5, 1e-5);
  bench.expect_close(d_h.read(), h, 1e-5, 1e-5);
  return bench.report();
}
#endif
