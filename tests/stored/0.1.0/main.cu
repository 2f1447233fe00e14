// Built alone, as main.o. It calls into the archive, and loads the machine code that it is given.
#include <cuda.h>

#include <cstdio>

int linked_sum(int seed);

__constant__ int weights[4] = {1, 10, 100, 1000};
__managed__ int total;

__global__ void weigh(const int* values) {
  __shared__ int terms[4];
  terms[threadIdx.x] = values[threadIdx.x] * weights[threadIdx.x];
  __syncthreads();
  atomicAdd(&total, terms[3 - threadIdx.x]);
  if (threadIdx.x == 0) printf("device %d\n", terms[3]);
}

int main(int count, char** paths) {
  int values[4] = {1, 2, 3, 4}, *memory;
  cudaMalloc(&memory, sizeof values);
  cudaMemcpy(memory, values, sizeof values, cudaMemcpyHostToDevice);
  weigh<<<1, 4>>>(memory);
  cudaDeviceSynchronize();
  printf("total %d\nlinked %d\n", total, linked_sum(5));
  for (int i = 1; i < count; i++) {
    CUmodule module;
    CUfunction kernel;
    void* arguments[] = {&memory};
    if (cuModuleLoad(&module, paths[i]) || cuModuleGetFunction(&kernel, module, "triple")) return 2;
    if (cuLaunchKernel(kernel, 1, 1, 1, 4, 1, 1, 0, 0, arguments, 0)) return 3;
    cudaMemcpy(values, memory, sizeof values, cudaMemcpyDeviceToHost);
    printf("tripled %d\n", values[3]);
  }
  return cudaGetLastError();
}
