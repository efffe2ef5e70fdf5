#include "surefoot/ops/embedding_bag.h"

#include "surefoot/backend/picking.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/content_checks.h"
#include "surefoot/ops/creation.h"
#include "surefoot/ops/gather.h"
#include "surefoot/ops/sorting.h"
#include "surefoot/ops/take.h"
#include "surefoot/ops/tuned.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/reindex.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

enum class Mode : uint8_t { Sum, Mean, Max };

struct Bags {
  int64_t count;
  Tensor numbers;  ///< the bag of each entry of the flattened input
};

Bags bags_at(const Tensor& offsets, int64_t entries, bool include_last_offset) {
  require_rank("offsets", offsets, 1);
  require_in_range("offsets", offsets, 0, entries + 1);
  require<ValueError>(!include_last_offset || offsets.numel() > 0,
                      "offsets must not be empty when include_last_offset is set");
  const Tensor starts = cast(offsets, DType::Int64);
  const auto misplaced = [](Expr start, Expr before, Expr i) {
    return select(i == 0, start != 0, start < before);
  };
  const Tensor previous = reindex(starts, {{starts.shape(), {coordinate(0) - 1}}});
  require_none(starts, map(misplaced, starts, previous, counting_from(0)),
               [&](const Offender& bad) {
                 fail<ValueError>("offsets must start at 0 and never decrease, got ", bad.value,
                                  " at offsets", bad.place);
               });
  const Tensor begun = reindex_reduce(filled_like(starts, 1), Combine::Add, {entries},
                                      {{starts.shape(), {Index::extra(0)}}, {starts}});
  return {offsets.numel() - (include_last_offset ? 1 : 0), cumsum(begun, 0) - 1};
}

Bags bags_of(const Tensor& input, const OptionalTensor& offsets, bool include_last_offset) {
  require_rank("input", input, 1, 2);
  if (input.rank() == 2) {
    require<ValueError>(!offsets, "offsets must be None when input has 2 dimensions");
    const Tensor rows = positions_along(input.size(0), 0, 2, input.device());
    return {input.size(0), reshaped(expanded(rows, input.shape()), {input.numel()})};
  }
  require<ValueError>(offsets.has_value(), "offsets must be given when input has 1 dimension");
  require_same_device(input, *offsets);
  return bags_at(*offsets, input.numel(), include_last_offset);
}

bool can_tune_sums(const Tensor& weight, int64_t entries, int64_t bags) {
  constexpr int64_t kLargestMeanBag = 1024;  // beyond which a float32 sum may drift
  return can_select(weight.device()) && weight.dtype() == DType::Float32 &&
         weight.is_contiguous() && weight.numel() > 0 && weight.size(1) <= INT32_MAX &&
         entries > 0 && entries / kLargestMeanBag < bags;
}

/// Adds each row to its bag as it is looked up, so that the rows are never stored.
Tensor tuned_sums(const Tensor& weight, const Tensor& input, const Bags& bags, int64_t skipped) {
  const Tensor indices = copy(reshaped(cast(input, DType::Int64), {input.numel()}));
  const Tensor numbers = row_major(bags.numbers);
  const Shape shape{bags.count, weight.size(1)};
  const BagProblem problem{weight.size(0), shape[1], input.numel(), bags.count, skipped};
  const auto results = engine::replayable_call(
      {&weight.view(), &indices.view(), &numbers.view()}, {{DType::Float32, shape.numel()}},
      8.0 * static_cast<double>(input.numel()) * static_cast<double>(shape[1]),
      [problem](const engine::Call& call) {
        run_bag_sums(problem, tuned::operand(call, 0),
                     static_cast<const int64_t*>(call.operands[1]),
                     static_cast<const int64_t*>(call.operands[2]), tuned::result(call, 0));
      });
  return record(
      tuned::floats(results[0], shape), {weight}, {indices, numbers},
      [skipped, whole = weight.shape()](const Backward& context) {
        const Tensor used = where(eq(context.saved(0), skipped), -1, context.saved(0));
        return Gradients{reindex_reduce(take_slices(context.grad(), 0, context.saved(1)),
                                        Combine::Add, whole, slices_mapping(whole, 0, used))};
      });
}

}  // namespace

Tensor embedding_bag(const Tensor& input, const Tensor& weight, const OptionalTensor& offsets,
                     std::optional<double> max_norm, double norm_type, bool scale_grad_by_freq,
                     std::string_view mode, const OptionalTensor& per_sample_weights,
                     bool include_last_offset, std::optional<int64_t> padding_idx) {
  const Op op{"embedding_bag"};
  const auto kind = static_cast<Mode>(choose("mode", mode, {"sum", "mean", "max"}));
  require_floating("weight", weight);
  require_same_device(weight, input);
  if (per_sample_weights) {
    require<ValueError>(kind == Mode::Sum, "mode must be 'sum' with per_sample_weights, got '",
                        mode, "'");
    require_shape("per_sample_weights", *per_sample_weights, input.shape());
    require<TypeError>(per_sample_weights->dtype() == weight.dtype(),
                       "per_sample_weights must have the dtype of weight, ", weight.dtype(),
                       ", got ", per_sample_weights->dtype());
    require_same_device(weight, *per_sample_weights);
  }
  const Bags bags = bags_of(input, offsets, include_last_offset);
  require_rank("weight", weight, 2);
  const int64_t size = weight.size(0);
  require<ValueError>(!padding_idx || (*padding_idx >= -size && *padding_idx < size),
                      "padding_idx must be in [", -size, ", ", size, "), got ",
                      padding_idx.value_or(0));
  const int64_t skipped = padding_idx ? (*padding_idx + size) % size : -1;

  const Shape column{input.numel(), 1};
  Tensor numbers = reshaped(bags.numbers, column);
  const auto collect = [&](const Tensor& values, Combine combine) {
    return reindex_reduce(values, combine, {bags.count, values.size(1)},
                          {{values.shape(), {Index::extra(0), coordinate(1)}}, {numbers}});
  };
  const bool is_tuned = kind != Mode::Max && !max_norm && !scale_grad_by_freq &&
                        !per_sample_weights && can_tune_sums(weight, input.numel(), bags.count);
  Tensor rows;
  if (is_tuned) {
    require_in_range("input", input, 0, size);
  } else {
    // The last check, since with `max_norm` it goes on to change `weight`.
    rows = embedding(input, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq);
    rows = cast(reshaped(rows, {input.numel(), weight.size(1)}), math_dtype(weight.dtype()));
    if (per_sample_weights) rows = rows * reshaped(*per_sample_weights, column);
  }
  if (padding_idx)
    numbers = where(eq(cast(reshaped(input, column), DType::Int64), skipped), -1, numbers);
  const Tensor totals = is_tuned
                            ? tuned_sums(weight, input, bags, skipped)
                            : collect(rows, kind == Mode::Max ? Combine::Maximum : Combine::Add);
  if (kind == Mode::Sum) return cast(totals, weight.dtype());
  const Tensor sizes = collect(filled_like(numbers, 1), Combine::Add);
  return cast(kind == Mode::Mean ? totals / maximum(sizes, 1) : where(gt(sizes, 0), totals, 0),
              weight.dtype());
}

}  // namespace surefoot
