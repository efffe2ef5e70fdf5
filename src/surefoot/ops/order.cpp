#include "surefoot/ops/order.h"

#include <cmath>

#include "surefoot/core/allocator.h"
#include "surefoot/engine/engine.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/content_checks.h"
#include "surefoot/ops/creation.h"
#include "surefoot/ops/formulas.h"
#include "surefoot/ops/gather.h"
#include "surefoot/ops/ranks.h"
#include "surefoot/ops/recurrence.h"
#include "surefoot/ops/searching.h"
#include "surefoot/ops/shape.h"
#include "surefoot/ops/sorting.h"
#include "surefoot/ops/unary.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/reindex.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

/// Where along `dim` the extreme so far is. The scan primitive only adds, so this is a host loop.
template <class T>
Tensor leaders(const Tensor& values, int dim, bool largest) {
  const Shape& shape = values.shape();
  const Block memory = host_allocator().allocate(shape.numel() * int64_t{sizeof(T)});
  T* x = memory.data<T>();
  engine::to_host(values.view(), memory.data());
  const int64_t length = shape[dim];
  const int64_t inner = shape.slice(dim + 1, shape.rank()).numel();
  const auto leads = [largest](T own, T best) {
    return std::isnan(own) || (largest ? own >= best : own <= best);
  };
  const auto fill = [&](void* result) {
    auto* places = static_cast<int64_t*>(result);
    for (int64_t start = 0; start < shape.numel(); start += length * inner) {
      if (inner == 1) {
        T best = x[start];
        for (int64_t row = 0, leader = 0; row < length; ++row) {
          if (leads(x[start + row], best)) std::tie(best, leader) = std::pair(x[start + row], row);
          places[start + row] = leader;
        }
        continue;
      }
      // Each element gives way to the extreme so far, with which the next row is compared.
      std::fill_n(places + start, inner, 0);
      for (int64_t row = 1, at = start + inner; row < length; ++row) {
        for (const int64_t end = at + inner; at < end; ++at) {
          const int64_t back = leads(x[at], x[at - inner]) ? 0 : inner;
          places[at] = row;
          places[at] = places[at - back];
          x[at] = x[at - back];
        }
      }
    }
  };
  return Tensor(View(engine::from_host(DType::Int64, shape.numel(), values.device(), fill),
                     DType::Int64, shape));
}

ValuesAndIndices running_extreme(const Tensor& input, int64_t dim, bool largest) {
  require_real("input", input.dtype());
  const int along = wrap_dim(dim, input.rank());
  if (input.numel() <= 1 || input.device().is_meta())
    return {copy(input), filled(input.shape(), 0, DType::Int64, input.device())};
  const Tensor values = cast(input.detach(), promote(math_dtype(input.dtype()), DType::Int64));
  const auto find = values.dtype() == DType::Int64
                        ? leaders<int64_t>
                        : (values.dtype() == DType::Float32 ? leaders<float> : leaders<double>);
  const Tensor places = find(values, along, largest);
  return {take_along(input, along, places), places};
}

/// The size of `dim`, which must have something to choose from.
int64_t length_of(const Tensor& input, int dim) {
  const int64_t length = input.rank() == 0 ? 1 : input.size(dim);
  require<IndexError>(length > 0, "dim must name a dimension that is not empty, got ", dim,
                      " for shape ", input.shape());
  return length;
}

/// The elements whose ranks along `dim` are `ranks`, which has size 1 there.
ValuesAndIndices ranked(const Tensor& input, int dim, const Tensor& ranks, bool keepdim) {
  const Tensor places = places_of_ranks(input, dim, ranks);
  const Shape shape = dim_set(Ints{dim}, input.rank()).reduced(input.shape(), keepdim);
  return {reshaped(take_along(input, dim, places), shape), reshaped(places, shape)};
}

/// The rank of the largest element that is no NaN, or 0.
Tensor last_rank(const Tensor& input, int dim) {
  return maximum(sum(eq(input, input), Ints{dim}, true) - 1, 0);
}

}  // namespace

ValuesAndIndices cummax(const Tensor& input, int64_t dim) {
  const Op op{"cummax"};
  return running_extreme(input, dim, true);
}

ValuesAndIndices cummin(const Tensor& input, int64_t dim) {
  const Op op{"cummin"};
  return running_extreme(input, dim, false);
}

