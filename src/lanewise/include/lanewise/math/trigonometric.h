// The circular functions and their inverses. Only a huge angle takes a branch.
#pragma once

#include "fitted.h"

namespace __lw::math {

// quarters pi/2 + rest, with |rest| <= pi/4. Only the low two bits of `quarters` count.
template <class Real> struct angle { pair<Real> rest; int quarters; };

// Payne and Hanek's reduction. Of the bits of 2/pi, those before a 192-bit window only add whole
// turns to the product, and those after it are too small to matter.
template <class Real> __LW_RARE angle<double> reduce_huge(Real x) {
  using u128 = unsigned __int128;
  const double a = fabs(double(x));
  const u64 significand = (bits(a) & ~0ull >> 12) | 1ull << 52;
  const int start = int(bits(a) >> 52) - 1075 + 62, word = start >> 6, shift = start & 63;
  u64 window[3];
#pragma unroll
  for (int i = 0; i < 3; i++)
    window[i] =
        two_over_pi_word(word + i) << shift | two_over_pi_word(word + i + 1) >> 1 >> (63 - shift);
  const u128 turns = (u128(significand * window[0]) << 64) + u128(significand) * window[1] +
                     (u128(significand) * window[2] >> 64);
  const i64 top = turns >> 62;  // signed, so the fraction of a quarter is within a half
  const pair<double> fraction = ordered_sum(double(top & ~0x7ffll), double(top & 0x7ff)) +
                                double(u64(turns) << 2) * two_to<double>(-64);
  return {tidy(fraction) * two_to<double>(-64) * fitted<double>::half_pi(),
          int(turns >> 126) + (top < 0)};
}

// Below the limit, three parts of pi/2 leave enough bits however much cancels.
template <class Real> __LW_BOTH bool is_huge(Real a) {
  return __builtin_expect((a > pick<Real>(1 << 17, 1ll << 40)) & isfinite(a), false);
}

// For an a >= 0 that is not huge.
template <class Real> __LW_BOTH angle<Real> reduce(Real a) {
  using fit = fitted<Real>;
  const whole<Real> k = nearest_product(a, fit::two_over_pi().hi);
  const pair<Real> second = exact_product(k.real, -fit::half_pi().lo);
  const pair<Real> rest = ordered_sum(fma(k.real, -fit::half_pi().hi, a), second.hi);
  return {{rest.hi, fma(k.real, -fit::half_pi_rest, rest.lo + second.lo)}, k.integer};
}

// The same with the rest rounded, for functions whose error bound has room for that.
template <class Real> struct rounded_angle { Real rest; int quarters; };
template <class Real> __LW_BOTH rounded_angle<Real> reduce_roughly(Real a) {
  using fit = fitted<Real>;
  const whole<Real> k = nearest_product(a, fit::two_over_pi().hi);
  const Real rest = fma(k.real, -fit::half_pi().lo, fma(k.real, -fit::half_pi().hi, a));
  return {fma(k.real, -fit::half_pi_rest, rest), k.integer};
}

// A function of the angle |x|, given its value if that is not huge. The usual case comes first and
// for all, so that the sine and the cosine of one angle share it.
template <class Real> __LW_BOTH Real of_angle(Real x, Real usual, Real function(angle<Real>)) {
  if (!is_huge(fabs(x))) return usual;
  const angle<double> huge = reduce_huge(x);
  const Real hi = huge.rest.hi;
  return function({{hi, Real((huge.rest.hi - hi) + huge.rest.lo)}, huge.quarters});
}

// The angle pi a, for a >= 0. Whole turns and quarters come off exactly.
template <class Real> __LW_BOTH angle<Real> reduce_half_turns(Real a) {
  const Real within_turn = fma(floor(a / 2), Real(-2), a);
  const whole<Real> k = nearest_product(within_turn, 2);
  return {fitted<Real>::half_pi() * fma(within_turn, Real(2), -k.real), k.integer};
}

template <class Real> __LW_BOTH pair<Real> small_sine(pair<Real> r) {
  const Real square = r.hi * r.hi;
  return ordered_sum(r.hi, fma(r.hi * square, fitted<Real>::sin(square), r.lo));
}
template <class Real> __LW_BOTH pair<Real> small_cosine(pair<Real> r) {
  const Real square = r.hi * r.hi;
  return ordered_sum(Real(1), fma(square, fitted<Real>::cos(square), -r.hi * r.lo));
}

template <class Real> __LW_BOTH Real turned(Real sine, Real cosine, unsigned quarters) {
  return negate_if(quarters & 2, choose(quarters & 1, cosine, sine));
}
template <class Real> __LW_BOTH Real rough_sine(rounded_angle<Real> x, unsigned more_quarters) {
  const Real square = x.rest * x.rest;
  return turned(fma(x.rest * square, fitted<Real>::sin(square), x.rest),
                fma(square, fitted<Real>::cos(square), Real(1)), x.quarters + more_quarters);
}
template <class Real> __LW_BOTH Real sine(angle<Real> x) {
  return turned(small_sine(x.rest).hi, small_cosine(x.rest).hi, x.quarters);
}
template <class Real> __LW_BOTH Real cosine(angle<Real> x) {
  return sine(angle<Real>{x.rest, int(x.quarters + 1u)});
}

template <class Real> __LW_BOTH Real tangent(angle<Real> x) {
  const pair<Real> s = small_sine(x.rest), c = small_cosine(x.rest);
  const bool odd = x.quarters & 1;
  return negate_if(odd, (choose(odd, c, s) / choose(odd, s, c)).rounded());
}

template <class Real> __LW_BOTH Real sin(Real x) {
  return negate_if(signbit(x), of_angle(x, rough_sine(reduce_roughly(fabs(x)), 0), sine<Real>));
}
template <class Real> __LW_BOTH Real cos(Real x) {
  return of_angle(x, rough_sine(reduce_roughly(fabs(x)), 1), cosine<Real>);
}
template <class Real> __LW_BOTH Real tan(Real x) {
  return negate_if(signbit(x), of_angle(x, tangent(reduce(fabs(x))), tangent<Real>));
}
template <class Real> __LW_BOTH void sincos(Real x, Real* s, Real* c) {
  *s = sin(x);
  *c = cos(x);
}

// Adding zero turns a negative zero into the positive one that IEEE 754 asks for.
template <class Real> __LW_BOTH Real sinpi(Real x) {
  return negate_if(signbit(x), sine(reduce_half_turns(fabs(x))) + 0);
}
template <class Real> __LW_BOTH Real cospi(Real x) {
  return cosine(reduce_half_turns(fabs(x))) + 0;
}
template <class Real> __LW_BOTH void sincospi(Real x, Real* s, Real* c) {
  *s = sinpi(x);
  *c = cospi(x);
}

// quarters pi/2 + factor (x + x^3 curve).
template <class Real>
__LW_BOTH Real unfold(Real quarters, Real factor, Real x, Real square, Real curve) {
  const pair<Real> half_pi = fitted<Real>::half_pi();
  const pair<Real> line = ordered_fma(quarters, half_pi.hi, factor * x);
  return line.hi + fma(factor * x, square * curve, fma(quarters, half_pi.lo, line.lo));
}

template <class Real> __LW_BOTH Real atan2(Real y, Real x) {
  const Real across = fabs(x), up = fabs(y);
  const bool steep = up > across, left = signbit(x);
  const Real ratio = choose(steep, across, up) / choose(steep, up, across);
  const Real q = choose(up == across, Real(up != 0), ratio), square = q * q;
  const Real quarters = choose(steep, Real(1), choose(left, Real(2), 0));
  const Real sign = negate_if(steep != left, Real(1));
  return copysign(unfold(quarters, sign, q, square, fitted<Real>::atan(square)), y);
}
template <class Real> __LW_BOTH Real atan(Real x) { return atan2(x, Real(1)); }

// Above a half, asin(a) = pi/2 - 2 asin(sqrt((1 - a) / 2)).
template <class Real> struct arc_argument {
  bool folded;
  Real square, s;
  __LW_BOTH arc_argument(Real a)
      : folded(a > Real(0.5)),
        square(choose(folded, fma(a, Real(-0.5), Real(0.5)), a * a)),
        s(choose(folded, sqrt(square), a)) {}
  __LW_BOTH Real arc(Real quarters, Real factor) const {
    return unfold(quarters, factor, s, square, fitted<Real>::asin(square));
  }
};
template <class Real> __LW_BOTH Real asin(Real x) {
  const arc_argument<Real> a(fabs(x));
  return copysign(a.arc(a.folded, choose(a.folded, Real(-2), 1)), x);
}
template <class Real> __LW_BOTH Real acos(Real x) {
  const arc_argument<Real> a(fabs(x));
  return a.arc(choose(a.folded, choose(x < 0, Real(2), 0), 1),
               negate_if(x < 0, choose(a.folded, Real(2), -1)));
}

}  // namespace __lw::math
