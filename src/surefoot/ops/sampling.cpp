#include "surefoot/ops/sampling.h"

#include <cmath>
#include <numbers>

#include "surefoot/ops/binary.h"
#include "surefoot/ops/checks.h"
#include "surefoot/ops/formulas.h"
#include "surefoot/ops/gather.h"
#include "surefoot/ops/placing.h"
#include "surefoot/ops/shape.h"
#include "surefoot/ops/sorting.h"
#include "surefoot/ops/special.h"
#include "surefoot/ops/unary.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/node.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

/// From here on Poisson counts come from rejection, and below from the distribution function.
constexpr int kLargeRate = 10;

Tensor uniform_like(const Tensor& like, Generator* generator) {
  return rand(like.shape().sizes(), generator, {DType::Float64, like.device()});
}

/// How many steps of the distribution function lie below `u`. Beyond 48, float64 has no chance
/// left.
Expr small_count(const Expr& rate, const Expr& u) {
  Expr chance = exp(-rate);
  Expr below = chance;
  Expr count = cast(below <= u, DType::Float64);
  for (int k = 1; k < 48; ++k) {
    chance = chance * rate / k;
    below = below + chance;
    count = count + cast(below <= u, DType::Float64);
  }
  return count;
}

/// Hörmann's transformed rejection (PTRS).
struct Hat {
  Hat(const Expr& rate, const Expr& draw)
      : u(draw - 0.5),
        edge(0.5 - abs(u)),
        b(0.931 + (2.53 * sqrt(rate))),
        a(-0.059 + (0.02483 * b)) {}

  Expr u;
  Expr edge;
  Expr b;
  Expr a;
};

/// A count for each rate, or -1 where the try is rejected.
Tensor try_large_counts(const Tensor& rates, Generator* generator) {
  const auto propose = [](Expr rate, Expr draw) {
    const Hat hat(rate, draw);
    return floor((((2 * hat.a / hat.edge) + hat.b) * hat.u) + rate + 0.43);
  };
  const auto accept = [](Expr rate, Expr draw, Expr v, Expr k, Expr log_factorial) {
    const Hat hat(rate, draw);
    const Expr is_sure = (hat.edge >= 0.07) & (v <= 0.9277 - (3.6224 / (hat.b - 2)));
    const Expr is_possible = (k >= 0) & ((hat.edge >= 0.013) | (v <= hat.edge));
    const Expr height =
        v * (1.1239 + (1.1328 / (hat.b - 3.4))) / ((hat.a / hat.edge / hat.edge) + hat.b);
    const Expr is_under = log(height) <= (k * log(rate)) - rate - log_factorial;
    return select(is_sure | (is_possible & is_under), k, -1);
  };
  const Tensor draws = uniform_like(rates, generator);
  const Tensor proposed = map(propose, rates, draws);
  return map(accept, rates, draws, uniform_like(rates, generator), proposed, lgamma(proposed + 1));
}

}  // namespace

Tensor poisson(const Tensor& input, Generator* generator) {
  const Op op{"poisson"};
  require_floating("input", input);
  const Tensor rates = cast(input.detach(), DType::Float64);
  if (const auto bad =
          find_offender(rates, map([](Expr x) { return ~((x >= 0) & is_finite(x)); }, rates)))
    fail<ValueError>("input", bad->place, " must be finite and at least 0, got ", bad->value);
  const auto first_try = [](Expr rate, Expr u) {
    return select(rate < kLargeRate, small_count(rate, u), -1);
  };
  const Tensor counts = flatten(map(first_try, rates, uniform_like(rates, generator)));
  if (!input.device().is_meta()) {
    for (Tensor open = flatten(nonzero(lt(counts, 0))); open.numel() > 0;) {
      const Tensor tries = try_large_counts(take(rates, open), generator);
      put_(counts, open, tries);
      open = masked_select(open, lt(tries, 0));
    }
  }
  // As in PyTorch, a sample is in the graph, with a gradient of zero.
  return record(reshaped(cast(counts, input.dtype()), input.shape()).detach(), {input}, {},
                [](const Backward& context) { return Gradients{filled_like(context.grad(), 0)}; });
}

Tensor cauchy(const Tensor& like, double median, double sigma, Generator* generator) {
  const Op op{"cauchy_"};
  require_floating("input", like);
  require<ValueError>(sigma > 0, "sigma must be above 0, got ", sigma);
  const Tensor angles = (uniform_like(like, generator) - 0.5) * std::numbers::pi;
  return cast((tan(angles) * sigma) + median, like.dtype());
}

Tensor log_normal(const Tensor& like, double mean, double std, Generator* generator) {
  const Op op{"log_normal_"};
  require_floating("input", like);
  require<ValueError>(std > 0, "std must be above 0, got ", std);
  return cast(exp(normal(cast(like.detach(), math_dtype(like.dtype())), mean, std, generator)),
              like.dtype());
}

Tensor geometric(const Tensor& like, double p, Generator* generator) {
  const Op op{"geometric_"};
  require_real("input", like.dtype());
  require<ValueError>(p > 0 && p < 1, "p must be in (0, 1), got ", p);
  return cast(floor(log1p(-uniform_like(like, generator)) / std::log1p(-p)) + 1, like.dtype());
}

}  // namespace surefoot
