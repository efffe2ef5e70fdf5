#include "surefoot/ops/embedding_bag.h"

#include "surefoot/ops/binary.h"
#include "surefoot/ops/content_checks.h"
#include "surefoot/ops/creation.h"
#include "surefoot/ops/gather.h"
#include "surefoot/ops/sorting.h"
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
  // The last check, since with `max_norm` it goes on to change `weight`.
  const Tensor looked_up =
      embedding(input, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq);

  const Shape column{input.numel(), 1};
  Tensor rows =
      cast(reshaped(looked_up, {input.numel(), weight.size(1)}), math_dtype(weight.dtype()));
  if (per_sample_weights) rows = rows * reshaped(*per_sample_weights, column);
  Tensor numbers = reshaped(bags.numbers, column);
  if (padding_idx) {
    const int64_t skipped = *padding_idx < 0 ? *padding_idx + weight.size(0) : *padding_idx;
    numbers = where(eq(cast(reshaped(input, column), DType::Int64), skipped), -1, numbers);
  }
  const auto collect = [&](const Tensor& values, Combine combine) {
    return reindex_reduce(values, combine, {bags.count, values.size(1)},
                          {{values.shape(), {Index::extra(0), coordinate(1)}}, {numbers}});
  };
  const Tensor totals = collect(rows, kind == Mode::Max ? Combine::Maximum : Combine::Add);
  if (kind == Mode::Sum) return cast(totals, weight.dtype());
  const Tensor sizes = collect(filled_like(numbers, 1), Combine::Add);
  return cast(kind == Mode::Mean ? totals / maximum(sizes, 1) : where(gt(sizes, 0), totals, 0),
              weight.dtype());
}

}  // namespace surefoot
