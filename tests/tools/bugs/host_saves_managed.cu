__global__ void fill(int *p) {
  p[threadIdx.x] = 1;  // expect: host-race
}

int main() {
  int *p;
  cudaMallocManaged(&p, 1 << 16);
  FILE *file = tmpfile();
  fill<<<1, 32>>>(p);
  if (fwrite(p, 1 << 16, 1, file) != 1) abort();  // expect: host-race
  cudaDeviceSynchronize();
  cudaFree(p);
}
