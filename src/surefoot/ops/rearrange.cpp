#include "surefoot/ops/rearrange.h"

#include "surefoot/core/checked.h"
#include "surefoot/ops/checks.h"
#include "surefoot/ops/creation.h"
#include "surefoot/ops/shape.h"
#include "surefoot/ops/sorting.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/reindex.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

/// Keeps the elements whose column, less their row, is in `[lowest, highest]`.
Tensor band(const Tensor& input, int64_t lowest, int64_t highest) {
  require_rank("input", input, 2, Shape::kMaxRank);
  if (input.numel() == 0) return copy(input);
  const auto formula = [](Expr x, Expr row, Expr column, Expr low, Expr high) {
    return select((column - row >= low) & (column - row <= high), x, 0);
  };
  return map(input.dtype(), formula, row_major(input),
             exact(positions_along(input.size(-2), 0, 2, input.device())),
             exact(positions_along(input.size(-1), 1, 2, input.device())), exact(lowest),
             exact(highest));
}

int64_t modulo(int64_t value, int64_t size) { return ((value % size) + size) % size; }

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

enum class PadMode : uint8_t { Constant, Reflect, Replicate, Circular };

/// Where position `i` of a dimension that is padded by `before` and `after` reads from.
Index padded_index(PadMode mode, Index i, int64_t size, int64_t before, int64_t after,
                   const Ints& pad) {
  i = i - before;
  const int64_t widest = std::max(before, after);
  if (mode == PadMode::Constant || widest <= 0) return i;
  // A circle is made of what is left after cropping.
  const int64_t length =
      mode == PadMode::Circular ? size + std::min({before, after, int64_t{0}}) : size;
  require<ValueError>(
      length > 0, "input must not be empty in a dimension that is padded from its own elements");
  const int64_t most = mode == PadMode::Reflect ? length - 1 : length;
  require<ValueError>(mode == PadMode::Replicate || widest <= most, "pad must be at most ", most,
                      " for a dimension of size ", length, " in this mode, got ", pad);
  if (mode == PadMode::Replicate) return minimum(maximum(i, 0), size - 1);
  if (mode == PadMode::Circular) return select(i < 0, i + length, select(i < size, i, i - length));
  return minimum(maximum(i, 0 - i), (2 * (size - 1)) - i);
}

}  // namespace

Tensor flip(const Tensor& input, const Ints& dims) {
  const Op op{"flip"};
  std::vector<Index> indices = coordinates(input.rank());
  for (const int64_t dim : wrap_dims(dims, input.rank(), "dims")) {
    if (input.rank() > 0) indices[dim] = (input.size(dim) - 1) - indices[dim];
  }
  return reindex(input, {{input.shape(), indices}});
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
  std::vector<Index> indices = coordinates(input.rank());
  for (int dim = 0; dim < input.rank(); ++dim) {
    const Index from = indices[dim] - moves[dim];
    if (moves[dim] != 0) indices[dim] = select(from < 0, from + input.size(dim), from);
  }
  return reindex(input, {{input.shape(), indices}});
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
    const Tensor places = repeat_positions(expanded(counts, {shape[at]}), output_size);
    std::vector<Index> indices = coordinates(shape.rank());
    indices[at] = Index::extra(0);
    const Shape column = Shape(Ints(shape.rank(), 1)).with(at, places.numel());
    return reindex(source, {{shape.with(at, places.numel()), indices}, {reshaped(places, column)}});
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
  return band(input, INT64_MIN, diagonal);
}

Tensor triu(const Tensor& input, int64_t diagonal) {
  const Op op{"triu"};
  return band(input, diagonal, INT64_MAX);
}

Tensor pad(const Tensor& input, const Ints& pad, std::string_view mode,
           const std::optional<Scalar>& value) {
  const Op op{"pad"};
  const auto kind =
      static_cast<PadMode>(choose("mode", mode, {"constant", "reflect", "replicate", "circular"}));
  require<ValueError>(pad.size() % 2 == 0 && pad.size() <= 2 * input.rank(),
                      "pad must hold a pair for each of up to ", input.rank(), " dimensions, got ",
                      pad);
  const Scalar fill = value.value_or(0);
  require<ValueError>(kind == PadMode::Constant || !fill.is_nonzero(),
                      "value must be left out in mode '", mode, "', got ", fill);
  fill.require_fits(input.dtype(), "value");

  Ints sizes = input.shape().sizes();
  std::vector<Index> indices = coordinates(input.rank());
  for (int pair = 0; pair < pad.size(); pair += 2) {
    const int dim = input.rank() - 1 - (pair / 2);
    const int64_t before = pad[pair];
    const int64_t after = pad[pair + 1];
    sizes[dim] = checked_add(checked_add(sizes[dim], before), after);
    require<ValueError>(sizes[dim] >= 0, "pad must not crop more than the ", input.size(dim),
                        " elements of dimension ", dim, ", got ", pad);
    indices[dim] = padded_index(kind, indices[dim], input.size(dim), before, after, pad);
  }
  return reindex(input, {{sizes, indices}}, fill);
}

}  // namespace surefoot
