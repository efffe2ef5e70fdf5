#include "surefoot/ops/statistics.h"

#include "surefoot/core/checked.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/content_checks.h"
#include "surefoot/ops/formulas.h"
#include "surefoot/ops/gather.h"
#include "surefoot/ops/matmul.h"
#include "surefoot/ops/order.h"
#include "surefoot/ops/ranks.h"
#include "surefoot/ops/runs.h"
#include "surefoot/ops/shape.h"
#include "surefoot/ops/take.h"
#include "surefoot/ops/unary.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

Tensor nan_as_zero(const Tensor& input) {
  return map([](Expr x) { return select(is_nan(x), 0, x); }, input);
}

void require_not_negative(const char* argument, const Tensor& values) {
  require_none(values, map([](Expr x) { return ~(x >= 0); }, values), [&](const Offender& bad) {
    fail<ValueError>(argument, bad.place, " must be at least 0, got ", bad.value);
  });
}

void require_weights(const char* argument, const Tensor& weights, const Tensor& observations) {
  require_rank(argument, weights, 0, 1);
  require<ValueError>(weights.numel() == observations.size(1), argument,
                      " must have an element for each of the ", observations.size(1),
                      " observations, got ", weights.numel());
  require_same_device(observations, weights);
  require_not_negative(argument, weights);
}

/// An input as a matrix, with a row that is not empty for each element of a result.
struct Groups {
  Groups(const Tensor& input, std::optional<int64_t> dim, bool keepdim) {
    require_real("input", input.dtype());
    const DimSet dims = dim_set(dim ? Dims(Ints{*dim}) : Dims(), input.rank());
    const int64_t length = dims.count(input.shape());
    require<IndexError>(length > 0 || !dim, "dim must name a dimension that is not empty, got ",
                        dim.value_or(0), " for shape ", input.shape());
    require<ValueError>(length > 0, "input must not be empty, got shape ", input.shape());
    result_shape = dims.reduced(input.shape(), keepdim);
    rows = reshaped(dim && input.rank() > 1 ? movedim(input, {*dim}, {-1}) : input,
                    {result_shape.numel(), length});
  }

  /// One element of each row, for a column of indices.
  ValuesAndIndices pick(const Tensor& indices) const {
    return {reshaped(take_along(rows, 1, indices), result_shape), reshaped(indices, result_shape)};
  }

  Tensor rows;
  Shape result_shape;
};

/// The column of each sorted row that each quantile falls on, which need not be whole.
Tensor quantile_places(const Tensor& sorted, const Tensor& q, std::string_view interpolation,
                       bool skips_nan) {
  const int64_t last = sorted.size(1) - 1;
  // As in PyTorch, unless float32 cannot count that far.
  const DType dtype = last <= (1 << 24) ? math_dtype(sorted.dtype()) : DType::Float64;
  const Tensor column = reshaped(q, {q.numel(), 1});
  const auto among_numbers = [](Expr share, Expr count) { return share * maximum(count - 1, 0); };
  const auto among_all = [](Expr share, Expr end, Expr top) {
    return select(is_nan(top), end, share * end);
  };
  Tensor places =
      skips_nan ? map(dtype, among_numbers, column, sum(eq(sorted, sorted), Ints{1}))
                : map(dtype, among_all, column, last, exact(select(sorted.detach(), 1, last)));
  switch (choose("interpolation", interpolation,
                 {"linear", "lower", "higher", "midpoint", "nearest"})) {
    case 0:
      return places;
    case 1:
      return floor(places.detach());
    case 2:
      return ceil(places.detach());
    case 3:
      return map([](Expr x) { return (floor(x) + ceil(x)) / 2; }, places.detach());
    default:
      return round(places.detach());
  }
}

