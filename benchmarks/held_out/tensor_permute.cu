// A strided copy as tensor libraries write it, here to split and swap attention heads: the shape
// comes in a struct by value, and a loop over the dimensions turns an index into an offset.
#include "harness.h"

#define MAX_RANK 6

typedef struct {
  int rank;
  int sizes[MAX_RANK], strides[MAX_RANK];
} View;

__global__ void make_contiguous(int n, View view, GLOBAL const uint16_t* in, GLOBAL uint16_t* out) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    int rest = i;
    size_t offset = 0;
    for (int d = view.rank - 1; d >= 0; d--) {
      offset += (size_t)(rest % view.sizes[d]) * view.strides[d];
      rest /= view.sizes[d];
    }
    out[i] = in[offset];
  }
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("tensor_permute", argc, argv);
  const int batch = 3, tokens = bench.size(300), heads = 12, head = 80, channels = heads * head;
  const int n = batch * tokens * channels;
  const auto in = bench.random<uint16_t>(n, 0, 65535);
  const View view = {4, {batch, heads, head, tokens}, {tokens * channels, head, 1, channels}};
  Buffer<uint16_t> d_in(in), d_out(n);

  const int blocks = std::min(ceil_div(n, 256), 1024);
  bench.time([&] { LAUNCH(make_contiguous, blocks, 256, n, view, d_in, d_out); });

  std::vector<uint16_t> want;
  for (int b = 0; b < batch; b++) {
    for (int c = 0; c < channels; c++) {
      for (int t = 0; t < tokens; t++) want.push_back(in[(b * tokens + t) * channels + c]);
    }
  }
  bench.expect_equal(d_out.read(), want);
  return bench.report();
}
#endif
