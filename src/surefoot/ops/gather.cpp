#include "surefoot/ops/gather.h"

#include "surefoot/core/checked.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/creation.h"
#include "surefoot/ops/indexing.h"
#include "surefoot/ops/reduction.h"
#include "surefoot/ops/shape.h"
#include "surefoot/tensor/assign.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/reindex.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

int64_t size_or_one(const Tensor& tensor, int dim) {
  return tensor.rank() == 0 ? 1 : tensor.size(dim);
}

/// Over `domain`, with `index` in place of coordinate `dim` of a tensor of `rank` dimensions.
Mapping along(int rank, int dim, const Shape& domain, const Tensor& index) {
  std::vector<Index> indices = coordinates(rank);
  if (rank > 0) indices[dim] = Index::extra(0);
  return {{domain, indices}, {index}};
}

/// Checks an index that has one entry for each element moved, as those of `gather` and `scatter`
/// do.
Mapping elementwise_mapping(const Tensor& input, int64_t dim, const Tensor& index) {
  const int at = wrap_dim(dim, input.rank());
  if (index.numel() == 0) return {{index.shape(), std::vector<Index>(input.rank(), 0)}};
  require<ValueError>(std::max(index.rank(), 1) == std::max(input.rank(), 1),
                      "index must have the ", input.rank(), " dimensions of input, got shape ",
                      index.shape());
  for (int d = 0; d < input.rank() && input.rank() > 1; ++d) {
    require<ValueError>(d == at || index.size(d) <= input.size(d),
                        "index must be no larger than input, of shape ", input.shape(),
                        ", except in dimension ", at, ", got shape ", index.shape());
  }
  require_in_range("index", index, 0, size_or_one(input, at));
  return along(input.rank(), at, index.shape(), index);
}

void scatter_with(const Tensor& input, int64_t dim, const Tensor& index, const Operand& src,
                  Combine combine) {
  const Mapping mapping = elementwise_mapping(input, dim, index);
  if (!src.is_tensor()) {
    src.scalar().require_fits(input.dtype(), "value");
    return reindex_update(input, filled({}, src.scalar(), input.dtype(), input.device()), combine,
                          mapping);
  }
  Tensor values = src.tensor();
  require_like_input("src", values, input);
  if (index.numel() == 0) return;
  if (values.rank() == 0 || index.rank() == 0) {
    require<ValueError>(values.rank() <= 1 && values.numel() >= index.numel(),
                        "src must be at least as large as index, of shape ", index.shape(),
                        ", got shape ", values.shape());
    return reindex_update(input, values.rank() == 0 ? values : select(values, 0, 0), combine,
                          mapping);
  }
  for (int d = 0; d < index.rank(); ++d) {
    require<ValueError>(values.rank() == index.rank() && values.size(d) >= index.size(d),
                        "src must be at least as large as index, of shape ", index.shape(),
                        ", got shape ", src.tensor().shape());
    if (values.size(d) > index.size(d)) values = narrow(values, d, 0, index.size(d));
  }
  reindex_update(input, values, combine, mapping);
}

/// Checks an index that has one entry for each slice moved, as that of `index_select` does.
Mapping slicewise_mapping(const Tensor& input, int64_t dim, const Tensor& index) {
  const int at = wrap_dim(dim, input.rank());
  require<IndexError>(index.rank() <= 1, "index must have at most 1 dimension, got shape ",
                      index.shape());
  require_in_range("index", index, 0, size_or_one(input, at));
  if (input.rank() == 0) {
    require<ValueError>(index.numel() == 1, "index must have one element for a 0-d input, got ",
                        index.numel());
    return {};
  }
  const Shape column = Shape(Ints(input.rank(), 1)).with(at, index.numel());
  return along(input.rank(), at, input.shape().with(at, index.numel()), reshaped(index, column));
}

Mapping nd_mapping(const char* argument, const Tensor& indices, const Shape& target) {
  require_rank(argument, indices, 1, Shape::kMaxRank);
  require_integer(argument, indices);
  require<ValueError>(indices.size(-1) <= target.rank(), "the last dimension of ", argument,
                      " must be at most ", target.rank(), ", the number of dimensions of shape ",
                      target, ", got shape ", indices.shape());
  const auto depth = static_cast<int>(indices.size(-1));
  const std::vector<Scalar> bounds(target.begin(), target.begin() + depth);
  const Tensor sizes = tensor(bounds, {depth}, {DType::Int64, indices.device()});
  const Tensor outside = map([](Expr i, Expr n) { return (i < -n) | (i >= n); }, indices, sizes);
  if (const auto bad = find_offender(indices, outside)) {
    const int64_t size =
        find_offender(expanded(sizes, indices.shape()), outside).value_or(*bad).value.integer();
    fail<IndexError>(argument, bad->place, " must be in [", -size, ", ", size, "), got ",
                     bad->value);
  }
  const Tensor wrapped =
      map([](Expr i, Expr n) { return select(i < 0, i + n, i); }, indices, sizes);

  const Shape batch = indices.shape().slice(0, indices.rank() - 1);
  const Shape column = concat(batch, Ints(target.rank() - depth, 1));
  Mapping mapping{{concat(batch, target.slice(depth, target.rank()))}};
  for (int dim = 0; dim < target.rank(); ++dim) {
    mapping.map.indices.push_back(dim < depth ? Index::extra(dim)
                                              : coordinate(batch.rank() + dim - depth));
    if (dim < depth) mapping.extras.push_back(reshaped(select(wrapped, -1, dim), column));
  }
  return mapping;
}

