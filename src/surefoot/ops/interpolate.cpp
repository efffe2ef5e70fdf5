#include "surefoot/ops/interpolate.h"

#include <cmath>

#include "surefoot/core/checked.h"
#include "surefoot/engine/recording.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/creation.h"
#include "surefoot/ops/pooling.h"
#include "surefoot/ops/resample.h"
#include "surefoot/ops/window.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

enum class Mode : uint8_t { Nearest, NearestExact, Area, Linear, Bilinear, Trilinear, Bicubic };

/// One spatial dimension. Positions are computed in the input's math dtype, as PyTorch does.
struct Resize {
  int64_t input;
  int64_t output;
  double scale;  ///< input elements per output element
};

Ints scaled_sizes(const Shape& spatial, const Doubles& factors) {
  Ints sizes;
  for (int dim = 0; dim < spatial.rank(); ++dim) {
    require<ValueError>(factors[dim] > 0 && std::isfinite(factors[dim]),
                        "scale_factor must be positive and finite in each dimension, got ",
                        factors);
    sizes.push_back(checked_truncate(static_cast<double>(spatial[dim]) * factors[dim],
                                     "the size that scale_factor gives"));
    require<ValueError>(sizes.back() >= 1, "scale_factor must leave at least one element of size ",
                        spatial, ", got ", factors);
  }
  return sizes;
}

/// For each tap and output: the element to read, as a float, and its weight.
struct Taps {
  Tensor sources;
  Tensor weights;  ///< undefined if all are 1
};

bool is_tuned(const Tensor& input, const SmallVector<Resize, 3>& resizes, int taps, bool widens) {
  for (int dim = 0; dim < resizes.size(); ++dim) {
    const Resize& resize = resizes[dim];
    const double widest = widens ? (taps * std::max(resize.scale, 1.0)) + 3 : taps;
    if (!can_resample(input, dim - resizes.size(), resize.output,
                      static_cast<int64_t>(std::min<double>(widest, INT32_MAX)))) {
      return false;
    }
  }
  return true;
}

/// Taps follow from sizes alone, so they are computed at once even while a graph is recorded.
class Unrecorded {
 public:
  Unrecorded() : recorder_(std::exchange(engine::Recorder::current, nullptr)) {}
  ~Unrecorded() { engine::Recorder::current = recorder_; }
  Unrecorded(const Unrecorded&) = delete;
  Unrecorded& operator=(const Unrecorded&) = delete;

 private:
  engine::Recorder* recorder_;
};

/// The same float32 taps, for the tuned kernel.
AxisMatrix matrix_of(FunctionRef<Taps()> find_taps, const Resize& resize) {
  const Unrecorded unrecorded;
  const Taps taps = find_taps();
  const int64_t count = taps.sources.numel();
  std::vector<float> sources(count);
  std::vector<float> weights(count, 1);
  engine::to_host(taps.sources.view(), sources.data());
  if (taps.weights.defined()) engine::to_host(taps.weights.view(), weights.data());
  AxisMatrix matrix(resize.input);
  const auto last = static_cast<float>(resize.input - 1);
  for (int64_t o = 0; o < resize.output; ++o) {
    for (int64_t t = o; t < count; t += resize.output)
      matrix.add_tap(sources[t] > 0 ? static_cast<int64_t>(std::min(sources[t], last)) : 0,
                     weights[t]);
    matrix.end_output();
  }
  return matrix;
}

