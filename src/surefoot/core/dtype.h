#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace surefoot {

/// Ordered by category, and by width within one.
enum class DType : uint8_t {
  Bool,
  UInt8,
  Int8,
  Int16,
  UInt16,
  Int32,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex64,
  Complex128,
};
inline constexpr int kDTypeCount = 13;

enum class Category : uint8_t { Bool, Integer, Floating, Complex };

constexpr Category category(DType dtype) {
  if (dtype == DType::Bool) return Category::Bool;
  if (dtype <= DType::Int64) return Category::Integer;
  return dtype <= DType::Float64 ? Category::Floating : Category::Complex;
}
constexpr bool is_integer(DType dtype) { return category(dtype) == Category::Integer; }
constexpr bool is_floating(DType dtype) { return category(dtype) == Category::Floating; }
constexpr bool is_complex(DType dtype) { return category(dtype) == Category::Complex; }
/// Floating or complex: the dtypes that can have gradients.
constexpr bool is_inexact(DType dtype) { return category(dtype) >= Category::Floating; }

constexpr int64_t itemsize(DType dtype) {
  constexpr std::array<int8_t, kDTypeCount> kSizes{1, 1, 1, 2, 2, 4, 8, 2, 2, 4, 8, 8, 16};
  return kSizes[static_cast<int>(dtype)];
}

/// The dtype of a complex number's parts; any other dtype is returned as it is.
constexpr DType real_dtype(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == DType::Complex64 ? DType::Float32 : DType::Float64;
}

constexpr DType complex_dtype(DType dtype) {
  return real_dtype(dtype) == DType::Float64 ? DType::Complex128 : DType::Complex64;
}

/// The dtype that arithmetic on `dtype` is carried out in, before one rounding of the result.
constexpr DType math_dtype(DType dtype) {
  if (is_integer(dtype)) return DType::Int64;
  return dtype == DType::Float16 || dtype == DType::BFloat16 ? DType::Float32 : dtype;
}

/// Whether a result of dtype `from` may be written to a tensor of dtype `to` without being asked.
constexpr bool can_cast(DType from, DType to) { return category(from) <= category(to); }

/// The smallest dtype that stands for both, by PyTorch's table. That table has no entry for uint16
/// beside another integer dtype, where this follows NumPy.
DType promote(DType a, DType b);

struct IntegerRange {
  int64_t min;
  int64_t max;
};
/// For bool and the integer dtypes.
IntegerRange integer_range(DType dtype);
/// The largest finite value of a floating dtype, or of a complex dtype's parts.
double largest_finite(DType dtype);

/// The dtype of Python floats and of factories that are given none.
DType default_dtype();
void set_default_dtype(DType dtype);

const char* name(DType dtype);
void describe(std::string& out, DType dtype);

}  // namespace surefoot
