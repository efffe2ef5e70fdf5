#pragma once

#include "surefoot/backend/cpu/isa/loop_parts.h"

/// Makes a `Loop` of a function of single elements.
namespace surefoot::cpu::SUREFOOT_ISA {

template <class R, class A, class B, class C, class F>
Loop ternary(F /*function*/) {
  return [](void* out, const void* a, const void* b, const void* c, int count) {
    SUREFOOT_INDEPENDENT
    for (int i = 0; i < count; ++i) {
      static_cast<R*>(out)[i] = static_cast<R>(F()(
          static_cast<const A*>(a)[i], static_cast<const B*>(b)[i], static_cast<const C*>(c)[i]));
    }
  };
}

template <class R, class A, class F>
Loop binary(F /*function*/) {
  return [](void* out, const void* a, const void* b, const void*, int count) {
    SUREFOOT_INDEPENDENT
    for (int i = 0; i < count; ++i) {
      static_cast<R*>(out)[i] =
          static_cast<R>(F()(static_cast<const A*>(a)[i], static_cast<const A*>(b)[i]));
    }
  };
}

template <class R, class A, class F>
Loop unary(F /*function*/) {
  return [](void* out, const void* a, const void*, const void*, int count) {
    SUREFOOT_INDEPENDENT
    for (int i = 0; i < count; ++i) {
      static_cast<R*>(out)[i] = static_cast<R>(F()(static_cast<const A*>(a)[i]));
    }
  };
}

template <class T, T kOnes>
Loop find_bitwise(ir::Opcode opcode) {
  switch (opcode) {
      // clang-format off
    case ir::Opcode::Not: return unary<T, T>([](T x) { return x ^ kOnes; });
    case ir::Opcode::And: return binary<T, T>([](T a, T b) { return a & b; });
    case ir::Opcode::Or: return binary<T, T>([](T a, T b) { return a | b; });
    case ir::Opcode::Xor: return binary<T, T>([](T a, T b) { return a ^ b; });
    default: return nullptr;
      // clang-format on
  }
}

/// From float32, by way of int32, for which there is an instruction, unless the block holds a
/// number too large.
template <class T>
void truncate(void* out, const void* a, const void* b, const void* c, int count) {
  const auto* from = static_cast<const float*>(a);
  const auto is_large = [](float x) { return __builtin_fabsf(x) < 0x1p31F ? 0 : -1; };
  int large = 0;
  if (out == a) {
    for (int i = 0; i < count; ++i) large |= is_large(from[i]);
    if (large == 0)
      return unary<T, float>([](float x) { return static_cast<int32_t>(x); })(out, a, b, c, count);
  } else {
    SUREFOOT_INDEPENDENT
    for (int i = 0; i < count; ++i) {
      const int beyond = is_large(from[i]);
      large |= beyond;
      const float safe = convert::from_bits(convert::bits_of(from[i]) & ~beyond);
      static_cast<T*>(out)[i] = static_cast<T>(static_cast<int32_t>(safe));
    }
    if (large == 0) return;
  }
  unary<T, float>([](float x) { return convert::to_integer(x); })(out, a, b, c, count);
}

}  // namespace surefoot::cpu::SUREFOOT_ISA
