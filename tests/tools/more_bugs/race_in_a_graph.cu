__global__ void fill(int *p) {
  p[threadIdx.x] = 1;  // expect: race
}

__global__ void copy(int *to, int *from) {
  to[threadIdx.x] = from[threadIdx.x];  // expect: race
}

int main() {
  int *p;
  cudaStream_t first, second;
  cudaEvent_t fork, join;
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  cudaMalloc(&p, 256), cudaMemset(p, 0, 256);
  cudaStreamCreate(&first), cudaStreamCreate(&second), cudaEventCreate(&fork), cudaEventCreate(&join);
  cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
  cudaEventRecord(fork, first), cudaStreamWaitEvent(second, fork);
  fill<<<1, 32, 0, first>>>(p);
  copy<<<1, 32, 0, second>>>(p + 32, p);
  cudaEventRecord(join, second), cudaStreamWaitEvent(first, join);
  cudaStreamEndCapture(first, &graph), cudaGraphInstantiate(&ready, graph, 0);
  cudaGraphLaunch(ready, first);
  cudaFree(p);
}
