#include "surefoot/ops/gather.h"

#include "surefoot/core/checked.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/creation.h"
#include "surefoot/ops/indexing.h"
#include "surefoot/ops/reduction.h"
#include "surefoot/ops/shape.h"
#include "surefoot/ops/take.h"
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
int checked_elementwise(const Tensor& input, int64_t dim, const Tensor& index) {
  const int at = wrap_dim(dim, input.rank());
  if (index.numel() == 0) return at;
  require<ValueError>(std::max(index.rank(), 1) == std::max(input.rank(), 1),
                      "index must have the ", input.rank(), " dimensions of input, got shape ",
                      index.shape());
  for (int d = 0; d < input.rank() && input.rank() > 1; ++d) {
    require<ValueError>(d == at || index.size(d) <= input.size(d),
                        "index must be no larger than input, of shape ", input.shape(),
                        ", except in dimension ", at, ", got shape ", index.shape());
  }
  require_in_range("index", index, 0, size_or_one(input, at));
  return at;
}

Mapping elementwise_mapping(const Tensor& input, int64_t dim, const Tensor& index) {
  const int at = checked_elementwise(input, dim, index);
  if (index.numel() == 0) return {{index.shape(), std::vector<Index>(input.rank(), 0)}};
  return along(input.rank(), at, index.shape(), index);
}

/// The part of `src` that a scatter moves, with the shape of `index`.
Tensor scattered_values(const Tensor& input, const Tensor& index, const Operand& src) {
  if (!src.is_tensor()) {
    src.scalar().require_fits(input.dtype(), "value");
    return expanded(filled({}, src.scalar(), input.dtype(), input.device()), index.shape());
  }
  Tensor values = src.tensor();
  require_like_input("src", values, input);
  if (index.numel() == 0) return reshaped(narrow(flatten(values), 0, 0, 0), index.shape());
  const int rank = std::max(index.rank(), 1);
  values = at_least(values, 1);
  for (int d = 0; d < rank; ++d) {
    const int64_t size = size_or_one(index, d);
    require<ValueError>(values.rank() == rank && values.size(d) >= size,
                        "src must be at least as large as index, of shape ", index.shape(),
                        ", got shape ", src.tensor().shape());
    if (values.size(d) > size) values = narrow(values, d, 0, size);
  }
  return index.rank() == 0 ? reshaped(values, {}) : values;
}

/// How many true or nonzero `values` the mapping sends to each element of `shape`.
Tensor arrivals(const Tensor& values, const Shape& shape, const Mapping& mapping) {
  return reindex_reduce(cast(values, DType::Int64), Combine::Add, shape, mapping);
}

/// The larger or smaller of `own` and `best`, which is the extreme of the scattered `values`. In a
/// tie, `own` gets as much of the gradient as each one of those.
Tensor join_extremes(const Tensor& own, const Tensor& best, Combine combine, const Tensor& values,
                     const Mapping& mapping) {
  Tensor result = (combine == Combine::Maximum ? maximum : minimum)(own.detach(), best.detach());
  if (!needs_history({own, best})) return result;
  const Tensor ties = arrivals(eq(values, reindex(best.detach(), mapping)), own.shape(), mapping);
  const Tensor share = map(
      own.dtype(),
      [](Expr x, Expr y, Expr winner, Expr count) {
        return select((x == winner) | is_nan(x), 1 / select(x == y, count + 1, 1), 0);
      },
      own.detach(), best.detach(), result, ties);
  return record(result, {own, best}, {share}, [](const Backward& context) {
    return Gradients{context.grad() * context.saved(0), context.grad() * (1 - context.saved(0))};
  });
}

enum class Reducer : uint8_t { Sum, Prod, Mean, Amax, Amin };

void scatter_reducing(const Tensor& input, const Tensor& src, Reducer reducer, bool include_self,
                      const Mapping& mapping) {
  if (reducer == Reducer::Sum && include_self)
    return reindex_update(input, src, Combine::Add, mapping);
  const Combine combine = std::array{Combine::Add, Combine::Multiply, Combine::Add,
                                     Combine::Maximum, Combine::Minimum}[static_cast<int>(reducer)];
  if (combine != Combine::Add) require_real("input", input.dtype());
  require<TypeError>(reducer != Reducer::Mean || input.dtype() != DType::Bool,
                     "input must have a numeric dtype for the mean, got bool");
  update(input, [&] {
    const Tensor own = cast(input, math_dtype(input.dtype()));
    const Tensor values = cast(src, own.dtype());
    Tensor result = reindex_reduce(values, combine, own.shape(), mapping);
    if (include_self) {
      result = combine == Combine::Add ? own + result
               : combine == Combine::Multiply
                   ? own * result
                   : join_extremes(own, result, combine, values, mapping);
      if (reducer != Reducer::Mean) return result;
    }
    const Tensor counts = arrivals(filled({}, 1, DType::Int64, own.device()), own.shape(), mapping);
    if (reducer == Reducer::Mean) {
      const Tensor divisor = include_self ? counts + 1 : maximum(counts, 1);
      result = is_inexact(own.dtype()) ? result / divisor : floor_divide(result, divisor);
    }
    return include_self ? result : where(gt(counts, 0), result, own);
  });
}

