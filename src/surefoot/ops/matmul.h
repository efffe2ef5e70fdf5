#pragma once

#include "surefoot/core/function_ref.h"
#include "surefoot/tensor/tensor.h"

namespace surefoot {

Tensor matmul(const Tensor& input, const Tensor& other);
Tensor mm(const Tensor& input, const Tensor& mat2);
Tensor bmm(const Tensor& input, const Tensor& mat2);
Tensor dot(const Tensor& input, const Tensor& tensor);
Tensor linear(const Tensor& input, const Tensor& weight, const OptionalTensor& bias = {});

/// Applies `product`, which is linear in each argument, in a dtype that the device has it for: a
/// complex one is four real ones. The result may be left in a wider dtype than that of `a` and `b`.
Tensor contract(const Tensor& a, const Tensor& b,
                FunctionRef<Tensor(const Tensor&, const Tensor&)> product);

}  // namespace surefoot
