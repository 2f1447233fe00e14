extern "C" __global__ void triple(int* values) {
  if (values[threadIdx.x] > 0) values[threadIdx.x] *= 3;
}