Tensor nearest(const Tensor& input, const SmallVector<Resize, 3>& resizes, double centre,
               const Shape& shape) {
  const bool tuned = is_tuned(input, resizes, 1, false);
  std::vector<AxisMatrix> matrices;
  Mapping mapping{{shape, coordinates(2)}};
  const DType precision = input.dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
  // In float64, 49 * (2 / 98.0) falls just short of 1, which would pick the element before.
  const double margin = precision == DType::Float64 ? 1 + 0x1p-50 : 1;
  for (int dim = 0; dim < resizes.size(); ++dim) {
    const Resize& resize = resizes[dim];
    const auto find_taps = [&] {
      return Taps{map(
          precision, [](Expr o, Expr shift, Expr scale) { return (o + shift) * scale; },
          positions_along(resize.output, dim, resizes.size(), input.device()), centre,
          resize.scale * margin)};
    };
    if (tuned) {
      matrices.push_back(matrix_of(find_taps, resize));
      continue;
    }
    mapping.map.indices.push_back(Index::extra(dim));
    mapping.extras.push_back(minimum(cast(find_taps().sources, DType::Int64), resize.input - 1));
  }
  return tuned ? resample(input, std::move(matrices)) : reindex(input, mapping);
}

Taps plain_taps(const Resize& resize, bool is_cubic, bool align_corners, DType dtype,
                const Tensor& outputs) {
  const int rank = outputs.rank();
  const Tensor centres = map(
      dtype,
      [](Expr o, Expr half, Expr scale, Expr lowest) {
        return maximum((scale * (o + half)) - half, lowest);
      },
      outputs, align_corners ? 0.0 : 0.5, resize.scale, is_cubic ? -1.0 : 0.0);
  const Tensor sources =
      map([](Expr centre, Expr k, Expr before) { return floor(centre) + k - before; }, centres,
          positions_along(is_cubic ? 4 : 2, 0, rank, outputs.device()), is_cubic ? 1 : 0);
  if (is_cubic)
    return {sources, map([](Expr at, Expr centre) { return cubic(abs(at - centre), -0.75); },
                         sources, centres)};
  return {sources,
          map([](Expr at, Expr centre) { return 1 - abs(at - centre); }, sources, centres)};
}

/// When shrinking, the filter widens to cover every input element.
Taps antialiased_taps(const Resize& resize, bool is_cubic, DType dtype, const Tensor& outputs) {
  const double stretch = std::max(resize.scale, 1.0);
  const double support = (is_cubic ? 2 : 1) * stretch;
  const int64_t count = std::min(resize.input, checked_truncate((2 * std::ceil(support)) + 1));
  const Tensor centres =
      map(dtype, [](Expr o, Expr scale) { return scale * (o + 0.5); }, outputs, resize.scale);
  const Tensor sources = map(
      [](Expr centre, Expr k, Expr reach) { return maximum(trunc(centre - reach + 0.5), 0) + k; },
      centres, positions_along(count, 0, outputs.rank(), outputs.device()), support);
  const auto filter = [](Expr at, Expr centre, Expr width, Expr size, Expr use_cubic) {
    const Expr distance = abs(at - centre + 0.5) / width;
    return select(at < size, select(use_cubic, cubic(distance, -0.5), maximum(1 - distance, 0)), 0);
  };
  const Tensor weights = map(filter, sources, centres, stretch, resize.input, exact(is_cubic));
  return {sources, weights / reduce(weights, Combine::Add, DimSet::only(0), true)};
}

Tensor filtered(const Tensor& input, const SmallVector<Resize, 3>& resizes, bool is_cubic,
                bool align_corners, bool antialias) {
  const int rank = resizes.size();
  const DType dtype = math_dtype(floating(input.dtype()));
  const bool tuned = is_tuned(input, resizes, is_cubic ? 4 : 2, antialias);
  std::vector<AxisMatrix> matrices;
  matrices.reserve(rank);
  for (const Resize& resize : resizes) matrices.emplace_back(resize.input);
  Tensor result = input;
  for (int dim = rank - 1; dim >= 0; --dim) {
    const Resize& resize = resizes[dim];
    if (resize.input == resize.output && (!is_cubic || resize.scale == 1)) continue;
    const auto find_taps = [&] {
      const Tensor outputs = positions_along(resize.output, dim + 1, rank + 1, input.device());
      return antialias ? antialiased_taps(resize, is_cubic, dtype, outputs)
                       : plain_taps(resize, is_cubic, align_corners, dtype, outputs);
    };
    if (tuned) {
      matrices[dim] = matrix_of(find_taps, resize);
      continue;
    }
    const Taps taps = find_taps();
    Mapping mapping =
        taps_along(result.shape(), rank, dim, taps.sources.size(0), resize.output, Index::extra(0));
    mapping.extras = {clamp(cast(taps.sources, DType::Int64), 0, resize.input - 1)};
    result = reduce(reindex(result, mapping) * taps.weights, Combine::Add, DimSet::only(2));
  }
  if (tuned) return resample(input, std::move(matrices));
  if (result.is(input)) return copy(input);
  if (input.dtype() != DType::UInt8) return cast(result, input.dtype());
  return cast(map([](Expr x) { return minimum(maximum(floor(x + 0.5), 0), 255); }, result),
              DType::UInt8);
}

}  // namespace

