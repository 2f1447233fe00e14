// What the formats of 8, 6 and 4 bits share: their conversion functions and their structures.
#pragma once

#include "../../cuda_bf16.h"
#include "../../cuda_fp16.h"
#include "../../device_types.h"
#include "encoding.h"

// A format's conversions from one value and from two. `encode` takes a value and two options, of
// types `First` and `Second`, and gives a code that takes up `width` bits of a pair.
#define __LW_NARROW(one, two, One, Two, single, low, high, to, width, encode, First, Second)   \
  __LW_BOTH __lw::u8 __nv_cvt_##one##_to_##to(One a, First first, Second second) {             \
    return __lw::encode(single, first, second);                                                \
  }                                                                                            \
  __LW_BOTH __lw::packed<2 * width> __nv_cvt_##two##_to_##to##x2(Two a, First first,           \
                                                                 Second second) {              \
    return __lw::encode(low, first, second) | __lw::encode(high, first, second) << width;      \
  }
#define __LW_NARROW_REALS(...)                                       \
  __LW_NARROW(float, float2, float, float2, a, a.x, a.y, __VA_ARGS__) \
  __LW_NARROW(double, double2, double, double2, a, a.x, a.y, __VA_ARGS__)
#define __LW_NARROW_BFLOAT16(pair, ...)                                                     \
  __LW_NARROW(bfloat16raw, pair, __nv_bfloat16_raw, __nv_bfloat162_raw, __bfloat162float(a), \
              __low2float(a), __high2float(a), __VA_ARGS__)

