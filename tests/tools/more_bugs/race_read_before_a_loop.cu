__global__ void scale(float *p, int count) {
  __shared__ float factor;
  if (threadIdx.x == 0) factor = count;  // expect: race
  float own = factor;  // expect: race
  for (int i = threadIdx.x; i < count; i += 64) if (p[i] >= 0) p[i] = own;
}

int main() {
  float *p;
  cudaMalloc(&p, 1024), cudaMemset(p, 0, 1024);
  scale<<<1, 64>>>(p, 256);
  cudaFree(p);
}
