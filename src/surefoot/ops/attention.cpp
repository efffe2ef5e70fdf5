#include "surefoot/ops/attention.h"

#include <cmath>
#include <limits>

#include "surefoot/backend/attention.h"
#include "surefoot/core/checked.h"
#include "surefoot/core/host.h"
#include "surefoot/engine/recording.h"
#include "surefoot/ops/activation.h"
#include "surefoot/ops/attention_forms.h"
#include "surefoot/ops/attention_half.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/creation.h"
#include "surefoot/ops/matmul.h"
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

int64_t heads_of(const Tensor& matrices) { return matrices.rank() > 2 ? matrices.size(-3) : 1; }

/// Checks keys or values, and returns their batch as if they had a head for each of `query`.
Shape checked_batch(const char* argument, const Tensor& given, const Tensor& query, bool grouped) {
  require_rank(argument, given, grouped ? 3 : 2, Shape::kMaxRank);
  require<TypeError>(given.dtype() == query.dtype(), argument, " must have the dtype of query, ",
                     query.dtype(), ", got ", given.dtype());
  require_same_device(query, given);
  const int64_t heads = heads_of(query);
  if (!grouped || heads_of(given) == heads) return batch_of(given);
  require<ValueError>(heads_of(given) > 0 && heads % heads_of(given) == 0, "the heads of ",
                      argument, " must divide the ", heads, " of query, got shape ", given.shape());
  return batch_of(given).with(given.rank() - 3, heads);
}

/// Returns the mask as bools or in the math dtype.
Tensor checked_mask(const Tensor& mask, const Tensor& query, const Shape& scores) {
  require<TypeError>(mask.dtype() == DType::Bool || mask.dtype() == DType::Float32 ||
                         mask.dtype() == query.dtype(),
                     "attn_mask must have dtype bool, float32 or that of query, got ",
                     mask.dtype());
  require<ValueError>(broadcasts_to(mask.shape(), scores), "attn_mask must broadcast to shape ",
                      scores, ", got ", mask.shape());
  require_same_device(query, mask);
  return mask.dtype() == DType::Bool ? mask : cast(mask, math_dtype(query.dtype()));
}

/// With each head repeated until there are `heads`, unless broadcasting does that.
Tensor ungrouped(const Tensor& given, int64_t heads) {
  if (heads_of(given) == heads || heads_of(given) == 1) return given;
  const int dim = given.rank() - 3;
  const Tensor single = unsqueeze(given, dim + 1);
  return reshaped(expanded(single, single.shape().with(dim + 1, heads / given.size(-3))),
                  given.shape().with(dim, heads));
}

/// The numbers to add to the scores, with at least two dimensions.
Tensor additive(const Tensor& mask, DType dtype) {
  Tensor matrix = mask.rank() >= 2 ? mask : reshaped(mask, {1, mask.numel()});
  if (mask.dtype() != DType::Bool) return matrix;
  return map(
      dtype, [](Expr open, Expr zero) { return select(open, zero, -kInfinity); }, exact(matrix),
      0.0);
}

struct Attention {
  /// For the queries from number `first` on.
  Tensor of(const Tensor& queries, int64_t first) const {
    const int64_t count = queries.size(-2);
    Tensor scores = matmul(queries * options.scale, transpose(key, -1, -2));
    Tensor blind;
    if (options.is_causal) {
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
    const Tensor result = matmul(dropped(softmax(scores, -1), first), value);
    return blind.defined() ? where(blind, 0, result) : result;
  }

  /// Each score has its random number, whichever block of queries it is in.
  Tensor dropped(const Tensor& shares, int64_t first) const {
    if (options.dropout_p == 0) return shares;
    const auto formula = [](Expr x, Expr chance, Expr scale, Expr seed, Expr start, Expr i,
                            Expr block, Expr whole) {
      const Expr counter = start + (i / block * whole) + (i % block);
      return x * select(random(seed, counter, DType::Float32) < chance, 0, scale);
    };
    const int64_t keys = key.size(-2);
    return map(shares.dtype(), formula, shares, options.dropout_p, options.dropout_scale(),
               exact(options.draw.key), exact(wrapping_mul_add(first, keys, options.draw.first)),
               counting_from(0), exact(shares.size(-2) * keys), exact(length * keys));
  }

  Tensor key;
  Tensor value;
  Tensor mask;
  int64_t length;
  const AttentionOptions& options;
};

/// As (batch, heads, rows, columns), where the first stands for all of `batch` but its last.
Tensor by_head(const Tensor& given, const Shape& batch, int64_t heads) {
  const Shape lead = batch.slice(0, std::max(batch.rank() - 1, 0));
  const int rank = given.rank();
  const Shape last{heads, rank > 1 ? given.size(-2) : 1, rank > 0 ? given.size(-1) : 1};
  const Shape whole = concat(lead, last);
  const Tensor spread = given.shape() == whole ? given : expanded(given, whole);
  return lead.rank() == 1 ? spread : reshaped(spread, concat({lead.numel()}, last));
}

Tensor attend_by_head(const Tensor& query, Tensor key, Tensor value, const Tensor& mask,
                      const Shape& batch, AttentionOptions options) {
  const int64_t heads = batch.rank() > 0 ? batch[batch.rank() - 1] : 1;
  const bool agree = heads_of(key) == heads_of(value);
  const int64_t shared = agree ? heads_of(key) : heads;
  key = by_head(ungrouped(key, shared), batch, shared);
  value = by_head(ungrouped(value, shared), batch, shared);
  options.grouped = true;
  Tensor result = tuned_attention(
      by_head(query, batch, heads), key, value,
      mask.defined() && batch.rank() > 2 ? by_head(mask, batch, heads_of(mask)) : mask, options);
  if (batch.rank() == 2) return result;
  return row_major(reshaped(result, concat(batch, result.shape().slice(2, 4))));
}

}  // namespace

