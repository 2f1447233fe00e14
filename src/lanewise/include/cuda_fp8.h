/* The 8-bit floating-point storage formats e4m3, e5m2 and e8m0, alone and in twos and fours. */
#pragma once
#define __CUDA_FP8_H__

#include <lanewise/hide_macros.inc>

#include "cuda_bf16.h"
#include "cuda_fp16.h"
#include "device_types.h"

typedef unsigned char __nv_fp8_storage_t;
typedef unsigned short __nv_fp8x2_storage_t;
typedef unsigned int __nv_fp8x4_storage_t;
typedef enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE } __nv_saturation_t;
typedef enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 } __nv_fp8_interpretation_t;

#ifdef __cplusplus
#define __CUDA_FP8_TYPES_EXIST__

#include "lanewise/small_floats/formats.h"

namespace __lw {

// e4m3 has no infinity: only its last code is NaN, and overflow goes there.
template <class Real>
__LW_BOTH u8 to_fp8(Real x, __nv_saturation_t saturation, __nv_fp8_interpretation_t format) {
  const bool finite = saturation == __NV_SATFINITE;
#if __CUDA_ARCH__ >= 900
  if constexpr (sizeof x == 4) {
    if (finite)
      return format == __NV_E4M3 ? __nvvm_ff_to_e4m3x2_rn(0, x) : __nvvm_ff_to_e5m2x2_rn(0, x);
  }
#endif
  if (x != x) return 0x7f;
  return encoding<4, 3>::sign_of(x) |
         (format == __NV_E4M3 ? encoding<4, 3>::nearest(x, 0x7f - finite)
                              : encoding<5, 2>::nearest(x, 0x7c - finite));
}

__LW_BOTH float from_fp8(u8 code, __nv_fp8_interpretation_t format) {
  if (format == __NV_E5M2) return __half2float(__ushort_as_half(code << 8));
  return (code & 0x7f) == 0x7f ? bit_cast<float>(0x7fffffff) : encoding<4, 3>::finite_value(code);
}

// e8m0 is 2^(code - 127), with no sign, zero or infinity. It rounds up or towards zero.
__LW_BOTH u8 to_e8m0(double x, __nv_saturation_t saturation, cudaRoundMode mode) {
  if (x != x) return 0xff;
  const u64 size = bits(x) << 1 >> 1, carry = mode == cudaRoundPosInf ? (1ull << 52) - 1 : 0;
  const int code = int((size + carry) >> 52) - 1023 + 127;
  const int limit = saturation == __NV_SATFINITE ? 0xfe : 0xff;
  return code < 0 ? 0 : code > limit ? limit : code;
}

__LW_BOTH u16 e8m0_as_bfloat16(u8 code) {
  return code == 0 ? 0x40 : code == 0xff ? 0x7fff : code << 7;
}

}  // namespace __lw

__LW_CONVERSIONS(fp8, 8, __nv_fp8_interpretation_t, __nv_saturation_t, __nv_fp8_interpretation_t)
__LW_NARROW_REALS(e8m0, 8, to_e8m0, __nv_saturation_t, cudaRoundMode)
__LW_NARROW_BFLOAT16(bfloat162raw, e8m0, 8, to_e8m0, __nv_saturation_t, cudaRoundMode)

__LW_BOTH __nv_bfloat16_raw __nv_cvt_e8m0_to_bf16raw(__nv_fp8_storage_t a) {
  return {__lw::e8m0_as_bfloat16(a)};
}
__LW_BOTH __nv_bfloat162_raw __nv_cvt_e8m0x2_to_bf162raw(__nv_fp8x2_storage_t a) {
  return {__lw::e8m0_as_bfloat16(a & 0xff), __lw::e8m0_as_bfloat16(a >> 8)};
}

#if defined(__CUDA_NO_FP8_CONVERSIONS__)
#define __LW_FP8_MEMBERS __LW_DROP, __LW_DROP
#elif defined(__CUDA_NO_FP8_CONVERSION_OPERATORS__)
#define __LW_FP8_MEMBERS __LW_KEEP, __LW_DROP
#else
#define __LW_FP8_MEMBERS __LW_KEEP, __LW_KEEP
#endif

__LW_FORMAT(fp8, e4m3, 8, __LW_FP8_MEMBERS, __lw::to_fp8(a, __NV_SATFINITE, __NV_E4M3),
            __lw::from_fp8(code, __NV_E4M3))
__LW_FORMAT(fp8, e5m2, 8, __LW_FP8_MEMBERS, __lw::to_fp8(a, __NV_SATFINITE, __NV_E5M2),
            __lw::from_fp8(code, __NV_E5M2))
__LW_FORMAT(fp8, e8m0, 8, __LW_FP8_MEMBERS, __lw::to_e8m0(a, __NV_SATFINITE, cudaRoundPosInf),
            __bfloat162float(__nv_cvt_e8m0_to_bf16raw(code)))
#endif

#include <lanewise/show_macros.inc>
