#include "surefoot/ops/vectors.h"

#include <algorithm>
#include <cmath>

#include "surefoot/ops/binary.h"
#include "surefoot/ops/formulas.h"
#include "surefoot/ops/join.h"
#include "surefoot/ops/matmul.h"
#include "surefoot/ops/reduction.h"
#include "surefoot/ops/shape.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

/// Up to this many rows, distances are cheap enough to be taken from exact differences.
constexpr int64_t kFewRows = 25;
/// Differences are fused into their reduction, yet even a pending result must fit in memory.
constexpr int64_t kMostDifferences = int64_t{1} << 24;

/// The gradient of the distances `d` for each difference `a - b`.
Tensor distance_slopes(const Tensor& grad, const Tensor& a, const Tensor& b, const Tensor& d,
                       double p) {
  if (p == 0) return filled(broadcast(a.shape(), b.shape()), 0, a.dtype(), a.device());
  if (p == 1) return map([](Expr g, Expr x, Expr y) { return g * sign(x - y); }, grad, a, b);
  if (p == 2) {
    return map([](Expr g, Expr x, Expr y,
                  Expr r) { return select(r == 0, 0, g * (x - y) / select(r == 0, 1, r)); },
               grad, a, b, d);
  }
  if (std::isinf(p)) {
    return map(
        [](Expr g, Expr x, Expr y, Expr r) { return select(abs(x - y) == r, g * sign(x - y), 0); },
        grad, a, b, d);
  }
  return map(
      [](Expr g, Expr x, Expr y, Expr r, Expr e) {
        const Expr flat = (x == y) | (r == 0);
        const Expr share = select(flat, 1, abs(x - y)) / select(flat, 1, r);
        return select(flat, 0, g * sign(x - y) * pow(share, e));
      },
      grad, a, b, d, p - 1);
}

/// Between the broadcast rows of `a` and `b`. Its own gradient rule saves no differences.
Tensor distances(const Tensor& a, const Tensor& b, double p) {
  const Tensor result = vector_norm(a.detach() - b.detach(), a.size(-1) == 0 ? 1 : p, Ints{-1});
  return record(result, {a, b}, {a, b, result}, [p](const Backward& context) {
    const Tensor x = context.saved(0);
    const Tensor y = context.saved(1);
    // Made once for each side, so that each is fused into its sum.
    const auto total = [&](const Tensor& side) {
      return sum_to(
          distance_slopes(unsqueeze(context.grad(), -1), x, y, unsqueeze(context.saved(2), -1), p),
          side.shape());
    };
    return Gradients{context.needs(0) ? total(x) : Tensor(),
                     context.needs(1) ? total(y) * -1 : Tensor()};
  });
}

Tensor distances_by_matmul(const Tensor& x1, const Tensor& x2) {
  const auto squares = [](const Tensor& x) { return sum(x * x, Ints{-1}, true); };
  return map([](Expr ab, Expr aa, Expr bb) { return norm_root(maximum(aa + bb - 2 * ab, 0)); },
             matmul(x1, transpose(x2, -2, -1)), squares(x1), transpose(squares(x2), -2, -1));
}

}  // namespace

Tensor outer(const Tensor& input, const Tensor& vec2) {
  const Op op{"outer"};
  require_rank("input", input, 1);
  require_rank("vec2", vec2, 1);
  return unsqueeze(input, 1) * vec2;
}

Tensor cross(const Tensor& input, const Tensor& other, std::optional<int64_t> dim) {
  const Op op{"cross"};
  require_rank("input", input, 1, Shape::kMaxRank);
  require_rank("other", other, input.rank());
  require_like_input("other", other, input);
  require<TypeError>(input.dtype() != DType::Bool, "input must have a numeric dtype, got bool");
  const int64_t at = dim ? wrap_dim(*dim, input.rank())
                         : std::ranges::find(input.shape(), 3) - input.shape().begin();
  require<ValueError>(at < input.rank(), "input must have a dimension of size 3, got shape ",
                      input.shape());
  require<ValueError>(input.size(at) == 3 && other.size(at) == 3,
                      "input and other must have size 3 in dimension ", at, ", got shapes ",
                      input.shape(), " and ", other.shape());
  broadcast(input.shape(), other.shape());  // so that a refusal shows the whole shapes
  const TensorList a = unbind(input, at);
  const TensorList b = unbind(other, at);
  const auto component = [&](int i, int j) {
    return map([](Expr ai, Expr bj, Expr aj, Expr bi) { return ai * bj - aj * bi; }, a[i], b[j],
               a[j], b[i]);
  };
  return stack({component(1, 2), component(2, 0), component(0, 1)}, at);
}

Tensor cdist(const Tensor& x1, const Tensor& x2, double p, std::string_view compute_mode) {
  const Op op{"cdist"};
  require_rank("x1", x1, 2, Shape::kMaxRank);
  require_rank("x2", x2, 2, Shape::kMaxRank);
  require_floating("x1", x1);
  require<TypeError>(x2.dtype() == x1.dtype(), "x2 must have the dtype of x1, ", x1.dtype(),
                     ", got ", x2.dtype());
  require_same_device(x1, x2);
  require<ValueError>(x2.size(-1) == x1.size(-1), "x2 must have ", x1.size(-1),
                      " columns as x1 does, got shape ", x2.shape());
  require<ValueError>(p >= 0, "p must be at least 0, got ", p);
  const int mode = choose("compute_mode", compute_mode,
                          {"use_mm_for_euclid_dist_if_necessary", "use_mm_for_euclid_dist",
                           "donot_use_mm_for_euclid_dist"});
  const int64_t rows = x1.size(-2);
  const Shape shape =
      concat(broadcast(x1.shape().slice(0, x1.rank() - 2), x2.shape().slice(0, x2.rank() - 2)),
             {rows, x2.size(-2)});
  filled(shape, 0, x1.dtype(), x1.device());  // refuses a result too large, before any work
  const Tensor a = cast(x1, math_dtype(x1.dtype()));
  const Tensor b = cast(x2, a.dtype());
  if (p == 2 && (mode == 1 || (mode == 0 && std::max(rows, b.size(-2)) > kFewRows)))
    return cast(distances_by_matmul(a, b), x1.dtype());

  const int64_t differences = concat(shape, {a.size(-1)}).numel();
  const int64_t step = differences == 0 || a.device().is_meta()
                           ? rows
                           : std::max<int64_t>(kMostDifferences / (differences / rows), 1);
  TensorList blocks = step >= rows ? TensorList{a} : split(a, step, -2);
  for (Tensor& block : blocks) block = distances(unsqueeze(block, -2), unsqueeze(b, -3), p);
  return cast(blocks.size() == 1 ? blocks[0] : cat(blocks, -2), x1.dtype());
}

}  // namespace surefoot