void renormalize_rows(const Tensor& weight, const Mapping& rows, double max_norm,
                      double norm_type) {
  const NoGrad no_grad;
  const Tensor used = reindex(weight, rows);
  const auto formula = [](Expr x, Expr norm, Expr most) {
    return select(norm > most, x * (most / (norm + 1e-7)), x);
  };
  reindex_update(weight, map(formula, used, vector_norm(used, norm_type, Ints{-1}, true), max_norm),
                 Combine::Assign, rows);
}

}  // namespace

Tensor gather(const Tensor& input, int64_t dim, const Tensor& index) {
  const Op op{"gather"};
  return reindex(input, elementwise_mapping(input, dim, index));
}

Tensor take_along(const Tensor& input, int dim, const Tensor& index) {
  return reindex(input, along(input.rank(), dim, index.shape(), index));
}

Tensor index_select(const Tensor& input, int64_t dim, const Tensor& index) {
  const Op op{"index_select"};
  return reindex(input, slicewise_mapping(input, dim, index));
}

Tensor masked_select(const Tensor& input, const Tensor& mask) {
  const Op op{"masked_select"};
  require_bool("mask", mask);
  const Shape shape = broadcast(input.shape(), mask.shape());
  const Shape flat{shape.numel()};
  return get_item(reshaped(expanded(input, shape), flat), {reshaped(expanded(mask, shape), flat)});
}

void scatter_(const Tensor& input, int64_t dim, const Tensor& index, const Operand& src) {
  const Op op{"scatter_"};
  scatter_with(input, dim, index, src, Combine::Assign);
}

void scatter_add_(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& src) {
  const Op op{"scatter_add_"};
  scatter_with(input, dim, index, src, Combine::Add);
}

void index_add_(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source,
                const Scalar& alpha) {
  const Op op{"index_add_"};
  const Mapping mapping = slicewise_mapping(input, dim, index);
  require_like_input("source", source, input);
  require_shape("source", source, mapping.map.domain);
  alpha.require_fits(input.dtype(), "alpha");
  reindex_update(input, alpha.equals(1) ? source : source * alpha, Combine::Add, mapping);
}

Tensor gather_nd(const Tensor& input, const Tensor& index) {
  const Op op{"gather_nd"};
  return reindex(input, nd_mapping("index", index, input.shape()));
}

Tensor scatter_nd(const Tensor& index, const Tensor& update, const Ints& shape) {
  const Op op{"scatter_nd"};
  const Mapping mapping = nd_mapping("index", index, shape);
  require_shape("update", update, mapping.map.domain);
  return reindex_reduce(update, Combine::Add, shape, mapping);
}

Tensor tensor_scatter_nd_update(const Tensor& tensor, const Tensor& indices,
                                const Tensor& updates) {
  const Op op{"tensor_scatter_nd_update"};
  const Mapping mapping = nd_mapping("indices", indices, tensor.shape());
  require_shape("updates", updates, mapping.map.domain);
  require<TypeError>(can_cast(updates.dtype(), tensor.dtype()),
                     "updates must have a dtype that casts to ", tensor.dtype(), ", got ",
                     updates.dtype());
  Tensor result = copy(tensor);
  reindex_update(result, updates, Combine::Assign, mapping);
  return result;
}

Tensor embedding(const Tensor& input, const Tensor& weight, std::optional<int64_t> padding_idx,
                 std::optional<double> max_norm, double norm_type, bool scale_grad_by_freq) {
  const Op op{"embedding"};
  require_rank("weight", weight, 2);
  const int64_t rows = weight.size(0);
  require<ValueError>(!padding_idx || (*padding_idx >= -rows && *padding_idx < rows),
                      "padding_idx must be in [", -rows, ", ", rows, "), got ",
                      padding_idx.value_or(0));
  require_in_range("input", input, 0, rows);
  const ir::IndexMap lookup{concat(input.shape(), {weight.size(1)}),
                            {Index::extra(0), coordinate(input.rank())}};
  const Tensor column = unsqueeze(input, -1);
  if (max_norm) renormalize_rows(weight, {lookup, {column}}, *max_norm, norm_type);

  const int64_t skipped = padding_idx ? (*padding_idx + rows) % rows : -1;
  return record(
      reindex(weight.detach(), {lookup, {column}}), {weight}, {column},
      [=, shape = weight.shape()](const Backward& context) {
        const Tensor used = map(
            DType::Int64, [](Expr i, Expr skip) { return select(i == skip, -1, i); },
            context.saved(0), skipped);
        const Tensor grad = reindex_reduce(context.grad(), Combine::Add, shape, {lookup, {used}});
        if (!scale_grad_by_freq) return Gradients{grad};
        const Tensor counts = reindex_reduce(filled_like(used, 1), Combine::Add, {shape[0], 1},
                                             {{used.shape(), lookup.indices}, {used}});
        return Gradients{grad / maximum(counts, 1)};
      });
}

Tensor one_hot(const Tensor& tensor, int64_t num_classes) {
  const Op op{"one_hot"};
  require_integer("tensor", tensor);
  if (num_classes == -1) {
    require<ValueError>(tensor.numel() > 0, "num_classes must be given for an empty tensor");
    num_classes = checked_add(std::max<int64_t>(amax(tensor).item().integer(), 0), 1);
  }
  require<ValueError>(num_classes >= 1, "num_classes must be at least 1, or -1, got ", num_classes);
  require_in_range("tensor", tensor, 0, num_classes);
  return cast(eq(unsqueeze(tensor, -1), positions_along(num_classes, 0, 1, tensor.device())),
              DType::Int64);
}

}  // namespace surefoot
