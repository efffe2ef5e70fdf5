#pragma once

#include <string_view>

#include "surefoot/ops/convolution.h"
#include "surefoot/ops/creation.h"
#include "surefoot/ops/interpolate.h"
#include "surefoot/ops/pooling.h"
#include "surefoot/tensor/generator.h"
#include "values.h"

/// How a Python argument becomes the parameter of a C++ op. Specialise `Argument` to allow a type.
namespace surefoot::python {

struct ArgumentKind {
  bool (*accepts)(PyObject*);
  const char* description;  ///< completes "x must be ..."
  const char* annotation;   ///< for the stubs
  bool optional = false;
};

/// One argument of a call that has been matched.
struct Given {
  PyObject* object;
  const char* name;
};

/// `kinds` has an entry for each Python parameter that the type takes, and `convert` gets as many
/// accepted arguments.
template <class T>
struct Argument;

#define SUREFOOT_ARGUMENT(Type, description, annotation)                               \
  template <>                                                                          \
  struct Argument<Type> {                                                              \
    static bool accepts(PyObject* object);                                             \
    static Type convert(const Given* given);                                           \
    static constexpr std::array kinds{ArgumentKind{accepts, description, annotation}}; \
  };
SUREFOOT_ARGUMENT(Operand, "a tensor or a number", "Tensor | complex")
SUREFOOT_ARGUMENT(Scalar, "a number", "complex | Tensor")
SUREFOOT_ARGUMENT(int64_t, "an integer", "SupportsIndex")
SUREFOOT_ARGUMENT(double, "a real number", "SupportsFloat")
SUREFOOT_ARGUMENT(bool, "a bool", "builtins.bool")
SUREFOOT_ARGUMENT(std::string_view, "a string", "str")
SUREFOOT_ARGUMENT(DType, "a dtype", "_types.dtype")
SUREFOOT_ARGUMENT(Device, "a device, or the name of one", "_types.device | str | builtins.int")
SUREFOOT_ARGUMENT(MemoryFormat, "a memory format", "_types.memory_format | None")
SUREFOOT_ARGUMENT(Ints, "an integer or a sequence of integers",
                  "SupportsIndex | Sequence[SupportsIndex]")
SUREFOOT_ARGUMENT(Doubles, "a real number or a sequence of them",
                  "SupportsFloat | Sequence[SupportsFloat]")
SUREFOOT_ARGUMENT(OptionalSizes, "an integer or a sequence of integers and Nones",
                  "SupportsIndex | Sequence[SupportsIndex | None] | None")
SUREFOOT_ARGUMENT(Padding, "an integer, a sequence of integers or a string",
                  "SupportsIndex | Sequence[SupportsIndex] | str")
SUREFOOT_ARGUMENT(TensorList, "a list or tuple of tensors", "Sequence[Tensor]")
SUREFOOT_ARGUMENT(Generator*, "a Generator or None", "Generator | None")
SUREFOOT_ARGUMENT(nb::handle, "an object", "Any")
#undef SUREFOOT_ARGUMENT

template <>
struct Argument<Tensor> {
  static const Tensor& convert(const Given* given) { return unwrap(given->object); }
  static constexpr std::array kinds{ArgumentKind{is_tensor, "a tensor", "Tensor"}};
};

template <class T>
struct Argument<std::optional<T>> {
  static std::optional<T> convert(const Given* given) {
    if (given->object == Py_None) return std::nullopt;
    return Argument<T>::convert(given);
  }
  static constexpr ArgumentKind kInner = Argument<T>::kinds[0];
  static constexpr std::array kinds{
      ArgumentKind{kInner.accepts, kInner.description, kInner.annotation, true}};
};

/// Declared as `**options`.
template <>
struct Argument<TensorOptions> {
  static constexpr std::string_view kParameters =
      "dtype=None, layout=None, device=None, requires_grad=False, pin_memory=False";
  static TensorOptions convert(const Given* given);
  static constexpr std::array kinds{
      Argument<std::optional<DType>>::kinds[0],
      ArgumentKind{is_strided_layout, "surefoot.strided", "_types.layout", true},
      Argument<std::optional<Device>>::kinds[0], Argument<bool>::kinds[0],
      Argument<std::optional<bool>>::kinds[0]};
};

}  // namespace surefoot::python
