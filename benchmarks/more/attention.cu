// Causal self-attention with a running softmax: a thread for each query, which holds the query and
// its output in local arrays and visits the keys up to its own place.
#include "harness.h"

#define HEAD 32

__global__ void attend(int tokens, int heads, GLOBAL const float* qkv, GLOBAL float* out) {
  int t = blockIdx.x * blockDim.x + threadIdx.x, h = blockIdx.y, channels = heads * HEAD;
  if (t >= tokens) return;
  float query[HEAD], sum[HEAD];
  for (int d = 0; d < HEAD; d++) {
    query[d] = qkv[t * 3 * channels + h * HEAD + d];
    sum[d] = 0.0f;
  }
  float highest = -1e30f, total = 0.0f;
  for (int s = 0; s <= t; s++) {
    GLOBAL const float* key = qkv + s * 3 * channels + channels + h * HEAD;
    GLOBAL const float* value = key + channels;
    float score = 0.0f;
    for (int d = 0; d < HEAD; d++) score += query[d] * key[d];
    score /= sqrtf((float)HEAD);
    float next = fmaxf(highest, score);
    float shrink = expf(highest - next), weight = expf(score - next);
    for (int d = 0; d < HEAD; d++) sum[d] = sum[d] * shrink + weight * value[d];
    total = total * shrink + weight;
    highest = next;
  }
  for (int d = 0; d < HEAD; d++) out[t * channels + h * HEAD + d] = sum[d] / total;
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("attention", argc, argv);
  const int tokens = bench.size(320, 1, 2), heads = 12, channels = heads * HEAD;
  const auto qkv = bench.random<float>(tokens * 3 * channels, -2, 2);
  Buffer<float> d_qkv(qkv), d_out(tokens * channels);

  const dim3 grid(ceil_div(tokens, 64), heads);
  bench.time([&] { LAUNCH(attend, grid, 64, tokens, heads, d_qkv, d_out); });

  std::vector<double> want(tokens * channels);
  for (int t = 0; t < tokens; t++) {
    for (int c = 0; c < channels; c += HEAD) {
      double total = 0, *out = &want[t * channels + c];
      for (int s = 0; s <= t; s++) {
        const float *query = &qkv[t * 3 * channels + c], *key = &qkv[(s * 3 + 1) * channels + c];
        double score = 0;
        for (int d = 0; d < HEAD; d++) score += double(query[d]) * key[d];
        const double weight = std::exp(score / std::sqrt(double(HEAD)));
        for (int d = 0; d < HEAD; d++) out[d] += weight * key[channels + d];
        total += weight;
      }
      for (int d = 0; d < HEAD; d++) out[d] /= total;
    }
  }
  bench.expect_close(d_out.read(), want, 1e-4, 2e-5);
  return bench.report();
}
#endif
