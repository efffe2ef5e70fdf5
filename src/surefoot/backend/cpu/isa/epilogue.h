#pragma once

#include <cstdint>

#include "surefoot/backend/cpu/isa.h"

namespace surefoot::cpu {

/// Pointwise work on each float32 element `x` of a product's result. It gives the bits that the
/// ops which it stands for would.
struct Epilogue {
  /// What is done first, with the element `y` of an operand that lies as the result does.
  enum class Operand : uint8_t {
    None,
    Residual,  ///< `x + y`
    Gate,      ///< 0 where `y <= 0`, which is ReLU's gradient
  };
  enum class Activation : uint8_t {
    None,
    Relu,
    Clamp,      ///< between the numbers
    Hardtanh,   ///< the same, but for the sign of a zero at a bound
    LeakyRelu,  ///< the first number is its slope
    Hardswish,
    Sigmoid,
    Tanh,
    Silu,
    Gelu,  ///< this and the next as the tuned kernel computes them
    TanhGelu,
    ComposedGelu,
  };

  Operand operand = Operand::None;
  Activation activation = Activation::None;
  float numbers[2] = {};
};

/// `rows` runs of `length` elements, `pitch` apart.
struct Stretches {
  float* result;
  const float* operand;
  int64_t rows;
  int64_t pitch;
  int64_t length;
};

SUREFOOT_DECLARE_PER_ISA(void apply_epilogue(const Epilogue& epilogue, const Stretches& stretches))

}  // namespace surefoot::cpu