// All of those, and the way back.
#define __LW_CONVERSIONS(name, width, Format, First, Second)                                     \
  __LW_NARROW_REALS(name, width, to_##name, First, Second)                                       \
  __LW_NARROW_BFLOAT16(bfloat16raw2, name, width, to_##name, First, Second)                      \
  __LW_NARROW(halfraw, halfraw2, __half_raw, __half2_raw, __half2float(a), __low2float(a),       \
              __high2float(a), name, width, to_##name, First, Second)                            \
  __LW_BOTH __half_raw __nv_cvt_##name##_to_halfraw(__lw::u8 a, Format format) {                 \
    return __float2half(__lw::from_##name(a, format));                                           \
  }                                                                                              \
  __LW_BOTH __half2_raw __nv_cvt_##name##x2_to_halfraw2(__lw::packed<2 * width> a,               \
                                                        Format format) {                         \
    return __floats2half2_rn(__lw::from_##name(a, format), __lw::from_##name(a >> width, format)); \
  }

namespace __lw {

template <int Bits> struct packing;
template <> struct packing<8> { using type = u8; };
template <> struct packing<16> { using type = u16; };
template <> struct packing<32> { using type = u32; };
template <int Bits> using packed = typename packing<Bits>::type;

// For formats in which every code is a number. NaN becomes the largest.
template <class Encoding, class Real> __LW_BOTH u8 to_finite(Real x, cudaRoundMode mode) {
  const u32 largest = Encoding::sign - 1;
  if (x != x) return largest;
  const u32 size = Encoding::nearest(x, largest);
  const bool went_out = mode == cudaRoundZero && Encoding::finite_value(size) > (x < 0 ? -x : x);
  return Encoding::sign_of(x) | (size - went_out);
}

}  // namespace __lw

#define __LW_KEEP(...) __VA_ARGS__
#define __LW_DROP(...)
#define __LW_MADE_OF(Type, Number, code) __LW_BOTH explicit Type(Number a) : __x(code) {}
#define __LW_READ_AS(Number, ...) __LW_BOTH explicit operator Number() const { return __VA_ARGS__; }
#define __LW_READ_AS_INTEGER(Integer) \
  __LW_READ_AS(Integer, __lw::to_integer<Integer>(__value(__x), __lw::rounding::rz))
#define __LW_READ_AS_INTEGERS(Integer) \
  __LW_READ_AS_INTEGER(signed Integer) __LW_READ_AS_INTEGER(unsigned Integer)
#define __LW_MADE_OF_INTEGERS(Type, Integer)                           \
  __LW_MADE_OF(Type, signed Integer, __code(__lw::to_sticky_float(a))) \
  __LW_MADE_OF(Type, unsigned Integer, __code(__lw::to_sticky_float(a)))
#define __LW_MADE_OF_FOUR(Four, One, Vector, width) \
  __LW_MADE_OF(Four, Vector, One::__code(a.x, a.y) | One::__code(a.z, a.w) << 2 * width)
#define __LW_MADE_OF_PAIRS(Four, Two, Pair, width) \
  __LW_BOTH explicit Four(Pair low, Pair high)     \
      : __x(Two(low).__x | __lw::u32(Two(high).__x) << 2 * width) {}

// The three structures of a format. `encoded` reads `a`, and `decoded` reads `code`.
// `members` is __LW_KEEP or __LW_DROP for the constructors, and again for the casts.
#define __LW_FORMAT(size, format, width, members, encoded, decoded)                          \
  __LW_STRUCTURES(__nv_##size##_##format, __nv_##size##x2_##format, __nv_##size##x4_##format, \
                  width, members, encoded, decoded)
#define __LW_STRUCTURES(One, Two, Four, width, CONSTRUCTORS, CASTS, encoded, decoded)              \
  struct __align__(1) One {                                                                        \
    __lw::u8 __x;                                                                                  \
    One() = default;                                                                               \
    template <class Real> static __LW_BOTH __lw::u32 __code(Real a) { return encoded; }            \
    template <class Real> static __LW_BOTH __lw::u32 __code(Real low, Real high) {                 \
      return __code(low) | __code(high) << width;                                                  \
    }                                                                                              \
    static __LW_BOTH float __value(__lw::u8 code) { return decoded; }                              \
    CONSTRUCTORS(                                                                                  \
        __LW_MADE_OF(One, float, __code(a)) __LW_MADE_OF(One, double, __code(a))                   \
        __LW_MADE_OF(One, __half, __code(__half2float(a)))                                         \
        __LW_MADE_OF(One, __nv_bfloat16, __code(__bfloat162float(a)))                              \
        __LW_MADE_OF_INTEGERS(One, short) __LW_MADE_OF_INTEGERS(One, int)                          \
        __LW_MADE_OF_INTEGERS(One, long) __LW_MADE_OF_INTEGERS(One, long long))                    \
    CASTS(                                                                                         \
        __LW_READ_AS(float, __value(__x)) __LW_READ_AS(double, __value(__x))                       \
        __LW_READ_AS(bool, __value(__x) != 0)                                                      \
        __LW_READ_AS(__half, __float2half(__value(__x)))                                           \
        __LW_READ_AS(__nv_bfloat16, __float2bfloat16(__value(__x)))                                \
        __LW_READ_AS_INTEGER(char) __LW_READ_AS_INTEGERS(char) __LW_READ_AS_INTEGERS(short)        \
        __LW_READ_AS_INTEGERS(int) __LW_READ_AS_INTEGERS(long) __LW_READ_AS_INTEGERS(long long))   \
  };                                                                                               \
  struct __align__(width / 4) Two {                                                                \
    __lw::packed<2 * width> __x;                                                                   \
    Two() = default;                                                                               \
    CONSTRUCTORS(                                                                                  \
        __LW_MADE_OF(Two, float2, One::__code(a.x, a.y))                                           \
        __LW_MADE_OF(Two, double2, One::__code(a.x, a.y))                                          \
        __LW_MADE_OF(Two, __half2, One::__code(__low2float(a), __high2float(a)))                   \
        __LW_MADE_OF(Two, __nv_bfloat162, One::__code(__low2float(a), __high2float(a))))           \
    CASTS(                                                                                         \
        __LW_READ_AS(float2, {One::__value(__x), One::__value(__x >> width)})                      \
        __LW_READ_AS(__half2, __float22half2_rn(float2(*this)))                                    \
        __LW_READ_AS(__nv_bfloat162, __float22bfloat162_rn(float2(*this))))                        \
  };                                                                                               \
  struct __align__(width / 2) Four {                                                               \
    __lw::packed<4 * width> __x;                                                                   \
    Four() = default;                                                                              \
    CONSTRUCTORS(                                                                                  \
        __LW_MADE_OF_FOUR(Four, One, float4, width) __LW_MADE_OF_FOUR(Four, One, double4, width)   \
        __LW_MADE_OF_FOUR(Four, One, double4_16a, width)                                           \
        __LW_MADE_OF_FOUR(Four, One, double4_32a, width)                                           \
        __LW_MADE_OF_PAIRS(Four, Two, __half2, width)                                              \
        __LW_MADE_OF_PAIRS(Four, Two, __nv_bfloat162, width))                                      \
    CASTS(__LW_READ_AS(float4, {One::__value(__x), One::__value(__x >> width),                     \
                                One::__value(__x >> 2 * width), One::__value(__x >> 3 * width)}))  \
  };
