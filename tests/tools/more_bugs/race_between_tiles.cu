__global__ void swap_halves(int *p) {
  __shared__ int tile[32];
  tile[threadIdx.x] = threadIdx.x;  // expect: race
  __syncwarp(threadIdx.x & 16 ? 0xffff0000 : 0xffff);
  p[threadIdx.x] = tile[threadIdx.x ^ 16];  // expect: race
}

int main() {
  int *p;
  cudaMalloc(&p, 128);
  swap_halves<<<1, 32>>>(p);
  cudaFree(p);
}
