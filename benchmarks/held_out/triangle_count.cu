// The triangles on each edge of a graph, by intersecting the sorted neighbour lists of its ends.
#include "harness.h"

__global__ void intersect(int edges, GLOBAL const int* from, GLOBAL const int* to,
                          GLOBAL const int* starts, GLOBAL int* counts) {
  int e = blockIdx.x * blockDim.x + threadIdx.x;
  if (e >= edges) return;
  int i = starts[from[e]], i_end = starts[from[e] + 1];
  int j = starts[to[e]], j_end = starts[to[e] + 1], count = 0;
  while (i < i_end && j < j_end) {
    int a = to[i], b = to[j];
    if (a == b) count++;
    if (a <= b) i++;
    if (a >= b) j++;
  }
  counts[e] = count;
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("triangle_count", argc, argv);
  const int n = bench.size(8000);
  std::vector<int> from, to, starts{0};
  for (int v = 0; v < n; v++) {
    int next = v;
    for (int gap : bench.random<int>(bench.random<int>(1, 2, 30)[0], 1, 8)) {
      if ((next += gap) < n) from.push_back(v), to.push_back(next);
    }
    starts.push_back(to.size());
  }
  const int edges = to.size();
  Buffer<int> d_from(from), d_to(to), d_starts(starts), d_out(edges);

  bench.time(
      [&] { LAUNCH(intersect, ceil_div(edges, 128), 128, edges, d_from, d_to, d_starts, d_out); });

  std::vector<int> want(edges);
  for (int e = 0; e < edges; e++) {
    const auto first = to.begin() + starts[from[e]], last = to.begin() + starts[from[e] + 1];
    for (int j = starts[to[e]]; j < starts[to[e] + 1]; j++) {
      want[e] += std::binary_search(first, last, to[j]);
    }
  }
  bench.expect_equal(d_out.read(), want);
  return bench.report();
}
#endif
