/* IEEE 754 half precision: __half and __half2. */
#pragma once
#define __CUDA_FP16_H__

#if defined(__cplusplus) && !defined(__CUDACC_RTC__)
/* Programs count on these being included for them. */
#include <cstring>
#include <utility>
#endif

#include <lanewise/hide_macros.inc>

#include "vector_functions.h"

typedef struct __align__(2) { unsigned short x; } __half_raw;
typedef struct __align__(4) { unsigned short x, y; } __half2_raw;

#ifdef __cplusplus
#define __CUDA_FP16_TYPES_EXIST__

#define __LW_NAME(before, after) before##half##after
#define __LW_HALF __half
#define __LW_PAIR __half2
#define __LW_HALF_RAW __half_raw
#define __LW_PAIR_RAW __half2_raw
#define __LW_OTHER __nv_bfloat16
#define __LW_NATIVE _Float16
#define __LW_ENCODING __lw::encoding<5, 10>
#define __LW_PTX_TYPE "f16"
#define __LW_ATOMICS_SINCE 700
#ifdef __CUDA_NO_HALF_CONVERSIONS__
#define __LW_NO_CONVERSIONS
#endif
#ifdef __CUDA_NO_HALF_OPERATORS__
#define __LW_NO_OPERATORS
#endif
#ifdef __CUDA_NO_HALF2_OPERATORS__
#define __LW_NO_PAIR_OPERATORS
#endif
#include "lanewise/small_floats/sixteen_bits.inc"

__LW_BOTH __half2 __half2half2(__half a) { return {a, a}; }

typedef __half half, __nv_half, nv_half;
typedef __half2 half2, __nv_half2, nv_half2;
typedef __half_raw __nv_half_raw;
typedef __half2_raw __nv_half2_raw;

#define CUDART_ZERO_FP16 __ushort_as_half(0x0000)
#define CUDART_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define CUDART_MIN_DENORM_FP16 __ushort_as_half(0x0001)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
#endif

#include <lanewise/show_macros.inc>
