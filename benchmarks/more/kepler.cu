// Where bodies are on their elliptic orbits: Newton's method on Kepler's equation until it
// converges, with sine, cosine and arctangent in double precision.
#include "harness.h"

#define PI 3.14159265358979323846

typedef struct {
  double axis, eccentricity, mean_anomaly;
} Orbit;

__global__ void locate(int n, GLOBAL const Orbit* orbits, GLOBAL double* radius,
                       GLOBAL double* angle) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  double e = orbits[i].eccentricity, mean = orbits[i].mean_anomaly;
  double anomaly = e < 0.8 ? mean : PI;
  for (int iteration = 0; iteration < 50; iteration++) {
    double change = (anomaly - e * sin(anomaly) - mean) / (1.0 - e * cos(anomaly));
    anomaly -= change;
    if (fabs(change) < 1e-12) break;
  }
  radius[i] = orbits[i].axis * (1.0 - e * cos(anomaly));
  angle[i] = 2.0 * atan2(sqrt(1.0 + e) * sin(anomaly / 2), sqrt(1.0 - e) * cos(anomaly / 2));
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("kepler", argc, argv);
  const int n = bench.size(100'000);
  // Start from the answer, since the other direction has a closed form.
  const auto angle = bench.random<double>(n, 0.01, 2 * PI - 0.01);
  std::vector<Orbit> orbits;
  std::vector<double> radius;
  for (double theta : angle) {
    const double axis = bench.random<double>(1, 1, 40)[0], e = bench.random<double>(1, 0, 0.95)[0];
    const double sine = std::sqrt(1 - e * e) * std::sin(theta), cosine = e + std::cos(theta);
    const double anomaly = PI + std::atan2(-sine, -cosine);
    orbits.push_back({axis, e, anomaly - e * std::sin(anomaly)});
    radius.push_back(axis * (1 - e * e) / (1 + e * std::cos(theta)));
  }
  Buffer<Orbit> d_orbits(orbits);
  Buffer<double> d_radius(n), d_angle(n);

  bench.time([&] { LAUNCH(locate, ceil_div(n, 128), 128, n, d_orbits, d_radius, d_angle); });

  bench.expect_close(d_radius.read(), radius, 1e-11, 0);
  bench.expect_close(d_angle.read(), angle, 0, 1e-11);
  return bench.report();
}
#endif
