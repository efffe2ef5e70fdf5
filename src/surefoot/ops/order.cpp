#include "surefoot/ops/order.h"

#include <cmath>

#include "surefoot/core/allocator.h"
#include "surefoot/core/thread_pool.h"
#include "surefoot/engine/engine.h"
#include "surefoot/engine/recording.h"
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
#include "surefoot/ops/take.h"
#include "surefoot/ops/unary.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/reindex.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

/// Finds the extreme so far along each lane, and where it is. `extremes` may be the input.
template <class T>
void find_leaders(const Lanes& lanes, bool largest, void* extremes, int64_t* places) {
  const auto* x = static_cast<const T*>(lanes.input);
  auto* best = static_cast<T*>(extremes);
  const int64_t length = lanes.length;
  const int64_t inner = lanes.inner;
  const auto leads = [largest](T own, T other) {
    return std::isnan(own) || (largest ? own >= other : own <= other);
  };
  parallel_for(lanes.outer, (1 << 15) / (length * inner), [=](int64_t begin, int64_t end) {
    for (int64_t start = begin * length * inner; begin < end; ++begin, start += length * inner) {
      if (inner == 1) {
        T top = x[start];
        for (int64_t row = 0, leader = 0; row < length; ++row) {
          if (leads(x[start + row], top)) std::tie(top, leader) = std::pair(x[start + row], row);
          best[start + row] = top;
          places[start + row] = leader;
        }
        continue;
      }
      for (int64_t row = 0, at = start; row < length; ++row) {
        for (const int64_t next = at + inner; at < next; ++at) {
          const int64_t back = row == 0 || leads(x[at], best[at - inner]) ? 0 : inner;
          best[at] = x[at];
          places[at] = row;
          best[at] = best[at - back];
          places[at] = places[at - back];
        }
      }
    }
  });
}

/// The scan primitive only adds, so this is a loop on the host.
ValuesAndIndices running_extreme(const Tensor& input, int64_t dim, bool largest) {
  require_real("input", input.dtype());
  const int along = wrap_dim(dim, input.rank());
  const Shape& shape = input.shape();
  const int64_t count = shape.numel();
  if (count <= 1 || input.device().is_meta())
    return {copy(input), filled(shape, 0, DType::Int64, input.device())};
  const DType dtype = promote(math_dtype(input.dtype()), DType::Int64);
  const Tensor values = cast(row_major(input.detach()), dtype);
  const int64_t outer = shape.slice(0, along).numel();
  const auto find = [=, length = shape[along]](const void* from, void* best, void* places) {
    const auto typed = dtype == DType::Int64
                           ? find_leaders<int64_t>
                           : (dtype == DType::Float32 ? find_leaders<float> : find_leaders<double>);
    typed({dtype, outer, length, count / outer / length, from}, largest, best,
          static_cast<int64_t*>(places));
  };
  if (!can_select(input.device())) {
    const Block memory = host_allocator().allocate(count * itemsize(dtype));
    engine::to_host(values.view(), memory.data());
    const auto fill = [&](void* result) { find(memory.data(), memory.data(), result); };
    const Tensor places(engine::from_host(DType::Int64, count, input.device(), fill), DType::Int64,
                        shape);
    return {take_along(input, along, places), places};
  }
  const auto results =
      engine::replayable_call({&values.view()}, {{dtype, count}, {DType::Int64, count}},
                              8.0 * static_cast<double>(count), [find](const engine::Call& call) {
                                find(call.operands[0], call.results[0], call.results[1]);
                              });
  const Tensor places(results[1], DType::Int64, shape);
  return {needs_history({input}) ? take_along(input, along, places)
                                 : cast(Tensor(results[0], dtype, shape), input.dtype()),
          places};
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