Tensor interpolate(const Tensor& input, const std::optional<Ints>& size,
                   const std::optional<Doubles>& scale_factor, std::string_view mode,
                   std::optional<bool> align_corners, std::optional<bool> recompute_scale_factor,
                   bool antialias) {
  const Op op{"interpolate"};
  const auto kind = static_cast<Mode>(
      choose("mode", mode,
             {"nearest", "nearest-exact", "area", "linear", "bilinear", "trilinear", "bicubic"}));
  require_rank("input", input, 3, 5);
  const int rank = input.rank() - 2;
  const Shape spatial = spatial_shape(input, rank);
  const bool filters = kind >= Mode::Linear;
  const int needed =
      kind == Mode::Bicubic ? 2 : static_cast<int>(kind) - static_cast<int>(Mode::Area);
  require<ValueError>(!filters || rank == needed, "input must have ", needed + 2,
                      " dimensions in mode '", mode, "', got shape ", input.shape());
  if (filters && input.dtype() != DType::UInt8) require_floating("input", input);
  require<ValueError>(filters || !align_corners, "align_corners must be None in mode '", mode, "'");
  require<ValueError>(!antialias || (filters && rank == 2),
                      "antialias needs mode 'bilinear' or 'bicubic', got '", mode, "'");
  require<ValueError>(size.has_value() != scale_factor.has_value(),
                      "exactly one of size and scale_factor must be given");
  require<ValueError>(!size || recompute_scale_factor != true,
                      "recompute_scale_factor must not be set when size is given");

  Doubles factors = scale_factor.value_or(Doubles{1});
  require<ValueError>(factors.size() == 1 || factors.size() == rank,
                      "scale_factor must be one number or ", rank, " of them, got ", factors);
  factors.resize(rank, double{factors[0]});
  const Ints sizes = size ? per_dimension("size", *size, rank, 1) : scaled_sizes(spatial, factors);
  const Shape shape = concat(input.shape().slice(0, 2), sizes);
  if (kind == Mode::Area) return adaptive_avg_pool(rank, input, {sizes.begin(), sizes.end()});

  SmallVector<Resize, 3> resizes;
  for (int dim = 0; dim < rank; ++dim) {
    const int64_t ends = align_corners == true ? 1 : 0;
    const auto in = static_cast<double>(spatial[dim] - ends);
    const auto out = static_cast<double>(sizes[dim] - ends);
    // As in PyTorch, an image side that stays or doubles does so evenly, whatever factor gave it.
    const bool even = kind == Mode::Nearest && rank == 2 && (out == in || out == 2 * in);
    const bool as_given = scale_factor && recompute_scale_factor != true && ends == 0 && !even;
    resizes.push_back(
        {spatial[dim], sizes[dim], as_given ? 1 / factors[dim] : (out > 0 ? in / out : 0)});
  }
  return filters ? filtered(input, resizes, kind == Mode::Bicubic, align_corners == true, antialias)
                 : nearest(input, resizes, kind == Mode::NearestExact ? 0.5 : 0.0, shape);
}

}  // namespace surefoot
