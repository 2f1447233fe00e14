// The covariance matrix of a table of samples: column means, centring, then a thread for each pair
// of columns in the upper triangle, which walks down both and writes the mirrored entry too.
#include "harness.h"

__global__ void column_means(int rows, int cols, GLOBAL const double* data, GLOBAL double* mean) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  if (j >= cols) return;
  mean[j] = 0.0;
  for (int i = 0; i < rows; i++) mean[j] += data[i * cols + j];
  mean[j] /= rows;
}

__global__ void centre(int rows, int cols, GLOBAL double* data, GLOBAL const double* mean) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  int i = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < rows && j < cols) data[i * cols + j] -= mean[j];
}

__global__ void covariance(int rows, int cols, GLOBAL const double* data, GLOBAL double* cov) {
  int a = blockIdx.x * blockDim.x + threadIdx.x;
  int b = blockIdx.y * blockDim.y + threadIdx.y;
  if (a > b || b >= cols) return;
  double sum = 0.0;
  for (int i = 0; i < rows; i++) sum += data[i * cols + a] * data[i * cols + b];
  cov[a * cols + b] = cov[b * cols + a] = sum / (rows - 1);
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("covariance", argc, argv);
  const int rows = bench.size(500, 1, 3), cols = bench.size(300, 1, 3);
  const auto data = bench.random<double>(rows * cols, 0, 10);
  Buffer<double> d_data(data), d_mean(cols), d_cov(cols * cols);

  const dim3 block(32, 8), table(ceil_div(cols, 32), ceil_div(rows, 8));
  const dim3 pairs(ceil_div(cols, 32), ceil_div(cols, 8));
  const auto run = [&] {
    LAUNCH(column_means, ceil_div(cols, 256), 256, rows, cols, d_data, d_mean);
    LAUNCH(centre, table, block, rows, cols, d_data, d_mean);
    LAUNCH(covariance, pairs, block, rows, cols, d_data, d_cov);
  };
  bench.time([&] { d_data.write(data); }, run);

  std::vector<double> mean(cols), want(cols * cols);
  for (int i = 0; i < rows * cols; i++) mean[i % cols] += data[i] / rows;
  for (int i = 0; i < rows; i++) {
    for (int a = 0; a < cols; a++) {
      const double factor = (data[i * cols + a] - mean[a]) / (rows - 1);
      for (int b = 0; b < cols; b++) want[a * cols + b] += factor * (data[i * cols + b] - mean[b]);
    }
  }
  bench.expect_close(d_cov.read(), want, 1e-10, 1e-10);
  return bench.report();
}
#endif
