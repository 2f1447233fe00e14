// Kernels that reach the passes for large launches. Each body runs on the host as well, thread by
// thread, and all of memory must then agree.
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

constexpr int BYTES = 1 << 16;

struct Place {
  int x, y, flat, threads;  // in the grid
  int n, m;        // arguments that the compiler cannot know
  const uint8_t* in;
  uint8_t* out;
  template <class T> __host__ __device__ const T* from() const { return (const T*)in; }
  template <class T> __host__ __device__ T* to() const { return (T*)out; }
  __host__ __device__ int random(int below) const { return from<uint16_t>()[flat] % below; }
};

#define BODY(name)                                       \
  struct name {                                          \
    __host__ __device__ static void run(const Place& p); \
  };                                                     \
  __host__ __device__ void name::run(const Place& p)

template <class T, int N> struct Record { T fields[N]; };

// Records of each size, next to each other, far apart and at random, with all lanes on and some.
template <class T, int N> struct records {
  __host__ __device__ static void run(const Place& p) {
    using R = Record<T, N>;
    R a = p.from<R>()[p.flat], b = p.from<R>()[p.random(500)], c = p.from<R>()[p.flat % 90 * p.m];
    if (p.random(4) == 1) b = p.from<R>()[p.random(77)];
    R sum;
    for (int i = 0; i < N; i++) sum.fields[i] = a.fields[i] + 3 * b.fields[N - 1 - i] - c.fields[i];
    if (p.flat < 250) p.to<R>()[p.flat * 7 % 250] = sum;
    if (p.flat < 400 && p.random(3)) p.to<R>()[250 + p.flat] = b;
  }
};

// A store between two loads of one place, or a load between two stores, pins them.
BODY(overlaps) {
  int* own = p.to<int>() + 9 * p.flat;
  int* alias = p.to<int>() + 9 * p.flat + p.m - 5;
  int first = own[0];
  alias[1] = first + 1;
  own[3] = own[1] * 2;
  own[4] = alias[3] + own[2];
  own[3] += own[4];
  own[6] = own[8];
}

BODY(narrow_values) {
  int8_t a = p.from<int8_t>()[p.random(999)];
  uint8_t b = p.from<uint8_t>()[p.flat * 12], c = p.from<uint8_t>()[p.flat];
  int16_t d = p.from<int16_t>()[p.random(555)];
  for (int i = 0; i < p.random(p.m); i++) {
    b = uint8_t(b << 1) ^ (b & 0x80 ? 0x1b : c);
    d = int16_t(d >> 2) + (a < int8_t(b) ? a : int16_t(d / (c | 1)));
    a = p.from<int8_t>()[b] >> (c & 7);
  }
  p.to<int16_t>()[p.flat] = d < a ? d : uint16_t(d) % (b + 1);
  p.to<int64_t>()[1000 + p.flat] = a * 1000ll + b + (uint16_t(d) >> 3);
}

template <class Index> struct rows_and_columns {
  __host__ __device__ static void run(const Place& p) {
    for (Index i = p.flat; i < 1500; i += 640) {
      Index row = i / Index(p.n), column = i % Index(p.n);
      p.to<int>()[row * 140 + column] = p.from<int>()[column] + p.from<int>()[row] * i;
    }
  }
};

// Threads make different numbers of trips, and the sum goes on after the loop.
template <int Step> struct striding {
  __host__ __device__ static void run(const Place& p) {
    int sum = 0, i = Step > 0 ? p.flat : 5000 - p.flat;
    if (p.flat % 100 == 3 && Step == 2) return;
    for (; Step > 0 ? i < 23 * p.n : i >= p.n; i += Step * p.threads)
      p.to<int>()[i] = sum += p.from<int>()[i];
    p.to<int>()[6000 + p.flat] = sum + i;
  }
};

BODY(constant_rows) {
  int row = (p.flat - 100) / 75, column = (p.flat - 100) % 75;
  p.to<int>()[p.flat] = p.from<int>()[80 + column] - p.from<int>()[9 + row];
}

BODY(divisions) {
  int a = p.from<int>()[p.flat];
  unsigned multiple = p.random(9999) * (p.n * 4001u) - p.flat % 2;
  int* own = p.to<int>() + 8 * p.flat;
  own[0] = a / p.n, own[1] = a % -p.n, own[2] = a / (p.m - 6), own[3] = a / (p.m << 31);
  own[4] = unsigned(a) / p.m, own[5] = unsigned(a) % -unsigned(p.n);
  own[6] = multiple / (p.n * 4001u), own[7] = multiple % (p.n * 4001u);
}

BODY(bit_counts) {
  uint64_t word = p.from<uint64_t>()[p.flat], few = word >> p.flat % 64, most = ~few;
  p.to<int>()[p.flat] = __builtin_popcountll(few) + __builtin_popcountll(most) * 65 +
                        __builtin_popcount(word) * 4225 + __builtin_popcount(most) * 140000;
}

BODY(down_columns) {
  if (p.x < p.n && p.y > 0) p.to<int>()[p.x * 100 + p.y] = p.from<int>()[p.x * p.n + p.y] + p.flat;
}

BODY(along_rows) {
  int sum = 0;
  for (int k = 0; k < p.m; k++) sum += p.from<int>()[p.y * p.n + p.x + k] * k;
  p.to<int>()[p.y * 100 + p.x] = sum + p.flat;
}