/// Checks an index that has one entry for each slice moved, as that of `index_select` does.
int checked_slicewise(const Tensor& input, int64_t dim, const Tensor& index) {
  const int at = wrap_dim(dim, input.rank());
  require<IndexError>(index.rank() <= 1, "index must have at most 1 dimension, got shape ",
                      index.shape());
  require_in_range("index", index, 0, size_or_one(input, at));
  if (input.rank() == 0) {
    require<ValueError>(index.numel() == 1, "index must have one element for a 0-d input, got ",
                        index.numel());
  }
  return at;
}

Tensor as_vector(const Tensor& index) { return index.rank() == 0 ? reshaped(index, {1}) : index; }

Mapping slicewise_mapping(const Tensor& input, int64_t dim, const Tensor& index) {
  const int at = checked_slicewise(input, dim, index);
  return input.rank() == 0 ? Mapping() : slices_mapping(input.shape(), at, as_vector(index));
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
  if (index.numel() == 0) return reindex(input, elementwise_mapping(input, dim, index));
  return take_elements(input, checked_elementwise(input, dim, index), index);
}

Tensor take_along(const Tensor& input, int dim, const Tensor& index) {
  return take_elements(input, dim, index);
}

Tensor take_along_dim(const Tensor& input, const Tensor& indices, std::optional<int64_t> dim) {
  const Op op{"take_along_dim"};
  if (!dim)
    return take_along(flatten(input), 0, flatten(wrap_indices("indices", indices, input.numel())));
  const int at = wrap_dim(*dim, input.rank());
  require_rank("indices", indices, input.rank());
  Ints sizes = indices.shape().sizes();
  for (int d = 0; d < input.rank(); ++d) {
    if (d == at || input.size(d) == 1) continue;
    require<ValueError>(sizes[d] == 1 || sizes[d] == input.size(d),
                        "indices must broadcast with input, of shape ", input.shape(),
                        ", except in dimension ", at, ", got shape ", indices.shape());
    sizes[d] = input.size(d);
  }
  Mapping mapping =
      along(input.rank(), at, sizes, wrap_indices("indices", indices, size_or_one(input, at)));
  for (int d = 0; d < input.rank(); ++d) {
    if (d != at && input.size(d) == 1) mapping.map.indices[d] = 0;
  }
  return reindex(input, mapping);
}

Tensor batch_gather(const Tensor& input, const Tensor& indices) {
  const Op op{"batch_gather"};
  require_rank("input", input, 1, Shape::kMaxRank);
  require_rank("indices", indices, 1, input.rank());
  const int at = indices.rank() - 1;
  require_shape("indices", indices, concat(input.shape().slice(0, at), {indices.size(at)}));
  require_in_range("indices", indices, 0, input.size(at));
  const Shape column = concat(indices.shape(), Ints(input.rank() - indices.rank(), 1));
  return reindex(input, along(input.rank(), at, input.shape().with(at, indices.size(at)),
                              reshaped(indices, column)));
}

Tensor index_select(const Tensor& input, int64_t dim, const Tensor& index) {
  const Op op{"index_select"};
  const int at = checked_slicewise(input, dim, index);
  return input.rank() == 0 ? copy(input) : take_slices(input, at, as_vector(index));
}

Tensor masked_select(const Tensor& input, const Tensor& mask) {
  const Op op{"masked_select"};
  require_bool("mask", mask);
  const Shape shape = broadcast(input.shape(), mask.shape());
  const Shape flat{shape.numel()};
  return get_item(reshaped(expanded(input, shape), flat), {reshaped(expanded(mask, shape), flat)});
}

