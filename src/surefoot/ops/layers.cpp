#include "surefoot/ops/layers.h"

#include <cmath>

#include "surefoot/ops/activation.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/matmul.h"
#include "surefoot/ops/pooling.h"
#include "surefoot/ops/random.h"
#include "surefoot/ops/shape.h"
#include "surefoot/ops/unary.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/reindex.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

/// Sets elements to where `selu` saturates, as draws of shape `noise` decide, and then rescales.
Tensor saturate(const Tensor& input, double p, bool training, const Shape& noise) {
  require<ValueError>(p >= 0 && p <= 1, "p must be in [0, 1], got ", p);
  if (!training || p == 0) return input;
  require_floating("input", input);
  constexpr double kSaturation = -1.7580993408473766;
  const double scale = p == 1 ? 0 : 1 / std::sqrt((1 - p) * (1 + (p * kSaturation * kSaturation)));
  const auto formula = [](Expr x, Expr u, Expr chance, Expr a) {
    return a * (select(u < chance, kSaturation, x) - (chance * kSaturation));
  };
  const Tensor draws = rand(noise.sizes(), nullptr, {math_dtype(input.dtype()), input.device()});
  return map(input.dtype(), formula, input, draws, p, scale);
}

}  // namespace

Tensor bilinear(const Tensor& input1, const Tensor& input2, const Tensor& weight,
                const OptionalTensor& bias) {
  const Op op{"bilinear"};
  require_rank("input1", input1, 1, Shape::kMaxRank - 1);
  require_rank("weight", weight, 3);
  const Shape batch = input1.shape().slice(0, input1.rank() - 1);
  require_shape("input1", input1, concat(batch, {weight.size(1)}));
  require_shape("input2", input2, concat(batch, {weight.size(2)}));
  require_like_input("input2", input2, input1);
  require_like_input("weight", weight, input1);
  if (bias) require_shape("bias", *bias, {weight.size(0)});
  if (bias) require_like_input("bias", *bias, input1);
  const Tensor halves =
      reshaped(linear(input2, flatten(weight, 0, 1)), concat(batch, weight.shape().slice(0, 2)));
  const Tensor result = sum(halves * unsqueeze(input1, -2), Ints{-1}, false, input1.dtype());
  return bias ? result + *bias : result;
}

Tensor local_response_norm(const Tensor& input, int64_t size, double alpha, double beta, double k) {
  const Op op{"local_response_norm"};
  require_rank("input", input, 3, Shape::kMaxRank - 1);
  require_floating("input", input);
  require<ValueError>(size >= 1, "size must be at least 1, got ", size);
  // Channels beyond either end would only add zeros.
  const int64_t before = std::min(size / 2, input.size(1));
  const int64_t width = before + 1 + std::min((size - 1) / 2, input.size(1));
  std::vector<Index> window = coordinates(input.rank() + 1);
  window.erase(window.begin());
  window[1] = window[1] + coordinate(0) - before;
  const Tensor neighbours = reindex(input, {{concat({width}, input.shape()), window}});
  const Tensor energy =
      reduce(map(
                 math_dtype(input.dtype()), [](Expr x) { return x * x; }, neighbours),
             Combine::Add, DimSet::only(0));
  const auto formula = [](Expr x, Expr total, Expr a, Expr b, Expr base) {
    return x / pow(base + (a * total), b);
  };
  return map(input.dtype(), formula, input, energy, alpha / static_cast<double>(size), beta, k);
}

Tensor lp_pool(int rank, const Tensor& input, double norm_type, const Ints& kernel_size,
               const Ints& stride, bool ceil_mode) {
  const Op op{"lp_pool"};
  require_floating("input", input);
  require<ValueError>(norm_type != 0 && !std::isnan(norm_type),
                      "norm_type must be a number other than 0, got ", norm_type);
  if (std::isinf(norm_type)) {
    const double direction = norm_type > 0 ? 1 : -1;
    return max_pool(rank, abs(input) * direction, kernel_size, stride, {0}, {1}, ceil_mode).values *
           direction;
  }
  // As in PyTorch, a window that is cut short counts as if it were full of its mean.
  const Tensor powers = pow(cast(input, math_dtype(input.dtype())), norm_type);
  const Tensor means = avg_pool(rank, powers, kernel_size, stride, {0}, ceil_mode);
  double window = 1;
  for (const int64_t side : per_dimension("kernel_size", kernel_size, rank, 1))
    window *= static_cast<double>(side);
  const auto root = [](Expr mean, Expr count, Expr power) {
    return select((mean == 0) & (power > 0), 0, pow(mean * count, power));
  };
  return map(input.dtype(), root, means, window, 1 / norm_type);
}

Tensor channel_shuffle(const Tensor& input, int64_t groups) {
  const Op op{"channel_shuffle"};
  require_rank("input", input, 3, Shape::kMaxRank - 1);
  require<ValueError>(groups >= 1 && input.size(1) % groups == 0,
                      "groups must be a positive divisor of the ", input.size(1), " channels, got ",
                      groups);
  if (input.numel() == 0) return copy(input);
  return reshaped(copy(transpose(unflatten(input, 1, {groups, -1}), 1, 2)), input.shape());
}

Tensor tanhshrink(const Tensor& input) {
  const Op op{"tanhshrink"};
  return map(floating(input.dtype()), [](Expr x) { return x - tanh(x); }, input);
}

Tensor rrelu(const Tensor& input, double lower, double upper, bool training) {
  const Op op{"rrelu"};
  require_floating("input", input);
  require<ValueError>(std::isfinite(lower), "lower must be finite, got ", lower);
  require<ValueError>(std::isfinite(upper) && upper >= lower,
                      "upper must be finite and at least lower, ", lower, ", got ", upper);
  if (!training) return leaky_relu(input, (lower + upper) / 2);
  return map([](Expr x, Expr slope) { return select(x > 0, x, x * slope); }, input,
             uniform(input.detach(), lower, upper));
}

Tensor alpha_dropout(const Tensor& input, double p, bool training) {
  const Op op{"alpha_dropout"};
  return saturate(input, p, training, input.shape());
}

Tensor feature_alpha_dropout(const Tensor& input, double p, bool training) {
  const Op op{"feature_alpha_dropout"};
  if (training) require_rank("input", input, 2, Shape::kMaxRank);
  return saturate(input, p, training, DimSet::range(2, input.rank()).reduced(input.shape(), true));
}

}  // namespace surefoot
