#pragma once

#include <string_view>

#include "surefoot/tensor/tensor.h"

/// The ops that read or write at places which a tensor gives. Those places are checked at the call.
namespace surefoot {

Tensor gather(const Tensor& input, int64_t dim, const Tensor& index);
/// `gather` for an index that is known to be valid.
Tensor take_along(const Tensor& input, int dim, const Tensor& index);
/// `gather` that broadcasts the other dimensions and wraps negative indices. With no `dim`, both
/// tensors are flattened.
Tensor take_along_dim(const Tensor& input, const Tensor& indices, std::optional<int64_t> dim = {});
/// `result[b..., i, rest...] = input[b..., indices[b..., i], rest...]`
Tensor batch_gather(const Tensor& input, const Tensor& indices);
Tensor index_select(const Tensor& input, int64_t dim, const Tensor& index);
Tensor masked_select(const Tensor& input, const Tensor& mask);

/// These write into `input`. Of several values for one element, the last stays.
void scatter_(const Tensor& input, int64_t dim, const Tensor& index, const Operand& src,
              std::optional<std::string_view> reduce = {});
/// `reduce` is "sum", "prod", "mean", "amax" or "amin". An element that gets no value stays as it
/// is; one that gets any takes part itself only with `include_self`.
void scatter_reduce_(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& src,
                     std::string_view reduce, bool include_self = true);
void scatter_add_(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& src);
void index_add_(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source,
                const Scalar& alpha = 1);
void index_copy_(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source);
/// Negative indices wrap.
void index_fill_(const Tensor& input, int64_t dim, const Tensor& index, const Operand& value);

/// The last dimension of the indices addresses the leading dimensions; negative indices wrap.
Tensor gather_nd(const Tensor& input, const Tensor& index);
/// Adds `update` into zeros of `shape`.
Tensor scatter_nd(const Tensor& index, const Tensor& update, const Ints& shape);
Tensor tensor_scatter_nd_update(const Tensor& tensor, const Tensor& indices, const Tensor& updates);

/// Row `padding_idx` gets no gradient.
Tensor embedding(const Tensor& input, const Tensor& weight, std::optional<int64_t> padding_idx = {},
                 std::optional<double> max_norm = {}, double norm_type = 2,
                 bool scale_grad_by_freq = false);
/// With `num_classes` of -1, one more than the largest label.
Tensor one_hot(const Tensor& tensor, int64_t num_classes = -1);

}  // namespace surefoot