Tensor quantiles(const Tensor& input, const Operand& q, std::optional<int64_t> dim, bool keepdim,
                 std::string_view interpolation, bool skips_nan) {
  require_floating("input", input);
  require_real("q", q.dtype());
  const Tensor shares = q.is_tensor() ? q.tensor() : filled({}, q.scalar(), DType::Float64, {});
  require_rank("q", shares, 0, 1);
  if (q.is_tensor()) require_like_input("q", shares, input);
  require_none(shares, map(outside_unit_interval, shares), [&](const Offender& bad) {
    fail<ValueError>("q", bad.place, " must be in [0, 1], got ", bad.value);
  });
  const Groups groups(input, dim, keepdim);
  const Tensor sorted = sort(groups.rows).values;
  const Tensor places =
      quantile_places(sorted, transfer(shares, input.device()), interpolation, skips_nan);
  const auto at = [&](const Tensor& columns) {
    return reindex(sorted, {{places.shape(), {coordinate(1), Index::extra(0)}},
                            {cast(columns, DType::Int64)}});
  };
  const auto blend = [](Expr low, Expr high, Expr place) {
    const Expr w = cast(place - floor(place), low.dtype());
    const Expr gap = high - low;
    const Expr near = select(w < 0.5, low + (w * gap), high - ((1 - w) * gap));
    return select(is_finite(gap), near, select(w == 0, low, ((1 - w) * low) + (w * high)));
  };
  return reshaped(map(input.dtype(), blend, at(floor(places)), at(ceil(places)), exact(places)),
                  concat(shares.shape(), groups.result_shape));
}

}  // namespace

Tensor count_nonzero(const Tensor& input, const Dims& dim) {
  const Op op{"count_nonzero"};
  return sum(cast(input, DType::Bool), dim);
}

Tensor nansum(const Tensor& input, const Dims& dim, bool keepdim, OptionalDType dtype) {
  const Op op{"nansum"};
  return sum(is_inexact(input.dtype()) ? nan_as_zero(input) : input, dim, keepdim, dtype);
}

Tensor nanmean(const Tensor& input, const Dims& dim, bool keepdim, OptionalDType dtype) {
  const Op op{"nanmean"};
  require_inexact("input", input);
  const DType result = dtype.value_or(input.dtype());
  require<TypeError>(is_inexact(result), "dtype must be a floating-point or complex one, got ",
                     result);
  return map(
      result, [](Expr total, Expr count) { return total / count; },
      sum(nan_as_zero(input), dim, keepdim, math_dtype(result)),
      sum(eq(input, input), dim, keepdim));
}

Tensor cov(const Tensor& input, int64_t correction, const OptionalTensor& fweights,
           const OptionalTensor& aweights) {
  const Op op{"cov"};
  require_rank("input", input, 0, 2);
  require<TypeError>(input.dtype() != DType::Bool, "input must have a numeric dtype, got bool");
  const DType result = floating(input.dtype());
  const DType real = real_dtype(math_dtype(result));
  const Tensor data =
      cast(input.rank() == 2 ? input : reshaped(input, {1, input.numel()}), math_dtype(result));
  Tensor weights = filled({data.size(1)}, 1, real, data.device());
  if (fweights) {
    require_integer("fweights", *fweights);
    require_weights("fweights", *fweights, data);
    weights = weights * *fweights;
  }
  if (aweights) {
    require_floating("aweights", *aweights);
    require_weights("aweights", *aweights, data);
    weights = weights * cast(*aweights, real);
  }
  const Tensor total = sum(weights);
  require<ValueError>((!fweights && !aweights) || !find_offender(total, eq(total, 0)),
                      "the weights must have a sum above 0, got 0");
  const Tensor lost = aweights ? sum(weights * cast(*aweights, real)) / total * correction
                               : filled_like(total, correction);
  const Tensor deviations = data - (sum(data * weights, Ints{1}, true) / total);
  const Tensor products = mm(deviations, conj(t(deviations * weights)));
  return squeeze(cast(products / clamp(total - lost, 0, {}), result));
}

Tensor median(const Tensor& input) {
  const Op op{"median"};
  if (input.numel() == 0 && is_floating(input.dtype())) return mean(input);
  const Groups all(input.detach(), {}, false);
  const Tensor rank = filled({1, 1}, (input.numel() - 1) / 2, DType::Int64, input.device());
  const Tensor middle = all.pick(places_of_ranks(all.rows, 1, rank)).values;
  // As the largest of the lower half, it yields to NaN and shares its gradient among ties.
  return amax(where(gt(input, middle), identity_of(Combine::Maximum, input.dtype()), input));
}

ValuesAndIndices median(const Tensor& input, int64_t dim, bool keepdim) {
  const Op op{"median"};
  const Groups groups(input, dim, keepdim);
  const Tensor place = map(
      DType::Int64, [](Expr nans, Expr n) { return select(nans > 0, n - nans, (n - 1) / 2); },
      sum(isnan(groups.rows), Ints{1}, true), groups.rows.size(1));
  return groups.pick(places_of_ranks(groups.rows, 1, place));
}

