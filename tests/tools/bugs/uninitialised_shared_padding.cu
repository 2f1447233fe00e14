__global__ void columns(int *out, int width) {
  __shared__ int tile[32][33];
  tile[threadIdx.y][threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.y * 32 + threadIdx.x] = tile[0][threadIdx.x * width + threadIdx.y];  // expect: uninitialised
}

int main() {
  int *out;
  cudaMalloc(&out, 4096);
  columns<<<1, dim3(32, 32)>>>(out, 32);
  cudaFree(out);
}
