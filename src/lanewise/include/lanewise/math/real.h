// What the maths functions are made of: exact operations on float and double, and pairs of them
// that carry twice the precision. All of it compiles for the host too, with the same results.
#pragma once

#include "../traits.h"

namespace __lw::math {

template <class Real> struct format;
template <> struct format<float> {
  static constexpr int digits = 24, bias = 127;
  using signed_bits = int;
};
template <> struct format<double> {
  static constexpr int digits = 53, bias = 1023;
  using signed_bits = i64;
};

template <class Real> __LW_BOTH constexpr Real pick(float for_float, double for_double) {
  return sizeof(Real) == 4 ? Real(for_float) : Real(for_double);
}
template <class Real> __LW_BOTH constexpr Real infinity() { return __builtin_inff(); }
template <class Real> __LW_BOTH constexpr Real not_a_number() { return __builtin_nanf(""); }

#define __LW_EXACT(Real, f)                                                        \
  __LW_BOTH Real fma(Real a, Real b, Real c) { return __builtin_fma##f(a, b, c); } \
  __LW_BOTH Real sqrt(Real x) { return __builtin_sqrt##f(x); }                     \
  __LW_BOTH Real fabs(Real x) { return __builtin_fabs##f(x); }                     \
  __LW_BOTH Real rint(Real x) { return __builtin_rint##f(x); }                     \
  __LW_BOTH Real ceil(Real x) { return __builtin_ceil##f(x); }                     \
  __LW_BOTH Real floor(Real x) { return __builtin_floor##f(x); }                   \
  __LW_BOTH Real trunc(Real x) { return __builtin_trunc##f(x); }                   \
  __LW_BOTH Real fmin(Real a, Real b) { return __builtin_fmin##f(a, b); }          \
  __LW_BOTH Real fmax(Real a, Real b) { return __builtin_fmax##f(a, b); }          \
  __LW_BOTH Real copysign(Real size, Real sign) { return __builtin_copysign##f(size, sign); }
__LW_EXACT(float, f)
__LW_EXACT(double, )
#undef __LW_EXACT

template <class Real> __LW_BOTH bool isnan(Real x) { return x != x; }
template <class Real> __LW_BOTH bool isinf(Real x) { return fabs(x) == infinity<Real>(); }
template <class Real> __LW_BOTH bool isfinite(Real x) { return fabs(x) < infinity<Real>(); }
template <class Real> __LW_BOTH bool signbit(Real x) { return bits(x) >> (8 * sizeof x - 1); }

// Both sides are computed first, so that the choice costs no branch.
template <class Value>
__LW_BOTH only_if<__is_arithmetic(Value), Value> choose(bool first, Value a, exactly<Value> b) {
  return first ? a : b;
}
template <class Real> __LW_BOTH Real negate_if(bool negate, Real x) {
  return choose(negate, -x, x);
}

// Unlike fmin and fmax, these keep a NaN.
template <class Value> __LW_BOTH Value at_most(Value x, exactly<Value> limit) {
  return choose(x > limit, limit, x);
}
template <class Value> __LW_BOTH Value clamp(Value x, exactly<Value> low, exactly<Value> high) {
  return at_most(choose(x < low, low, x), high);
}

// 2^k, for a k that gives a normal number.
template <class Real> __LW_BOTH Real two_to(int k) {
  return bit_cast<Real>(bits_of<Real>(u32(k) + format<Real>::bias) << (format<Real>::digits - 1));
}

// x 2^k for x near 1, rounded once. Each half of k must give a normal number.
template <class Real> __LW_BOTH Real scale(Real x, int k) {
  return x * two_to<Real>(k >> 1) * two_to<Real>(k - (k >> 1));
}

// value 2^exponent.
template <class Value> struct scaled { Value value; int exponent; };

// A positive, finite x as a value in [low, 2 low), for a `low` in (1/2, 1].
template <class Real> __LW_BOTH scaled<Real> normalize(Real x, exactly<Real> low = 1) {
  constexpr int digits = format<Real>::digits;
  using Signed = typename format<Real>::signed_bits;
  const bool subnormal = x < two_to<Real>(1 - format<Real>::bias);
  const auto raw = bits(choose(subnormal, x * two_to<Real>(digits), x));
  const Signed exponent = Signed(raw - bits(low)) >> (digits - 1);
  return {bit_cast<Real>(raw - (bits_of<Real>(exponent) << (digits - 1))),
          int(exponent) - choose(subnormal, digits, 0)};
}

// The whole number nearest to a b, as a Real and (its low bits) as an int.
template <class Real> struct whole { Real real; int integer; };
template <class Real> __LW_BOTH whole<Real> nearest_product(Real a, exactly<Real> b) {
  const Real shifter = 3 * two_to<Real>(format<Real>::digits - 2), shifted = fma(a, b, shifter);
  return {shifted - shifter, int(bits(shifted) - bits(shifter))};
}

// c0 + c1 x + c2 x^2 + ...
template <class Real, class... Terms> __LW_BOTH Real horner(Real x, Terms... terms) {
  const Real c[] = {terms...};
  Real sum = c[sizeof...(terms) - 1];
#pragma unroll
  for (int i = sizeof...(terms) - 2; i >= 0; i--) sum = fma(sum, x, c[i]);
  return sum;
}

// The unevaluated sum hi + lo, where lo is far the smaller.
template <class Real> struct pair {
  Real hi, lo;
  __LW_BOTH Real rounded() const { return hi + lo; }
};

// a + b exactly, given that |a| >= |b| or a = 0.
template <class Real> __LW_BOTH pair<Real> ordered_sum(Real a, Real b) {
  const Real sum = a + b;
  return {sum, (a - sum) + b};
}
template <class Real> __LW_BOTH pair<Real> exact_sum(Real a, exactly<Real> b) {
  const Real sum = a + b, from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}
template <class Real> __LW_BOTH pair<Real> exact_product(Real a, exactly<Real> b) {
  const Real product = a * b;
  return {product, fma(a, b, -product)};
}

// a b + c, with what its rounding lost. Needs |a b| >= |c|, or a b = 0.
template <class Real> __LW_BOTH pair<Real> ordered_fma(Real a, Real b, Real c) {
  const Real sum = fma(a, b, c);
  return {sum, fma(a, b, -sum) + c};
}

template <class Real> __LW_BOTH pair<Real> operator-(pair<Real> a) { return {-a.hi, -a.lo}; }
template <class Real> __LW_BOTH pair<Real> operator+(pair<Real> a, exactly<Real> b) {
  const pair<Real> sum = exact_sum(a.hi, b);
  return {sum.hi, sum.lo + a.lo};
}
template <class Real> __LW_BOTH pair<Real> operator+(pair<Real> a, pair<Real> b) {
  const pair<Real> sum = exact_sum(a.hi, b.hi);
  return {sum.hi, sum.lo + (a.lo + b.lo)};
}
template <class Real> __LW_BOTH pair<Real> operator*(pair<Real> a, exactly<Real> b) {
  const pair<Real> product = exact_product(a.hi, b);
  return {product.hi, fma(a.lo, b, product.lo)};
}
template <class Real> __LW_BOTH pair<Real> operator*(pair<Real> a, pair<Real> b) {
  const pair<Real> product = a * b.hi;
  return {product.hi, fma(a.hi, b.lo, product.lo)};
}
template <class Real> __LW_BOTH pair<Real> operator/(pair<Real> a, pair<Real> b) {
  const Real inverse = 1 / b.hi, quotient = a.hi * inverse;
  return {quotient, fma(-quotient, b.lo, fma(-quotient, b.hi, a.hi) + a.lo) * inverse};
}
template <class Real> __LW_BOTH pair<Real> widen(Real x) { return {x, 0}; }
template <class Real> __LW_BOTH pair<Real> tidy(pair<Real> a) { return ordered_sum(a.hi, a.lo); }
template <class Real> __LW_BOTH pair<Real> sqrt(pair<Real> a) {
  const Real root = sqrt(a.hi);
  return {root, (fma(-root, root, a.hi) + a.lo) / (2 * root)};
}
template <class Real> __LW_BOTH pair<Real> choose(bool first, pair<Real> a, pair<Real> b) {
  return {choose(first, a.hi, b.hi), choose(first, a.lo, b.lo)};
}

// Below this, x^2 vanishes beside 1; above its inverse, 1 vanishes beside x^2.
template <class Real> __LW_BOTH Real tiny() { return two_to<Real>(-format<Real>::digits / 2 - 1); }

}  // namespace __lw::math