Tensor logcumsumexp(const Tensor& input, int64_t dim) {
  const Op op{"logcumsumexp"};
  require_floating("input", input);
  const int along = wrap_dim(dim, input.rank());
  if (input.numel() <= 1) return copy(input);
  // Each sum is kept in units of its largest term, so that it neither overflows nor vanishes.
  const Tensor peak = cummax(input.detach(), along).values;
  const auto ratio = [](Expr x, Expr top) {
    return select((x > top) | ((x == top) & ~is_finite(x)), 1, exp(x - top));
  };
  const DType wide = math_dtype(input.dtype());
  const Tensor sums = linear_recurrence(map(wide, ratio, shifted(peak, along, 1), peak),
                                        map(wide, ratio, input, peak), along);
  return map(input.dtype(), [](Expr top, Expr total) { return top + log(total); }, peak, sums);
}

ValuesAndIndices kthvalue(const Tensor& input, int64_t k, int64_t dim, bool keepdim) {
  const Op op{"kthvalue"};
  const int along = wrap_dim(dim, input.rank());
  const int64_t length = length_of(input, along);
  require<IndexError>(k >= 1 && k <= length, "k must be in [1, ", length, "], got ", k);
  const Shape shape = dim_set(Ints{along}, input.rank()).reduced(input.shape(), true);
  return ranked(input, along, filled(shape, k - 1, DType::Int64, input.device()), keepdim);
}

Tensor nanmedian(const Tensor& input) {
  const Op op{"nanmedian"};
  if (input.numel() == 0 && is_floating(input.dtype())) return mean(input);
  require<ValueError>(input.numel() > 0, "input must not be empty, got shape ", input.shape());
  const Tensor middle = nanmedian(flatten(input.detach()), 0).values;
  // As the largest of the lower half, it shares its gradient among ties.
  const Tensor lower = map([](Expr x, Expr m) { return (x <= m) | is_nan(m); }, input, middle);
  return amax(where(lower, input, identity_of(Combine::Maximum, input.dtype())));
}

ValuesAndIndices nanmedian(const Tensor& input, int64_t dim, bool keepdim) {
  const Op op{"nanmedian"};
  const int along = wrap_dim(dim, input.rank());
  length_of(input, along);
  return ranked(input, along, floor_divide(last_rank(input, along), 2), keepdim);
}

Tensor equal_bins(const Tensor& input, int64_t bins,
                  std::optional<std::pair<double, double>> range) {
  require_floating("input", input);
  require<ValueError>(bins >= 1 && bins < INT64_MAX, "bins must be in [1, 2**63 - 1), got ", bins);
  auto [low, high] = range.value_or(std::pair(0.0, 1.0));
  if (!range && input.numel() > 0 && !input.device().is_meta()) {
    low = amin(input.detach()).item().real();
    high = amax(input.detach()).item().real();
  }
  require<ValueError>(std::isfinite(low) && std::isfinite(high) && low <= high,
                      range ? "range" : "the range of input", " must be finite and in order, got (",
                      low, ", ", high, ")");
  const double margin = low == high ? 0.5 : 0;
  return linspace(low - margin, high + margin, bins + 1, {input.dtype(), input.device()});
}

TensorList histogram(const Tensor& input, const Tensor& edges, const OptionalTensor& weight,
                     bool density) {
  const Op op{"histogram"};
  require_floating("input", input);
  require_like_input("bins", edges, input);
  require<ValueError>(edges.rank() == 1 && edges.numel() >= 2,
                      "bins must be a vector of at least 2 edges, got shape ", edges.shape());
  if (weight) require_like_input("weight", *weight, input);
  if (weight) require_shape("weight", *weight, input.shape());
  const NoGrad no_grad;
  const int64_t bins = edges.numel() - 1;
  const Tensor ends = narrow(edges, 0, 1, bins);
  const Tensor widths = ends - narrow(edges, 0, 0, bins);
  require_none(ends, logical_not(ge(widths, 0)), [&](const Offender& bad) {
    fail<ValueError>("bins must be in increasing order, got ", bad.value, " after edge ",
                     bad.place);
  });
  const auto bin_of = [](Expr above, Expr x, Expr end) {
    return select(x == end, above - 2, above - 1);
  };
  const Tensor places = map(DType::Int64, bin_of, bucketize(input, edges, false, true),
                            exact(input), exact(select(edges, 0, bins)));
  const Tensor ones = filled({}, 1, DType::Float64, input.device());
  const Tensor totals = reindex_reduce(cast(weight.value_or(ones), DType::Float64), Combine::Add,
                                       {bins}, {{input.shape(), {Index::extra(0)}}, {places}});
  return {cast(density ? totals / sum(totals) / widths : totals, input.dtype()), copy(edges)};
}

}  // namespace surefoot
