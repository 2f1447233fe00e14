// Which of many odd 32-bit numbers are prime, by the Miller-Rabin test: powers by squaring, with a
// 64-bit remainder at every step, and an early return for composites.
#include "harness.h"

__device__ uint64_t power_mod(uint64_t base, uint32_t exponent, uint64_t modulus) {
  uint64_t result = 1;
  while (exponent > 0) {
    if (exponent & 1) result = result * base % modulus;
    base = base * base % modulus;
    exponent >>= 1;
  }
  return result;
}

__device__ bool passes(uint32_t n, uint32_t base) {
  uint32_t odd = n - 1;
  int twos = 0;
  while (odd % 2 == 0) {
    odd /= 2;
    twos++;
  }
  uint64_t x = power_mod(base, odd, n);
  if (x == 1) return true;
  for (int i = 0; i < twos; i++) {
    if (x == n - 1) return true;
    x = x * x % n;
  }
  return false;
}

// These three bases decide every 32-bit number above them.
__global__ void test_primes(int count, uint32_t first, GLOBAL uint8_t* prime) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  uint32_t n = first + 2 * i;
  prime[i] = passes(n, 2) && passes(n, 7) && passes(n, 61);
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("miller_rabin", argc, argv);
  const int count = bench.size(30'000);
  const uint32_t first = bench.random<uint32_t>(1, 1e9, 2e9)[0] | 1;
  Buffer<uint8_t> d_prime(count);

  bench.time([&] { LAUNCH(test_primes, ceil_div(count, 256), 256, count, first, d_prime); });

  std::vector<uint8_t> sieve(count, 1);
  for (uint64_t factor = 3; factor < 65536; factor += 2) {
    const uint64_t multiple = ((first + factor - 1) / factor | 1) * factor;
    for (uint64_t i = (multiple - first) / 2; i < sieve.size(); i += factor) sieve[i] = 0;
  }
  bench.expect_equal(d_prime.read(), sieve);
  return bench.report();
}
#endif