void scatter_(const Tensor& input, int64_t dim, const Tensor& index, const Operand& src,
              std::optional<std::string_view> reduce) {
  const Op op{"scatter_"};
  const Mapping mapping = elementwise_mapping(input, dim, index);
  const Tensor values = scattered_values(input, index, src);
  if (!reduce) return reindex_update(input, values, Combine::Assign, mapping);
  const auto reducer = static_cast<Reducer>(choose("reduce", *reduce, {"add", "multiply"}));
  scatter_reducing(input, values, reducer, true, mapping);
}

void scatter_reduce_(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& src,
                     std::string_view reduce, bool include_self) {
  const Op op{"scatter_reduce_"};
  if (reduce == "max" || reduce == "min") reduce = reduce == "max" ? "amax" : "amin";
  const auto reducer =
      static_cast<Reducer>(choose("reduce", reduce, {"sum", "prod", "mean", "amax", "amin"}));
  const Mapping mapping = elementwise_mapping(input, dim, index);
  scatter_reducing(input, scattered_values(input, index, src), reducer, include_self, mapping);
}

void scatter_add_(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& src) {
  const Op op{"scatter_add_"};
  scatter_(input, dim, index, src, "add");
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

void index_copy_(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source) {
  const Op op{"index_copy_"};
  const Mapping mapping = slicewise_mapping(input, dim, index);
  const Shape& domain = mapping.map.domain;
  require_like_input("source", source, input);
  const bool single =
      source.numel() == 1 && domain.numel() == 1 && source.rank() + domain.rank() == 1;
  if (!single) require_shape("source", source, domain);
  reindex_update(input, single ? reshaped(source, domain) : source, Combine::Assign, mapping);
}

void index_fill_(const Tensor& input, int64_t dim, const Tensor& index, const Operand& value) {
  const Op op{"index_fill_"};
  const int at = wrap_dim(dim, input.rank());
  if (value.is_tensor()) require_rank("value", value.tensor(), 0);
  if (!value.is_tensor()) value.scalar().require_fits(input.dtype(), "value");
  if (value.is_tensor() && !is_complex(input.dtype())) require_real("value", value.dtype());
  const Tensor fill = value.is_tensor()
                          ? transfer(cast(value.tensor(), input.dtype()), input.device())
                          : filled({}, value.scalar(), input.dtype(), input.device());
  const Tensor wrapped = wrap_indices("index", index, size_or_one(input, at));
  if (input.rank() > 0 && !needs_history({fill}))
    return reindex_update(input, fill, Combine::Assign, slicewise_mapping(input, at, wrapped));
  // A mask, since the value's gradient must count a slice once however often it is named.
  const Tensor mask = filled({size_or_one(input, at)}, false, DType::Bool, input.device());
  index_fill_(mask, 0, index, true);
  const Shape column =
      DimSet::all(input.rank()).without(DimSet::only(at)).reduced(input.shape(), true);
  update(input, [&] { return where(reshaped(mask, column), fill, input); });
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
  const Tensor index = row_major(input);  // so that a strided input is read only once
  require_in_range("input", index, 0, rows);
  if (max_norm)
    renormalize_rows(weight, slices_mapping(weight.shape(), 0, index), *max_norm, norm_type);
  if (!needs_history({weight}) || (!padding_idx && !scale_grad_by_freq))
    return take_slices(weight, 0, index);

  const int64_t skipped = padding_idx ? (*padding_idx + rows) % rows : -1;
  return record(take_slices(weight.detach(), 0, index), {weight}, {index},
                [=, shape = weight.shape()](const Backward& context) {
                  const Tensor used = map(
                      DType::Int64, [](Expr i, Expr skip) { return select(i == skip, -1, i); },
                      context.saved(0), skipped);
                  const Tensor grad = reindex_reduce(context.grad(), Combine::Add, shape,
                                                     slices_mapping(shape, 0, used));
                  if (!scale_grad_by_freq) return Gradients{grad};
                  const Shape column{shape[0], 1};
                  const Tensor counts = arrivals(filled({}, 1, DType::Int64, grad.device()), column,
                                                 slices_mapping(column, 0, used));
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
  if (num_classes >= 8 && tensor.numel() >= 4096 / num_classes) {
    const Shape shape = concat(tensor.shape(), {num_classes});
    const Tensor column = unsqueeze(tensor, -1);
    return reindex_reduce(filled({}, 1, DType::Int64, tensor.device()), Combine::Assign, shape,
                          along(shape.rank(), tensor.rank(), column.shape(), column));
  }
  return cast(eq(unsqueeze(tensor, -1), positions_along(num_classes, 0, 1, tensor.device())),
              DType::Int64);
}

}  // namespace surefoot
