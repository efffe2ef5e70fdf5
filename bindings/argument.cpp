#include "argument.h"

#include "surefoot/backend/cuda/gpu.h"

namespace surefoot::python {
namespace {

bool is_plain_number(PyObject* object) {
  return PyFloat_CheckExact(object) || PyLong_CheckExact(object);
}

bool is_sequence(PyObject* object) {
  return is_list_or_tuple(object) || PyRange_Check(object) ||
         (is_numpy_array(object) && nb::cast<int64_t>(nb::handle(object).attr("ndim")) == 1);
}

/// A tuple, since converting an item can run code that changes a list.
nb::tuple items_of(PyObject* object) {
  if (PyTuple_CheckExact(object) && PyTuple_GET_SIZE(object) <= Shape::kMaxRank)
    return nb::borrow<nb::tuple>(object);
  if (!is_sequence(object)) return nb::make_tuple(nb::handle(object));
  constexpr Py_ssize_t kLongest = Py_ssize_t{1} << 24;
  const Py_ssize_t length = PyObject_Length(object);
  if (length < 0) throw nb::python_error();
  require<ValueError>(length <= kLongest, "a sequence argument must have at most ", kLongest,
                      " items, got ", length);
  return nb::borrow<nb::tuple>(checked(PySequence_Tuple(object)));
}

/// One `Item`, or a sequence of them.
template <class List, class Item = typename List::value_type>
struct Many {
  static bool accepts_item(PyObject* object) {
    constexpr ArgumentKind kKind = Argument<Item>::kinds[0];
    return (kKind.optional && object == Py_None) || kKind.accepts(object);
  }

  static bool accepts(PyObject* object) {
    if (PyLong_CheckExact(object) || !is_sequence(object)) return accepts_item(object);
    for (const nb::handle item : items_of(object)) {
      if (!accepts_item(item.ptr())) return false;
    }
    return true;
  }

