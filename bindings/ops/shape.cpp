#include "surefoot/ops/shape.h"
#include "declare.h"
#include "surefoot/ops/gather.h"
#include "surefoot/ops/indexing.h"
#include "surefoot/ops/join.h"
#include "surefoot/ops/rearrange.h"
#include "surefoot/tensor/strided.h"

namespace surefoot::python {
namespace {

Tensor reversed(const Tensor& input) {
  Ints order;
  for (int dim = input.rank() - 1; dim >= 0; --dim) order.push_back(dim);
  return permute(input, order);
}

void declare_views() {
  declare("view(input, *size)", kMethod, view,
          "The same memory with another shape, one size of which may be -1, or as another dtype.");
  declare("view(input, dtype)", kMethod, view_dtype);
  declare(
      "view_as(input, other)", kMethod,
      [](const Tensor& input, const Tensor& other) { return view(input, other.shape().sizes()); },
      "`view` with the shape of `other`.");
  declare("reshape(input, *shape)", kOp, reshape,
          "The same elements with another shape: a view if the strides allow one, else a copy.");
  declare(
      "reshape_as(input, other)", kMethod,
      [](const Tensor& input, const Tensor& other) {
        return reshape(input, other.shape().sizes());
      },
      "`reshape` to the shape of `other`.");
  declare("flatten(input, start_dim=0, end_dim=-1)", kOp, flatten,
          "`reshape` that merges dimensions `start_dim` to `end_dim`.");
  declare("unflatten(input, dim, sizes)", kOp, unflatten,
          "`reshape` that splits dimension `dim` into `sizes`.");
  declare("squeeze(input, dim=None)", kOp, squeeze,
          "A view without the dimensions of size 1, or without those among `dim`.");
  declare("unsqueeze(input, dim)", kOp, unsqueeze,
          "A view with a new dimension of size 1 at `dim`.");
  declare("expand(input, *size)", kMethod, expand,
          "A view that repeats dimensions of size 1; -1 keeps a size.");
  declare(
      "expand_as(input, other)", kMethod,
      [](const Tensor& input, const Tensor& other) { return expand(input, other.shape().sizes()); },
      "`expand` to the shape of `other`.");
  declare("broadcast_to(input, *size)", kOp, expand, "A view broadcast to `size`.");
  declare("permute(input, *dims)", kOp, permute, "A view with the dimensions in the order `dims`.");
  declare("transpose(input, dim0, dim1)", kOp, transpose, "A view with two dimensions exchanged.");
  declare("t(input)", kOp, t, "The transposed view of a matrix; a vector or number as it is.");
  declare("T(input)", kProperty, reversed, "A view with the dimensions in reverse order.");
  declare(
      "mT(input)", kProperty, [](const Tensor& input) { return transpose(input, -2, -1); },
      "A view with the last two dimensions exchanged.");
  declare("movedim|moveaxis(input, source, destination)", kOp, movedim,
          "A view with dimensions `source` moved to `destination`.");
  declare(
      "select(input, dim, index)", kOp,
      [](const Tensor& input, int64_t dim, int64_t index) { return select(input, dim, index); },
      "The view at `index` along `dim`.");
  declare("narrow(input, dim, start, length)", kOp, narrow,
          "The view of `length` elements from `start` along `dim`.");
  declare("diagonal(input, offset=0, dim1=0, dim2=1)", kOp, diagonal,
          "A view of a diagonal of two dimensions, as the last dimension.");
  declare("as_strided(input, size, stride, storage_offset=None)", kOp, as_strided,
          "Any view that stays inside the storage.");

  constexpr int kBecomes = kMethod | kMutates | kOnlyInPlace;
  declare(
      "squeeze(input, dim=None)", kBecomes,
      [](const Tensor& x, const Dims& dim) { become_view(x, squeeze(x, dim)); },
      "Does `squeeze` in place.");
  declare(
      "unsqueeze(input, dim)", kBecomes,
      [](const Tensor& x, int64_t dim) { become_view(x, unsqueeze(x, dim)); },
      "Does `unsqueeze` in place.");
  declare(
      "transpose(input, dim0, dim1)", kBecomes,
      [](const Tensor& x, int64_t a, int64_t b) { become_view(x, transpose(x, a, b)); },
      "Does `transpose` in place.");
  declare(
      "t(input)", kBecomes, [](const Tensor& x) { become_view(x, t(x)); }, "Does `t` in place.");
}

void declare_copies() {
  declare("cat|concat|concatenate(tensors, dim=0)", kFunction | kOut, cat,
          "The tensors joined along `dim`.");
  declare("stack(tensors, dim=0)", kFunction | kOut, stack,
          "The tensors joined along a new dimension `dim`.");
  declare("split(tensor, split_size_or_sections, dim=0)", kFunction, split,
          "Views of consecutive pieces along `dim`, of one size or of each size listed.");
  declare("split(tensor, split_size_or_sections, dim=0)", kFunction, split_with_sizes);
  declare("split(input, split_size, dim=0)", kMethod, split,
          "Views of consecutive pieces along `dim`, of one size or of each size listed.");
  declare("split(input, split_size, dim=0)", kMethod, split_with_sizes);
  declare("split_with_sizes(input, split_sizes, dim=0)", kOp, split_with_sizes,
          "Views of consecutive pieces of those sizes along `dim`.");
  declare("chunk(input, chunks, dim=0)", kOp, chunk,
          "Views of at most `chunks` pieces along `dim`, equal but for the last.");
  declare("unbind(input, dim=0)", kOp, unbind, "The view at each index along `dim`.");
  declare("flip(input, *dims)", kOp, flip, "A copy with the order along `dims` reversed.");
  declare("repeat(input, *repeats)", kMethod, repeat,
          "The tensor tiled that many times along each dimension.");
  declare("tril(input, diagonal=0)", kPointwise, tril,
          "The matrices with zeros above that diagonal.");
  declare("triu(input, diagonal=0)", kPointwise, triu,
          "The matrices with zeros below that diagonal.");
  declare("pad(input, pad, mode='constant', value=None)", kFunctional, pad,
          "The input padded by (before, after) pairs, the last dimension's first, in mode "
          "'constant', 'reflect', 'replicate' or 'circular'.");
}

void declare_indexed() {
  declare("gather(input, dim, index)", kOp | kOut, gather,
          "For `dim=1`, `result[i, j] = input[i, index[i, j]]`.");
  declare("index_select(input, dim, index)", kOp | kOut, index_select,
          "The slices at `index` along `dim`.");
  declare("masked_select(input, mask)", kOp | kOut, masked_select,
          "The elements where `mask` is true, as a vector.");
  declare("scatter(input, dim, index, src)", kOp | kMutates, scatter_,
          "For `dim=1`, sets `[i, index[i, j]]` to `src[i, j]`, or to `value`. Of duplicates the "
          "last stays.");
  declare("scatter(input, dim, index, value)", kOp | kMutates, scatter_);
  declare("scatter_add(input, dim, index, src)", kOp | kMutates, scatter_add_,
          "For `dim=1`, adds `src[i, j]` to `[i, index[i, j]]`.");
  declare("index_add(input, dim, index, source, *, alpha=1)", kOp | kMutates, index_add_,
          "Adds `alpha` times each slice of `source` to the slice at `index` along `dim`.");
  declare(
      "index_put(input, indices, values, accumulate=False)", kOp | kMutates,
      [](const Tensor& input, const TensorList& indices, const Tensor& values, bool accumulate) {
        set_item(input, {indices.begin(), indices.end()}, values, accumulate);
      },
      "Sets `[indices]` to `values`, or adds them if `accumulate`.");
  declare("gather_nd(input, index)", kFunction, gather_nd,
          "The slices that `index` addresses: its last dimension holds coordinates in the leading "
          "dimensions of `input`, and negative ones wrap.");
  declare("scatter_nd(index, update, shape)", kFunction, scatter_nd,
          "Zeros of `shape` with `update` added at the slices that `index` addresses, as in "
          "`gather_nd`.");
  declare("tensor_scatter_nd_update(tensor, indices, updates)", kFunction, tensor_scatter_nd_update,
          "A copy of `tensor` with `updates` at the slices that `indices` addresses, as in "
          "`gather_nd`. Of duplicates the last stays.");
  declare("one_hot(tensor, num_classes=-1)", kFunctional, one_hot,
          "A new last dimension that holds 1 at each label and 0 elsewhere.");
  declare(
      "embedding(input, weight, padding_idx=None, max_norm=None, norm_type=2.0, "
      "scale_grad_by_freq=False, sparse=False)",
      kFunctional,
      [](const Tensor& input, const Tensor& weight, std::optional<int64_t> padding_idx,
         std::optional<double> max_norm, double norm_type, bool by_frequency, bool sparse) {
        require<NotImplementedError>(!sparse,
                                     "sparse must be False, as Surefoot has no sparse tensors");
        return embedding(input, weight, padding_idx, max_norm, norm_type, by_frequency);
      },
      "The rows of `weight` at `input`. Row `padding_idx` gets no gradient; rows used are first "
      "scaled down to `max_norm`, in place.");
}

const Declarations declarations([] {
  declare_views();
  declare_copies();
  declare_indexed();
});

}  // namespace
}  // namespace surefoot::python
