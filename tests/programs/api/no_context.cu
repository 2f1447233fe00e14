// flags: -arch=sm_90 -lcuda
// Which driver calls need a current context, when what they are given belongs to a live one.
#include <cuda.h>

#include <cstdio>

#define SHOW(call) printf("  %s: %d\n", #call, (int)(call))

const char ptx[] = ".version 8.0\n.target sm_75\n.address_size 64\n.global .u32 g;\n.entry k() { ret; }";

void probe(CUcontext owner) {
  CUdeviceptr plain, managed, kept, pooled, address;
  void *pinned, *kept_pinned;
  static char registered[1 << 16];
  CUstream stream;
  CUevent event;
  CUmodule module;
  CUfunction kernel;
  CUarray array;
  CUDA_ARRAY_DESCRIPTOR shape = {4, 4, CU_AD_FORMAT_FLOAT, 1};
  cuCtxPushCurrent(owner);
  cuMemAlloc(&plain, 64), cuMemAlloc(&kept, 64), cuMemAllocManaged(&managed, 64, 1);
  cuMemAllocHost(&pinned, 64), cuMemAllocHost(&kept_pinned, 64);
  cuMemHostRegister(registered, sizeof registered, 0);
  cuStreamCreate(&stream, 0), cuEventCreate(&event, 0), cuArrayCreate(&array, &shape);
  cuMemAllocAsync(&pooled, 64, stream);
  cuModuleLoadData(&module, ptx), cuModuleGetFunction(&kernel, module, "k");
  cuCtxPopCurrent(nullptr);

  int number;
  unsigned flags;
  unsigned long long id;
  size_t size, total;
  CUcontext context;
  SHOW(cuCtxGetDevice(&number));
  SHOW(cuCtxGetFlags(&flags));
  SHOW(cuCtxGetId(nullptr, &id));
  SHOW(cuCtxGetApiVersion(nullptr, &flags));
  SHOW(cuCtxGetLimit(&size, CU_LIMIT_STACK_SIZE));
  SHOW(cuCtxSynchronize());
  SHOW(cuMemGetInfo(&size, &total));
  SHOW(cuMemAlloc(&address, 64));
  SHOW(cuMemGetAddressRange(&address, &size, kept));
  SHOW(cuPointerGetAttribute(&context, CU_POINTER_ATTRIBUTE_CONTEXT, kept));
  SHOW(cuMemHostGetFlags(&flags, kept_pinned));
  SHOW(cuMemHostGetDevicePointer(&address, kept_pinned, 0));
  SHOW(cuMemAdvise(managed, 64, CU_MEM_ADVISE_SET_READ_MOSTLY, {CU_MEM_LOCATION_TYPE_DEVICE, 0}));
  SHOW(cuMemsetD8(kept, 0, 64));
  SHOW(cuMemcpyDtoH(kept_pinned, kept, 64));
  SHOW(cuMemsetD8Async(kept, 0, 64, stream));
  SHOW(cuMemcpyDtoHAsync(kept_pinned, kept, 64, stream));
  SHOW(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr));
  SHOW(cuEventRecord(event, stream));
  SHOW(cuStreamWaitEvent(stream, event, 0));
  SHOW(cuStreamSynchronize(stream));
  SHOW(cuStreamQuery(stream));
  SHOW(cuStreamGetFlags(stream, &flags));
  SHOW(cuStreamGetCtx(stream, &context));
  SHOW(cuEventSynchronize(event));
  SHOW(cuFuncGetAttribute(&number, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel));
  SHOW(cuModuleGetFunction(&kernel, module, "k"));
  SHOW(cuModuleGetGlobal(&address, &size, module, "g"));
  SHOW(cuArrayGetDescriptor(&shape, array));
  SHOW(cuMemFree(0));
  SHOW(cuMemFree(plain));
  SHOW(cuMemFree(managed));
  SHOW(cuMemFreeAsync(pooled, stream));
  SHOW(cuMemFreeHost(nullptr));
  SHOW(cuMemFreeHost(pinned));
  SHOW(cuMemHostUnregister(registered));
  SHOW(cuArrayDestroy(array));
  SHOW(cuEventDestroy(event));
  SHOW(cuStreamDestroy(stream));
  SHOW(cuModuleUnload(module));
  cuCtxPushCurrent(owner), cuMemHostUnregister(registered), cuCtxPopCurrent(nullptr);
}

int main() {
  CUcontext owner, primary;
  cuInit(0);
  cuCtxCreate(&owner, nullptr, 0, 0);
  cuCtxPopCurrent(nullptr);
  puts("no context is current");
  probe(owner);

  cuDevicePrimaryCtxRetain(&primary, 0);
  cuCtxSetCurrent(primary);
  cuDevicePrimaryCtxRelease(0);
  puts("the current context is the primary one, released");
  probe(owner);
}