Tensor composed_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                          const Tensor& mask, const AttentionOptions& options) {
  const int64_t length = query.size(-2);
  const Attention attention{options.grouped ? ungrouped(key, heads_of(query)) : key,
                            options.grouped ? ungrouped(value, heads_of(query)) : value,
                            mask.defined() ? additive(mask, query.dtype()) : mask, length, options};
  const Shape batch = broadcast(batch_of(query), batch_of(attention.key));
  const int64_t scores = concat(batch, {length, key.size(-2)}).numel();
  if (scores <= kScoresPerBlock || needs_history({query, key, value, mask}) ||
      query.device().is_meta())
    return attention.of(query, 0);
  const int64_t block = std::max(kScoresPerBlock / (scores / length), kFewestQueries);
  const Shape shape = concat(broadcast(batch, batch_of(attention.value)), {length, value.size(-1)});
  Tensor result = filled(shape, 0, query.dtype(), query.device());
  for (int64_t first = 0; first < length; first += block) {
    check_interrupt();
    const int64_t count = std::min(block, length - first);
    assign(narrow(result, -2, first, count), attention.of(narrow(query, -2, first, count), first));
  }
  return result;
}

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const OptionalTensor& attn_mask, double dropout_p,
                                    bool is_causal, std::optional<double> scale, bool enable_gqa) {
  const Op op{"scaled_dot_product_attention"};
  require_rank("query", query, enable_gqa ? 3 : 2, Shape::kMaxRank);
  require_floating("query", query);
  const Shape key_batch = checked_batch("key", key, query, enable_gqa);
  const Shape value_batch = checked_batch("value", value, query, enable_gqa);
  require<ValueError>(key.size(-1) == query.size(-1), "key must have the last dimension of query, ",
                      query.size(-1), ", got shape ", key.shape());
  require<ValueError>(value.size(-2) == key.size(-2), "value must have as many rows as key, ",
                      key.size(-2), ", got shape ", value.shape());
  require<ValueError>(dropout_p >= 0 && dropout_p <= 1, "dropout_p must be in [0, 1], got ",
                      dropout_p);
  require<ValueError>(!is_causal || !attn_mask, "attn_mask must be None when is_causal is set");
  const Shape batch = broadcast(batch_of(query), key_batch);
  const Shape scores = concat(batch, {query.size(-2), key.size(-2)});
  const bool values_add_items = broadcast(batch, value_batch) != batch;
  const Tensor mask = attn_mask ? checked_mask(*attn_mask, query, scores) : Tensor();
  const auto width = static_cast<double>(std::max<int64_t>(query.size(-1), 1));
  const AttentionOptions options{
      scale.value_or(1 / std::sqrt(width)), dropout_p, is_causal, enable_gqa,
      dropout_p > 0 ? default_generator().draw(scores.numel()) : Generator::Draw{}};

  if (!query.device().is_cpu() && !attn_mask && dropout_p == 0 && query.rank() == 4 &&
      key_batch == batch_of(query) && value_batch == key_batch) {
    const int64_t heads = heads_of(query);
    const auto each = [&](const Tensor& x) { return by_head(ungrouped(x, heads), batch, heads); };
    if (Tensor result = half_attention(query, each(key), each(value), options); result.defined())
      return result;
  }
  const DType dtype = math_dtype(query.dtype());
  const Tensor queries = cast(query, dtype);
  const Tensor keys = cast(key, dtype);
  const Tensor values = cast(value, dtype);
  const bool tuned = has_attention(query.device(), dtype) && engine::allows_tuned_kernels() &&
                     query.numel() > 0 && value.numel() > 0 && scores.numel() > 0 &&
                     !values_add_items && !needs_history({mask});
  return cast(tuned ? attend_by_head(queries, keys, values, mask, batch, options)
                    : composed_attention(queries, keys, values, mask, options),
              query.dtype());
}

}  // namespace surefoot
