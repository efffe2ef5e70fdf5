#include "values.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace surefoot::python {
namespace {

std::array<PyObject*, kDTypeCount> dtypes;
std::array<PyObject*, 4> memory_formats;
PyObject* strided;
PyObject* device_class;
PyObject* size_class;

PyObject* value_type(const char* name) { return package_attribute("_types", name).ptr(); }

template <class Enum, size_t N>
std::optional<Enum> find(const std::array<PyObject*, N>& objects, PyObject* object) {
  const auto* found = std::ranges::find(objects, object);
  if (found == objects.end()) return std::nullopt;
  return static_cast<Enum>(found - objects.begin());
}

bool derives_from(PyObject* object, const char* name) {
  for (const PyTypeObject* type = Py_TYPE(object); type != nullptr; type = type->tp_base) {
    if (std::strcmp(type->tp_name, name) == 0) return true;
  }
  return false;
}

nb::object filled_tuple(PyObject* empty, const Ints& integers) {
  nb::object tuple = checked(empty);
  for (int i = 0; i < integers.size(); ++i) {
    PyTuple_SET_ITEM(tuple.ptr(), i, checked(PyLong_FromLongLong(integers[i])).release().ptr());
  }
  return tuple;
}

PyObject* size_item(PyObject* size, PyObject* key) {
  return guarded([&] {
    nb::object item = checked(PyTuple_Type.tp_as_mapping->mp_subscript(size, key));
    if (!PySlice_Check(key)) return item.release().ptr();
    return PyTuple_Type.tp_new(reinterpret_cast<PyTypeObject*>(size_class),
                               nb::make_tuple(item).ptr(), nullptr);
  });
}

/// Makes a slice of a `Size` a `Size`, without slowing `shape[0]` down as a Python method would.
void install_size_item() {
  static PyMethodDef definition{"__getitem__", size_item, METH_O};
  auto* type = reinterpret_cast<PyTypeObject*>(size_class);
  nb::setattr(size_class, "__getitem__", checked(PyDescr_NewMethod(type, &definition)));
  type->tp_as_mapping->mp_subscript = size_item;
}

std::optional<Category> python_category(PyObject* object) {
  if (PyBool_Check(object)) return Category::Bool;
  if (PyLong_Check(object)) return Category::Integer;
  if (PyFloat_Check(object)) return Category::Floating;
  if (PyComplex_Check(object)) return Category::Complex;
  return std::nullopt;
}

bool is_numpy_number(PyObject* object, bool or_array) {
  return is_numpy_scalar(object) || (or_array && is_numpy_array(object) &&
                                     nb::cast<int64_t>(nb::handle(object).attr("ndim")) == 0);
}

}  // namespace

void load_value_types() {
  for (int i = 0; i < kDTypeCount; ++i) {
    const auto dtype = static_cast<DType>(i);
    dtypes[i] = value_type(dtype == DType::Bool ? "bool_" : name(dtype));
  }
  memory_formats = {value_type("preserve_format"), value_type("contiguous_format"),
                    value_type("channels_last"), value_type("channels_last_3d")};
  strided = value_type("strided");
  device_class = value_type("device");
  size_class = value_type("Size");
  install_size_item();
}

nb::object to_python(const Scalar& scalar) {
  switch (category(scalar.dtype())) {
    case Category::Bool:
      return nb::bool_(scalar.is_nonzero());
    case Category::Integer:
      return checked(PyLong_FromLongLong(scalar.integer()));
    case Category::Floating:
      return checked(PyFloat_FromDouble(scalar.real()));
    default:
      return checked(PyComplex_FromDoubles(scalar.real(), scalar.imag()));
  }
}

nb::object to_python(DType dtype) { return nb::borrow(dtypes[static_cast<int>(dtype)]); }

nb::object to_python(Device device) {
  static PyObject* cpu = nullptr;
  const auto create = [&] { return nb::handle(device_class)(text(device).c_str()); };
  if (device != Device{}) return create();
  if (cpu == nullptr) cpu = create().release().ptr();
  return nb::borrow(cpu);
}

