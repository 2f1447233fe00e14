// flags: -arch=sm_90 -lcuda
// The calls that take a list of operations, and the device's properties in their oldest form.
#include <cuda.h>

#include <cstdio>

#define SHOW(call) printf("%s: %d\n", #call, (int)(call))

int main() {
  cudaStream_t stream;
  cudaStreamCreate(&stream);

  unsigned long long *words, seen[2];
  cudaMalloc(&words, sizeof seen);
  cudaMemset(words, 0, sizeof seen);
  CUstreamBatchMemOpParams steps[3] = {};
  steps[0].writeValue.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32;
  steps[0].writeValue.address = (CUdeviceptr)words;
  steps[0].writeValue.value = 7;
  steps[1] = steps[0];
  steps[1].waitValue.operation = CU_STREAM_MEM_OP_WAIT_VALUE_32;
  steps[2].writeValue.operation = CU_STREAM_MEM_OP_WRITE_VALUE_64;
  steps[2].writeValue.address = (CUdeviceptr)(words + 1);
  steps[2].writeValue.value64 = 0x123456789;
  SHOW(cuStreamBatchMemOp(stream, 3, steps, 0));
  cudaMemcpy(seen, words, sizeof seen, cudaMemcpyDeviceToHost);
  printf("%llx %llx\n", seen[0], seen[1]);

  void* managed[3];
  size_t sizes[3] = {1 << 16, 1 << 16, 1 << 16}, firsts[2] = {0, 2};
  for (void*& each : managed) cudaMallocManaged(&each, sizes[0]);
  cudaMemLocation places[2] = {{cudaMemLocationTypeDevice, 0}, {cudaMemLocationTypeHost, 0}};
  SHOW(cudaMemPrefetchBatchAsync(managed, sizes, 3, places, firsts, 2, 0, stream));
  cudaStreamSynchronize(stream);
  for (void* each : managed) {
    int place = 9;
    cudaMemRangeGetAttribute(&place, 4, cudaMemRangeAttributeLastPrefetchLocation, each, sizes[0]);
    printf("prefetched to %d\n", place);
  }
  SHOW(cudaMemPrefetchBatchAsync(managed, sizes, 3, places, firsts + 1, 1, 0, stream));
  SHOW(cudaMemDiscardBatchAsync(managed, sizes, 3, 0, stream));
  SHOW(cudaMemDiscardBatchAsync(managed, sizes, 3, 1, stream));

  int *from, *to;
  cudaMallocHost(&from, 16 * sizeof(int));
  cudaMallocHost(&to, 16 * sizeof(int));
  for (int i = 0; i < 16; i++) from[i] = i, to[i] = -1;
  cudaArray_t array;
  cudaChannelFormatDesc texel = cudaCreateChannelDesc<int>();
  cudaMallocArray(&array, &texel, 4, 4);
  cudaMemcpy3DBatchOp in = {}, out = {};
  in.src.type = out.dst.type = cudaMemcpyOperandTypePointer;
  in.dst.type = out.src.type = cudaMemcpyOperandTypeArray;
  in.srcAccessOrder = out.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  in.dst.op.array.array = out.src.op.array.array = array;
  in.src.op.ptr.ptr = from;
  in.extent = {4, 4, 1};
  out.src.op.array.offset = {1, 2, 0};
  out.dst.op.ptr.ptr = to;
  out.dst.op.ptr.rowLength = 3;
  out.extent = {2, 2, 1};
  SHOW(cudaMemcpy3DBatchAsync(1, &in, 0, stream));
  SHOW(cudaMemcpy3DBatchAsync(1, &out, 0, stream));
  cudaStreamSynchronize(stream);
  for (int i = 0; i < 6; i++) printf("%d\n", to[i]);

  CUdevprop old;
  SHOW(cuDeviceGetProperties(&old, 0));
  printf("%d %d %d %d %d %d\n", old.maxThreadsPerBlock, old.maxThreadsDim[2], old.maxGridSize[1],
         old.sharedMemPerBlock, old.SIMDWidth, old.textureAlign);

  cudaMemPool_t pool;
  cudaMemPoolProps wanted = {cudaMemAllocationTypePinned, cudaMemHandleTypePosixFileDescriptor,
                             places[0]};
  int file;
  void* memory;
  cudaMemPoolPtrExportData exported;
  SHOW(cudaMemPoolCreate(&pool, &wanted));
  SHOW(cudaMemPoolExportToShareableHandle(&file, pool, wanted.handleTypes, 0));
  SHOW(cudaMallocFromPoolAsync(&memory, 64, pool, stream));
  SHOW(cudaMemPoolExportPointer(&exported, memory));
  SHOW(cudaMemPoolExportPointer(&exported, words));
  SHOW(cudaFreeAsync(memory, stream));
}
