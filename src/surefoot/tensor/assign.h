#pragma once

#include "surefoot/core/function_ref.h"
#include "surefoot/tensor/tensor.h"

/// Writing to existing tensors. Every in-place op and `out=` form is its ordinary op followed by
/// one of these, so a refused op has changed nothing and operands may overlap the target.
namespace surefoot {

/// Copies `source`, broadcast and converted, into `target`. A number must fit the target's dtype.
void assign(const Tensor& target, const Operand& source);

/// Replaces the contents of `target` with the result of `op`, which may read it. The result must
/// have its shape, and a dtype of no higher category.
void update(const Tensor& target, FunctionRef<Tensor()> op);

/// Writes the result of an op to its `out` argument, which is resized if it is empty.
void write_out(const Tensor& out, const Tensor& result);
void write_out(const TensorList& outs, const TensorList& results);

/// Whether its memory may be written, and no two of its elements share any.
bool is_writable(const Tensor& tensor);
void require_distinct_elements(const Tensor& target);
/// Throws if autograd could not follow a write to `target`.
void require_history_can_change(const Tensor& target, bool source_requires_grad);

}  // namespace surefoot
