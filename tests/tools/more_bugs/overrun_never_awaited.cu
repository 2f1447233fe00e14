__device__ int values[1 << 20];

__global__ void fill(int extra) {
  values[blockIdx.x * 256 + threadIdx.x + extra] = 1;  // expect: out-of-bounds
}

int main() { fill<<<4096, 256>>>(1); }
