// Corners of the passes for large launches that the host cannot mimic. Each counts its mistakes.
#include <cstdint>
#include <cstdio>
#include <cstdlib>

constexpr int BLOCKS = 4, THREADS = 128, PAGE = 4096;

__managed__ int mistakes;
__managed__ int ones[8 * BLOCKS * THREADS];
__managed__ uint64_t nans[BLOCKS * THREADS];

__device__ int flat() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ void expect(bool holds) {
  if (!holds) mistakes = 1;
}

// Lanes that skip a grid-stride loop still wait for their warp after it.
__global__ void vote_after_striding(int n) {
  int sum = 0;
  if (threadIdx.x & 1)
#pragma unroll 1
    for (int i = flat(); i < n; i += gridDim.x * blockDim.x) sum += ones[i];
  expect(__ballot_sync(~0u, sum == 8) == 0xaaaaaaaa);
}

#define AFTER_NEGATING(nan, instruction)                                                      \
  asm("{.reg .f64 t; neg.f64 t, %1; " instruction ";}" : "=d"(result) : "d"(nan), "d"(other)); \
  expect(__double_as_longlong(result) == __double_as_longlong(nan))

// A NaN keeps its sign, wherever its negation is computed.
__global__ void negated_nans(double fixed) {
  double own = __longlong_as_double(nans[flat()]), shared = __longlong_as_double(nans[blockIdx.x]);
  double other = flat(), result;
#pragma unroll
  for (int i = 0; i < 3; i++) {
    double nan = i == 0 ? fixed : i == 1 ? shared : own;
    AFTER_NEGATING(nan, "fma.rn.f64 %0, t, %2, %2");
    AFTER_NEGATING(nan, "fma.rn.f64 %0, %2, %2, t");
    AFTER_NEGATING(nan, "add.rn.f64 %0, t, %2");
    AFTER_NEGATING(nan, "add.rn.f64 %0, t, t");
    AFTER_NEGATING(nan, "sub.rn.f64 %0, %2, t");
  }
}

// A shared address is in bounds only after it has wrapped.
__global__ void wrapping_address() {
  __shared__ int table[THREADS];
  table[threadIdx.x] = 1;
  __syncthreads();
  unsigned sum = 0;
  asm volatile(
      "{.reg .b32 at, end, own, word; .reg .pred more; add.u32 at, %1, 0x7ffffff0;"
      "add.u32 end, at, 64;"
      "again: add.u32 own, at, 0x80000010; ld.shared.u32 word, [own]; add.u32 %0, %0, word;"
      "add.u32 at, at, 4; setp.ne.u32 more, at, end; @more bra again;}"
      : "+r"(sum) : "r"(unsigned(__cvta_generic_to_shared(table))) : "memory");
  expect(sum == 16);
}

// One thread's fields lie in two registered ranges.
__global__ void straddling(int* fields) {
  int* own = fields + 3 * flat();
  own[0] += 1, own[1] += 2, own[2] += 3;
}

// Records at places that an atomic or the heap gives.
__managed__ int4 queue[BLOCKS * THREADS];
__managed__ int length, counts[4];

__global__ void queueing() {
  int place = atomicAdd(&length, 1);
  expect(queue[place].x + queue[place].w == 0);
  queue[place] = make_int4(1, 2, 3, 4);
  expect(atomicAdd(&counts[place % 4], 1) < BLOCKS * THREADS / 4);
  int* own = (int*)malloc(8);
  own[0] = own[1] = place;
  expect(own[place & 1] == place);
  free(own);
}

// Small tables in shared and constant memory, and in registered memory that ends with the table.
__constant__ short squares[32];

__global__ void look_ups(const uint8_t* registered) {
  __shared__ uint8_t halves[THREADS];
  halves[threadIdx.x] = threadIdx.x / 2;
  __syncthreads();
  unsigned key = ones[flat()] * flat() * 37u;
  expect(halves[key % THREADS] == key % THREADS / 2);
  expect(squares[key % 32] == key % 32 * (key % 32));
  if (key % 256 < 10) expect(registered[key % 256] == key % 256);
}

// A warp's additions to one place take effect in the order of its lanes, and flush subnormals.
__managed__ float sums[4];

__global__ void float_sums(float first) {
  const float lane = threadIdx.x;
  atomicAdd(&sums[0], threadIdx.x ? 1.0f : first);
  if (threadIdx.x % 3) atomicAdd(&sums[1], lane);
  atomicAdd(&sums[2], lane == 0 ? 0x1.8p-126f : lane == 1 ? -0x1p-126f : 0);
  atomicAdd(&sums[3], lane == 5 ? __int_as_float(0xffc00123) : 1);
}

// The index of a thread wraps in a vast grid, after the kernel has run in a small one.
__global__ void wrapping_index() {
  const int index = flat();
  if (blockIdx.x == gridDim.x - 1) expect((index / 32 < 0) == (blockIdx.x > 1 << 21));
}

void report(const char* name) {
  cudaError_t status = cudaDeviceSynchronize();
  printf("%s %s\n", name, status ? cudaGetErrorName(status) : mistakes ? "differs" : "agrees");
  mistakes = 0;
}

int main() {
  for (int& one : ones) one = 1;
  for (uint64_t& nan : nans) nan = 0x7ff8000000000123;
  vote_after_striding<<<BLOCKS, THREADS>>>(8 * BLOCKS * THREADS);
  report("vote_after_striding");
  negated_nans<<<BLOCKS, THREADS>>>(__builtin_nan("5"));
  report("negated_nans");
  queueing<<<BLOCKS, THREADS>>>();
  report("queueing");

  int* fields = (int*)aligned_alloc(PAGE, 2 * PAGE);
  for (int i = 0; i < 2 * PAGE / 4; i++) fields[i] = 0;
  cudaHostRegister(fields, PAGE, 0);
  cudaHostRegister(fields + PAGE / 4, PAGE, 0);
  straddling<<<BLOCKS, THREADS>>>(fields);
  cudaDeviceSynchronize();
  for (int i = 0; i < 3 * BLOCKS * THREADS; i++) mistakes |= fields[i] != i % 3 + 1;
  report("straddling");

  short powers[32];
  for (int i = 0; i < 32; i++) powers[i] = i * i;
  cudaMemcpyToSymbol(squares, powers, sizeof powers);
  uint8_t* last = (uint8_t*)fields + 2 * PAGE - 10;
  for (int i = 0; i < 10; i++) last[i] = i;
  look_ups<<<BLOCKS, THREADS>>>(last);
  report("look_ups");

  float_sums<<<1, 32>>>(0x1p24f);
  cudaDeviceSynchronize();
  mistakes = sums[0] != 0x1p24f || sums[1] != 331 || sums[2] != 0 || ((int*)sums)[3] != 0x7fffffff;
  report("float_sums");

  wrapping_index<<<1024, 1024>>>();
  wrapping_index<<<(1 << 21) + 2, 1024>>>();
  report("wrapping_index");

  wrapping_address<<<BLOCKS, THREADS>>>();
  report("wrapping_address");
}
