#pragma once

#include <variant>

#include "signature.h"

/// One declaration of an op gives all its Python forms, their argument checks, docstring and stub.
namespace surefoot::python {

enum Form : uint16_t {
  kFunction = 1 << 0,     ///< `surefoot.op`
  kFunctional = 1 << 1,   ///< `surefoot.nn.functional.op`
  kSpecial = 1 << 2,      ///< `surefoot.special.op`
  kLinalg = 1 << 3,       ///< `surefoot.linalg.op`
  kMethod = 1 << 4,       ///< `Tensor.op`
  kPrivate = 1 << 5,      ///< `surefoot._C.op`
  kInPlace = 1 << 6,      ///< each of the above as `op_` too, which overwrites the first argument
  kOnlyInPlace = 1 << 7,  ///< `op_` without `op`
  /// The C++ function changes its first argument. That is `op_`, and `op` changes a clone.
  kMutates = 1 << 8,
  kOut = 1 << 9,           ///< the functions outside `nn` take `out=`
  kInPlaceFlag = 1 << 10,  ///< `surefoot.nn.functional.op` takes `inplace=`
  kProperty = 1 << 11,     ///< `Tensor.op`, with no call
  kSetter = 1 << 12,       ///< `Tensor.op = value`, declared after the property
};
inline constexpr int kOp = kFunction | kMethod;
inline constexpr int kPointwise = kOp | kInPlace | kOut;

using Result = std::variant<Tensor, TensorList, nb::object>;

/// How an op's value reaches Python, and its annotation.
template <class T>
struct Returned {
  static Result from(const T& value) { return to_python(value); }
  static constexpr const char* kAnnotation = std::same_as<T, bool>     ? "builtins.bool"
                                             : std::integral<T>        ? "builtins.int"
                                             : std::same_as<T, DType>  ? "_types.dtype"
                                             : std::same_as<T, Device> ? "_types.device"
                                             : std::same_as<T, Shape>  ? "_types.Size"
                                             : std::same_as<T, Ints>   ? "tuple[builtins.int, ...]"
                                                                       : "Any";
};
template <>
struct Returned<Tensor> {
  static Result from(Tensor value) { return value; }
  static constexpr const char* kAnnotation = "Tensor";
};
template <>
struct Returned<TensorList> {
  static Result from(TensorList value) { return value; }
  static constexpr const char* kAnnotation = "tuple[Tensor, ...]";
};
template <>
struct Returned<ValuesAndIndices> {
  static Result from(const ValuesAndIndices& value) {
    return TensorList{value.values, value.indices};
  }
  static constexpr const char* kAnnotation = "ValuesAndIndices";
};
template <>
struct Returned<nb::object> {
  static Result from(nb::object value) { return value; }
  static constexpr const char* kAnnotation = "Any";
};
template <>
struct Returned<void> {
  static constexpr const char* kAnnotation = "None";
};

/// A C++ function with its type erased. There is one `invoke` for each type, not for each op.
struct Native {
  void (*function)();
  Result (*invoke)(void (*function)(), const Given* given);
  std::span<const ArgumentKind> kinds;
  const char* annotation;
};

template <class R, class... Parameters>
class Invoker {
 public:
  static Result invoke(void (*function)(), const Given* given) {
    return [&]<size_t... I>(std::index_sequence<I...>) -> Result {
      const auto call = [&] {
        return reinterpret_cast<R (*)(Parameters...)>(function)(
            Of<Parameters>::convert(given + kStarts[I])...);
      };
      if constexpr (std::is_void_v<R>) {
        call();
        return nb::object(nb::none());
      } else {
        return Returned<R>::from(call());
      }
    }(std::index_sequence_for<Parameters...>());
  }

 private:
  template <class T>
  using Of = Argument<std::remove_cvref_t<T>>;

  static constexpr auto kStarts = [] {
    std::array<size_t, sizeof...(Parameters) + 1> starts{0, Of<Parameters>::kinds.size()...};
    for (size_t i = 1; i < starts.size(); ++i) starts[i] += starts[i - 1];
    return starts;
  }();

 public:
  static constexpr auto kKinds = [] {
    std::array<ArgumentKind, kStarts.back()> kinds{};
    [[maybe_unused]] auto next = kinds.begin();
    ((next = std::copy(Of<Parameters>::kinds.begin(), Of<Parameters>::kinds.end(), next)), ...);
    return kinds;
  }();
};

void declare_native(std::string_view declaration, int forms, const char* doc, const Native& native);

/// `declaration` reads "name|alias(input, other, *, alpha=1)", with a Python parameter for each of
/// the function's. It may end in " -> annotation", or in " -> (field, field)" for a named tuple.
/// Declaring a name again adds an overload; the first that accepts the arguments is called.
template <class R, class... Parameters>
void declare(std::string_view declaration, int forms, R (*function)(Parameters...),
             const char* doc = "") {
  using Erased = Invoker<R, Parameters...>;
  declare_native(declaration, forms, doc,
                 {reinterpret_cast<void (*)()>(function), Erased::invoke, Erased::kKinds,
                  Returned<R>::kAnnotation});
}

template <class Lambda>
  requires std::is_empty_v<Lambda>
void declare(std::string_view declaration, int forms, Lambda lambda, const char* doc = "") {
  declare(declaration, forms, +lambda, doc);
}

/// Makes the namespaces that declarations go to. `TensorBase` must exist.
void begin_declarations(nb::module_& module);

/// A group of declarations, to be made when the module is imported.
struct Declarations {
  explicit Declarations(void (*declare_all)()) noexcept
      : declare_all(declare_all), next(std::exchange(first, this)) {}

  static constinit inline const Declarations* first = nullptr;
  void (*declare_all)();
  const Declarations* next;
};

}  // namespace surefoot::python
