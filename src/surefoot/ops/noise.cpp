#include "surefoot/ops/noise.h"

#include <cmath>
#include "surefoot/ops/activation.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/random.h"
#include "surefoot/ops/reduction.h"
#include "surefoot/tensor/map.h"

namespace surefoot {

Tensor channel_dropout(int rank, const Tensor& input, double p, bool training) {
  require<ValueError>(rank >= 1 && rank <= 3, "rank must be 1, 2 or 3, got ", rank);
  const Op op{std::array{"dropout1d", "dropout2d", "dropout3d"}[rank - 1]};
  require<ValueError>(p >= 0 && p <= 1, "p must be in [0, 1], got ", p);
  require_rank("input", input, 2, rank == 1 ? 3 : Shape::kMaxRank);
  if (!training || p == 0) return input;
  require_floating("input", input);
  const int lead = rank == 2 || input.rank() == rank + 2 ? 2 : 1;
  const Shape channels = DimSet::range(lead, input.rank()).reduced(input.shape(), true);
  const Tensor factors = dropout(filled(channels, 1, math_dtype(input.dtype()), input.device()), p);
  return map(input.dtype(), [](Expr x, Expr factor) { return x * factor; }, input, factors);
}

Tensor gumbel_softmax(const Tensor& logits, double tau, bool hard, double eps, int64_t dim) {
  const Op op{"gumbel_softmax"};
  require_floating("logits", logits);
  require<ValueError>(tau > 0, "tau must be positive, got ", tau);
  require<ValueError>(eps >= 0 && std::isfinite(eps), "eps must be finite and at least 0, got ",
                      eps);
  const int at = wrap_dim(dim, logits.rank());
  const DType dtype = math_dtype(logits.dtype());
  const auto perturb = [](Expr x, Expr u, Expr least, Expr temperature) {
    return (x - log(least - log(u + least))) / temperature;
  };
  const Tensor chances = rand(logits.shape().sizes(), nullptr, {dtype, logits.device()});
  const Tensor soft = softmax(map(dtype, perturb, logits, chances, eps, tau), at);
  if (!hard || logits.numel() == 0 || logits.rank() == 0) return cast(soft, logits.dtype());
  const Tensor chosen = eq(argmax(soft, at, true),
                           positions_along(logits.size(at), at, logits.rank(), logits.device()));
  return map(logits.dtype(), [](Expr one, Expr p) { return one + (p - detach(p)); }, chosen, soft);
}

}  // namespace surefoot