BODY(uneven_walks) {
  const int* middle = p.from<int>() + p.n;
  int sum = 0;
  for (int k = p.random(50); k < p.random(100); k++) sum += middle[-k] * p.from<int16_t>()[3 * k];
  p.to<int>()[p.flat] = sum;
}

// Tables of each size and alignment that registers can hold, with all lanes on and some.
template <class T, int N> struct tables {
  __host__ __device__ static void run(const Place& p) {
    const T* table = p.from<T>() + p.n;
    unsigned key = p.from<uint16_t>()[p.flat];
    T sum = table[key % N] + 3 * table[N + (key >> 8 & 7) * 2] + 5 * table[(p.flat ^ p.m) % 16u];
    if (p.random(3) == 1) sum ^= table[(key >> 3) % N + 1];
    p.to<T>()[p.flat] = sum;
  }
};

// Lanes that lie near each other, or adjacent in short runs, in some gangs and not in others.
template <class T> struct resampling {
  __host__ __device__ static void run(const Place& p) {
    const T* in = p.from<T>() + p.n;
    int finer = int(p.flat * 0.7f), coarser = p.flat * p.flat / p.n, tile = p.flat / 8 * p.n;
    T sum = in[finer] + 3 * in[coarser] + 5 * in[tile + p.flat % 8] + 7 * in[p.flat ^ p.m];
    if (p.random(3) == 1) sum += in[2 * p.flat - (p.flat & p.m)];
    p.to<T>()[p.flat / 4 * (p.m + 1) + p.flat % 4] = sum;
  }
};

// Stores that leave gaps between lanes, which keep what they held.
template <class T, int Pitch> struct gaps {
  __host__ __device__ static void run(const Place& p) {
    T* middle = p.to<T>() + 2600;
    middle[Pitch * p.flat] = p.flat;
    if (p.random(3)) middle[Pitch * p.flat + 1] = p.from<T>()[p.flat];
  }
};

BODY(short_branches) {
  uint64_t number = p.flat + 1;
  int steps = 0;
  for (; number != 1; steps++) number = number % 2 ? 3 * number + 1 : number / 2;
  p.to<int>()[p.flat] = steps;
}

template <class Body> __global__ void kernel(int n, int m, const uint8_t* in, uint8_t* out) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  Body::run({x, y, int(y * gridDim.x * blockDim.x + x), int(gridDim.x * blockDim.x), n, m, in, out});
}

template <class Body> void compare(const char* name, dim3 grid = 5, dim3 block = 128) {
  std::vector<uint8_t> in(BYTES), want(BYTES), got(BYTES);
  uint32_t state = 1;
  for (int i = 0; i < BYTES; i++) {
    in[i] = (state = state * 1664525 + 1013904223) >> 24;
    want[i] = state >> 16;
  }
  uint8_t* memory;
  cudaMalloc(&memory, 2 * BYTES);
  cudaMemcpy(memory, in.data(), BYTES, cudaMemcpyHostToDevice);
  cudaMemcpy(memory + BYTES, want.data(), BYTES, cudaMemcpyHostToDevice);
  kernel<Body><<<grid, block>>>(131, 5, memory, memory + BYTES);
  cudaError_t status = cudaMemcpy(got.data(), memory + BYTES, BYTES, cudaMemcpyDeviceToHost);
  const int across = grid.x * block.x;
  for (int i = 0; i < across * int(grid.y * block.y); i++)
    Body::run({i % across, i / across, i, across, 131, 5, in.data(), want.data()});
  printf("%s %s\n", name, status ? cudaGetErrorName(status) : got == want ? "agrees" : "differs");
}

#define COMPARE(...) compare<__VA_ARGS__>(#__VA_ARGS__)

int main() {
  COMPARE(records<uint8_t, 3>);
  COMPARE(records<uint8_t, 19>);
  COMPARE(records<int16_t, 7>);
  COMPARE(records<unsigned, 3>);
  COMPARE(records<unsigned, 6>);
  COMPARE(records<uint64_t, 3>);
  COMPARE(overlaps);
  COMPARE(narrow_values);
  COMPARE(rows_and_columns<int>);
  COMPARE(rows_and_columns<size_t>);
  COMPARE(striding<1>);
  COMPARE(striding<2>);
  COMPARE(striding<-1>);
  COMPARE(constant_rows);
  COMPARE(divisions);
  COMPARE(bit_counts);
  COMPARE(uneven_walks);
  COMPARE(resampling<uint8_t>);
  COMPARE(resampling<uint16_t>);
  COMPARE(resampling<unsigned>);
  COMPARE(gaps<uint8_t, 3>);
  COMPARE(gaps<int, -4>);
  COMPARE(gaps<uint64_t, 2>);
  COMPARE(short_branches);
  COMPARE(tables<uint8_t, 256>);
  COMPARE(tables<int8_t, 50>);
  COMPARE(tables<uint16_t, 500>);
  COMPARE(tables<unsigned, 256>);
  COMPARE(tables<unsigned, 11>);
  compare<down_columns>("down_columns", dim3(3, 2), dim3(16, 16));
  compare<down_columns>("down_odd_columns", dim3(3, 2), dim3(10, 14));
  compare<along_rows>("along_odd_rows", dim3(3, 2), dim3(15, 7));
}
