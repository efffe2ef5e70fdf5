#pragma once

#include "surefoot/ops/creation.h"
#include "values.h"

/// Tensors to and from Python's nested lists.
namespace surefoot::python {

/// Whether `object` is a sequence that stands for a dimension.
bool is_nested(PyObject* object);

/// A copy, with no history, of a number, an array, a tensor, or nested sequences of those.
Tensor from_nested(PyObject* data, const TensorOptions& options);

nb::object to_nested(const Tensor& tensor);

}  // namespace surefoot::python
