#include "surefoot/ops/rearrange.h"

#include "surefoot/core/checked.h"
#include "surefoot/ops/checks.h"
#include "surefoot/ops/creation.h"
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
  return map(
      input.dtype(), formula, input, exact(positions_along(input.size(-2), 0, 2, input.device())),
      exact(positions_along(input.size(-1), 1, 2, input.device())), exact(lowest), exact(highest));
}

enum class PadMode : uint8_t { Constant, Reflect, Replicate, Circular };

/// Where position `i`, counted from the input's first element, reads from.
Index padded_index(PadMode mode, const Index& i, int64_t size, int64_t widest, const Ints& pad) {
  if (mode == PadMode::Constant || widest <= 0) return i;
  const int64_t most = mode == PadMode::Reflect ? size - 1 : size;
  require<ValueError>(
      size > 0, "input must not be empty in a dimension that is padded from its own elements");
  require<ValueError>(mode == PadMode::Replicate || widest <= most, "pad must be at most ", most,
                      " for a dimension of size ", size, " in this mode, got ", pad);
  if (mode == PadMode::Replicate) return minimum(maximum(i, 0), size - 1);
  if (mode == PadMode::Circular) return select(i < 0, i + size, select(i < size, i, i - size));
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
    indices[dim] =
        padded_index(kind, indices[dim] - before, input.size(dim), std::max(before, after), pad);
  }
  return reindex(input, {{sizes, indices}}, fill);
}

}  // namespace surefoot
