__managed__ int result;

__global__ void fill() {
  result = 1;  // expect: host-race
}

int main() {
  fill<<<1, 1>>>();
  volatile int first = result;  // expect: host-race
  cudaDeviceSynchronize();
}
