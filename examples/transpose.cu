// Transposes a matrix, with bank conflicts. Try `lanewise profile transpose.cu`.
__global__ void transpose(const float* in, float* out, int n) {
  __shared__ float tile[32][32];
  int x = threadIdx.x, y = threadIdx.y, left = blockIdx.x * 32, top = blockIdx.y * 32;
  tile[y][x] = in[(top + y) * n + left + x];
  __syncthreads();
  out[(left + y) * n + top + x] = tile[x][y];
}

int main() {
  const int n = 1024;
  float *in, *out;
  cudaMalloc(&in, n * n * sizeof(float));
  cudaMalloc(&out, n * n * sizeof(float));
  cudaMemset(in, 0, n * n * sizeof(float));
  transpose<<<dim3(n / 32, n / 32), dim3(32, 32)>>>(in, out, n);
  return cudaDeviceSynchronize();
}
