#include <cmath>

#include "surefoot/backend/cpu/interpreter/loops.h"
#include "surefoot/backend/cpu/isa/elementary.h"

namespace surefoot::cpu {
namespace {

template <class T, class F>
Loop unary(F /*function*/) {
  return [](void* out, const void* a, const void*, const void*, int count) {
    for (int i = 0; i < count; ++i) static_cast<T*>(out)[i] = F()(static_cast<const T*>(a)[i]);
  };
}

template <class T, class F>
Loop binary(F /*function*/) {
  return [](void* out, const void* a, const void* b, const void*, int count) {
    for (int i = 0; i < count; ++i) {
      static_cast<T*>(out)[i] = F()(static_cast<const T*>(a)[i], static_cast<const T*>(b)[i]);
    }
  };
}

template <class T>
Loop find(ir::Opcode opcode) {
  switch (opcode) {
#define SUREFOOT_CASE(Name, name) \
  case ir::Opcode::Name:          \
    return unary<T>([](T x) { return std::name(x); });
    SUREFOOT_LIBRARY_FUNCTIONS(SUREFOOT_CASE)
#undef SUREFOOT_CASE
    case ir::Opcode::Mod:
      return binary<T>([](T a, T b) { return std::fmod(a, b); });
    case ir::Opcode::Pow:
      return binary<T>([](T a, T b) { return std::pow(a, b); });
    case ir::Opcode::Atan2:
      return binary<T>([](T a, T b) { return std::atan2(a, b); });
    case ir::Opcode::Hypot:
      return binary<T>([](T a, T b) { return std::hypot(a, b); });
    case ir::Opcode::CopySign:
      return binary<T>([](T a, T b) { return std::copysign(a, b); });
    default:
      return nullptr;
  }
}

}  // namespace

Loop find_library_loop(ir::Opcode opcode, DType dtype) {
  if (dtype == DType::Float32) {
    const Loop vectorised = SUREFOOT_FOR_ACTIVE_ISA(find_elementary_loop)(opcode);
    return vectorised != nullptr ? vectorised : find<float>(opcode);
  }
  return dtype == DType::Float64 ? find<double>(opcode) : nullptr;
}

}  // namespace surefoot::cpu
