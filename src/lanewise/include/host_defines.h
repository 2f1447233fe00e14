/* CUDA's qualifiers. A host compiler sees them as nothing, so shared headers can use them. */
#pragma once

#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#define __forceinline__ __inline__ __attribute__((always_inline))
#define __inline_hint__ __inline__
#define __no_return__ __attribute__((noreturn))
#define __device_builtin__
#define __cudart_builtin__
#ifndef CUDARTAPI
#define CUDARTAPI
#endif

#if defined(__CUDA__) && defined(__clang__)

#ifndef __CUDACC__
#define __CUDACC__ 1
#endif

/* __noinline__ is a keyword of clang's; a macro of that name would break libstdc++. */
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __grid_constant__ __attribute__((grid_constant))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))

/* clang drops what these mean, so the compiler finds their marks in the LLVM IR instead. */
#ifdef __CUDA_ARCH__
#define __constant__ __attribute__((constant, annotate("lanewise.constant")))
#define __managed__ __attribute__((device, section("lanewise.managed")))
#else
#define __constant__ __attribute__((constant))
/* Thread-local, so that each use is a call, which the compiler redirects. */
#define __managed__ __attribute__((device, section("lanewise.managed"))) __thread
#endif
#define __cluster_dims__(...) \
  __attribute__((annotate("lanewise.cluster_dims" __VA_OPT__(, ) __VA_ARGS__)))
#define __maxnreg__(count) __attribute__((annotate("lanewise.maxnreg", count)))

#else

#ifndef __host__
#define __host__
#endif
#ifndef __device__
#define __device__
#endif
#define __global__
#define __shared__
#define __constant__
#define __managed__
#define __grid_constant__
#define __launch_bounds__(...)
#define __cluster_dims__(...)
#define __maxnreg__(count)

#endif

/* The library's own functions. They carry no line numbers, so reports point at the user's call. */
#ifdef __clang__
#define __LW_INLINE __inline__ __attribute__((always_inline, nodebug))
#else
#define __LW_INLINE __inline__
#endif
#define __LW_DEVICE __device__ __LW_INLINE
#define __LW_BOTH __host__ __device__ __LW_INLINE
