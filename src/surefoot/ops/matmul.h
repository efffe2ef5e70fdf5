#pragma once

#include "surefoot/core/function_ref.h"
#include "surefoot/tensor/tensor.h"

namespace surefoot {

Tensor matmul(const Tensor& input, const Tensor& other);
Tensor mm(const Tensor& input, const Tensor& mat2);
Tensor bmm(const Tensor& input, const Tensor& mat2);
Tensor dot(const Tensor& input, const Tensor& tensor);
Tensor mv(const Tensor& input, const Tensor& vec);
Tensor linear(const Tensor& input, const Tensor& weight, const OptionalTensor& bias = {});

/// `beta * input + alpha * product`. With a `beta` of 0, even a NaN in `input` has no effect.
Tensor addmm(const Tensor& input, const Tensor& mat1, const Tensor& mat2, const Scalar& beta = 1,
             const Scalar& alpha = 1);
Tensor baddbmm(const Tensor& input, const Tensor& batch1, const Tensor& batch2,
               const Scalar& beta = 1, const Scalar& alpha = 1);

/// Applies `product`, which is linear in each argument, in a dtype that the device has it for: a
/// complex one is four real ones. The result may be left in a wider dtype than that of `a` and `b`.
Tensor contract(const Tensor& a, const Tensor& b,
                FunctionRef<Tensor(const Tensor&, const Tensor&)> product);

}  // namespace surefoot
