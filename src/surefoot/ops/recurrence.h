#pragma once

#include "surefoot/tensor/tensor.h"

namespace surefoot {

/// `result[i] = factors[i] * result[i - 1] + terms[i]` along `dim`, from `result[0] = terms[0]`.
/// The two have one shape and one math dtype.
Tensor linear_recurrence(const Tensor& factors, const Tensor& terms, int dim);

}  // namespace surefoot
