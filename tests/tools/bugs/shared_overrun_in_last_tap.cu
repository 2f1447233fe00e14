__global__ void smooth(int *out) {
  __shared__ int tile[65];
  int t = threadIdx.x;
  for (int i = t; i < 65; i += 64) tile[i] = i;
  __syncthreads();
  int sum = tile[t];
  sum += tile[t + 1];
  out[t] = sum + tile[t + 2];  // expect: out-of-bounds
}

int main() {
  int *out;
  cudaMalloc(&out, 256);
  smooth<<<1, 64>>>(out);
  cudaFree(out);
}