  static List convert(const Given* given) {
    List list;
    const auto add = [&](PyObject* item) {
      require<TypeError>(accepts_item(item), given->name, " must not change during the call");
      const Given one{item, given->name};
      list.push_back(Argument<Item>::convert(&one));
    };
    if (PyLong_CheckExact(given->object)) {
      add(given->object);
    } else {
      for (const nb::handle item : items_of(given->object)) add(item.ptr());
    }
    return list;
  }
};

}  // namespace

bool Argument<Operand>::accepts(PyObject* object) {
  return is_plain_number(object) || is_tensor(object) || number_category(object, false) ||
         is_numpy_array(object);
}
Operand Argument<Operand>::convert(const Given* given) {
  PyObject* object = given->object;
  if (is_plain_number(object)) return to_scalar(object, given->name);
  if (is_tensor(object)) return unwrap(object);
  return is_numpy_array(object) ? Operand(copy_numpy(object)) : to_scalar(object, given->name);
}

// A tensor that requires a gradient is no number, as the gradient would be lost without a word.
bool Argument<Scalar>::accepts(PyObject* object) {
  return is_plain_number(object) ||
         (number_category(object) && !(is_tensor(object) && unwrap(object).requires_grad()));
}
Scalar Argument<Scalar>::convert(const Given* given) {
  return to_scalar(given->object, given->name);
}

bool Argument<int64_t>::accepts(PyObject* object) {
  return PyLong_CheckExact(object) || number_category(object) == Category::Integer;
}
int64_t Argument<int64_t>::convert(const Given* given) {
  if (PyLong_CheckExact(given->object)) {
    int overflow = 0;
    const int64_t value = PyLong_AsLongLongAndOverflow(given->object, &overflow);
    if (overflow == 0) return value;
  }
  return to_scalar(given->object, given->name).integer();
}

bool Argument<double>::accepts(PyObject* object) {
  return is_plain_number(object) ||
         (Argument<Scalar>::accepts(object) && number_category(object) != Category::Complex);
}
double Argument<double>::convert(const Given* given) {
  return to_scalar(given->object, given->name).real();
}

bool Argument<bool>::accepts(PyObject* object) {
  return PyBool_Check(object) ||
         number_category(object, false).value_or(Category::Complex) <= Category::Integer;
}
bool Argument<bool>::convert(const Given* given) {
  if (PyBool_Check(given->object)) return given->object == Py_True;
  return to_scalar(given->object, given->name).is_nonzero();
}

bool Argument<std::string_view>::accepts(PyObject* object) { return PyUnicode_Check(object); }
std::string_view Argument<std::string_view>::convert(const Given* given) {
  Py_ssize_t size = 0;
  const char* characters = PyUnicode_AsUTF8AndSize(given->object, &size);
  if (characters == nullptr) {
    PyErr_Clear();
    fail<ValueError>(given->name, " must be valid Unicode, got ", nb::repr(given->object).c_str());
  }
  return {characters, static_cast<size_t>(size)};
}

bool Argument<DType>::accepts(PyObject* object) { return as_dtype(object).has_value(); }
DType Argument<DType>::convert(const Given* given) {
  return as_dtype(given->object).value_or(DType::Bool);
}

bool Argument<Device>::accepts(PyObject* object) {
  return PyUnicode_Check(object) || is_device(object) || PyLong_CheckExact(object);
}
Device Argument<Device>::convert(const Given* given) {
  if (PyLong_Check(given->object))
    return Device{DeviceType::Cuda}.with_index(Argument<int64_t>::convert(given));
  const nb::object spelling = checked(PyObject_Str(given->object));
  const Given string{spelling.ptr(), given->name};
  return Device::parse(Argument<std::string_view>::convert(&string));
}

bool Argument<MemoryFormat>::accepts(PyObject* object) {
  return object == Py_None || as_memory_format(object);
}
MemoryFormat Argument<MemoryFormat>::convert(const Given* given) {
  return as_memory_format(given->object).value_or(MemoryFormat::Preserve);
}

bool Argument<Ints>::accepts(PyObject* object) { return Many<Ints>::accepts(object); }
Ints Argument<Ints>::convert(const Given* given) { return Many<Ints>::convert(given); }

bool Argument<Doubles>::accepts(PyObject* object) { return Many<Doubles>::accepts(object); }
Doubles Argument<Doubles>::convert(const Given* given) { return Many<Doubles>::convert(given); }

bool Argument<OptionalSizes>::accepts(PyObject* object) {
  return Many<OptionalSizes>::accepts(object);
}
OptionalSizes Argument<OptionalSizes>::convert(const Given* given) {
  return Many<OptionalSizes>::convert(given);
}

bool Argument<Padding>::accepts(PyObject* object) {
  return PyUnicode_Check(object) || Many<Ints>::accepts(object);
}
Padding Argument<Padding>::convert(const Given* given) {
  if (PyUnicode_Check(given->object)) return Argument<std::string_view>::convert(given);
  return Many<Ints>::convert(given);
}

bool Argument<TensorList>::accepts(PyObject* object) {
  return is_list_or_tuple(object) && Many<TensorList>::accepts(object);
}
TensorList Argument<TensorList>::convert(const Given* given) {
  return Many<TensorList>::convert(given);
}

bool Argument<Generator*>::accepts(PyObject* object) {
  return object == Py_None || (nb::isinstance<Generator>(object) && nb::inst_ready(object));
}
Generator* Argument<Generator*>::convert(const Given* given) {
  return given->object == Py_None ? nullptr : nb::inst_ptr<Generator>(given->object);
}

bool Argument<nb::handle>::accepts(PyObject* /*object*/) { return true; }
nb::handle Argument<nb::handle>::convert(const Given* given) { return given->object; }

TensorOptions Argument<TensorOptions>::convert(const Given* given) {
  // With a GPU it is only a hint, since every upload passes through pinned memory anyway.
  if (Argument<std::optional<bool>>::convert(given + 4) == true && cuda::device_count() == 0)
    fail<NotImplementedError>("pin_memory must be False without a GPU, and ", cuda::absence());
  return {Argument<std::optional<DType>>::convert(given),
          Argument<std::optional<Device>>::convert(given + 2), Argument<bool>::convert(given + 3)};
}

}  // namespace surefoot::python
