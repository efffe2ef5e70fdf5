#pragma once

#include "interpreter.h"
#include "surefoot/tensor/tensor.h"

/// `TensorBase`, the C part of `surefoot.Tensor`. It is written against the C API so that operators
/// are type slots, which cost about half as much as methods.
namespace surefoot::python {

struct TensorObject {
  PyObject_HEAD Tensor tensor;
  /// The object last seen as `.grad`, kept so that its identity and attributes last.
  PyObject* grad;
};

extern PyTypeObject* tensor_base;

inline bool is_tensor(PyObject* object) {
  // `Tensor` derives from it directly.
  return Py_TYPE(object)->tp_base == tensor_base || PyObject_TypeCheck(object, tensor_base) != 0;
}
inline TensorObject& tensor_object(PyObject* object) {
  return *reinterpret_cast<TensorObject*>(object);
}
inline const Tensor& unwrap(PyObject* object) { return tensor_object(object).tensor; }

/// The object that stands for `tensor` already, or a new one; None if it is undefined.
nb::object wrap(Tensor tensor);
/// A new object of `type`, a subclass of `TensorBase`, for a tensor that has none yet.
nb::object wrap_as(nb::handle type, Tensor tensor);

/// `slots` are those of the operators.
nb::object create_tensor_base(std::vector<PyType_Slot> slots);
/// Sets the class of the tensors that ops return.
void set_tensor_class(nb::handle type);

}  // namespace surefoot::python
