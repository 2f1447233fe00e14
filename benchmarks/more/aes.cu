// The ten rounds of AES-128, byte by byte: a thread for each 16-byte block, with the state in a
// local array and the S-box in global memory. The S-box and the round keys are random.
#include "harness.h"

#define ROUNDS 10

__host__ __device__ uint8_t times_two(uint8_t x) { return (x << 1) ^ (x & 0x80 ? 0x1b : 0); }

__host__ __device__ void mix_column(uint8_t* column) {
  uint8_t a = column[0], b = column[1], c = column[2], d = column[3], all = a ^ b ^ c ^ d;
  column[0] ^= all ^ times_two(a ^ b);
  column[1] ^= all ^ times_two(b ^ c);
  column[2] ^= all ^ times_two(c ^ d);
  column[3] ^= all ^ times_two(d ^ a);
}

__host__ __device__ void encrypt_block(GLOBAL const uint8_t* sbox, GLOBAL const uint8_t* keys,
                                       GLOBAL const uint8_t* in, GLOBAL uint8_t* out) {
  uint8_t state[16], shifted[16];
  for (int i = 0; i < 16; i++) state[i] = in[i] ^ keys[i];
  for (int r = 1; r <= ROUNDS; r++) {
    for (int i = 0; i < 16; i++) shifted[i] = sbox[state[(i + 4 * (i % 4)) % 16]];
    if (r < ROUNDS) {
      for (int c = 0; c < 4; c++) mix_column(shifted + 4 * c);
    }
    for (int i = 0; i < 16; i++) state[i] = shifted[i] ^ keys[16 * r + i];
  }
  for (int i = 0; i < 16; i++) out[i] = state[i];
}

__global__ void encrypt_all(int n, GLOBAL const uint8_t* sbox, GLOBAL const uint8_t* keys,
                            GLOBAL const uint8_t* in, GLOBAL uint8_t* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) encrypt_block(sbox, keys, in + 16 * i, out + 16 * i);
}

#ifndef __OPENCL_VERSION__
int main(int argc, char** argv) {
  Bench bench("aes", argc, argv);
  const int n = bench.size(60'000);
  const auto sbox = bench.random<uint8_t>(256, 0, 256);
  const auto keys = bench.random<uint8_t>(16 * (ROUNDS + 1), 0, 256);
  const auto text = bench.random<uint8_t>(16 * n, 0, 256);
  Buffer<uint8_t> d_sbox(sbox), d_keys(keys), d_in(text), d_out(text.size());

  bench.time([&] { LAUNCH(encrypt_all, ceil_div(n, 128), 128, n, d_sbox, d_keys, d_in, d_out); });

  std::vector<uint8_t> want(text.size());
  for (int i = 0; i < n; i++) encrypt_block(sbox.data(), keys.data(), &text[16 * i], &want[16 * i]);
  bench.expect_equal(d_out.read(), want);
  return bench.report();
}
#endif
