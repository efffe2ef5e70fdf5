#include "surefoot/ops/rearrange.h"

#include "surefoot/core/checked.h"
#include "surefoot/engine/engine.h"
#include "surefoot/ops/checks.h"
#include "surefoot/ops/creation.h"
#include "surefoot/ops/shape.h"
#include "surefoot/ops/sorting.h"
#include "surefoot/ops/splice.h"
#include "surefoot/ops/take.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/reindex.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

/// Keeps the elements up to a diagonal, or with `upper` those from it on.
Tensor triangle(const Tensor& input, int64_t diagonal, bool upper) {
  require_rank("input", input, 2, Shape::kMaxRank);
  if (input.numel() == 0) return copy(input);
  const int64_t rows = input.size(-2);
  const int64_t columns = input.size(-1);
  // Float32 is exact up to 2^24, and far quicker to compare than int64.
  const DType dtype = rows + columns < (1 << 24) ? DType::Float32 : DType::Int64;
  const auto count = [&](const Shape& shape, int64_t first) {
    return map({dtype, shape, input.device()}, [](Expr i) { return i; }, counting_from(first));
  };
  const Tensor edge = count({rows, 1}, std::clamp(diagonal, -rows, columns));
  const Tensor column = count({columns}, 0);
  return map(
      input.dtype(), [](Expr x, Expr a, Expr b) { return select(a <= b, x, 0); }, row_major(input),
      exact(upper ? edge : column), exact(upper ? column : edge));
}

int64_t modulo(int64_t value, int64_t size) { return ((value % size) + size) % size; }

/// Moves the elements along each dimension by an amount that is less than its size.
Tensor rolled(const Tensor& input, const Ints& moves) {
  const Shape& shape = input.shape();
  if (!can_splice(input)) {
    std::vector<Index> indices = coordinates(shape.rank());
    for (int dim = 0; dim < shape.rank(); ++dim) {
      const Index from = indices[dim] - moves[dim];
      if (moves[dim] != 0) indices[dim] = select(from < 0, from + shape[dim], from);
    }
    return reindex(input, {{shape, indices}});
  }
  Splices splices = unchanged(shape);
  Ints back(shape.rank());
  for (int dim = 0; dim < shape.rank(); ++dim) {
    if (moves[dim] == 0) continue;
    back[dim] = shape[dim] - moves[dim];
    splices[dim] = {{moves[dim], back[dim]}, {back[dim], 0}};
  }
  return record(spliced(input, splices, shape), {input}, {}, [back](const Backward& context) {
    return Gradients{rolled(context.grad(), back)};
  });
}

void require_output_size(std::optional<int64_t> output_size, int64_t total) {
  require<ValueError>(output_size.value_or(total) == total, "output_size must be ", total,
                      ", the total of repeats, got ", output_size.value_or(total));
}

/// Checks the counts of `repeat_interleave`, and adds them up.
int64_t total_of(const Tensor& repeats, std::optional<int64_t> output_size) {
  if (repeats.device().is_meta() && output_size) return *output_size;
  const Tensor negative = map([](Expr count) { return count < 0; }, repeats);
  if (const auto bad = find_offender(repeats, negative))
    fail<ValueError>("repeats", bad->place, " must be at least 0, got ", bad->value);
  const Scalar estimate = sum(repeats, {}, false, DType::Float64).item();  // which cannot wrap
  require<OverflowError>(estimate.real() < 0x1p59, "repeats must add up to less than 2**59, got ",
                         estimate);
  const int64_t total = sum(repeats).item().integer();
  require_output_size(output_size, total);
  return total;
}

}  // namespace

Tensor flip(const Tensor& input, const Ints& dims) {
  const Op op{"flip"};
  const Ints flipped = wrap_dims(dims, input.rank(), "dims");
  if (input.numel() <= 1) return copy(input);
  // The result lies in memory as the input does, so that both are walked in order.
  const Ints order = input.is_contiguous() ? Ints() : input.view().memory_order();
  Ints strides = input.view().strides;
  int64_t offset = input.view().offset;
  for (const int64_t dim : flipped) {
    offset += (input.size(dim) - 1) * strides[dim];
    strides[dim] = -strides[dim];
  }
  ir::Layout layout(offset);
  for (int i = 0; i < input.rank(); ++i) {
    const int64_t dim = order.empty() ? i : order[i];
    layout.append(input.size(dim), strides[dim]);
  }
  View result(engine::map(ir::Function::cast(input.dtype(), input.dtype()), input.numel(),
                          input.device(), {{&input.view().storage, std::move(layout), {}}}),
              input.dtype(), input.shape());
  if (!order.empty()) result.strides = strides_in_order(result.shape, order);
  return record(Tensor(std::move(result)), {input}, {}, [flipped](const Backward& context) {
    return Gradients{flip(context.grad(), flipped)};
  });
}

