#include "surefoot/core/dtype.h"

#include <atomic>
#include <limits>

#include "surefoot/core/error.h"

namespace surefoot {
namespace {

constinit std::atomic<DType> current_default{DType::Float32};

}  // namespace

DType promote(DType a, DType b) {
  const DType low = std::min(a, b);
  const DType high = std::max(a, b);
  if (low == DType::UInt8 && high == DType::Int8) return DType::Int16;
  if ((low == DType::Int8 || low == DType::Int16) && high == DType::UInt16) return DType::Int32;
  if (low == DType::Float16 && high == DType::BFloat16) return DType::Float32;
  if (low == DType::Float64 && high == DType::Complex64) return DType::Complex128;
  return high;
}

IntegerRange integer_range(DType dtype) {
  if (dtype == DType::Bool) return {0, 1};
  if (dtype == DType::UInt8) return {0, 255};
  if (dtype == DType::UInt16) return {0, 65535};
  const int64_t max = std::numeric_limits<int64_t>::max() >> (64 - (8 * itemsize(dtype)));
  return {-max - 1, max};
}

double largest_finite(DType dtype) {
  switch (real_dtype(dtype)) {
    case DType::Float16:
      return 65504;
    case DType::BFloat16:
      return 0x1.fep127;
    case DType::Float32:
      return std::numeric_limits<float>::max();
    default:
      return std::numeric_limits<double>::max();
  }
}

DType default_dtype() { return current_default.load(std::memory_order_relaxed); }

void set_default_dtype(DType dtype) {
  const Op op{"set_default_dtype"};
  require<TypeError>(is_floating(dtype), "d must be a floating-point dtype, got ", dtype);
  current_default = dtype;
}

const char* name(DType dtype) {
  constexpr std::array<const char*, kDTypeCount> kNames{
      "bool",    "uint8",    "int8",    "int16",   "uint16",    "int32",     "int64",
      "float16", "bfloat16", "float32", "float64", "complex64", "complex128"};
  return kNames[static_cast<int>(dtype)];
}

void describe(std::string& out, DType dtype) { out += name(dtype); }

}  // namespace surefoot
