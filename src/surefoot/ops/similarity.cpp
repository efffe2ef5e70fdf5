#include "surefoot/ops/similarity.h"

#include "surefoot/ops/binary.h"
#include "surefoot/ops/reduction.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

/// Unlike `maximum`, it passes on the whole gradient at a tie.
Expr at_least(const Expr& x, const Expr& low) { return select(x < low, low, x); }

/// In the math dtype, where a small `eps` does not round to 0.
Tensor direction(const Tensor& input, double p, const Dims& dim, double eps, DType dtype) {
  const Tensor norm = vector_norm(cast(input, math_dtype(dtype)), p, dim, true);
  return map(
      math_dtype(dtype), [](Expr x, Expr n) { return x / n; }, input,
      map([](Expr n, Expr least) { return at_least(n, least); }, norm, eps));
}

void require_rank_of(const char* argument, const Tensor& tensor, const char* other, int rank) {
  require<ValueError>(tensor.rank() == rank, argument, " must have as many dimensions as ", other,
                      ", ", rank, ", got shape ", tensor.shape());
}

}  // namespace

Tensor normalize(const Tensor& input, double p, const Dims& dim, double eps) {
  const Op op{"normalize"};
  require_inexact("input", input);
  return cast(direction(input, p, dim, eps, input.dtype()), input.dtype());
}

Tensor cosine_similarity(const Tensor& x1, const Tensor& x2, int64_t dim, double eps) {
  const Op op{"cosine_similarity"};
  const DType dtype = common_dtype(x1, x2);
  require<TypeError>(is_floating(dtype), "x1 and x2 must have a floating-point dtype, got ", dtype);
  require<ValueError>(eps >= 0, "eps must be at least 0, got ", eps);
  const Shape shape = broadcast(x1.shape(), x2.shape());
  const int at = wrap_dim(dim, shape.rank());
  // Each side is broadcast along `dim` alone, so comparing all pairs finds each norm once.
  const auto unit = [&](const Tensor& x) {
    const Shape own = concat(Ints(shape.rank() - x.rank(), 1), x.shape());
    return direction(shape.rank() == 0 ? x : expanded(x, own.with(at, shape[at])), 2, Ints{at}, eps,
                     dtype);
  };
  return cast(sum(unit(x1) * unit(x2), Ints{at}), dtype);
}

Tensor pairwise_distance(const Tensor& x1, const Tensor& x2, double p, double eps, bool keepdim) {
  const Op op{"pairwise_distance"};
  const Tensor difference = map(
      floating(common_dtype(x1, x2)), [](Expr a, Expr b, Expr e) { return a - b + e; }, x1, x2,
      eps);
  return vector_norm(difference, p, Ints{-1}, keepdim);
}

Tensor cosine_embedding_loss(const Tensor& input1, const Tensor& input2, const Tensor& target,
                             double margin, Reduction reduction) {
  const Op op{"cosine_embedding_loss"};
  require_rank("target", target, 0, 1);
  require_rank("input1", input1, target.rank() + 1);
  require_rank("input2", input2, target.rank() + 1);
  const DType dtype = floating(common_dtype(input1, input2));
  require_real("input1 and input2", dtype);
  require_real("target", target.dtype());
  const auto inner = [&](const Tensor& a, const Tensor& b) {
    return reduce(map(
                      math_dtype(dtype), [](Expr x, Expr y) { return x * y; }, a, b),
                  Combine::Add, DimSet::only(target.rank()));
  };
  const auto formula = [](Expr ab, Expr aa, Expr bb, Expr y, Expr gap) {
    const Expr cosine = ab / sqrt((aa + 1e-12) * (bb + 1e-12));
    return select(y == 1, 1 - cosine, select(y == -1, at_least(cosine - gap, 0), 0));
  };
  return reduced(map(dtype, formula, inner(input1, input2), inner(input1, input1),
                     inner(input2, input2), target.detach(), margin),
                 reduction);
}

Tensor hinge_embedding_loss(const Tensor& input, const Tensor& target, double margin,
                            Reduction reduction) {
  const Op op{"hinge_embedding_loss"};
  require_floating("input", input);
  require_real("target", target.dtype());
  const auto formula = [](Expr x, Expr y, Expr gap) {
    return select(y == 1, 0, at_least(gap - x, 0)) + select(y == -1, 0, x);
  };
  return reduced(map(input.dtype(), formula, input, target.detach(), margin), reduction);
}

Tensor margin_ranking_loss(const Tensor& input1, const Tensor& input2, const Tensor& target,
                           double margin, Reduction reduction) {
  const Op op{"margin_ranking_loss"};
  require_rank_of("input2", input2, "input1", input1.rank());
  require_rank_of("target", target, "input1", input1.rank());
  const DType dtype = floating(common_dtype(input1, input2, target));
  require_real("input1, input2 and target", dtype);
  const auto formula = [](Expr a, Expr b, Expr y, Expr gap) {
    return at_least(gap - (y * (a - b)), 0);
  };
  return reduced(map(dtype, formula, input1, input2, target, margin), reduction);
}

Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                           double margin, double p, double eps, bool swap, Reduction reduction) {
  const Op op{"triplet_margin_loss"};
  require<ValueError>(margin > 0, "margin must be positive, got ", margin);
  require_rank_of("positive", positive, "anchor", anchor.rank());
  require_rank_of("negative", negative, "anchor", anchor.rank());
  Tensor far = pairwise_distance(anchor, negative, p, eps);
  if (swap) far = minimum(far, pairwise_distance(positive, negative, p, eps));
  return reduced(map([](Expr a, Expr b, Expr gap) { return at_least(gap + a - b, 0); },
                     pairwise_distance(anchor, positive, p, eps), far, margin),
                 reduction);
}

}  // namespace surefoot