ValuesAndIndices mode(const Tensor& input, int64_t dim, bool keepdim) {
  const Op op{"mode"};
  const Groups groups(input, dim, keepdim);
  const auto [sorted, order] = sort(groups.rows.detach());
  const Tensor runs = run_numbers(run_starts(sorted, 1), 1);
  const Tensor lengths =
      reindex_reduce(filled({}, 1, DType::Int64, runs.device()), Combine::Add, runs.shape(),
                     {{runs.shape(), {coordinate(0), Index::extra(0)}}, {runs}});
  return groups.pick(
      take_along(order, 1, sum(le(runs, argmax(lengths, 1, true)), Ints{1}, true) - 1));
}

Tensor quantile(const Tensor& input, const Operand& q, std::optional<int64_t> dim, bool keepdim,
                std::string_view interpolation) {
  const Op op{"quantile"};
  return quantiles(input, q, dim, keepdim, interpolation, false);
}

Tensor nanquantile(const Tensor& input, const Operand& q, std::optional<int64_t> dim, bool keepdim,
                   std::string_view interpolation) {
  const Op op{"nanquantile"};
  return quantiles(input, q, dim, keepdim, interpolation, true);
}

Tensor bincount(const Tensor& input, const OptionalTensor& weights, int64_t minlength) {
  const Op op{"bincount"};
  require_rank("input", input, 1);
  require_integer("input", input);
  require<ValueError>(minlength >= 0, "minlength must be at least 0, got ", minlength);
  const auto range = quick_range(input);
  if (!range || range->min < 0) require_not_negative("input", input);
  const int64_t largest =
      range ? range->max : (input.numel() == 0 ? -1 : amax(input).item().integer());
  const int64_t size = std::max(minlength, checked_add(largest, 1, "the number of bins"));
  if (!weights) return tally(input, size);
  require_shape("weights", *weights, input.shape());
  require_real("weights", weights->dtype());
  require_same_device(input, *weights);
  // In float32, a bin of millions of weights would drift.
  const Tensor totals = reindex_reduce(cast(*weights, DType::Float64), Combine::Add, {size},
                                       {{input.shape(), {Index::extra(0)}}, {input}});
  return weights->dtype() == DType::Float32 ? cast(totals, DType::Float32) : totals;
}

Tensor histc(const Tensor& input, int64_t bins, double min, double max) {
  const Op op{"histc"};
  require<TypeError>(
      is_floating(input.dtype()) || input.dtype() == DType::Int32 || input.dtype() == DType::Int64,
      "input must have a floating-point dtype, int32 or int64, got ", input.dtype());
  require<ValueError>(bins >= 1, "bins must be at least 1, got ", bins);
  const DType dtype = is_floating(input.dtype()) ? math_dtype(input.dtype()) : DType::Float64;
  require<ValueError>(std::max(-min, max) <= largest_finite(dtype) && min <= max,
                      "min and max must be finite and in order, got ", min, " and ", max);
  const Tensor values = cast(input.detach(), dtype);
  const bool spans_data = min == max && values.numel() > 0;
  if (const auto bad =
          spans_data ? find_offender(values, logical_not(isfinite(values))) : std::nullopt) {
    fail<ValueError>("input", bad->place, " must be finite unless min and max are given, got ",
                     bad->value);
  }
  const auto formula = [](Expr x, Expr low, Expr high, Expr count) {
    const Expr n = cast(count, x.dtype());
    const Expr plain = (x - low) * n / (high - low);
    const Expr without_overflow = ((x / 2) - (low / 2)) / ((high / 2) - (low / 2)) * n;
    const Expr place = select(is_finite((high - low) * n), plain, without_overflow);
    const Expr bin = select(low == high, count / 2, minimum(cast(place, DType::Int64), count - 1));
    return select((x >= low) & (x <= high), bin, -1);
  };
  const Tensor low = spans_data ? amin(values) : filled({}, min, dtype, values.device());
  const Tensor high = spans_data ? amax(values) : filled({}, max, dtype, values.device());
  const Tensor labels = map(DType::Int64, formula, exact(values), exact(low), exact(high), bins);
  return cast(tally(labels, bins), input.dtype());
}

}  // namespace surefoot
