#include "surefoot/core/scalar.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "surefoot/core/checked.h"
#include "surefoot/core/convert.h"

namespace surefoot {
namespace {

template <class T>
T read(const void* memory, int position = 0) {
  T value;
  std::memcpy(&value, static_cast<const T*>(memory) + position, sizeof(T));
  return value;
}

template <class T, class Number>
void write(void* memory, Number number, int position = 0) {
  const auto value = static_cast<T>(number);
  std::memcpy(static_cast<T*>(memory) + position, &value, sizeof(T));
}

}  // namespace

DType Scalar::natural_dtype() const {
  if (!is_inexact(dtype_)) return dtype_;
  return is_complex(dtype_) ? complex_dtype(default_dtype()) : default_dtype();
}

int64_t Scalar::integer() const {
  return is_inexact(dtype_) ? checked_truncate(real_, "a number used as an integer") : integer_;
}

bool Scalar::fits(DType dtype) const {
  if (dtype == DType::Bool) return true;
  if (imag_ != 0 && !is_complex(dtype)) return false;
  if (is_inexact(dtype)) {
    const auto holds = [&](double part) {
      return !std::isfinite(part) || std::abs(part) <= largest_finite(dtype);
    };
    return holds(real_) && holds(imag_);
  }
  if (is_inexact(dtype_) && !(real_ >= -0x1p63 && real_ < 0x1p63)) return false;
  const IntegerRange range = integer_range(dtype);
  return integer() >= range.min && integer() <= range.max;
}

void Scalar::require_fits(DType dtype, const char* argument) const {
  require<OverflowError>(fits(dtype), argument, " must fit in ", dtype, ", got ", *this);
}

Scalar Scalar::load(const void* element, DType dtype) {
  switch (dtype) {
    case DType::Bool:
      return read<uint8_t>(element) != 0;
    case DType::UInt8:
      return read<uint8_t>(element);
    case DType::Int8:
      return read<int8_t>(element);
    case DType::Int16:
      return read<int16_t>(element);
    case DType::UInt16:
      return read<uint16_t>(element);
    case DType::Int32:
      return read<int32_t>(element);
    case DType::Int64:
      return read<int64_t>(element);
    case DType::Float16:
      return convert::from_float16(read<uint16_t>(element));
    case DType::BFloat16:
      return convert::from_bfloat16(read<uint16_t>(element));
    case DType::Float32:
      return read<float>(element);
    case DType::Float64:
      return read<double>(element);
    case DType::Complex64:
      return complex(read<float>(element), read<float>(element, 1));
    default:
      return complex(read<double>(element), read<double>(element, 1));
  }
}

void Scalar::store(void* element, DType dtype) const {
  const bool inexact = is_inexact(dtype_);
  const int64_t whole = inexact ? convert::to_integer(real_) : integer_;
  const float single = inexact ? static_cast<float>(real_) : static_cast<float>(integer_);
  switch (dtype) {
    case DType::Bool:
      return write<uint8_t>(element, is_nonzero());
    case DType::UInt8:
    case DType::Int8:
      return write<uint8_t>(element, whole);
    case DType::Int16:
    case DType::UInt16:
      return write<uint16_t>(element, whole);
    case DType::Int32:
      return write<int32_t>(element, whole);
    case DType::Int64:
      return write<int64_t>(element, whole);
    case DType::Float16:
      return write<uint16_t>(element, convert::to_float16(single));
    case DType::BFloat16:
      return write<uint16_t>(element, convert::to_bfloat16(single));
    case DType::Complex64:
      write<float>(element, imag_, 1);
      [[fallthrough]];
    case DType::Float32:
      return write<float>(element, single);
    case DType::Complex128:
      write<double>(element, imag_, 1);
      [[fallthrough]];
    case DType::Float64:
      return write<double>(element, real_);
  }
}

bool operator==(const Scalar& a, const Scalar& b) {
  const auto bits = [](double part) { return std::bit_cast<uint64_t>(part); };
  return a.dtype_ == b.dtype_ && a.integer_ == b.integer_ && bits(a.real_) == bits(b.real_) &&
         bits(a.imag_) == bits(b.imag_);
}

void describe(std::string& out, const Scalar& scalar) {
  switch (category(scalar.dtype())) {
    case Category::Bool:
      return describe(out, scalar.is_nonzero());
    case Category::Integer:
      return describe(out, scalar.integer());
    case Category::Floating:
      return describe(out, scalar.real());
    case Category::Complex:
      out += text("(", scalar.real(), std::signbit(scalar.imag()) ? "" : "+", scalar.imag(), "j)");
  }
}

}  // namespace surefoot
