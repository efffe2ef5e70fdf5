#pragma once

#include <optional>

#include "surefoot/ops/memory.h"
#include "tensor_object.h"

/// Single values, to and from Python.
namespace surefoot::python {

void load_value_types();

nb::object to_python(const Scalar& scalar);
nb::object to_python(DType dtype);
nb::object to_python(Device device);
/// A `Size`.
nb::object to_python(const Shape& shape);
/// A tuple.
nb::object to_python(const Ints& integers);

std::optional<DType> as_dtype(PyObject* object);
std::optional<MemoryFormat> as_memory_format(PyObject* object);
bool is_strided_layout(PyObject* object);
bool is_device(PyObject* object);

/// These need no import of NumPy.
bool is_numpy_array(PyObject* object);
bool is_numpy_scalar(PyObject* object);
/// A copy of an array, or of a NumPy scalar.
Tensor copy_numpy(PyObject* object);

/// The category of a Python or NumPy number. With `or_tensor`, also of a tensor or array with one
/// element.
std::optional<Category> number_category(PyObject* object, bool or_tensor = true);
/// For an object that has a `number_category`. `argument` names it if it overflows.
Scalar to_scalar(PyObject* object, const char* argument);

inline bool is_list_or_tuple(PyObject* object) {
  return PyTuple_Check(object) || PyList_Check(object);
}
/// What a message calls the type of `object`.
std::string type_name(PyObject* object);

}  // namespace surefoot::python
