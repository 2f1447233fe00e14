// Large kernels for compile_time.py. Each repeats one step: -DSHAPE=trees -DSTEPS=100.
#include <utility>

#define INLINE __device__ __forceinline__

// Rounds of SHA-256: one long block of integer logic.
struct hashing {
  unsigned h[8], w[16];
  INLINE hashing(const unsigned* in) {
    for (int i = 0; i < 24; i++) (i < 8 ? h[i] : w[i - 8]) = in[i * 1024 + threadIdx.x];
  }
  static INLINE unsigned turn(unsigned x, int n) { return x >> n | x << (32 - n); }
  template <int I> INLINE void step() {
    unsigned x = w[(I + 1) % 16], y = w[(I + 14) % 16], a = h[-I & 7], e = h[(4 - I) & 7];
    unsigned b = h[(1 - I) & 7], c = h[(2 - I) & 7], f = h[(5 - I) & 7], g = h[(6 - I) & 7];
    w[I % 16] += (turn(x, 7) ^ turn(x, 18) ^ x >> 3) + (turn(y, 17) ^ turn(y, 19) ^ y >> 10);
    unsigned sum = h[(7 - I) & 7] + w[I % 16] + I * 2654435761u + ((e & f) ^ (~e & g));
    sum += turn(e, 6) ^ turn(e, 11) ^ turn(e, 25);
    h[(3 - I) & 7] += sum;
    h[(7 - I) & 7] = sum + (turn(a, 2) ^ turn(a, 13) ^ turn(a, 22)) + ((a & b) ^ (c & (a ^ b)));
  }
  INLINE double result() { return h[0] ^ h[1] ^ h[2] ^ h[3] ^ h[4] ^ h[5] ^ h[6] ^ h[7]; }
};

// Decision trees: many small blocks of loads and comparisons.
struct trees {
  const float *features, *weights;
  float sum = 0;
  INLINE trees(const unsigned* in) : features((float*)in + threadIdx.x), weights((float*)in) {}
  template <unsigned Node, int Depth> INLINE float tree() {
    constexpr unsigned hash = Node * 2654435761u >> 8;
    if constexpr (Depth == 0) return weights[hash % 4096] * (hash % 97 * .01f);
    else if (features[hash % 32 * 1024] < hash % 1000 * .001f) return tree<Node * 2, Depth - 1>();
    else return tree<Node * 2 + 1, Depth - 1>();
  }
  template <int I> INLINE void step() { sum += tree<I + 1000, 6>(); }
  INLINE double result() { return sum; }
};

__shared__ float4 tile[256];

// Divisions and functions of the maths library, which the back end expands, between barriers.
struct library {
  const unsigned* in;
  float a = 1;
  double b = 0;
  INLINE library(const unsigned* in) : in(in) {}
  template <int I> INLINE void step() {
    float v = ((const float*)in)[(threadIdx.x * I + 7) % blockDim.x];
    a = I % 3 == 0 ? expf(a / v) : I % 3 == 1 ? logf(fabsf(a) + v) : sqrtf(a * a + v) + tanhf(v);
    b = b * a + 1.0 / (I + v);
    if (threadIdx.x == I % 32) tile->x = a;
    __syncthreads();
    a += tile->x + __shfl_xor_sync(~0u, a, I % 32);
  }
  INLINE double result() { return a + b; }
};

// A matrix product with 64 sums in registers.
struct tiles {
  const float4* in;
  float sums[64] = {};
  INLINE tiles(const unsigned* in) : in((const float4*)in) {}
  template <int I> INLINE void step() {
    __syncthreads();
    tile[threadIdx.x] = in[I * 256 + threadIdx.x];
    __syncthreads();
    const float* rows = (float*)tile + threadIdx.x / 16 * 8;
    const float* columns = (float*)tile + 512 + threadIdx.x % 16 * 8;
#pragma unroll
    for (int n = 0; n < 256; n++)
      sums[n % 64] += rows[n / 64 * 128 + n / 8 % 8] * columns[n / 64 * 128 + n % 8];
  }
  INLINE double result() {
    float total = 0;
#pragma unroll
    for (int n = 0; n < 64; n++) total = total * 3 + sums[n];
    return total;
  }
};

// The cases of a virtual machine: 64-bit and narrow integers, each under a test.
struct interpreter {
  const unsigned* code;
  unsigned char* memory;
  long long a = threadIdx.x, b = 1;
  INLINE interpreter(unsigned* in) : code(in + threadIdx.x), memory((unsigned char*)in) {}
  template <int I> INLINE void step() {
    if (code[I / 8 * 1024] != I) return;
    if (I % 4 == 0) memory[((a = a * (I + 3) + (b >> I % 31)) & 1023) + I] = b;
    if (I % 4 == 1) b ^= memory[(b & 255) + I] * (a | I);
    if (I % 4 == 2) atomicAdd((int*)memory + I, int(a = min(a, b + I) - __popcll(b)));
    if (I % 4 == 3) b = ((short*)memory)[I] < I ? b - a : b + ((short*)memory)[I];
  }
  INLINE double result() { return a + b; }
};

template <int... I> INLINE void run(SHAPE& shape, std::integer_sequence<int, I...>) {
  const int order[] = {(shape.step<I>(), 0)...};
  (void)order;
}

__global__ void k(unsigned* in, double* out) {
  SHAPE shape(in);
  run(shape, std::make_integer_sequence<int, STEPS>{});
  out[threadIdx.x] = shape.result();
}
