#include "surefoot/ops/grid_sample.h"

#include "surefoot/backend/picking.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/creation.h"
#include "surefoot/ops/shape.h"
#include "surefoot/ops/take.h"
#include "surefoot/ops/tuned.h"
#include "surefoot/ops/window.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

enum class Filter : uint8_t { Bilinear, Nearest, Bicubic };
enum class Border : uint8_t { Zeros, Clamp, Reflect };

/// One spatial dimension of the input. A position along it is measured in elements.
struct Axis {
  double size;
  bool align_corners;

  /// The position that coordinate -1 has, and the distance from there to coordinate 1.
  double low() const { return align_corners ? 0 : -0.5; }
  double span() const { return align_corners ? size - 1 : size; }

  Tensor position(const Tensor& coordinates) const {
    return map(
        math_dtype(coordinates.dtype()),
        [](Expr x, Expr half, Expr first) { return ((x + 1) * half) + first; }, coordinates,
        span() / 2, low());
  }

  /// With `Zeros`, what is far outside stops just beyond the reach of any filter, and so is finite.
  Tensor bounded(Tensor positions, Border border) const {
    if (border == Border::Reflect && span() > 0) {
      const auto reflect = [](Expr x, Expr first, Expr width) {
        const Expr phase = abs(x - first) % (2 * width);
        return select(phase <= width, phase, (2 * width) - phase) + first;
      };
      positions = map(reflect, positions, low(), span());
    }
    const double margin = border == Border::Zeros ? 3 : 0;
    const auto limit = [](Expr x, Expr first, Expr last) {
      return select(x <= first, first, select(x >= last, last, x));
    };
    return map(limit, positions, -margin, size - 1 + margin);
  }
};

/// For each tap and point: the element to read, as a float, and its weight.
struct Taps {
  Tensor sources;
  Tensor weights;
};

/// `numbers` counts the taps along a dimension of their own.
Taps taps_at(const Tensor& positions, const Tensor& numbers, const Axis& axis, Filter filter,
             Border border) {
  if (filter == Filter::Bicubic) {
    const Tensor centres =
        border == Border::Reflect ? positions : axis.bounded(positions, Border::Zeros);
    const Tensor sources =
        map([](Expr x, Expr k) { return floor(x) + k - 1; }, centres.detach(), numbers);
    const auto weight = [](Expr at, Expr x) {
      return select(is_nan(at - x), at - x, cubic(abs(at - x), -0.75));
    };
    return {axis.bounded(sources, border), map(weight, sources, centres)};
  }
  const Tensor centres = axis.bounded(positions, border);
  if (filter == Filter::Nearest) {
    return {map([](Expr x) { return round(x); }, centres.detach()),
            map([](Expr x) { return select(is_nan(x), x, 1); }, centres)};
  }
  const auto weight = [](Expr x, Expr k) {
    const Expr fraction = x - floor(x);
    return select(k == 0, 1 - fraction, fraction);
  };
  return {map([](Expr x, Expr k) { return floor(x) + k; }, centres.detach(), numbers),
          map(weight, centres, numbers)};
}

/// Runs one of the blending kernels, whose second operand is the places.
template <class Kernel>
Tensor blend_call(Kernel kernel, const BlendProblem& problem, const Tensor& first,
                  const Tensor& places, const Tensor& third, const Shape& shape) {
  const Shape steps{problem.batch, problem.channels, problem.taps, problem.points};
  const auto results = engine::replayable_call(
      {&first.view(), &places.view(), &third.view()}, {{DType::Float32, shape.numel()}},
      8.0 * static_cast<double>(steps.numel()), [=](const engine::Call& call) {
        kernel(problem, tuned::operand(call, 0), static_cast<const int64_t*>(call.operands[1]),
               tuned::operand(call, 2), tuned::result(call, 0));
      });
  return tuned::floats(results[0], shape);
}

/// Sums the taps of each point, which are dimensions `[2, rank - 1)` of the mapping's domain. The
/// result has the others.
Tensor blended(const Tensor& channels, const Mapping& mapping, const Tensor& weights) {
  const Shape& domain = mapping.map.domain;
  const DimSet taps = DimSet::range(2, domain.rank() - 1);
  if (!can_select(channels.device()) || channels.dtype() != DType::Float32 || domain.numel() == 0)
    return reduce(reindex(channels, mapping) * weights, Combine::Add, taps);
  const Shape shape = taps.reduced(domain, false);
  const Tensor places = row_major(mapping.extras[0]);
  const Tensor factors = row_major(weights.detach());
  invariant(places.shape() == domain.with(1, 1) && factors.shape() == places.shape(),
            "each tap has a place and a weight");
  const Ints& strides = channels.strides();
  const BlendProblem problem{shape[0],           shape[1], channels.size(2),
                             taps.count(domain), shape[2], {strides[0], strides[1], strides[2]}};
  // Where many taps meet at one element, a float32 sum of them would drift.
  const bool is_crowded = problem.taps * problem.points / 256 >= problem.size;
  const auto rule = [=, where = mapping.map, whole = channels.shape()](const Backward& context) {
    const Mapping same{where, {context.saved(2)}};
    const Tensor grad = row_major(reshaped(context.grad(), taps.reduced(where.domain, true)));
    const Shape each_tap = where.domain.with(1, 1);
    Gradients grads(2);
    if (context.needs(0)) {
      grads[0] = EnableGrad::is_on() || is_crowded
                     ? reindex_reduce(grad * context.saved(1), Combine::Add, whole, same)
                     : blend_call(run_blend_table_gradient, problem, grad,
                                  row_major(same.extras[0]), row_major(context.saved(1)), whole);
    }
    if (context.needs(1)) {
      const Tensor table = context.saved(0);
      BlendProblem saved = problem;  // a hook may have given it other strides
      std::ranges::copy(table.strides(), saved.table_strides.begin());
      grads[1] = EnableGrad::is_on() ? sum_to(grad * reindex(table, same), each_tap)
                                     : blend_call(run_blend_weight_gradient, saved, grad,
                                                  row_major(same.extras[0]), table, each_tap);
    }
    return grads;
  };
  return record(blend_call(run_blend, problem, channels, places, factors, shape),
                {channels, weights},
                {save_for(weights, channels), save_for(channels, weights), places}, rule);
}

}  // namespace

