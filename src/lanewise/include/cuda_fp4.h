/* The 4-bit floating-point storage format e2m1. Two values share a byte. */
#pragma once
#define __CUDA_FP4_H__

#include "cuda_fp6.h"

#include <lanewise/hide_macros.inc>

typedef unsigned char __nv_fp4_storage_t;
typedef unsigned char __nv_fp4x2_storage_t;
typedef unsigned short __nv_fp4x4_storage_t;
typedef enum __nv_fp4_interpretation_t { __NV_E2M1 } __nv_fp4_interpretation_t;

#ifdef __cplusplus
#define __CUDA_FP4_TYPES_EXIST__

namespace __lw {

template <class Real> __LW_BOTH u8 to_fp4(Real x, __nv_fp4_interpretation_t, cudaRoundMode mode) {
  return to_finite<encoding<2, 1>>(x, mode);
}

__LW_BOTH float from_fp4(u8 code, __nv_fp4_interpretation_t) {
  return encoding<2, 1>::finite_value(code);
}

}  // namespace __lw

__LW_CONVERSIONS(fp4, 4, __nv_fp4_interpretation_t, __nv_fp4_interpretation_t, cudaRoundMode)

#if defined(__CUDA_NO_FP4_CONVERSIONS__)
#define __LW_FP4_MEMBERS __LW_DROP, __LW_DROP
#elif defined(__CUDA_NO_FP4_CONVERSION_OPERATORS__)
#define __LW_FP4_MEMBERS __LW_KEEP, __LW_DROP
#else
#define __LW_FP4_MEMBERS __LW_KEEP, __LW_KEEP
#endif

__LW_FORMAT(fp4, e2m1, 4, __LW_FP4_MEMBERS, __lw::to_fp4(a, __NV_E2M1, cudaRoundNearest),
            __lw::from_fp4(code, __NV_E2M1))
#endif

#include <lanewise/show_macros.inc>
