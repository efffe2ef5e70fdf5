#include "surefoot/ops/searching.h"

#include <bit>

#include "surefoot/core/checked.h"
#include "surefoot/engine/recording.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/creation.h"
#include "surefoot/ops/gather.h"
#include "surefoot/ops/runs.h"
#include "surefoot/ops/shape.h"
#include "surefoot/ops/sorting.h"
#include "surefoot/ops/take.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

/// The dtype to compare in. Integers are widened, so that no number is beyond their range.
DType comparison_dtype(const Operand& a, const Operand& b) {
  const DType dtype = common_dtype(a, b);
  return is_floating(dtype) ? dtype : DType::Int64;
}

Tensor as_values(const Operand& operand, DType dtype, Device device) {
  if (!operand.is_tensor()) return filled({}, operand.scalar(), dtype, device);
  return cast(operand.tensor().detach(), dtype);
}

/// Element `places + offset` of the last dimension, whose other dimensions are those of `places`.
Tensor probe(const Tensor& sequence, const Tensor& places, int64_t offset) {
  std::vector<Index> indices = coordinates(sequence.rank());
  indices.back() = Index::extra(0) + offset;
  return reindex(sequence, {{places.shape(), indices}, {places}});
}

Tensor count_by_kernel(const Tensor& sequence, const Tensor& values, bool right) {
  const DType dtype = math_dtype(values.dtype());
  const Tensor sorted = row_major(cast(cast(sequence, values.dtype()), dtype));
  const Tensor wanted = row_major(cast(values, dtype));
  const int64_t rows = sorted.numel() / sorted.size(-1);
  const auto run = [=, length = sorted.size(-1),
                    count = wanted.numel() / rows](const engine::Call& call) {
    run_search({{dtype, rows, length, 1, call.operands[0]},
                count,
                call.operands[1],
                right,
                static_cast<int64_t*>(call.results[0])});
  };
  const auto results =
      engine::replayable_call({&sorted.view(), &wanted.view()}, {{DType::Int64, wanted.numel()}},
                              64.0 * static_cast<double>(wanted.numel()), run);
  return Tensor(View(results[0], DType::Int64, values.shape()));
}

/// Bisects for all values at once, finding one bit of each answer at a time.
Tensor count_before(const Tensor& sequence, const Tensor& values, bool right) {
  require_same_device(sequence, values);
  if (can_select(values.device()) && sequence.is_contiguous() && sequence.numel() > 0 &&
      values.numel() > 0)
    return count_by_kernel(sequence, values, right);
  const auto advance = [](Expr place, Expr met, Expr value, Expr step, Expr size, Expr past_equal) {
    const Expr before = select(past_equal, (met <= value) | is_nan(value),
                               (met < value) | (is_nan(value) & ~is_nan(met)));
    return select(before & (place + step <= size), place + step, place);
  };
  const int64_t size = sequence.size(-1);
  Tensor places = filled(values.shape(), 0, DType::Int64, values.device());
  for (auto step = static_cast<int64_t>(std::bit_floor<uint64_t>(size)); step > 0; step /= 2) {
    const Tensor met = cast(probe(sequence, places, step - 1), values.dtype());
    places =
        map(DType::Int64, advance, places, exact(met), exact(values), step, size, exact(right));
  }
  return places;
}

Tensor search(const char* argument, const Tensor& sequence, const Operand& input, bool out_int32,
              bool right) {
  require_real(argument, sequence.dtype());
  require_real("input", input.dtype());
  require<OverflowError>(!out_int32 || sequence.size(-1) <= INT32_MAX, argument,
                         " must be shorter than 2**31 for out_int32, got shape ", sequence.shape());
  const Tensor values = as_values(input, comparison_dtype(sequence, input), sequence.device());
  const int last = sequence.rank() - 1;
  const Shape batch = sequence.shape().slice(0, last);
  require<ValueError>(
      last == 0 || (values.rank() == sequence.rank() && values.shape().slice(0, last) == batch),
      "input must match ", argument, ", of shape ", sequence.shape(),
      ", in all but the last dimension, got shape ", values.shape());
  return cast(count_before(sequence.detach(), values, right),
              out_int32 ? DType::Int32 : DType::Int64);
}

/// A matrix with a row for each element, or for each slice of `dim`.
Tensor as_rows(const Tensor& input, std::optional<int64_t> dim) {
  if (!dim) return reshaped(input.detach(), {input.numel(), 1});
  require_rank("input", input, 1, Shape::kMaxRank);
  const int along = wrap_dim(*dim, input.rank());
  const int64_t width = input.shape().with(along, 1).numel();
  require<ValueError>(width > 0,
                      "input must not be empty in a dimension other than dim, got shape ",
                      input.shape());
  return reshaped(movedim(input.detach(), {along}, {0}), {input.size(along), width});
}

/// The stable permutation that sorts rows like words. The ranks within neighbouring columns merge
/// into one key, which halves the width each round.
Tensor row_order(Tensor rows) {
  const int64_t count = rows.size(0);
  while (rows.size(1) > 1) {
    checked_mul(count, count, "the square of the size of dim");
    const Tensor order = argsort(rows, 0);
    const Tensor ranks =
        reindex_reduce(run_numbers(run_starts(take_along(rows, 0, order), 0), 0), Combine::Assign,
                       rows.shape(), {{rows.shape(), {Index::extra(0), coordinate(1)}}, {order}});
    const Shape pairs{count, ceil_div(rows.size(1), 2)};
    const auto side = [&](int which) {
      return reindex(ranks, {{pairs, {coordinate(0), (coordinate(1) * 2) + which}}});
    };
    rows = add(side(1), side(0), count);
  }
  return argsort(reshaped(rows, {count}));
}

