// A polynomial of each element by Horner's rule, in pairs of halves and then of bfloat16s.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "host.h"

constexpr int kDegree = 16;
constexpr float kCoefficient = 0.25f;

template <class Pair>
__global__ void horner(int pairs, const Pair* in, Pair* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= pairs) return;
  const Pair x = in[i], coefficient(kCoefficient, kCoefficient);
  Pair sum = coefficient;
  for (int step = 0; step < kDegree; step++) sum = __hfma2(sum, x, coefficient);
  out[i] = sum;
}

template <class Number, class Pair>
void run(Bench& bench, const std::vector<float>& in, const std::vector<float>& want, double error) {
  Buffer<Number> d_in(std::vector<Number>(in.begin(), in.end())), d_out(in.size());
  const int pairs = in.size() / 2;
  const Pair* from = (Pair*)(Number*)d_in;
  Pair* to = (Pair*)(Number*)d_out;
  bench.time([&] { horner<<<ceil_div(pairs, 256), 256>>>(pairs, from, to); });
  const auto got = d_out.read();
  bench.expect_close(std::vector<float>(got.begin(), got.end()), want, error, 0);
}

int main(int argc, char** argv) {
  Bench bench("half_polynomial", argc, argv), host("half_polynomial_host", argc, argv);
  Bench brain("half_polynomial_bfloat16", argc, argv);
  const auto in = bench.random<float>(bench.size(2'000'000, 2), -0.5, 0.5);

  std::vector<float> want(in.size());
  host.time([&] {  // in float, with no rounding between steps
    in_parallel(in.size(), [from = in.data(), to = want.data()](int, size_t begin, size_t end) {
      for (size_t i = begin; i < end; i++) {
        float sum = kCoefficient;
        for (int step = 0; step < kDegree; step++) sum = std::fma(sum, from[i], kCoefficient);
        to[i] = sum;
      }
    });
  });
  run<half, half2>(bench, in, want, 0.004);
  run<nv_bfloat16, nv_bfloat162>(brain, in, want, 0.03);
  host.report();
  brain.report();
  return bench.report();
}
