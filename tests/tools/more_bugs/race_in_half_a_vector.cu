__global__ void mark(int4 *p) {
  *p = {1, 2, 3, (int)blockIdx.x};  // expect: race
}

int main() {
  int4 *p;
  cudaMalloc(&p, 16);
  mark<<<2, 1>>>(p);
  cudaFree(p);
}
