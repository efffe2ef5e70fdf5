#pragma once

#include "surefoot/tensor/map.h"

/// Pieces of formula that several families of ops use.
namespace surefoot {

/// Zero times an infinity or NaN is NaN.
inline Expr is_finite(const Expr& x) { return x * 0 == 0; }

/// A formula for finding what is no probability. It is true of NaN.
inline constexpr auto outside_unit_interval = [](Expr x) { return ~((x >= 0) & (x <= 1)); };

/// Never overflows. It has no `abs` or `maximum`, whose corners would spoil its derivatives at 0.
inline Expr log_one_plus_exp(const Expr& x) {
  const Expr positive = x > 0;
  return select(positive, x, 0) + log1p(exp(select(positive, -x, x)));
}

inline Expr squared_magnitude(const Expr& x) { return real(x * conj(x)); }

/// A square root whose slope at 0 is 0, as a norm's is taken to be.
inline Expr norm_root(const Expr& x) { return select(x == 0, 0, sqrt(x)); }

}  // namespace surefoot
