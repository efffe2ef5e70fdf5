#include "operators.h"

#include <cmath>

#include "modes.h"
#include "nested.h"
#include "profiling.h"
#include "surefoot/ops/checks.h"
#include "surefoot/surefoot.h"
#include "surefoot/tensor/map.h"

namespace surefoot::python {
namespace {

using Binary = Tensor (*)(const Operand&, const Operand&);

bool is_operand(PyObject* object) {
  return PyFloat_CheckExact(object) || PyLong_CheckExact(object) || is_tensor(object) ||
         Argument<Operand>::accepts(object);
}

Operand operand(PyObject* object) {
  if (PyFloat_CheckExact(object)) return PyFloat_AS_DOUBLE(object);
  const Given given{object, "other"};
  return Argument<Operand>::convert(&given);
}

Tensor plain_matmul(const Operand& a, const Operand& b) {
  require<TypeError>(a.is_tensor() && b.is_tensor(), "both operands must be tensors, got a number");
  return matmul(a.tensor(), b.tensor());
}
Tensor plain_add(const Operand& a, const Operand& b) { return add(a, b); }
Tensor plain_sub(const Operand& a, const Operand& b) { return sub(a, b); }
Tensor plain_div(const Operand& a, const Operand& b) { return div(a, b); }

/// Runs `body`, which does what the tensors' `method` does with `arguments`, under the modes.
[[gnu::noinline]] nb::object run_in_modes(const char* method,
                                          std::initializer_list<PyObject*> arguments,
                                          FunctionRef<nb::object()> body) {
  const Call call{arguments.begin(), std::ssize(arguments), nullptr};
  if (is_overridden(call))
    return call_override(nb::getattr(reinterpret_cast<PyObject*>(tensor_base), method), call);
  Observer observer;
  nb::object result = body();
  observer.finish();
  return result;
}

template <class Body>
PyObject* run(const char* method, std::initializer_list<PyObject*> arguments, const Body& body) {
  const engine::Span span(engine::Event::Kind::Op);
  if (span) describe_call(span, method, arguments);
  return (modes_in_use == 0 ? body() : run_in_modes(method, arguments, body)).release().ptr();
}

PyObject* apply(const char* name, const char* reflected, Binary op, PyObject* left,
                PyObject* right) {
  return guarded([&] {
    const Op scope{name};
    if (!is_operand(left) || !is_operand(right)) return Py_NewRef(Py_NotImplemented);
    const auto body = [&] { return wrap(op(operand(left), operand(right))); };
    return modes_in_use == 0 || is_tensor(left) ? run(name, {left, right}, body)
                                                : run(reflected, {right, left}, body);
  });
}

PyObject* apply_in_place(const char* name, Binary op, PyObject* self, PyObject* other) {
  return guarded([&] {
    const Op scope{name};
    if (!is_operand(other)) return Py_NewRef(Py_NotImplemented);
    return run(name, {self, other}, [&] {
      update(unwrap(self), [&] { return op(unwrap(self), operand(other)); });
      return nb::borrow(self);
    });
  });
}

PyObject* unary(const char* method, Tensor (*op)(const Tensor&), PyObject* self) {
  return guarded([&] { return run(method, {self}, [&] { return wrap(op(unwrap(self))); }); });
}

PyObject* matrix_multiply(PyObject* left, PyObject* right) {
  if (modes_in_use == 0 || !is_tensor(left) || !is_tensor(right))
    return apply("matmul", "__rmatmul__", plain_matmul, left, right);
  return guarded([&] {  // through the method, which autocast knows
    const nb::object method = nb::getattr(reinterpret_cast<PyObject*>(tensor_base), "matmul");
    return method(nb::handle(left), nb::handle(right)).release().ptr();
  });
}

PyObject* power(PyObject* base, PyObject* exponent, PyObject* modulus) {
  return modulus == Py_None ? apply("pow", "__rpow__", pow, base, exponent)
                            : Py_NewRef(Py_NotImplemented);
}

PyObject* compare(PyObject* left, PyObject* right, int relation) {
  constexpr std::array kNames{"lt", "le", "eq", "ne", "gt", "ge"};
  constexpr std::array<Binary, 6> kOps{lt, le, eq, ne, gt, ge};
  // Python reflects a comparison by itself, so `left` is a tensor.
  return apply(kNames[relation], kNames[relation], kOps[relation], left, right);
}

int truth(PyObject* self) {
  return guarded<int>(
      [&] {
        const Op op{"bool"};
        const Tensor& tensor = unwrap(self);
        require<ValueError>(
            tensor.numel() == 1,
            "the truth of a tensor is ambiguous unless it has one element, got shape ",
            tensor.shape(), "; use any() or all()");
        return tensor.item().is_nonzero() ? 1 : 0;
      },
      -1);
}

Scalar real_item(PyObject* self) {
  require_real("the tensor", unwrap(self).dtype());
  return unwrap(self).item();
}

PyObject* as_int(PyObject* self) {
  return guarded([&] {
    const Op op{"int"};
    const Scalar item = real_item(self);
    require<ValueError>(!std::isnan(item.real()), "the element must be finite, got ", item);
    require<OverflowError>(!std::isinf(item.real()), "the element must be finite, got ", item);
    return PyNumber_Long(to_python(item).ptr());
  });
}

PyObject* as_float(PyObject* self) {
  return guarded([&] {
    const Op op{"float"};
    return PyFloat_FromDouble(real_item(self).real());
  });
}

PyObject* as_index(PyObject* self) {
  return guarded([&] {
    const Op op{"index"};
    const Tensor& tensor = unwrap(self);
    require<TypeError>(tensor.numel() == 1 && !is_inexact(tensor.dtype()),
                       "only an integer tensor with one element can be used as an index, got ",
                       type_name(self));
    return PyLong_FromLongLong(tensor.item().integer());
  });
}

Py_ssize_t length(PyObject* self) {
  return guarded<Py_ssize_t>(
      [&] {
        require<TypeError>(unwrap(self).rank() > 0, "len: a 0-d tensor has no length");
        return unwrap(self).size(0);
      },
      -1);
}

/// Python clamps a bound that is beyond 64 bits, and so does this.
std::optional<int64_t> slice_bound(PyObject* bound) {
  if (bound == Py_None) return std::nullopt;
  require<TypeError>(PyIndex_Check(bound) != 0,
                     "the bounds of a slice must be integers or None, got ",
                     Py_TYPE(bound)->tp_name);
  const Py_ssize_t value = PyNumber_AsSsize_t(bound, nullptr);
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

Subscript subscript(PyObject* entry) {
  if (PySlice_Check(entry)) {
    const auto* slice = reinterpret_cast<PySliceObject*>(entry);
    return Slice{slice_bound(slice->start), slice_bound(slice->stop),
                 slice_bound(slice->step).value_or(1)};
  }
  if (PyLong_CheckExact(entry)) return slice_bound(entry).value_or(0);
  if (entry == Py_None) return NewAxis{};
  if (entry == Py_Ellipsis) return Ellipsis{};
  if (is_tensor(entry)) return unwrap(entry);
  const auto category = number_category(entry, false);
  if (category == Category::Integer) return slice_bound(entry).value_or(0);
  if (category != Category::Bool && !is_nested(entry) && !is_numpy_array(entry)) {
    fail<IndexError>(
        "an index must be an integer, a slice, None, an ellipsis, or a tensor or sequence of "
        "integers or bools, got ",
        type_name(entry));
  }
  const Tensor listed = from_nested(entry, {});
  return listed.numel() == 0 && is_floating(listed.dtype()) ? cast(listed, DType::Int64) : listed;
}

/// As in PyTorch, a short list of slices or index tensors stands for a tuple of them.
bool is_list_of_subscripts(PyObject* key) {
  if (!PyList_Check(key) || PyList_GET_SIZE(key) >= 32) return false;
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(key); ++i) {
    PyObject* item = PyList_GET_ITEM(key, i);
    if (PySlice_Check(item) || item == Py_None || item == Py_Ellipsis || is_numpy_array(item) ||
        (is_tensor(item) && unwrap(item).rank() > 0)) {
      return true;
    }
  }
  return false;
}

Subscripts subscripts(PyObject* key) {
  if (is_list_of_subscripts(key)) return subscripts(checked(PyList_AsTuple(key)).ptr());
  Subscripts all;
  if (!PyTuple_Check(key)) {
    all.push_back(subscript(key));
    return all;
  }
  require<IndexError>(PyTuple_GET_SIZE(key) <= Py_ssize_t{2} * Shape::kMaxRank,
                      "too many indices: got ", PyTuple_GET_SIZE(key));
  for (const nb::handle entry : nb::borrow<nb::tuple>(key)) all.push_back(subscript(entry.ptr()));
  return all;
}

PyObject* get(PyObject* self, PyObject* key) {
  return guarded([&] {
    const Op op{"index"};
    return run("__getitem__", {self, key},
               [&] { return wrap(get_item(unwrap(self), subscripts(key))); });
  });
}

nb::object write(PyObject* self, PyObject* key, PyObject* value) {
  const Given given{value, "value"};
  const bool direct = Argument<Operand>::accepts(value);
  if (!direct && !is_nested(value))
    fail<TypeError>("value must be a tensor, a number or a sequence, got ", type_name(value));
  const Operand source =
      direct ? Argument<Operand>::convert(&given) : from_nested(value, {unwrap(self).dtype()});
  set_item(unwrap(self), subscripts(key), source);
  return nb::none();
}

int set(PyObject* self, PyObject* key, PyObject* value) {
  return guarded<int>(
      [&] {
        const Op op{"index"};
        require<TypeError>(value != nullptr, "the elements of a tensor cannot be deleted");
        Py_DECREF(run("__setitem__", {self, key, value}, [&] { return write(self, key, value); }));
        return 0;
      },
      -1);
}

template <class Function>
PyType_Slot slot(int id, Function* function) {
  return {id, reinterpret_cast<void*>(function)};
}

}  // namespace

std::vector<PyType_Slot> operator_slots() {
#define SUREFOOT_OPERATOR(id, in_place_id, name, symbol, op)                                   \
  slot(                                                                                        \
      id, +[](PyObject* a, PyObject* b) { return apply(name, "__r" symbol "__", op, a, b); }), \
      slot(                                                                                    \
          in_place_id,                                                                         \
          +[](PyObject* a, PyObject* b) { return apply_in_place(name "_", op, a, b); })
  return {
      SUREFOOT_OPERATOR(Py_nb_add, Py_nb_inplace_add, "add", "add", plain_add),
      SUREFOOT_OPERATOR(Py_nb_subtract, Py_nb_inplace_subtract, "sub", "sub", plain_sub),
      SUREFOOT_OPERATOR(Py_nb_multiply, Py_nb_inplace_multiply, "mul", "mul", mul),
      SUREFOOT_OPERATOR(Py_nb_true_divide, Py_nb_inplace_true_divide, "div", "truediv", plain_div),
      SUREFOOT_OPERATOR(Py_nb_floor_divide, Py_nb_inplace_floor_divide, "floor_divide", "floordiv",
                        floor_divide),
      SUREFOOT_OPERATOR(Py_nb_remainder, Py_nb_inplace_remainder, "remainder", "mod", remainder),
      SUREFOOT_OPERATOR(Py_nb_and, Py_nb_inplace_and, "bitwise_and", "and", bitwise_and),
      SUREFOOT_OPERATOR(Py_nb_or, Py_nb_inplace_or, "bitwise_or", "or", bitwise_or),
      SUREFOOT_OPERATOR(Py_nb_xor, Py_nb_inplace_xor, "bitwise_xor", "xor", bitwise_xor),
      SUREFOOT_OPERATOR(Py_nb_lshift, Py_nb_inplace_lshift, "bitwise_left_shift", "lshift",
                        bitwise_left_shift),
      SUREFOOT_OPERATOR(Py_nb_rshift, Py_nb_inplace_rshift, "bitwise_right_shift", "rshift",
                        bitwise_right_shift),
      slot(Py_nb_matrix_multiply, matrix_multiply),
      slot(Py_nb_power, power),
      slot(
          Py_nb_inplace_power, +[](PyObject* self, PyObject* other,
                                   PyObject*) { return apply_in_place("pow_", pow, self, other); }),
      slot(
          Py_nb_negative, +[](PyObject* self) { return unary("neg", neg, self); }),
      slot(
          Py_nb_positive, +[](PyObject* self) { return Py_NewRef(self); }),
      slot(
          Py_nb_absolute, +[](PyObject* self) { return unary("abs", abs, self); }),
      slot(
          Py_nb_invert, +[](PyObject* self) { return unary("bitwise_not", bitwise_not, self); }),
      slot(Py_nb_bool, truth),
      slot(Py_nb_int, as_int),
      slot(Py_nb_float, as_float),
      slot(Py_nb_index, as_index),
      slot(Py_tp_richcompare, compare),
      slot(Py_tp_hash, PyBaseObject_Type.tp_hash),
      slot(Py_mp_length, length),
      slot(Py_mp_subscript, get),
      slot(Py_mp_ass_subscript, set),
  };
#undef SUREFOOT_OPERATOR
}

}  // namespace surefoot::python
