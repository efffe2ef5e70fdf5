#include "nested.h"

#include "surefoot/core/checked.h"
#include "surefoot/core/host.h"
#include "surefoot/engine/engine.h"
#include "surefoot/ops/join.h"
#include "surefoot/tensor/strided.h"

namespace surefoot::python {
namespace {

bool is_array(PyObject* object) { return is_tensor(object) || is_numpy_array(object); }

Tensor array_of(PyObject* object) {
  return is_tensor(object) ? unwrap(object).detach() : copy_numpy(object);
}

/// Python's objects do not count towards the memory limit, but so many could never fit.
void require_room_for(int64_t objects, int64_t bytes_each) {
  host_allocator().require_within_limit(checked_mul(objects, bytes_each));
}

/// Reads nested sequences, whose first items give the shape that all must have.
class Reader {
 public:
  Reader(PyObject* data, bool wants_floats) : wants_floats_(wants_floats) {
    Ints sizes;
    nb::object first = nb::borrow(data);
    while (is_nested(first.ptr())) {
      require<ValueError>(sizes.size() < Shape::kMaxRank, "data must be nested at most ",
                          Shape::kMaxRank, " deep");
      sizes.push_back(length_of(first.ptr()));
      if (sizes.back() == 0) break;
      first = checked(PySequence_GetItem(first.ptr(), 0));
    }
    shape_ = sizes;
    of_arrays_ = is_array(first.ptr()) && array_of(first.ptr()).numel() != 1;
    int64_t items = 1;
    for (const int64_t size : sizes) items *= std::max<int64_t>(size, 1);
    require_room_for(items, of_arrays_ ? sizeof(TensorState) : sizeof(Scalar));
    if (is_numpy_array(first.ptr())) of_arrays_ = true;
    read(data, 0);
  }

  Tensor result(const TensorOptions& options) const {
    if (!of_arrays_)
      return tensor(numbers_, shape_, {options.dtype ? options.dtype : dtype_, options.device});
    const DType dtype = options.dtype.value_or(dtype_.value_or(DType::Bool));
    TensorList converted;
    // From the items again, as Python's floats have lost digits in the default dtype.
    for (size_t i = 0; i < arrays_.size(); ++i) {
      converted.push_back(is_array(items_[i].ptr())
                              ? to(arrays_[i], options.device, dtype)
                              : from_nested(items_[i].ptr(), {dtype, options.device}));
    }
    const Tensor stacked = stack(converted);
    return reshaped(stacked, concat(shape_, converted[0].shape())).detach();
  }

 private:
  static int64_t length_of(PyObject* sequence) {
    const Py_ssize_t length = PySequence_Size(sequence);
    if (length < 0) throw nb::python_error();
    return length;
  }

  void read(PyObject* object, int dim) {
    if (dim == shape_.rank()) return read_leaf(object);
    const bool has_items = is_nested(object) || (is_array(object) && array_of(object).rank() > 0);
    if (!has_items || PyObject_Length(object) != shape_[dim]) {
      fail<ValueError>(
          "data must hold sequences of length ", shape_[dim], " at depth ", dim, ", got ",
          has_items ? text("one of length ", PyObject_Length(object)) : type_name(object));
    }
    const nb::object items = checked(PySequence_Tuple(object));
    require<ValueError>(PyTuple_GET_SIZE(items.ptr()) == shape_[dim],
                        "a sequence in data must yield as many items as its length");
    for (const nb::handle item : nb::borrow<nb::tuple>(items)) read(item.ptr(), dim + 1);
    check_interrupt();
  }

  void read_leaf(PyObject* object) {
    const bool plain = PyFloat_CheckExact(object) || PyLong_CheckExact(object);
    if (of_arrays_) {
      items_.push_back(nb::borrow(object));
      arrays_.push_back(from_nested(object, {}));
      dtype_ = promote(dtype_.value_or(DType::Bool), arrays_.back().dtype());
      require<ValueError>(arrays_.back().shape() == arrays_[0].shape(),
                          "the arrays in data must have one shape, got ", arrays_[0].shape(),
                          " and ", arrays_.back().shape());
    } else if (!plain && is_nested(object)) {
      fail<ValueError>("data must hold numbers at depth ", shape_.rank(), ", got a sequence");
    } else if (!plain && !number_category(object)) {
      fail<TypeError>("data must hold numbers, got ", type_name(object));
    } else {
      const bool widens = wants_floats_ && PyLong_CheckExact(object);  // it may be beyond int64
      numbers_.push_back(
          to_scalar(widens ? checked(PyNumber_Float(object)).ptr() : object, "each value"));
      const DType own = plain ? numbers_.back().natural_dtype() : dtype_of(object);
      dtype_ = promote(dtype_.value_or(own), own);
    }
  }

  DType dtype_of(PyObject* number) {
    if (is_array(number)) return array_of(number).dtype();
    if (!is_numpy_scalar(number)) return numbers_.back().natural_dtype();
    if (!numpy_type_.is(nb::handle(number).type())) numpy_dtype_ = copy_numpy(number).dtype();
    numpy_type_ = nb::borrow(nb::handle(number).type());
    return numpy_dtype_;
  }

  bool wants_floats_;
  Shape shape_;
  bool of_arrays_ = false;
  TensorList arrays_;
  std::vector<nb::object> items_;  ///< what each of `arrays_` was read from
  std::vector<Scalar> numbers_;
  std::optional<DType> dtype_;
  nb::object numpy_type_;  ///< that of the last NumPy scalar, whose dtype is dear to look up
  DType numpy_dtype_ = DType::Bool;
};

nb::object to_lists(const Shape& shape, int dim, DType dtype, const char*& element) {
  if (dim == shape.rank())
    return to_python(Scalar::load(std::exchange(element, element + itemsize(dtype)), dtype));
  check_interrupt();
  nb::object list = checked(PyList_New(0));
  for (int64_t i = 0; i < shape[dim]; ++i) {
    if (PyList_Append(list.ptr(), to_lists(shape, dim + 1, dtype, element).ptr()) != 0)
      throw nb::python_error();
  }
  return list;
}

}  // namespace

bool is_nested(PyObject* object) {
  if (is_list_or_tuple(object)) return true;
  return PySequence_Check(object) != 0 && !PyUnicode_Check(object) && !PyBytes_Check(object) &&
         !is_array(object) && !is_numpy_scalar(object);
}

Tensor from_nested(PyObject* data, const TensorOptions& options) {
  if (is_array(data))
    return options.finish(to(array_of(data), options.device, options.dtype, true));
  // An item among arrays may be a sequence that holds itself.
  if (Py_EnterRecursiveCall(" while reading nested data") != 0) throw nb::python_error();
  const std::unique_ptr<PyObject, void (*)(PyObject*)> leave(
      data, [](PyObject*) { Py_LeaveRecursiveCall(); });
  return options.finish(
      Reader(data, is_inexact(options.dtype.value_or(DType::Bool))).result(options));
}

nb::object to_nested(const Tensor& tensor) {
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): a signal handler may rebind it
  const Shape shape = tensor.shape();
  const DType dtype = tensor.dtype();
  int64_t objects = 1;
  for (int dim = 0; dim < shape.rank() && shape[dim] > 0; ++dim) objects *= shape[dim];
  require_room_for(objects, 32);
  const Block memory = host_allocator().allocate(shape.numel() * itemsize(dtype));
  engine::to_host(tensor.view(), memory.data());
  const char* element = memory.data<char>();
  return to_lists(shape, 0, dtype, element);
}

}  // namespace surefoot::python
