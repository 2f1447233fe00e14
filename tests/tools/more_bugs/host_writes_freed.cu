int main() {
  int *p;
  cudaMallocManaged(&p, 128);
  cudaFree(p);
  *(volatile int *)p = 1;  // expect: use-after-free
}
