/* The 6-bit floating-point storage formats e2m3 and e3m2. Each value takes a byte. */
#pragma once
#define __CUDA_FP6_H__

#include "cuda_fp8.h"

#include <lanewise/hide_macros.inc>

typedef unsigned char __nv_fp6_storage_t;
typedef unsigned short __nv_fp6x2_storage_t;
typedef unsigned int __nv_fp6x4_storage_t;
typedef enum __nv_fp6_interpretation_t { __NV_E2M3, __NV_E3M2 } __nv_fp6_interpretation_t;

#ifdef __cplusplus
#define __CUDA_FP6_TYPES_EXIST__

namespace __lw {

template <class Real>
__LW_BOTH u8 to_fp6(Real x, __nv_fp6_interpretation_t format, cudaRoundMode mode) {
  return format == __NV_E2M3 ? to_finite<encoding<2, 3>>(x, mode)
                             : to_finite<encoding<3, 2>>(x, mode);
}

__LW_BOTH float from_fp6(u8 code, __nv_fp6_interpretation_t format) {
  return format == __NV_E2M3 ? encoding<2, 3>::finite_value(code)
                             : encoding<3, 2>::finite_value(code);
}

}  // namespace __lw

__LW_CONVERSIONS(fp6, 8, __nv_fp6_interpretation_t, __nv_fp6_interpretation_t, cudaRoundMode)

#if defined(__CUDA_NO_FP6_CONVERSIONS__)
#define __LW_FP6_MEMBERS __LW_DROP, __LW_DROP
#elif defined(__CUDA_NO_FP6_CONVERSION_OPERATORS__)
#define __LW_FP6_MEMBERS __LW_KEEP, __LW_DROP
#else
#define __LW_FP6_MEMBERS __LW_KEEP, __LW_KEEP
#endif

__LW_FORMAT(fp6, e2m3, 8, __LW_FP6_MEMBERS, __lw::to_fp6(a, __NV_E2M3, cudaRoundNearest),
            __lw::from_fp6(code, __NV_E2M3))
__LW_FORMAT(fp6, e3m2, 8, __LW_FP6_MEMBERS, __lw::to_fp6(a, __NV_E3M2, cudaRoundNearest),
            __lw::from_fp6(code, __NV_E3M2))
#endif

#include <lanewise/show_macros.inc>
