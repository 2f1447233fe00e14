// American puts on a binomial tree: a block for each option folds the tree back in shared memory,
// between two rows, with one node fewer at every step.
#include "harness.h"

#define STEPS 250

typedef struct {
  float spot, strike, years, rate, volatility;
} Option;

__global__ void price_puts(GLOBAL const Option* options, GLOBAL float* prices) {
  __shared__ float value[2][STEPS + 1];
  __shared__ float payoff[2 * STEPS + 1];
  Option o = options[blockIdx.x];
  float dt = o.years / STEPS, move = o.volatility * sqrtf(dt), growth = expf(o.rate * dt);
  float up = (growth - expf(-move)) / (expf(move) - expf(-move));
  for (int j = threadIdx.x; j <= 2 * STEPS; j += blockDim.x) {
    payoff[j] = fmaxf(o.strike - o.spot * expf(move * (j - STEPS)), 0.0f);
    if (j % 2 == 0) value[STEPS % 2][j / 2] = payoff[j];
  }
  __syncthreads();
  for (int t = STEPS - 1; t >= 0; t--) {
    int now = t % 2, later = 1 - now;
    for (int j = threadIdx.x; j <= t; j += blockDim.x) {
      float hold = (up * value[later][j + 1] + (1.0f - up) * value[later][j]) / growth;
      value[now][j] = fmaxf(hold, payoff[STEPS - t + 2 * j]);
    }
    __syncthreads();
  }
  if (threadIdx.x == 0) prices[blockIdx.x] = value[0][0];
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("binomial_options", argc, argv);
  const int n = bench.size(200);
  std::vector<Option> options(n);
  for (Option& o : options) {
    const auto r = bench.random<float>(4, 1, 2);
    o = {20 * r[0], 20 * r[1], r[2], 0.04f, 0.2f * r[3]};
  }
  Buffer<Option> d_options(options);
  Buffer<float> d_prices(n);

  bench.time([&] { LAUNCH(price_puts, n, 96, d_options, d_prices); });

  std::vector<double> want;
  for (const Option& o : options) {
    const double dt = double(o.years) / STEPS, rise = std::exp(o.volatility * std::sqrt(dt));
    const double growth = std::exp(o.rate * dt), up = (growth - 1 / rise) / (rise - 1 / rise);
    std::vector<double> value(STEPS + 2);
    for (int t = STEPS; t >= 0; t--) {
      double spot = o.spot * std::pow(rise, -t);
      for (int j = 0; j <= t; j++, spot *= rise * rise) {
        value[j] = std::max((up * value[j + 1] + (1 - up) * value[j]) / growth, o.strike - spot);
      }
    }
    want.push_back(value[0]);
  }
  bench.expect_close(d_prices.read(), want, 2e-4, 1e-3);
  return bench.report();
}
#endif
