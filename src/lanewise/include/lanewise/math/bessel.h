// Bessel functions. The float versions round these.
#pragma once

#include "exponential.h"
#include "fitted_special.h"
#include "trigonometric.h"

namespace __lw::math {

enum class bessel_kind { j, y };

// J or Y of order 0 or 1, at a >= 0.
__LW_RARE double bessel(bessel_kind kind, int order, double a) {
  using fit = fitted_special;
  const bool second = kind == bessel_kind::y;
  if (a < 0.5) {
    const double square = a * a, j = order ? a * fit::j1(square) : fit::j0(square);
    if (!second) return j;
    if (a == 0) return -infinity<double>();
    const double c = fitted<double>::two_over_pi().hi;
    return fma(c * j, log(a), order ? a * fit::y1(square) - c / a : fit::y0(square));
  }
  if (a < 8) {
    const int half_octave = (bits(a) - bits(0.5)) >> 51;
    const bessel_piece& piece = bessel_piece_at(8 * (2 * second + order) + half_octave);
    const double t = (a - piece.centre_hi) - piece.centre_lo;
    double sum = 0;
#pragma nounroll
    for (int i = bessel_terms - 1; i >= 0; i--) sum = fma(sum, t, piece.terms[i]);
    return sum;
  }
  if (isinf(a)) return 0;
  const double u = 1 / a, square = u * u;
  const double lag = u * (order ? fit::phase1(square) : fit::phase0(square));
  const angle<double> x = is_huge(a) ? reduce_huge(a) : reduce(a);
  const double rest = (x.rest.hi - fitted<double>::half_pi().hi / 2) + (x.rest.lo + lag);
  angle<double> phase = reduce(rest + 4 * fitted<double>::half_pi().hi);
  phase.quarters += x.quarters - order - second;
  return (order ? fit::modulus1(square) : fit::modulus0(square)) / sqrt(a) * cosine(phase);
}

__LW_BOTH double j0(double x) { return bessel(bessel_kind::j, 0, fabs(x)); }
__LW_BOTH double j1(double x) { return negate_if(signbit(x), bessel(bessel_kind::j, 1, fabs(x))); }
__LW_BOTH double y0(double x) {
  return x < 0 ? not_a_number<double>() : bessel(bessel_kind::y, 0, x);
}
__LW_BOTH double y1(double x) {
  return x < 0 ? not_a_number<double>() : bessel(bessel_kind::y, 1, x);
}

// Order n from orders 0 and 1. This is stable for Y, and for J while n < a.
__LW_BOTH double bessel_upwards(int n, double a, double previous, double current) {
#pragma nounroll
  for (int k = 1; k < n && !isinf(current); k++) {
    const double next = fma(2.0 * k / a, current, -previous);
    previous = current;
    current = next;
  }
  return n == 0 ? previous : current;
}

// Miller's method: the ratios J(k) / J(k - 1) settle as k falls, from any start far enough above n.
__LW_BOTH double bessel_downwards(int n, double a, double order0, double order1) {
  double ratio = 0, product = 1;
#pragma nounroll
  for (i64 k = n + 12 + i64(4 * sqrt(double(n))); k > 1; k--) {
    ratio = a / fma(-a, ratio, 2.0 * k);
    if (k <= n) product *= ratio;
  }
  return product * (fabs(order1) > fabs(order0) ? order1 : order0 * a / fma(-a, ratio, 2.0));
}

__LW_RARE double jn(int n, double x) {
  if (n < 0) return not_a_number<double>();
  const double a = fabs(x), order0 = j0(a), order1 = j1(a);
  const double value = n < 2 || a > n ? bessel_upwards(n, a, order0, order1)
                                      : bessel_downwards(n, a, order0, order1);
  return negate_if(signbit(x) & bool(n & 1), value);
}

__LW_RARE double yn(int n, double x) {
  return n < 0 ? not_a_number<double>() : bessel_upwards(n, x, y0(x), y1(x));
}

// I of order 0 or 1, at a >= 0.
__LW_RARE double modified_bessel(int order, double a) {
  using fit = fitted_special;
  if (a < 8) {
    const pair<double> square = exact_product(a, a);
    const double value = order ? a * fit::i1(square.hi) : fit::i0(square.hi);
    return fma(value, square.lo / (2 * a + 2 + 2 * order), value);  // roughly the slope in a^2
  }
  a = at_most(a, exp_limit<double>());
  const double v = 1 / a - 0.0625;
  const scaled<pair<double>> power = exp_parts(widen(a));
  const pair<double> value =
      power.value * (order ? fit::i1_far(v) : fit::i0_far(v)) / sqrt(widen(a));
  return scale(value.rounded(), power.exponent);
}
__LW_BOTH double cyl_bessel_i0(double x) { return modified_bessel(0, fabs(x)); }
__LW_BOTH double cyl_bessel_i1(double x) { return copysign(modified_bessel(1, fabs(x)), x); }

}  // namespace __lw::math
