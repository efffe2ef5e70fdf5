#pragma once

#include <variant>

#include "surefoot/tensor/tensor.h"

/// `tensor[...]`, as NumPy and PyTorch have it.
namespace surefoot {

struct Slice {
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  int64_t step = 1;
};
struct Ellipsis {};
struct NewAxis {};

/// One entry between the brackets. A tensor holds integers or is a mask.
using Subscript = std::variant<int64_t, Slice, Ellipsis, NewAxis, Tensor>;
using Subscripts = SmallVector<Subscript, 4>;

/// A view, unless there is a tensor or a negative step among the subscripts.
Tensor get_item(const Tensor& input, const Subscripts& subscripts);

/// With `accumulate`, adds `value` once for each time that an element is named.
void set_item(const Tensor& input, const Subscripts& subscripts, const Operand& value,
              bool accumulate = false);

/// `input[slices]` for the leading dimensions.
Tensor slice(const Tensor& input, const std::vector<Slice>& slices);
/// Overwrites `input[slices]` with `update`, which must have its shape.
void slice_update(const Tensor& input, const Tensor& update, const std::vector<Slice>& slices);

}  // namespace surefoot
