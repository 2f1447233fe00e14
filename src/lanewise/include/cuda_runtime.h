/* The runtime API and, in a .cu file, the device library. Every .cu file starts with this. */
#pragma once
#pragma GCC system_header
#define __CUDA_RUNTIME_H__

#include <lanewise/hide_macros.inc>

/* No tool listens to NVTX, so CCCL need not spend compile time on it. */
#ifndef CCCL_DISABLE_NVTX
#define CCCL_DISABLE_NVTX
#endif

/* Our CCCL is newer than CUDA 13.0's, and deprecates names as common as thrust::plus. */
#ifndef CCCL_IGNORE_DEPRECATED_API
#define CCCL_IGNORE_DEPRECATED_API
#endif

#include "host_defines.h"

#ifdef __CUDACC__
/* Under clang, CCCL takes the compiler's version from this macro of cuda.h. */
#define CUDA_VERSION 13000

/* Before any standard header, so that device overloads displace its constexpr ones. */
#include "lanewise/math/api.h"
#ifndef __CUDACC_RTC__
/* clang holds even decltype(std::declval<T>()) to the rules for calls, and so every concept. */
#include <type_traits>
namespace std {
template <class T> __device__ typename add_rvalue_reference<T>::type declval() noexcept;
}
#endif
#include "lanewise/device/libc.h"
#endif

#include "channel_descriptor.h"
#include "device_types.h"
#include "driver_functions.h"
#include "library_types.h"
#include "vector_functions.h"
#include "vector_types.h"
#include <cuda_runtime_api.h>

#ifdef __CUDACC__
#include "device_launch_parameters.h"
#include "lanewise/device/atomics.h"
#include "lanewise/device/cluster.h"
#include "lanewise/device/integer.h"
#include "lanewise/device/memory.h"
#include "lanewise/device/ordered_atomics.h"
#include "lanewise/device/packed.h"
#include "lanewise/device/surfaces.h"
#include "lanewise/device/sync.h"
#include "lanewise/device/textures.h"
#include "lanewise/device/warp.h"
#endif

#ifdef __cplusplus
#include <lanewise/runtime_templates.h>
#ifndef __CUDACC_RTC__
#include <utility> /* programs count on it */
#endif
#endif

#ifdef __CUDACC__
#include "lanewise/retired/warp.h"
#ifndef __CUDACC_RTC__
#include "lanewise/retired/references.h"
#endif
#endif

#ifdef __CUDACC_RDC__
#include "lanewise/device/launching.h"
#endif

#include <lanewise/show_macros.inc>