nb::object to_python(const Shape& shape) {
  auto* type = reinterpret_cast<PyTypeObject*>(size_class);
#if PY_VERSION_HEX < 0x030E0000
  return filled_tuple(type->tp_alloc(type, shape.rank()), shape.sizes());
#else  // a tuple has fields that only `tuple.__new__` sets up
  return checked(
      PyTuple_Type.tp_new(type, nb::make_tuple(to_python(shape.sizes())).ptr(), nullptr));
#endif
}

nb::object to_python(const Ints& integers) {
  return filled_tuple(PyTuple_New(integers.size()), integers);
}

std::optional<DType> as_dtype(PyObject* object) {
  if (object == reinterpret_cast<PyObject*>(&PyFloat_Type)) return DType::Float64;
  if (object == reinterpret_cast<PyObject*>(&PyLong_Type)) return DType::Int64;
  if (object == reinterpret_cast<PyObject*>(&PyBool_Type)) return DType::Bool;
  if (object == reinterpret_cast<PyObject*>(&PyComplex_Type)) return DType::Complex128;
  return find<DType>(dtypes, object);
}

std::optional<MemoryFormat> as_memory_format(PyObject* object) {
  return find<MemoryFormat>(memory_formats, object);
}
bool is_strided_layout(PyObject* object) { return object == strided; }
bool is_device(PyObject* object) {
  return PyObject_TypeCheck(object, reinterpret_cast<PyTypeObject*>(device_class)) != 0;
}
bool is_numpy_array(PyObject* object) { return derives_from(object, "numpy.ndarray"); }
bool is_numpy_scalar(PyObject* object) { return derives_from(object, "numpy.generic"); }

Tensor copy_numpy(PyObject* object) {
  const nb::object tensor =
      nb::module_::import_("surefoot._numpy")
          .attr("copy_of")(nb::handle(object), Op::current() != nullptr ? Op::current() : "tensor");
  return unwrap(tensor.ptr());
}

std::optional<Category> number_category(PyObject* object, bool or_tensor) {
  if (const auto plain = python_category(object)) return plain;
  if (is_tensor(object)) {
    const Tensor& tensor = unwrap(object);
    return or_tensor && tensor.numel() == 1 ? std::optional(category(tensor.dtype()))
                                            : std::nullopt;
  }
  if (is_numpy_number(object, or_tensor))
    return python_category(nb::handle(object).attr("item")().ptr());
  if (!is_numpy_array(object) && PyIndex_Check(object) != 0) return Category::Integer;
  return std::nullopt;
}

Scalar to_scalar(PyObject* object, const char* argument) {
  if (!PyLong_Check(object) && PyFloat_Check(object)) return PyFloat_AS_DOUBLE(object);
  if (PyBool_Check(object)) return object == Py_True;
  if (PyLong_Check(object)) {
    int overflow = 0;
    const int64_t value = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow == 0) return value;
    const auto bits = nb::cast<int64_t>(nb::handle(object).attr("bit_length")());
    fail<OverflowError>(argument, " must fit in int64, got ",
                        bits <= 128 ? std::string(nb::repr(object).c_str())
                                    : text("an integer of ", bits, " bits"));
  }
  if (PyComplex_Check(object))
    return Scalar::complex(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object));
  if (is_tensor(object)) return unwrap(object).item();
  const nb::object plain = is_numpy_number(object, true) ? nb::handle(object).attr("item")()
                                                         : checked(PyNumber_Index(object));
  require<TypeError>(python_category(plain.ptr()).has_value(), argument, " must be a number, got ",
                     type_name(object));
  return to_scalar(plain.ptr(), argument);
}

std::string type_name(PyObject* object) {
  if (object == Py_None) return "None";
  if (is_tensor(object))
    return text("a ", unwrap(object).dtype(), " tensor of shape ", unwrap(object).shape());
  std::string name = Py_TYPE(object)->tp_name;
  if (!is_list_or_tuple(object)) return name;
  std::string items;
  for (Py_ssize_t i = 0; i < std::min<Py_ssize_t>(PySequence_Fast_GET_SIZE(object), 8); ++i) {
    items += text(i == 0 ? "" : ", ", Py_TYPE(PySequence_Fast_GET_ITEM(object, i))->tp_name);
  }
  return text(name, " of (", items, PySequence_Fast_GET_SIZE(object) > 8 ? ", ...)" : ")");
}

}  // namespace surefoot::python
