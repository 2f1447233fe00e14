// What device code can call of the C and C++ libraries. These overload the host's by target.
#pragma once

#include "../traits.h"

extern "C" {
// The driver supplies these four; clang turns printf into vprintf.
__device__ int vprintf(const char* format, const char* arguments);
__device__ void* malloc(__lw::size bytes) __attribute__((nothrow, malloc));
__device__ void free(void* pointer) __attribute__((nothrow));
__device__ void __assertfail(const char* condition, const char* file, unsigned line,
                             const char* function, __lw::size character_size);
__device__ int printf(const char* format, ...);

// What a table of virtual functions holds for those that must not be called.
__device__ inline void __cxa_pure_virtual() { __builtin_trap(); }
__device__ inline void __cxa_deleted_virtual() { __builtin_trap(); }
}

// What the C library's assert() calls.
static __LW_DEVICE void __assert_fail(const char* condition, const char* file, unsigned line,
                                      const char* function) {
  __assertfail(condition, file, line, function, sizeof(char));
}

static __LW_DEVICE void* memcpy(void* to, const void* from, __lw::size bytes) {
  return __builtin_memcpy(to, from, bytes);
}
static __LW_DEVICE void* memset(void* to, int byte, __lw::size bytes) {
  return __builtin_memset(to, byte, bytes);
}
static __LW_DEVICE long clock() { return __nvvm_read_ptx_sreg_clock64(); }
static __LW_DEVICE long long clock64() { return __nvvm_read_ptx_sreg_clock64(); }

namespace __lw {
// The compiler calls this for `Element array[n] = {0}`, which clang does not take.
template <class Element> Element* clear(Element**, void* array, size bytes) {
  static_assert(__is_trivial(Element), "an array of variable size may not be initialised");
  return (Element*)__builtin_memset(array, 0, bytes);
}
}  // namespace __lw

#ifdef __CUDACC_RTC__
#include "run_time.h"
#else
// Programs count on these being included for them.
#include <assert.h>
#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <cmath>
#include <cstdlib>
#include <new>
#include <utility>

namespace std {
using ::clock;
using ::memcpy;
using ::memset;
using ::printf;
}  // namespace std
#endif

#define __LW_ALLOCATION(New, Delete)                                                      \
  __LW_DEVICE void* operator New(__lw::size bytes) { return malloc(bytes); }              \
  __LW_DEVICE void* operator New(__lw::size, void* place) noexcept { return place; }      \
  __LW_DEVICE void operator Delete(void* pointer) noexcept { free(pointer); }             \
  __LW_DEVICE void operator Delete(void* pointer, __lw::size) noexcept { free(pointer); } \
  __LW_DEVICE void operator Delete(void*, void*) noexcept {}
__LW_ALLOCATION(new, delete)
__LW_ALLOCATION(new[], delete[])
#undef __LW_ALLOCATION
