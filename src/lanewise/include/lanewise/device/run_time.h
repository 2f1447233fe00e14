// What NVRTC defines for a program, which has no C or C++ library to include.
#pragma once

#include <initializer_list>
#include <stdarg.h>
#include <stddef.h>

typedef long clock_t;

#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) \
  ((__VA_ARGS__) ? (void)0 : __assert_fail(#__VA_ARGS__, __FILE__, __LINE__, __PRETTY_FUNCTION__))
#endif

// The empty packs make these yield to <utility>'s, or to the program's own.
namespace std {
template <class T, class... None, char (*)[!sizeof...(None)] = nullptr>
__LW_BOTH constexpr __remove_reference_t(T)&& move(T&& value, None...) noexcept {
  return static_cast<__remove_reference_t(T)&&>(value);
}
template <class T, class Given, class... None>
__LW_BOTH constexpr T&& forward(Given&& value, None...) noexcept {
  return static_cast<T&&>(value);
}
}  // namespace std
