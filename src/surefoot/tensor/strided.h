#pragma once

#include "surefoot/tensor/node.h"

/// Views and copies: the primitives that change where elements lie, not what they are.
namespace surefoot {

/// A tensor for `view`, which is of the storage of `source`, with no history of its own yet.
Tensor untracked_view(const Tensor& source, View view);

/// A view of `source` whose gradient is found by `rule`.
template <class Rule>
Tensor make_view(const Tensor& source, View view, Rule rule) {
  return record(untracked_view(source, std::move(view)), {source}, {}, std::move(rule));
}

/// Any view of the storage of `source`, in its dtype or in the real or complex counterpart. The
/// gradient is found from the two geometries.
Tensor restride(const Tensor& source, View view);

/// With the same elements in row-major order; a view if the strides allow one, else a copy.
Tensor reshaped(const Tensor& tensor, const Shape& shape);
/// The strides with which `view` has `shape`, if there are any.
std::optional<Ints> reshape_strides(const View& view, const Shape& shape);
/// `tensor` must broadcast to `shape`.
Tensor expanded(const Tensor& tensor, const Shape& shape);
/// `order` must be a permutation.
Tensor permuted(const Tensor& tensor, const Ints& order);
Ints inverse_permutation(const Ints& order);

/// The real (0) or imaginary (1) parts of a complex view.
View part_of(const View& view, int part);
/// A complex view as a real one, with a last dimension of size 2.
View as_pairs(const View& view);

/// The strides of a dense tensor whose dimensions lie in memory in `order`, outermost first.
Ints strides_in_order(const Shape& shape, const Ints& order);

/// A tensor with its own storage, laid out in `order`, or row-major if that is empty.
Tensor copy(const Tensor& tensor, const Ints& order = {});
inline Tensor row_major(const Tensor& tensor) {
  return tensor.is_contiguous() ? tensor : copy(tensor);
}

/// Makes `tensor` itself into `view`, a view of it, as `unsqueeze_` does.
void become_view(const Tensor& tensor, const Tensor& view);

/// Records that `tensor`, and with it its base, has been overwritten with the value of `result`.
void take_history(const Tensor& tensor, const Tensor& result);

}  // namespace surefoot
