__global__ void add_up(int *p, int count) {
  __shared__ int sums[4];
  if (threadIdx.x < 2) sums[threadIdx.x] = 1;
  __syncthreads();
  int total = 0;
  for (int i = 0; i < 4; i++) total += i < count ? sums[i] : 0;  // expect: uninitialised
  p[threadIdx.x] = total;
}

int main() {
  int *p;
  cudaMalloc(&p, 128);
  add_up<<<1, 32>>>(p, 3);
  cudaFree(p);
}