Tensor roll(const Tensor& input, const Ints& shifts, const Ints& dims) {
  const Op op{"roll"};
  require<ValueError>(shifts.size() == std::max(dims.size(), 1),
                      "shifts must have one entry for each of dims, or a single one if there are "
                      "none, got ",
                      shifts, " and dims ", dims);
  if (dims.empty()) return reshaped(roll(flatten(input), shifts, {0}), input.shape());
  require<IndexError>(input.rank() > 0, "dims must be left out for a 0-d tensor, got ", dims);
  Ints moves(input.rank());
  for (int i = 0; i < dims.size(); ++i) {
    const int dim = wrap_dim(dims[i], input.rank(), "dims");
    const int64_t size = input.size(dim);
    if (size > 0) moves[dim] = (moves[dim] + modulo(shifts[i], size)) % size;
  }
  return rolled(input, moves);
}

Tensor rot90(const Tensor& input, int64_t k, const Ints& dims) {
  const Op op{"rot90"};
  require_rank("input", input, 2, Shape::kMaxRank);
  require<ValueError>(dims.size() == 2, "dims must name 2 dimensions, got ", dims);
  const Ints plane = wrap_dims(dims, input.rank(), "dims");
  const int64_t turns = modulo(k, 4);
  if (turns % 2 == 0) return flip(input, turns == 0 ? Ints() : plane);
  return flip(transpose(input, plane[0], plane[1]), {plane[turns / 2]});
}

Tensor repeat(const Tensor& input, const Ints& repeats) {
  const Op op{"repeat"};
  const int lead = repeats.size() - input.rank();
  require<ValueError>(lead >= 0, "repeats must have an entry for each of ", input.rank(),
                      " dimensions, got ", repeats);
  Ints spaced;
  Ints tiled;
  Ints merged;
  for (int dim = 0; dim < repeats.size(); ++dim) {
    require<ValueError>(repeats[dim] >= 0, "repeats must be at least 0 in each dimension, got ",
                        repeats);
    const int64_t size = dim < lead ? 1 : input.size(dim - lead);
    if (repeats[dim] != 1) {
      spaced.push_back(1);
      tiled.push_back(repeats[dim]);
    }
    spaced.push_back(size);
    tiled.push_back(size);
    merged.push_back(checked_mul(size, repeats[dim]));
  }
  const Shape shape(merged);
  const Tensor copies = copy(expanded(reshaped(input, spaced), tiled));
  return reshaped(copies, shape);
}

Tensor tile(const Tensor& input, const Ints& dims) {
  const Op op{"tile"};
  require<ValueError>(std::ranges::all_of(dims, [](int64_t count) { return count >= 0; }),
                      "dims must be at least 0 in each dimension, got ", dims);
  Ints repeats(std::max(input.rank() - dims.size(), 0), 1);
  repeats.append(dims.begin(), dims.end());
  return repeat(input, repeats);
}

Tensor repeat_interleave(const Tensor& input, const Operand& repeats, std::optional<int64_t> dim,
                         std::optional<int64_t> output_size) {
  const Op op{"repeat_interleave"};
  const int at = dim ? wrap_dim(*dim, input.rank()) : 0;
  const Tensor source = dim && input.rank() > 0 ? input : flatten(input);
  const Shape& shape = source.shape();
  if (repeats.is_tensor()) {
    const Tensor& counts = repeats.tensor();
    require<ValueError>(counts.rank() <= 1 && (counts.numel() == 1 || counts.numel() == shape[at]),
                        "repeats must be one count or a vector of ", shape[at], ", got shape ",
                        counts.shape());
    require_integer("repeats", counts);
    if (counts.numel() == 1 && !counts.device().is_meta())
      return repeat_interleave(source, counts.item(), at, output_size);
    return take_slices(source, at, repeat_positions(expanded(counts, {shape[at]}), output_size));
  }
  require<TypeError>(is_integer(repeats.dtype()), "repeats must be an integer or a tensor, got ",
                     repeats.scalar());
  const int64_t count = repeats.scalar().integer();
  require<ValueError>(count >= 0, "repeats must be at least 0, got ", count);
  const Shape result = shape.with(at, checked_mul(shape[at], count));
  require_output_size(output_size, result[at]);
  const Tensor spaced = unsqueeze(source, at + 1);
  return reshaped(copy(expanded(spaced, spaced.shape().with(at + 1, count))), result);
}

Tensor repeat_positions(const Tensor& repeats, std::optional<int64_t> output_size) {
  const Op op{"repeat_interleave"};
  require_rank("repeats", repeats, 1);
  require_integer("repeats", repeats);
  const Shape shape{total_of(repeats, output_size)};
  // An element belongs to run `i` if `i` runs have ended by its place.
  const Tensor endings =
      reindex_reduce(filled({}, 1, DType::Int64, repeats.device()), Combine::Add, shape,
                     {{repeats.shape(), {Index::extra(0)}}, {cumsum(repeats, 0)}});
  return cumsum(endings, 0);
}

Tensor tril(const Tensor& input, int64_t diagonal) {
  const Op op{"tril"};
  return triangle(input, diagonal, false);
}

Tensor triu(const Tensor& input, int64_t diagonal) {
  const Op op{"triu"};
  return triangle(input, diagonal, true);
}

}  // namespace surefoot
