// Small triangles into a depth buffer: a thread for each walks its bounding box with edge
// functions, and keeps the nearest depth and its colour with an atomic minimum.
#include "harness.h"

typedef struct {
  int16_t x, y;
  uint16_t depth;
} Vertex;

typedef struct {
  Vertex a, b, c;
  uint8_t colour;
} Triangle;

__host__ __device__ int edge(Vertex from, Vertex to, int x, int y) {
  return (to.x - from.x) * (y - from.y) - (to.y - from.y) * (x - from.x);
}

__global__ void draw(int n, int width, int height, GLOBAL const Triangle* triangles,
                     GLOBAL unsigned* pixels) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  Triangle t = triangles[i];
  int area = edge(t.a, t.b, t.c.x, t.c.y);
  if (area <= 0) return;  // it faces away
  int ax = t.a.x, bx = t.b.x, cx = t.c.x, ay = t.a.y, by = t.b.y, cy = t.c.y;
  int left = max(min(ax, min(bx, cx)), 0), right = min(max(ax, max(bx, cx)), width - 1);
  int top = max(min(ay, min(by, cy)), 0), bottom = min(max(ay, max(by, cy)), height - 1);
  for (int y = top; y <= bottom; y++) {
    for (int x = left; x <= right; x++) {
      int u = edge(t.b, t.c, x, y), v = edge(t.c, t.a, x, y), w = edge(t.a, t.b, x, y);
      if (u < 0 || v < 0 || w < 0) continue;
      unsigned depth = (u * t.a.depth + v * t.b.depth + w * t.c.depth) / area;
      atomicMin(&pixels[y * width + x], depth << 8 | t.colour);
    }
  }
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("rasterise", argc, argv);
  const int n = bench.size(30'000), width = 800, height = 600, reach = 10;
  std::vector<Triangle> triangles(n);
  std::vector<unsigned> want(width * height, UINT32_MAX);
  for (Triangle& t : triangles) {
    const int cx = bench.random<int>(1, 0, width)[0], cy = bench.random<int>(1, 0, height)[0];
    for (Vertex* v : {&t.a, &t.b, &t.c}) {
      const auto r = bench.random<int>(2, -reach, reach);
      *v = {int16_t(cx + r[0]), int16_t(cy + r[1]), bench.random<uint16_t>(1, 0, 65536)[0]};
    }
    t.colour = bench.random<uint8_t>(1, 0, 256)[0];
    for (int y = std::max(cy - reach, 0); y < std::min(cy + reach + 1, height); y++) {
      for (int x = std::max(cx - reach, 0); x < std::min(cx + reach + 1, width); x++) {
        const int u = edge(t.b, t.c, x, y), v = edge(t.c, t.a, x, y), w = edge(t.a, t.b, x, y);
        if (std::min({u, v, w}) < 0 || u + v + w == 0) continue;
        const unsigned depth = (u * t.a.depth + v * t.b.depth + w * t.c.depth) / (u + v + w);
        want[y * width + x] = std::min(want[y * width + x], depth * 256 + t.colour);
      }
    }
  }
  Buffer<Triangle> d_triangles(triangles);
  Buffer<unsigned> d_pixels(want.size());

  bench.time([&] { d_pixels.fill(0xff); },
             [&] { LAUNCH(draw, ceil_div(n, 192), 192, n, width, height, d_triangles, d_pixels); });

  bench.expect_equal(d_pixels.read(), want);
  return bench.report();
}
#endif