Tensor affine_grid(const Tensor& theta, const Ints& size, bool align_corners) {
  const Op op{"affine_grid"};
  require_floating("theta", theta);
  require<ValueError>(size.size() == 4 || size.size() == 5, "size must hold 4 or 5 integers, got ",
                      size);
  require<ValueError>(std::ranges::min(size) >= 1,
                      "size must be at least 1 in each dimension, got ", size);
  const int rank = size.size() - 2;
  require_shape("theta", theta, {size[0], rank, rank + 1});
  const Shape column = concat(concat({size[0]}, Ints(rank, 1)), {rank});
  Tensor grid = reshaped(select(theta, 2, rank), column);
  for (int dim = 0; dim < rank; ++dim) {
    const auto count = static_cast<double>(size[2 + dim]);
    const auto formula = [](Expr total, Expr slope, Expr i, Expr n, Expr span) {
      return total + (slope * (((2 * i) + 1 - n) / span));
    };
    grid = map(math_dtype(theta.dtype()), formula, grid,
               reshaped(select(theta, 2, rank - 1 - dim), column),
               positions_along(size[2 + dim], dim, rank + 1, theta.device()), count,
               align_corners ? std::max(count - 1, 1.0) : count);
  }
  return cast(grid, theta.dtype());
}

Tensor grid_sample(const Tensor& input, const Tensor& grid, std::string_view mode,
                   std::string_view padding_mode, bool align_corners) {
  const Op op{"grid_sample"};
  const auto filter = static_cast<Filter>(choose("mode", mode, {"bilinear", "nearest", "bicubic"}));
  const auto border =
      static_cast<Border>(choose("padding_mode", padding_mode, {"zeros", "border", "reflection"}));
  require_rank("input", input, 4, filter == Filter::Bicubic ? 4 : 5);
  require_floating("input", input);
  const int rank = input.rank() - 2;
  const Shape spatial = spatial_shape(input, rank);
  require_rank("grid", grid, input.rank());
  require_like_input("grid", grid, input);
  require<ValueError>(grid.size(0) == input.size(0) && grid.size(-1) == rank, "grid must have ",
                      input.size(0), " samples of points with ", rank,
                      " coordinates to match input of shape ", input.shape(), ", got shape ",
                      grid.shape());

  // The domain is (batch, channels, a tap for each dimension..., point).
  const Shape points = grid.shape().slice(1, rank + 1);
  const Shape lead = input.shape().slice(0, 2);
  const int64_t count = filter == Filter::Bicubic ? 4 : (filter == Filter::Bilinear ? 2 : 1);
  Mapping mapping{{concat(concat(lead, Ints(rank, count)), {points.numel()}), coordinates(2)}};
  const Shape row = concat(concat({lead[0]}, Ints(rank + 1, 1)), {points.numel()});
  Tensor weights;
  Tensor places;  // within a channel, or -1; they are found once for all channels
  for (int dim = 0; dim < rank; ++dim) {
    const Axis axis{static_cast<double>(spatial[dim]), align_corners};
    const Taps taps =
        taps_at(axis.position(reshaped(select(grid, -1, rank - 1 - dim), row)),
                positions_along(count, dim, rank + 1, input.device()), axis, filter, border);
    const auto extend = [](Expr outer, Expr source, Expr size) {
      const Expr at = cast(select(is_nan(source), -1, source), DType::Int64);
      return select((outer >= 0) & (at >= 0) & (at < size), (outer * size) + at, -1);
    };
    places = map(DType::Int64, extend, dim == 0 ? Operand(0) : places, exact(taps.sources),
                 spatial[dim]);
    weights = dim == 0 ? taps.weights : weights * taps.weights;
  }
  mapping.map.indices.push_back(Index::extra(0));
  mapping.extras = {places};
  const Tensor sums = blended(reshaped(input, concat(lead, {spatial.numel()})), mapping, weights);
  return reshaped(cast(sums, input.dtype()), concat(lead, points));
}

}  // namespace surefoot
