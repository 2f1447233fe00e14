// A cascade of recursive filters on clips of 16-bit stereo sound: a thread for each channel of each
// clip, where every output depends on the one before.
#include "harness.h"

#define SECTIONS 4

typedef struct {
  float b0, b1, b2, a1, a2;
} Section;

CONSTANT_ARRAY(Section, sections, SECTIONS);

__global__ void equalise(int clips, int frames, int channels, GLOBAL const int16_t* in,
                         GLOBAL int16_t* out USES_CONSTANT(sections)) {
  int id = blockIdx.x * blockDim.x + threadIdx.x;
  int clip = id / channels, channel = id % channels;
  if (clip >= clips) return;
  float z1[SECTIONS] = {0.0f}, z2[SECTIONS] = {0.0f};
  for (int t = 0; t < frames; t++) {
    int i = (clip * frames + t) * channels + channel;
    float x = in[i];
    for (int s = 0; s < SECTIONS; s++) {
      float y = sections[s].b0 * x + z1[s];
      z1[s] = sections[s].b1 * x - sections[s].a1 * y + z2[s];
      z2[s] = sections[s].b2 * x - sections[s].a2 * y;
      x = y;
    }
    out[i] = (int16_t)fminf(fmaxf(x, -32768.0f), 32767.0f);
  }
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("biquad", argc, argv);
  const int clips = bench.size(500), frames = 2205, channels = 2, streams = clips * channels;
  const auto in = bench.random<int16_t>(size_t(streams) * frames, -20'000, 20'000);
  std::vector<Section> cascade(SECTIONS);
  for (Section& s : cascade) {
    const auto r = bench.random<float>(4, -0.3, 0.3);
    s = {0.9f, r[0], r[1], r[2], 0.3f + r[3]};
  }
  Buffer<int16_t> d_in(in), d_out(in.size());
  SET_CONSTANT(sections, cascade);

  bench.time(
      [&] { LAUNCH(equalise, ceil_div(streams, 64), 64, clips, frames, channels, d_in, d_out); });

  std::vector<float> want(in.begin(), in.end());
  for (int stream = 0; stream < streams; stream++) {
    for (const Section& s : cascade) {
      double x1 = 0, x2 = 0, y1 = 0, y2 = 0;
      for (int t = 0; t < frames; t++) {
        float& sample = want[(stream / channels * frames + t) * channels + stream % channels];
        const double y = s.b0 * sample + s.b1 * x1 + s.b2 * x2 - s.a1 * y1 - s.a2 * y2;
        x2 = x1, x1 = sample, y2 = y1, y1 = y;
        sample = y;
      }
    }
  }
  for (float& sample : want) sample = std::clamp(sample, -32768.0f, 32767.0f);
  bench.expect_close(d_out.read(), want, 0, 1.1);
  return bench.report();
}
#endif
