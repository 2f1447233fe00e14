// Reverses 256 numbers, with a barrier left out. Try `lanewise check reverse.cu`.
__global__ void reverse(int* p) {
  __shared__ int tile[256];
  tile[threadIdx.x] = p[threadIdx.x];
  p[threadIdx.x] = tile[255 - threadIdx.x];
}

int main() {
  int* p;
  cudaMalloc(&p, 256 * sizeof(int));
  cudaMemset(p, 0, 256 * sizeof(int));
  reverse<<<1, 256>>>(p);
  return cudaFree(p);
}
