#pragma once

#include "surefoot/engine/recording.h"
#include "surefoot/tensor/tensor.h"

/// What the ops that call float32 kernels share.
namespace surefoot::tuned {

/// A kernel that only writes new memory can find out in passing whether its indices are in range.
/// The op then checks them, for the sake of the message, only if they are not or if nothing has run
/// yet.
class RangeCheck {
 public:
  /// For the kernel to call with what it found.
  auto reporter() {
    return [passed = engine::Recorder::current != nullptr ? nullptr : &passed_](bool valid) {
      if (passed != nullptr) *passed = valid;
    };
  }
  bool is_due() const { return !passed_; }

 private:
  bool passed_ = false;
};

inline const float* operand(const engine::Call& call, int index) {
  return static_cast<const float*>(call.operands[index]);
}
inline float* result(const engine::Call& call, int index) {
  return static_cast<float*>(call.results[index]);
}

/// `engine::call` takes no absent operand, so another stands in for it.
inline const View* view_or(const Tensor& optional, const Tensor& other) {
  return &(optional.defined() ? optional : other).view();
}

inline Tensor floats(engine::StoragePtr storage, const Shape& shape) {
  return Tensor(View(std::move(storage), DType::Float32, shape));
}

}  // namespace surefoot::tuned
