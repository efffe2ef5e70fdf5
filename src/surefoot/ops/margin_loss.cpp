#include "surefoot/ops/margin_loss.h"

#include <cmath>
#include <numbers>

#include "surefoot/ops/binary.h"
#include "surefoot/ops/content_checks.h"
#include "surefoot/ops/creation.h"
#include "surefoot/ops/formulas.h"
#include "surefoot/ops/gather.h"
#include "surefoot/ops/shape.h"
#include "surefoot/ops/sorting.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/reindex.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

constexpr double kTwoPi = 2 * std::numbers::pi;

void require_broadcasts(const char* argument, const Tensor& tensor, const Tensor& input) {
  require_real(argument, tensor.dtype());
  require<ValueError>(broadcasts_to(tensor.shape(), input.shape()), argument,
                      " must broadcast to the shape of input, ", input.shape(), ", got ",
                      tensor.shape());
}

/// As (batch, classes).
Tensor scores_of(const Tensor& input) {
  require_floating("input", input);
  require_rank("input", input, 0, 2);
  require<ValueError>(input.rank() == 0 || input.size(-1) > 0,
                      "input must have a class, got shape ", input.shape());
  return input.rank() == 2 ? input : reshaped(input, {1, input.numel()});
}

}  // namespace

Tensor soft_margin_loss(const Tensor& input, const Tensor& target, Reduction reduction) {
  const Op op{"soft_margin_loss"};
  require_floating("input", input);
  require_broadcasts("target", target, input);
  const auto formula = [](Expr x, Expr y) { return log_one_plus_exp(-x * y); };
  return reduced(map(input.dtype(), formula, input, target), reduction);
}

Tensor multilabel_soft_margin_loss(const Tensor& input, const Tensor& target,
                                   const OptionalTensor& weight, Reduction reduction) {
  const Op op{"multilabel_soft_margin_loss"};
  require_floating("input", input);
  require_rank("input", input, 1, Shape::kMaxRank);
  require_broadcasts("target", target, input);
  if (weight) require_broadcasts("weight", *weight, input);
  const auto formula = [](Expr x, Expr y, Expr w) {
    return w * ((y * log_one_plus_exp(-x)) + ((1 - y) * log_one_plus_exp(x)));
  };
  return reduced(
      mean(map(formula, input, target, weight ? Operand(*weight) : Operand(1)), Ints{-1}),
      reduction);
}

Tensor multi_margin_loss(const Tensor& input, const Tensor& target, int64_t p, double margin,
                         const OptionalTensor& weight, Reduction reduction) {
  const Op op{"multi_margin_loss"};
  require<ValueError>(p == 1 || p == 2, "p must be 1 or 2, got ", p);
  const Tensor scores = scores_of(input);
  require<ValueError>(target.rank() <= 1 && target.numel() == scores.size(0),
                      "target must have shape (", scores.size(0), ",) to match input of shape ",
                      input.shape(), ", got ", target.shape());
  require_in_range("target", target, 0, scores.size(1));
  if (weight) require_shape("weight", *weight, {scores.size(1)});
  if (weight) require_like_input("weight", *weight, input);
  const Tensor labels = reshaped(target, {scores.size(0), 1});
  const auto formula = [](Expr x, Expr own, Expr m, Expr squared, Expr j, Expr label) {
    const Expr miss = relu(m - own + x);
    return select(j == label, 0, select(squared, miss * miss, miss));
  };
  Tensor losses =
      mean(map(formula, scores, take_along(scores, 1, labels), margin, exact(p == 2),
               exact(positions_along(scores.size(1), 0, 1, input.device())), exact(labels)),
           Ints{1});
  if (weight) losses = losses * take_along(*weight, 0, flatten(labels));
  return reduced(reshaped(losses, target.shape()), reduction);
}

Tensor multilabel_margin_loss(const Tensor& input, const Tensor& target, Reduction reduction) {
  const Op op{"multilabel_margin_loss"};
  const Tensor scores = scores_of(input);
  require_shape("target", target, input.shape());
  require_in_range("target", target, -1, scores.size(1));
  const Tensor labels = reshaped(cast(target, DType::Int64), scores.shape());
  const Tensor listed = where(eq(cumsum(lt(labels, 0), 1), 0), labels, -1);
  // How often each class is listed.
  const Tensor counts =
      reindex_reduce(filled({}, 1, DType::Int64, input.device()), Combine::Add, scores.shape(),
                     {{scores.shape(), {coordinate(0), Index::extra(0)}}, {listed}});
  const auto formula = [](Expr own, Expr times, Expr x, Expr x_times) {
    return select((times > 0) & (x_times == 0), times * relu(1 - own + x), 0);
  };
  const Tensor pairs = map(input.dtype(), formula, unsqueeze(scores, 2), unsqueeze(counts, 2),
                           unsqueeze(scores, 1), unsqueeze(counts, 1));
  const Tensor losses = sum(pairs, Ints{1, 2}) / scores.size(1);
  return reduced(input.rank() == 2 ? losses : reshaped(losses, {}), reduction);
}

Tensor poisson_nll_loss(const Tensor& input, const Tensor& target, bool log_input, bool full,
                        double eps, Reduction reduction) {
  const Op op{"poisson_nll_loss"};
  require_real("input", input.dtype());
  require_real("target", target.dtype());
  const DType dtype = floating(common_dtype(input, target));
  const Tensor losses =
      log_input ? map(
                      dtype, [](Expr x, Expr y) { return exp(x) - (y * x); }, input, target)
                : map(
                      dtype, [](Expr x, Expr y, Expr e) { return x - (y * log(x + e)); }, input,
                      target, eps);
  if (!full) return reduced(losses, reduction);
  const auto with_stirling = [](Expr loss, Expr y) {
    return loss + select(y > 1, (y * log(y)) - y + (0.5 * log(kTwoPi * y)), 0);
  };
  return reduced(map(dtype, with_stirling, losses, target), reduction);
}

Tensor gaussian_nll_loss(const Tensor& input, const Tensor& target, const Operand& var, bool full,
                         double eps, Reduction reduction) {
  const Op op{"gaussian_nll_loss"};
  require_floating("input", input);
  require_real("target", target.dtype());
  require_real("var", var.dtype());
  Tensor variances =
      var.is_tensor() ? var.tensor() : filled({}, var.scalar(), input.dtype(), input.device());
  require_none(variances, lt(variances, 0), [&](const Offender& bad) {
    fail<ValueError>("var", bad.place, " must be at least 0, got ", bad.value);
  });
  if (input.rank() > 0 && variances.shape() == input.shape().slice(0, input.rank() - 1))
    variances = unsqueeze(variances, -1);
  if (variances.rank() > 0) require_rank("var", variances, input.rank());
  require_broadcasts("var", variances, input);
  const auto formula = [](Expr x, Expr y, Expr v, Expr least, Expr constant) {
    // As in PyTorch, the gradient passes the clamp, so a variance that is too small can recover.
    const Expr kept = select(v < least, least + (v - detach(v)), v);
    return (0.5 * (log(kept) + ((x - y) * (x - y) / kept))) + constant;
  };
  return reduced(map(formula, input, target, variances, eps, full ? 0.5 * std::log(kTwoPi) : 0.0),
                 reduction);
}

}  // namespace surefoot
