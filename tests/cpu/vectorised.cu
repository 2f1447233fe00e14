// Each `expect` says how the accesses on its line must be done, and `runs` how its kernel must run.
// The first line of a kernel gives the block's shape.

extern "C" __global__ void guarded(int n, const float* in, float* out) {  // 256: runs in step
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float own = in[i];        // expect contiguous global load, unchecked
  float first = in[0];      // expect uniform global load, unchecked
  float other = in[n - i];  // expect contiguous global load, unchecked
  float far = in[i * 40];   // expect strided global load, unchecked
  out[i] = own + first + other + far;  // expect contiguous global store, unchecked
}

extern "C" __global__ void rows(int n, const float* a, const float* b, float* c) {  // 16x16: runs in step
  int row = blockIdx.y * 16 + threadIdx.y, column = blockIdx.x * 16 + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < n; k++) {
    float left = a[row * n + k];      // expect uniform global load, unchecked
    sum += left * b[k * n + column];  // expect contiguous global load, unchecked
  }
  c[row * n + column] = sum;  // expect contiguous global store, unchecked
}

extern "C" __global__ void clamped(int n, const float* in, float* out) {  // 128: runs in step
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float left = in[max(i - 1, 0)];       // expect contiguous global load, unchecked
  float right = in[min(i + 1, n - 1)];  // expect contiguous global load, unchecked
  out[i] = left + right;
}

extern "C" __global__ void advanced(int n, const float* in, float* out) {  // 256: runs in step
  __shared__ float tile[256];
  float sum = 0;
  for (const float* p = in + blockIdx.x * n + threadIdx.x; n > 0; n -= 256, p += 256) {
    float own = *p;           // expect contiguous global load
    tile[threadIdx.x] = own;  // expect contiguous shared store, unchecked
    __syncthreads();
    for (int j = 0; j < 256; j++) sum += tile[j];  // expect uniform shared load, unchecked
    __syncthreads();
  }
  out[threadIdx.x] = __shfl_xor_sync(~0u, sum, 1);
}

extern "C" __global__ void indirect(const int* index, const float* in, float* out) {  // 32: runs in step
  int at = index[threadIdx.x];
  float value = in[at];  // expect gathered global load
  out[at] = value;       // expect scattered global store
}

extern "C" __global__ void fields(const float3* in, float* out) {  // 128: runs in step
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float3 point = in[i];  // expect contiguous global load, unchecked
  out[i] = point.x * point.y + point.z;
}

extern "C" __global__ void down_columns(int n, const float* in, float* out) {  // 16x16: runs in step
  int row = blockIdx.x * 16 + threadIdx.x, column = blockIdx.y * 16 + threadIdx.y;
  out[row * n + column] = row;  // expect contiguous global store, unchecked
}

extern "C" __global__ void odd_rows(int n, const float* in, float* out) {  // 15x15: runs in step
  int column = blockIdx.x * 15 + threadIdx.x, row = blockIdx.y * 15 + threadIdx.y;
  out[row * n + column] = row;  // expect contiguous global store, unchecked
}

extern "C" __global__ void own_array(int n, int* out) {  // 32: runs in step
  int table[100];
  for (int i = 0; i < n; i++) table[i] = i * threadIdx.x;  // expect contiguous private store
  out[threadIdx.x] = table[n / 2];
}

extern "C" __global__ void until_settled(int* data) {  // 64: runs in step
  while (__syncthreads_or(data[threadIdx.x] > 0)) data[threadIdx.x] /= 2;
}

extern "C" __global__ void waits(volatile int* flag, float* data, int n) {  // 64: runs taking turns
  for (int step = 0; step < n; step++) {
    if (threadIdx.x == 0) while (*flag < step) {}
    __syncthreads();
    data[step * 64 + threadIdx.x] = 1;  // expect contiguous global store
    __syncthreads();
  }
}

extern "C" __global__ void probes(int* keys, int* counts, unsigned size) {  // 64: runs in step
  unsigned slot = threadIdx.x * 7 % size;
  while (atomicCAS(&keys[slot], -1, threadIdx.x) != -1) slot = (slot + 1) % size;
  atomicAdd(&counts[slot], 1);
}

extern "C" __global__ void retries(int* most, const int* next) {  // 64: runs in step
  for (int at = next[threadIdx.x]; at; at = next[at]) {
    int seen = *most, assumed;
    do {
      assumed = seen;
      seen = atomicCAS(most, assumed, assumed * 3 + at);
    } while (seen != assumed && seen > 0);
  }
}
