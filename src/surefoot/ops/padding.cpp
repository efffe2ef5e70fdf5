#include "surefoot/ops/rearrange.h"

#include "surefoot/core/checked.h"
#include "surefoot/engine/engine.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/checks.h"
#include "surefoot/ops/memory.h"
#include "surefoot/ops/shape.h"
#include "surefoot/ops/splice.h"
#include "surefoot/tensor/assign.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/reindex.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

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

/// Elements that padding adds at one end of a dimension, and those that they repeat.
struct Margin {
  int dim;
  int64_t start;
  int64_t width;
  int64_t source;  ///< in the padded tensor, for the first element
  int64_t step;
};
using Margins = SmallVector<Margin, 4>;

/// For amounts that are not negative.
Margins margins_of(PadMode mode, const Shape& shape, const Ints& pad) {
  Margins margins;
  for (int pair = 0; pair < pad.size(); pair += 2) {
    const int dim = shape.rank() - 1 - (pair / 2);
    const int64_t first = pad[pair];
    const int64_t end = first + shape[dim];
    const auto add = [&](int64_t start, int64_t width, int64_t edge, int64_t wrapped) {
      if (width == 0) return;
      if (mode == PadMode::Reflect)
        return margins.push_back({dim, start, width, (2 * edge) - start, -1});
      if (mode == PadMode::Circular) return margins.push_back({dim, start, width, wrapped, 1});
      margins.push_back({dim, start, width, edge, 0});
    };
    add(0, first, first, shape[dim]);
    add(end, pad[pair + 1], end - 1, first);
  }
  return margins;
}

/// The part of `padded` that is no margin, as far as the dimensions before `end` go.
View interior(View padded, const Ints& pad, int end) {
  for (int pair = 0; pair < pad.size(); pair += 2) {
    const int dim = padded.shape.rank() - 1 - (pair / 2);
    const int64_t size = padded.shape[dim] - pad[pair] - pad[pair + 1];
    if (dim < end) padded = sliced(std::move(padded), dim, pad[pair], size);
  }
  return padded;
}

/// The elements of `whole` that a margin repeats.
View originals(const View& whole, const Margin& margin) {
  if (margin.step == 0 || margin.width == 1) {
    const View edge = sliced(whole, margin.dim, margin.source, 1);
    const Shape shape = edge.shape.with(margin.dim, margin.width);
    return {edge.storage, edge.dtype, shape, edge.broadcast_strides(shape), edge.offset};
  }
  if (margin.step == 1) return sliced(whole, margin.dim, margin.source, margin.width);
  return flip(Tensor(sliced(whole, margin.dim, margin.source - margin.width + 1, margin.width)),
              {margin.dim})
      .view();
}

/// As in PyTorch, an image whose channels are last keeps them there.
Ints order_like(const Tensor& input) {
  if (input.is_contiguous() || input.rank() < 4 || input.rank() > 5) return {};
  const auto format = input.rank() == 4 ? MemoryFormat::ChannelsLast : MemoryFormat::ChannelsLast3d;
  return is_contiguous(input, format) ? memory_order(input, format) : Ints();
}

/// Only the constant mode may crop.
Tensor padded_by_splicing(const Tensor& input, const Shape& shape, const Ints& pad, PadMode mode,
                          const Scalar& fill) {
  Splices splices = unchanged(input.shape());
  for (int pair = 0; pair < pad.size(); pair += 2) {
    const int dim = input.rank() - 1 - (pair / 2);
    splices[dim] = window_of(input.size(dim), -pad[pair], shape[dim]);
  }
  for (const Margin& margin :
       mode == PadMode::Constant ? Margins() : margins_of(mode, input.shape(), pad)) {
    Stretches& stretches = splices[margin.dim];
    const int64_t before = pad[2 * int64_t{input.rank() - 1 - margin.dim}];
    (margin.start == 0 ? stretches[0] : stretches.back()) = {margin.width, margin.source - before,
                                                             margin.step};
  }
  return spliced(input, splices, shape, fill, order_like(input));
}

/// Strided copies, which need no bounds check for each element as an index map does.
Tensor padded_by_copies(const Tensor& input, const Shape& shape, const Ints& pad, PadMode mode,
                        const Scalar& fill) {
  View result(engine::allocate(input.dtype(), shape.numel(), input.device()), input.dtype(), shape);
  if (const Ints order = order_like(input); !order.empty())
    result.strides = strides_in_order(shape, order);
  const auto write = [](const View& target, const View& source) {
    engine::write(target, source, engine::Visibility::Private);
  };
  write(interior(result, pad, shape.rank()), input.view());
  const Tensor constant = filled({}, fill, input.dtype(), input.device());
  for (const Margin& margin : margins_of(mode, input.shape(), pad)) {
    const View done = interior(result, pad, margin.dim);
    const View target = sliced(done, margin.dim, margin.start, margin.width);
    write(target, mode == PadMode::Constant ? expanded(constant, target.shape).view()
                                            : originals(done, margin));
  }
  return Tensor(result);
}

/// Constant padding, some of whose amounts are negative. Its adjoint is padding by their opposites.
Tensor cropped(const Tensor& input, const Shape& shape, const Ints& amounts, const Scalar& fill) {
  Ints undone = amounts;
  for (int64_t& amount : undone) amount = -amount;
  return record(padded_by_splicing(input, shape, amounts, PadMode::Constant, fill), {input}, {},
                [undone](const Backward& context) {
                  return Gradients{pad(context.grad(), undone, "constant", {})};
                });
}

/// The adjoint of padding by amounts that are not negative.
Tensor unpadded(Tensor grad, const Shape& shape, const Ints& pad, PadMode mode) {
  const Margins margins = mode == PadMode::Constant ? Margins() : margins_of(mode, shape, pad);
  if (!margins.empty()) grad = clone(grad);
  for (int pair = pad.size() - 2; pair >= 0; pair -= 2) {
    const int dim = shape.rank() - 1 - (pair / 2);
    for (const Margin& margin : margins) {
      if (margin.dim != dim) continue;
      Tensor part = narrow(grad, dim, margin.start, margin.width);
      if (margin.step == 0) part = sum_to(part, part.shape().with(dim, 1));
      if (margin.step == -1) part = flip(part, {dim});
      const int64_t start = margin.step == -1 ? margin.source - margin.width + 1 : margin.source;
      const Tensor target = narrow(grad, dim, start, part.size(dim));
      update(target, [&] { return cast(target + part, grad.dtype()); });
    }
    grad = narrow(grad, dim, pad[pair], shape[dim]);
  }
  return grad;
}

}  // namespace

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
  const bool crops = std::ranges::any_of(pad, [](int64_t amount) { return amount < 0; });
  if (crops && kind == PadMode::Constant && can_splice(input) && Shape(sizes).numel() > 0 &&
      std::ranges::min(pad) > -Shape::kMaxElements) {
    return cropped(input, sizes, pad, fill);
  }
  if (crops || input.numel() == 0) return reindex(input, {{sizes, indices}}, fill);
  const auto padded = can_splice(input) ? padded_by_splicing : padded_by_copies;
  return record(padded(input.detach(), sizes, pad, kind, fill), {input}, {},
                [=, shape = input.shape()](const Backward& context) {
                  return Gradients{unpadded(context.grad(), shape, pad, kind)};
                });
}

}  // namespace surefoot
