#include "surefoot/ops/products.h"

#include "surefoot/core/checked.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/einsum.h"
#include "surefoot/ops/matmul.h"
#include "surefoot/ops/placing.h"
#include "surefoot/ops/rearrange.h"
#include "surefoot/ops/shape.h"
#include "surefoot/ops/sorting.h"
#include "surefoot/ops/statistics.h"
#include "surefoot/ops/unary.h"
#include "surefoot/ops/vectors.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

Tensor broadcast_addend(const Tensor& input, const Shape& shape) {
  require<ValueError>(broadcasts_to(input.shape(), shape),
                      "input must broadcast to the product's shape ", shape, ", got shape ",
                      input.shape());
  return expanded(input, shape);
}

}  // namespace

Tensor kron(const Tensor& input, const Tensor& other) {
  const Op op{"kron"};
  require_rank("input", input, 0, Shape::kMaxRank / 2);
  require_rank("other", other, 0, Shape::kMaxRank / 2);
  Ints blocks;
  Ints within;
  Ints sizes;
  for (int back = std::max(input.rank(), other.rank()); back > 0; --back) {
    const int64_t outer = back <= input.rank() ? input.size(-back) : 1;
    const int64_t inner = back <= other.rank() ? other.size(-back) : 1;
    for (const bool first : {true, false}) {
      blocks.push_back(first ? outer : 1);
      within.push_back(first ? 1 : inner);
    }
    sizes.push_back(checked_mul(outer, inner));
  }
  return reshaped(reshaped(input, blocks) * reshaped(other, within), sizes);
}

Tensor inner(const Tensor& input, const Tensor& other) {
  const Op op{"inner"};
  if (input.rank() == 0 || other.rank() == 0) return input * other;
  require_like_input("other", other, input);
  require<ValueError>(input.size(-1) == other.size(-1), "other must have the last size of input, ",
                      input.size(-1), ", got shape ", other.shape());
  return tensordot(input, other, Ints{-1}, Ints{-1});
}

Tensor vdot(const Tensor& input, const Tensor& other) {
  const Op op{"vdot"};
  require_rank("input", input, 1);
  require_shape("other", other, input.shape());
  require_like_input("other", other, input);
  return dot(conj(input), other);
}

Tensor vecdot(const Tensor& x, const Tensor& y, int64_t dim) {
  const Op op{"vecdot"};
  require_inexact("x", x);
  require_inexact("y", y);
  return sum(conj(x) * y, Ints{dim});
}

Tensor addmv(const Tensor& input, const Tensor& mat, const Tensor& vec, const Scalar& beta,
             const Scalar& alpha) {
  const Op op{"addmv"};
  require_rank("mat", mat, 2);
  require_shape("vec", vec, {mat.size(1)});
  require_like_input("mat", mat, input);
  require_like_input("vec", vec, input);
  const Tensor column = unsqueeze(broadcast_addend(input, {mat.size(0)}), 1);
  return reshaped(addmm(column, mat, unsqueeze(vec, 1), beta, alpha), {mat.size(0)});
}

Tensor addr(const Tensor& input, const Tensor& vec1, const Tensor& vec2, const Scalar& beta,
            const Scalar& alpha) {
  const Op op{"addr"};
  require_rank("vec1", vec1, 1);
  require_rank("vec2", vec2, 1);
  const DType dtype = promote(input.dtype(), promote(vec1.dtype(), vec2.dtype()));
  require<TypeError>(dtype != DType::Bool, "input must have a numeric dtype, got bool");
  return addmm(cast(input, dtype), unsqueeze(cast(vec1, dtype), 1), unsqueeze(cast(vec2, dtype), 0),
               beta, alpha);
}

Tensor addbmm(const Tensor& input, const Tensor& batch1, const Tensor& batch2, const Scalar& beta,
              const Scalar& alpha) {
  const Op op{"addbmm"};
  require_rank("batch1", batch1, 3);
  require_rank("batch2", batch2, 3);
  require_shape("batch2", batch2, {batch1.size(0), batch1.size(2), batch2.size(2)});
  require_like_input("batch1", batch1, input);
  require_like_input("batch2", batch2, input);
  return addmm(input, flatten(transpose(batch1, 0, 1), 1), flatten(batch2, 0, 1), beta, alpha);
}

Tensor vander(const Tensor& x, std::optional<int64_t> N, bool increasing) {
  const Op op{"vander"};
  require_rank("x", x, 1, Shape::kMaxRank - 1);
  const int64_t count = N.value_or(x.size(-1));
  require<ValueError>(count >= 0, "N must be at least 0, got ", count);
  const Tensor is_first = eq(positions_along(count, 0, 1, x.device()), 0);
  const Tensor powers = cumprod(where(is_first, 1, unsqueeze(x, -1)), -1);
  return increasing ? powers : flip(powers, {-1});
}

Tensor renorm(const Tensor& input, double p, int64_t dim, double maxnorm) {
  const Op op{"renorm"};
  require_rank("input", input, 2, Shape::kMaxRank);
  require_inexact("input", input);
  require<ValueError>(p > 0, "p must be above 0, got ", p);
  require<ValueError>(maxnorm >= 0, "maxnorm must be at least 0, got ", maxnorm);
  const int kept = wrap_dim(dim, input.rank());
  if (input.numel() == 0) return copy(input);
  Ints others;
  for (int other = 0; other < input.rank(); ++other) {
    if (other != kept) others.push_back(other);
  }
  const Tensor norms = vector_norm(cast(input, math_dtype(input.dtype())), p, others, true);
  const auto factor = [](Expr norm, Expr most) {
    return select(norm > most, most / (norm + 1e-7), 1);
  };
  return cast(input * map(factor, norms, maxnorm), input.dtype());
}

Tensor pdist(const Tensor& input, double p) {
  const Op op{"pdist"};
  require_rank("input", input, 2);
  require_floating("input", input);
  const Tensor all = cdist(input, input, p, "donot_use_mm_for_euclid_dist");
  const Tensor pairs = triu_indices(input.size(0), input.size(0), 1, {{}, input.device()});
  return take(all, (select(pairs, 0, 0) * input.size(0)) + select(pairs, 0, 1));
}

Tensor corrcoef(const Tensor& input) {
  const Op op{"corrcoef"};
  require_real("input", input.dtype());
  const Tensor covariances = cov(input);
  if (covariances.rank() == 0) return div(covariances, covariances);
  const Tensor spreads = sqrt(diagonal(covariances));
  return clamp(covariances / unsqueeze(spreads, 1) / spreads, -1, 1);
}

}  // namespace surefoot
