// Built with -dc, as the one member of libcaller.a.
extern __device__ int offset;
__device__ int square(int x);

__device__ int sum;
__global__ void add_squares(int seed) { atomicAdd(&sum, square(seed + threadIdx.x) + offset); }

int linked_sum(int seed) {
  add_squares<<<1, 3>>>(seed);
  cudaMemcpyFromSymbol(&seed, sum, sizeof seed);
  return seed;
}
