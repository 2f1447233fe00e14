// The 4- and 6-bit formats: digests of every half's conversions, and of those back.
#include <cuda_fp4.h>
#include <cuda_fp6.h>

#include <cmath>
#include <cstdio>
#include <initializer_list>

unsigned digest;
void note(unsigned value) { digest = digest * 31 + value; }
void show(const char* format, const char* what) {
  printf("%s %s %08x\n", format, what, digest);
  digest = 0;
}

#define CHECK(size, name, format)                                                                \
  for (cudaRoundMode mode : {cudaRoundNearest, cudaRoundZero}) {                                 \
    for (unsigned bits = 0; bits < 65536; bits++) {                                              \
      __half_raw half;                                                                           \
      __nv_bfloat16_raw brain;                                                                   \
      half.x = brain.x = bits;                                                                   \
      const float x = __half2float(half);                                                        \
      note(__nv_cvt_halfraw_to_##size(half, format, mode));                                      \
      note(__nv_cvt_bfloat16raw_to_##size(brain, format, mode));                                 \
      note(__nv_cvt_float2_to_##size##x2({nextafterf(x, 0), -x}, format, mode));                 \
      note(__nv_cvt_double2_to_##size##x2({x * (1 + 1e-15), x * (1 - 1e-15)}, format, mode));    \
    }                                                                                            \
    show(#name, mode == cudaRoundZero ? "towards zero" : "nearest");                             \
  }                                                                                              \
  for (unsigned bits = 0; bits < 65536; bits++) {                                                \
    const __half2_raw pair = __nv_cvt_##size##x2_to_halfraw2(bits, format);                      \
    note(pair.x), note(pair.y), note(__nv_cvt_##size##_to_halfraw(bits, format).x);              \
  }                                                                                              \
  show(#name, "back");                                                                           \
  {                                                                                              \
    const __nv_##size##x4_##name four(float4{0.3f, -1.4f, 5, 100});                              \
    const float4 back(four);                                                                     \
    printf(#name " %zu %zu %x: %g %g %g %g, %g %d\n", sizeof(__nv_##size##x2_##name),            \
           alignof(decltype(four)), four.__x, back.x, back.y, back.z, back.w,                    \
           float(__nv_##size##_##name(-3)), int(__nv_##size##_##name(1.6)));                     \
  }

int main() {
  CHECK(fp4, e2m1, __NV_E2M1)
  CHECK(fp6, e2m3, __NV_E2M3)
  CHECK(fp6, e3m2, __NV_E3M2)
}
