#include "surefoot/backend/cpu/isa/epilogue.h"

#include "surefoot/backend/cpu/isa/simd.h"
#include "surefoot/backend/cpu/isa/softmax.h"
#include "surefoot/ir/math.h"

namespace surefoot::cpu::SUREFOOT_ISA {
namespace {

namespace math = ir::math;

/// Replaces each element by `formula(element, operand's element)`, for a formula that takes vectors
/// too.
void by_vectors(const Stretches& s, const float* operand, auto formula) {
  constexpr int kAll = kLanes<float>;
  const int64_t length = s.length;
  for (int64_t row = 0; row < s.rows; ++row) {
    float* const x = s.result + (row * s.pitch);
    const float* const y = operand + (row * s.pitch);
    if (length < kAll) {
      for (int64_t i = 0; i < length; ++i) x[i] = formula(splat(x[i]), splat(y[i]))[0];
      continue;
    }
    // The last vector may overlap the one before it, so it is read first.
    const Vector<float> last = formula(load(x + length - kAll), load(y + length - kAll));
#pragma GCC unroll 2
    for (int64_t i = 0; i + kAll < length; i += kAll)
      store(x + i, formula(load(x + i), load(y + i)));
    store(x + length - kAll, last);
  }
}

void by_elements(const Stretches& s, auto formula) {
  for (int64_t row = 0; row < s.rows; ++row) {
    float* const x = s.result + (row * s.pitch);
    for (int64_t i = 0; i < s.length; ++i) x[i] = formula(x[i]);
  }
}

SUREFOOT_INLINE Vector<float> relu(Vector<float> x) { return x < 0.0F ? Vector<float>{} : x; }

SUREFOOT_INLINE Vector<float> bounded(Vector<float> x, Vector<float> low, Vector<float> high) {
  return math::minimum(math::maximum(x, low), high);
}

void activate(const Epilogue& epilogue, const Stretches& s) {
  using Floats = Vector<float>;
  using enum Epilogue::Activation;
  const Floats first = splat(epilogue.numbers[0]);
  const Floats second = splat(epilogue.numbers[1]);
  const auto each = [&](auto formula) {
    by_vectors(s, s.result, [formula](Floats x, Floats) { return formula(x); });
  };
  switch (epilogue.activation) {
    case None:
      return;
    case Relu:
      return each([](Floats x) { return relu(x); });
    case Clamp:
      return each([=](Floats x) { return math::minimum(second, math::maximum(first, x)); });
    case Hardtanh:
      return each([=](Floats x) { return bounded(x, first, second); });
    case LeakyRelu:
      return each([=](Floats x) { return x > 0.0F ? x : first * x; });
    case Hardswish:
      return each([](Floats x) { return x * bounded(x + 3.0F, Floats{}, splat(6.0F)) / 6.0F; });
    case Sigmoid:
      return by_elements(s, [](float x) { return math::sigmoid(x); });
    case Tanh:
      return by_elements(s, [](float x) { return math::tanh(x); });
    case Silu:
      return by_elements(s, [](float x) { return x * math::sigmoid(x); });
    case ComposedGelu:
      return by_elements(s, [](float x) { return 0.5F * x * (1 + math::erf(x * 0.70710678F)); });
    case Gelu:
    case TanhGelu:
      for (int64_t row = 0; row < s.rows; ++row) {
        float* const x = s.result + (row * s.pitch);
        gelu_range({s.length, epilogue.activation == TanhGelu, x, nullptr, x}, 0, s.length);
      }
  }
}

}  // namespace

void apply_epilogue(const Epilogue& epilogue, const Stretches& stretches) {
  using Floats = Vector<float>;
  const auto combine = [&](auto formula) { by_vectors(stretches, stretches.operand, formula); };
  if (epilogue.operand == Epilogue::Operand::Gate) {
    combine([](Floats x, Floats y) { return y <= 0.0F ? Floats{} : x; });
  } else if (epilogue.operand == Epilogue::Operand::Residual) {
    if (epilogue.activation == Epilogue::Activation::Relu)
      return combine([](Floats x, Floats y) { return relu(x + y); });
    combine([](Floats x, Floats y) { return x + y; });
  }
  activate(epilogue, stretches);
}

}  // namespace surefoot::cpu::SUREFOOT_ISA
