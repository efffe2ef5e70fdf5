#pragma once

#include <array>
#include <atomic>
#include <span>
#include <type_traits>

#include "surefoot/ir/expr.h"
#include "surefoot/ir/function.h"
#include "surefoot/tensor/tensor.h"

/// The meta-operator `map`: a formula applied to each element of broadcast operands. It is
/// deferred and fused, and its gradients of every order are derived from the formula.
namespace surefoot {

using ir::Expr;

/// One operand of a map. It is borrowed, and converted to the map's math dtype unless it is
/// `exact`.
struct MapOperand {
  enum class Kind : uint8_t { Promoted, Exact, Step };

  MapOperand(const Tensor& tensor) : tensor(&tensor) {}
  MapOperand(const Operand& operand)
      : tensor(operand.is_tensor() ? &operand.tensor() : nullptr), scalar(operand.scalar()) {}
  template <std::convertible_to<Scalar> Number>
  MapOperand(Number number) : scalar(number) {}

  const Tensor* tensor = nullptr;
  Scalar scalar;
  Kind kind = Kind::Promoted;
};
using MapOperands = std::span<const MapOperand>;

/// An operand that keeps its dtype and takes no part in promotion, as a mask or an index does.
inline MapOperand exact(MapOperand operand) {
  operand.kind = MapOperand::Kind::Exact;
  return operand;
}

/// An int64 operand that counts the elements of the result in row-major order.
inline MapOperand counting_from(int64_t first) {
  MapOperand operand(first);
  operand.kind = MapOperand::Kind::Step;
  return operand;
}

/// PyTorch's promotion: 0-d tensors, and then numbers, count only if of a higher category.
DType result_type(MapOperands operands);

template <class... Operands>
DType common_dtype(const Operands&... operands) {
  return result_type(std::array{MapOperand(operands)...});
}

/// Bool and integer dtypes give the default floating dtype.
inline DType floating(DType dtype) { return is_inexact(dtype) ? dtype : default_dtype(); }

/// What a map produces. The formula runs in `math_dtype(dtype)` and its value is rounded once, to
/// `dtype`; but a bool stays bool, and a real value of complex operands stays real.
struct MapResult {
  MapResult(DType dtype) : dtype(dtype) {}
  /// The operands must broadcast to `shape`.
  MapResult(DType dtype, const Shape& shape, Device device)
      : dtype(dtype), shape(&shape), device(device) {}

  DType dtype;
  const Shape* shape = nullptr;
  Device device;
};

/// A formula, and the functions that have been built from it: one for each combination of dtypes.
class Formula {
 public:
  static constexpr int kMostOperands = 10;
  using Build = Expr (*)(const Expr* operands);

  constexpr explicit Formula(Build build) : build_(build) {}
  Tensor operator()(const MapResult& result, MapOperands operands) const;

 private:
  struct Instance;
  const ir::FunctionPtr& function(DType dtype, MapOperands operands) const;

  Build build_;
  mutable std::atomic<const Instance*> instances_{nullptr};
};

/// `formula` takes one `Expr` for each operand and captures nothing: a number that varies between
/// calls is an operand, so that it does not change the kernel.
template <class F, class... Operands>
  requires std::is_empty_v<F> && (sizeof...(Operands) <= Formula::kMostOperands)
Tensor map(const MapResult& result, F /*formula*/, const Operands&... operands) {
  static constinit Formula cached([](const Expr* values) {
    return [&]<size_t... I>(std::index_sequence<I...>) -> Expr {
      return F()(values[I]...);
    }(std::index_sequence_for<Operands...>());
  });
  return cached(result, std::array{MapOperand(operands)...});
}

/// In the promoted dtype of the operands.
template <class F, class... Operands>
  requires std::is_empty_v<F>
Tensor map(F formula, const Operands&... operands) {
  return map(common_dtype(operands...), formula, operands...);
}

/// Returns `tensor` itself if it has that dtype.
Tensor cast(const Tensor& tensor, DType dtype);

Tensor filled(const Shape& shape, const Scalar& value, DType dtype, Device device);
inline Tensor filled_like(const Tensor& tensor, const Scalar& value) {
  return filled(tensor.shape(), value, tensor.dtype(), tensor.device());
}

/// Returns `tensor` itself if it is on that device.
Tensor transfer(const Tensor& tensor, Device device);

/// Throws unless both are on one device.
void require_same_device(const Tensor& a, const Tensor& b);

}  // namespace surefoot
