#include "surefoot/ops/attention.h"

#include <cmath>
#include <limits>
#include "surefoot/core/host.h"
#include "surefoot/ops/activation.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/matmul.h"
#include "surefoot/ops/random.h"
#include "surefoot/ops/shape.h"
#include "surefoot/tensor/assign.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// When no gradient is wanted, the queries are taken in blocks that have about this many scores.
constexpr int64_t kScoresPerBlock = int64_t{1} << 22;
/// Fewer would leave the products too thin to be fast.
constexpr int64_t kFewestQueries = 64;

Shape batch_of(const Tensor& matrices) { return matrices.shape().slice(0, matrices.rank() - 2); }

/// Checks keys or values, and returns them in the math dtype with a head for each of `query`.
Tensor prepared(const char* argument, const Tensor& given, const Tensor& query, bool grouped) {
  require_rank(argument, given, grouped ? 3 : 2, Shape::kMaxRank);
  require<TypeError>(given.dtype() == query.dtype(), argument, " must have the dtype of query, ",
                     query.dtype(), ", got ", given.dtype());
  require_same_device(query, given);
  Tensor wide = cast(given, math_dtype(given.dtype()));
  if (!grouped || given.size(-3) == query.size(-3)) return wide;
  const int64_t heads = query.size(-3);
  require<ValueError>(given.size(-3) > 0 && heads % given.size(-3) == 0, "the heads of ", argument,
                      " must divide the ", heads, " of query, got shape ", given.shape());
  const int dim = given.rank() - 3;
  const Tensor single = unsqueeze(wide, dim + 1);
  return reshaped(expanded(single, single.shape().with(dim + 1, heads / given.size(-3))),
                  given.shape().with(dim, heads));
}

/// Checks the mask, and returns it as the numbers to add, with at least two dimensions.
Tensor additive_mask(const Tensor& mask, const Tensor& query, const Shape& scores) {
  require<TypeError>(mask.dtype() == DType::Bool || mask.dtype() == DType::Float32 ||
                         mask.dtype() == query.dtype(),
                     "attn_mask must have dtype bool, float32 or that of query, got ",
                     mask.dtype());
  require<ValueError>(broadcasts_to(mask.shape(), scores), "attn_mask must broadcast to shape ",
                      scores, ", got ", mask.shape());
  require_same_device(query, mask);
  const Tensor matrix = mask.rank() >= 2 ? mask : reshaped(mask, {1, mask.numel()});
  const DType dtype = math_dtype(query.dtype());
  if (mask.dtype() != DType::Bool) return cast(matrix, dtype);
  return map(
      dtype, [](Expr open, Expr zero) { return select(open, zero, -kInfinity); }, exact(matrix),
      0.0);
}

struct Attention {
  /// For the queries from number `first` on.
  Tensor of(const Tensor& queries, int64_t first) const {
    const int64_t count = queries.size(-2);
    Tensor scores = matmul(queries * scale, transpose(key, -1, -2));
    Tensor blind;
    if (is_causal) {
      const auto formula = [](Expr x, Expr row, Expr column, Expr offset) {
        return select(column <= row + offset, x, -kInfinity);
      };
      scores = map(formula, scores, exact(positions_along(count, 0, 2, key.device())),
                   exact(positions_along(key.size(-2), 1, 2, key.device())), exact(first));
    } else if (mask.defined()) {
      const Tensor rows = mask.size(-2) == 1 ? mask : narrow(mask, -2, first, count);
      // A row that is all masked would make the softmax, and its gradient, NaN.
      blind = eq(reduce(rows.detach(), Combine::Maximum, DimSet::only(rows.rank() - 1), true),
                 -kInfinity);
      scores = scores + where(blind, 0, rows);
    }
    const Tensor result = matmul(dropout(softmax(scores, -1), dropout_p), value);
    return blind.defined() ? where(blind, 0, result) : result;
  }

  Tensor key;
  Tensor value;
  Tensor mask;
  double scale;
  double dropout_p;
  bool is_causal;
};

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const OptionalTensor& attn_mask, double dropout_p,
                                    bool is_causal, std::optional<double> scale, bool enable_gqa) {
  const Op op{"scaled_dot_product_attention"};
  require_rank("query", query, enable_gqa ? 3 : 2, Shape::kMaxRank);
  require_floating("query", query);
  const Tensor keys = prepared("key", key, query, enable_gqa);
  const Tensor values = prepared("value", value, query, enable_gqa);
  require<ValueError>(key.size(-1) == query.size(-1), "key must have the last dimension of query, ",
                      query.size(-1), ", got shape ", key.shape());
  require<ValueError>(value.size(-2) == key.size(-2), "value must have as many rows as key, ",
                      key.size(-2), ", got shape ", value.shape());
  require<ValueError>(dropout_p >= 0 && dropout_p <= 1, "dropout_p must be in [0, 1], got ",
                      dropout_p);
  require<ValueError>(!is_causal || !attn_mask, "attn_mask must be None when is_causal is set");
  const int64_t length = query.size(-2);
  const Shape scores = concat(broadcast(batch_of(query), batch_of(keys)), {length, key.size(-2)});
  const Shape shape = concat(broadcast(scores.slice(0, scores.rank() - 2), batch_of(values)),
                             {length, value.size(-1)});
  const auto width = static_cast<double>(std::max<int64_t>(query.size(-1), 1));
  const Attention attention{keys,
                            values,
                            attn_mask ? additive_mask(*attn_mask, query, scores) : Tensor(),
                            scale.value_or(1 / std::sqrt(width)),
                            dropout_p,
                            is_causal};

  const Tensor queries = cast(query, keys.dtype());
  if (scores.numel() <= kScoresPerBlock || needs_history({query, key, value, attn_mask}) ||
      query.device().is_meta())
    return cast(attention.of(queries, 0), query.dtype());
  const int64_t block = std::max(kScoresPerBlock / (scores.numel() / length), kFewestQueries);
  Tensor result = filled(shape, 0, query.dtype(), query.device());
  for (int64_t first = 0; first < length; first += block) {
    check_interrupt();
    const int64_t count = std::min(block, length - first);
    assign(narrow(result, -2, first, count),
           attention.of(narrow(queries, -2, first, count), first));
  }
  return result;
}

}  // namespace surefoot