/// Describes the runs of equal `rows`, which have been taken in `order`.
TensorList distinct(const Tensor& input, const Tensor& rows, const Tensor& order,
                    bool return_inverse, bool return_counts, std::optional<int64_t> dim) {
  const Tensor starts = reduce(run_starts(rows, 0), Combine::Maximum, DimSet::only(1));
  const Tensor first = masked_select(order, starts);
  TensorList results{dim ? index_select(input, *dim, first)
                         : take_along(reshaped(input, {input.numel()}), 0, first)};
  if (!return_inverse && !return_counts) return results;
  const Tensor runs = run_numbers(starts, 0);
  if (return_inverse) {
    const Tensor inverse = reindex_reduce(runs, Combine::Assign, order.shape(),
                                          {{order.shape(), {Index::extra(0)}}, {order}});
    results.push_back(dim ? inverse : reshaped(inverse, input.shape()));
  }
  if (return_counts) results.push_back(tally(runs, first.numel()));
  return results;
}

/// Integers that lie close together need no sort. `whole` holds them as int64.
TensorList distinct_by_counting(const Tensor& whole, DType dtype, IndexRange range,
                                bool return_inverse, bool return_counts) {
  if (range.min > 0 && range.max < 2 * whole.numel()) range.min = 0;  // which saves a copy
  const Tensor labels = range.min == 0 ? whole : sub(whole, range.min);
  const Tensor counts = tally(labels, range.max - range.min + 1);
  const Tensor seen = flatten(nonzero(counts));
  TensorList results{cast(add(seen, range.min), dtype)};
  if (return_inverse) results.push_back(take_slices(run_numbers(gt(counts, 0), 0), 0, labels));
  if (return_counts) results.push_back(take_slices(counts, 0, seen));
  return results;
}

}  // namespace

Tensor searchsorted(const Tensor& sorted_sequence, const Operand& input, bool out_int32, bool right,
                    std::optional<std::string_view> side, const OptionalTensor& sorter) {
  const Op op{"searchsorted"};
  require_rank("sorted_sequence", sorted_sequence, 1, Shape::kMaxRank);
  const bool after = side ? choose("side", *side, {"left", "right"}) == 1 : right;
  require<ValueError>(after || !right, "side must be 'right' or None if right is True, got 'left'");
  Tensor sequence = sorted_sequence.detach();
  if (sorter) {
    require_shape("sorter", *sorter, sequence.shape());
    require_same_device(sequence, *sorter);
    require_in_range("sorter", *sorter, 0, sequence.size(-1));
    sequence = take_along(sequence, sequence.rank() - 1, *sorter);
  }
  return search("sorted_sequence", sequence, input, out_int32, after);
}

Tensor bucketize(const Operand& input, const Tensor& boundaries, bool out_int32, bool right) {
  const Op op{"bucketize"};
  require_rank("boundaries", boundaries, 1);
  return search("boundaries", boundaries, input, out_int32, right);
}

Tensor isin(const Operand& elements, const Operand& test_elements, bool invert) {
  const Op op{"isin"};
  require<TypeError>(elements.is_tensor() || test_elements.is_tensor(),
                     "elements or test_elements must be a tensor, got two numbers");
  require_real("elements", elements.dtype());
  require_real("test_elements", test_elements.dtype());
  const DType dtype = comparison_dtype(elements, test_elements);
  const Device device = (elements.is_tensor() ? elements : test_elements).tensor().device();
  const Tensor values = as_values(elements, dtype, device);
  const Tensor known = sort(flatten(as_values(test_elements, dtype, device))).values;
  const Tensor places = count_before(known, values, false);
  const auto formula = [](Expr x, Expr met, Expr place, Expr size, Expr flip) {
    return ((place < size) & (x == met)) ^ flip;
  };
  return map(dtype, formula, values, probe(known, places, 0), exact(places), exact(known.numel()),
             exact(invert));
}

TensorList unique(const Tensor& input, bool return_inverse, bool return_counts,
                  std::optional<int64_t> dim) {
  const Op op{"unique"};
  const Tensor rows = as_rows(input, dim);
  if (!dim && is_integer(input.dtype())) {
    const Tensor whole = row_major(cast(input, DType::Int64));
    const auto range = quick_range(whole);
    if (range && static_cast<uint64_t>(range->max) - static_cast<uint64_t>(range->min) <
                     2 * static_cast<uint64_t>(input.numel())) {
      return distinct_by_counting(whole, input.dtype(), *range, return_inverse, return_counts);
    }
  }
  const Tensor order = row_order(rows);
  return distinct(input, take_slices(rows, 0, order), order, return_inverse, return_counts, dim);
}

TensorList unique_consecutive(const Tensor& input, bool return_inverse, bool return_counts,
                              std::optional<int64_t> dim) {
  const Op op{"unique_consecutive"};
  const Tensor rows = as_rows(input, dim);
  return distinct(input, rows, positions_along(rows.size(0), 0, 1, input.device()), return_inverse,
                  return_counts, dim);
}

}  // namespace surefoot
