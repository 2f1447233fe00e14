// Ways of ordering threads, streams and the host that must give no finding.
#include <cooperative_groups.h>

#include <cstdio>
namespace cg = cooperative_groups;

__global__ void locked(int *lock, int *total) {
  while (atomicCAS(lock, 0, 1)) {}
  __threadfence();
  *total += 1;
  __threadfence();
  atomicExch(lock, 0);
}

__global__ void last_block_sums(int *parts, int *done, int *total) {
  __shared__ bool is_last;
  parts[blockIdx.x * blockDim.x + threadIdx.x] = 1;
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    is_last = atomicAdd(done, 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (is_last)
    for (int block = 0; block < gridDim.x; block++)
      atomicAdd(total, parts[block * blockDim.x + threadIdx.x]);
}

__global__ void whole_grid(int *p) {
  cg::grid_group grid = cg::this_grid();
  p[grid.thread_rank()] = 2;
  grid.sync();
  p[grid.size() + grid.thread_rank()] = p[grid.size() - 1 - grid.thread_rank()];
}

__global__ void half_warps(int *p, int n) {
  __shared__ int tile[64];
  if (threadIdx.x >= n) return;
  tile[threadIdx.x] = threadIdx.x;
  __syncwarp(threadIdx.x & 16 ? 0xffff0000 : 0xffff);
  int other = tile[threadIdx.x ^ 1];
  __syncthreads();
  p[threadIdx.x] = other;
}

__global__ void bytes_and_flags(char *bytes, int *flag) {
  bytes[blockIdx.x * blockDim.x + threadIdx.x] = threadIdx.x;
  *flag = 1;
  ((int4 *)flag)[100] = {1, 2, 3, 4};
}

__global__ void largest(int *p) {
  int old = *p, assumed;
  do {
    assumed = old;
    old = atomicCAS(p, assumed, max(assumed, (int)threadIdx.x));
  } while (old != assumed);
}

__global__ void bump(int *p) { p[threadIdx.x] += 1; }

__global__ void signal(int *data, volatile int *flag) {
  *data = 7;
  __threadfence_system();
  *flag = 1;
}

int main(int count, char **) {
  int *p, *shared, totals[4];
  cudaMalloc(&p, 1 << 16);
  cudaMemset(p, 0, 16);
  locked<<<6, 40>>>(p, p + 1);
  last_block_sums<<<50, 64>>>(p + 4, p + 2, p + 3);
  cudaMemcpy(totals, p, sizeof totals, cudaMemcpyDeviceToHost);
  void *arguments[] = {&p};
  cudaLaunchCooperativeKernel((void *)whole_grid, 8, 64, arguments);
  half_warps<<<1, 64>>>(p, 48);
  bytes_and_flags<<<9, 33>>>((char *)(p + 1), p);
  largest<<<3, 64>>>(p);

  cudaStream_t a, b;
  cudaEvent_t event;
  cudaStreamCreate(&a);
  cudaStreamCreateWithFlags(&b, cudaStreamNonBlocking);
  cudaEventCreate(&event);
  bump<<<1, 32, 0, a>>>(p);
  cudaEventRecord(event, a);
  cudaStreamWaitEvent(b, event);
  bump<<<1, 32, 0, b>>>(p);
  while (cudaStreamQuery(b) == cudaErrorNotReady) {}
  bump<<<1, 32>>>(p);

  cudaGraph_t graph;  // a diamond, wider than the streams that its branches get
  cudaGraphExec_t ready;
  cudaGraphNode_t top, bottom, sides[12];
  cudaGraphCreate(&graph, 0);
  auto add = [&](cudaGraphNode_t *node, cudaGraphNode_t *after, int count, int *at, int threads) {
    void *words[] = {&at};
    cudaKernelNodeParams launch = {(void *)bump, 1, threads, 0, words};
    cudaGraphAddKernelNode(node, graph, after, count, &launch);
  };
  cudaMemset(p, 0, 4 * 384);
  add(&top, 0, 0, p, 384);
  for (int i = 0; i < 12; i++) add(sides + i, &top, 1, p + 32 * i, 32);
  add(&bottom, sides, 12, p, 384);
  cudaGraphInstantiate(&ready, graph, 0);
  for (int i = 0; i < 20; i++) cudaGraphLaunch(ready, i % 2 ? a : 0);
  cudaMemcpy(totals, p + 383, 4, cudaMemcpyDeviceToHost);
  if (totals[0] != 60) return 1;

  cudaMallocManaged(&shared, 3 * 4096);
  shared[0] = shared[1024] = 0;
  bump<<<1, 1, 0, a>>>(shared);
  shared[2048] = 5;  // which no kernel touches
  cudaStreamSynchronize(a);
  int bumped = shared[0];
  if (count > 1) {
    cudaLaunchHostFunc(a, [](void *word) { *(int *)word = 6; }, shared);
    bump<<<1, 1, 0, a>>>(shared);
    cudaStreamSynchronize(a);
  } else {
    signal<<<1, 1>>>(shared, shared + 1024);
    while (!((volatile int *)shared)[1024]) {}
  }
  printf("%d %d %d %d\n", totals[1], totals[3], bumped, shared[0]);

  if (cudaMemcpy(p, totals, 1 << 20, cudaMemcpyDeviceToDevice) == cudaSuccess) return 1;
  bump<<<1, 2048>>>(p);
  if (cudaGetLastError() == cudaSuccess) return 1;
  cudaFree(shared);
  cudaFree(p);
}
