#pragma once

#include <concepts>
#include <cstdint>
#include <string>

#include "surefoot/core/dtype.h"

namespace surefoot {

/// A Python number: a bool, a 64-bit integer, a double or a pair of doubles.
class Scalar {
 public:
  Scalar() = default;
  template <std::integral T>
  Scalar(T value)
      : dtype_(std::same_as<T, bool> ? DType::Bool : DType::Int64),
        integer_(static_cast<int64_t>(value)),
        real_(static_cast<double>(value)) {}
  template <std::floating_point T>
  Scalar(T value) : dtype_(DType::Float64), real_(value) {}
  static Scalar complex(double real, double imag) {
    Scalar scalar(real);
    scalar.dtype_ = DType::Complex128;
    scalar.imag_ = imag;
    return scalar;
  }

  /// The dtype that holds it exactly: bool, int64, float64 or complex128.
  DType dtype() const { return dtype_; }
  /// The dtype of a tensor made from it: floats take the default dtype.
  DType natural_dtype() const;

  double real() const { return real_; }
  double imag() const { return imag_; }
  /// Truncates a float; throws if it is beyond 64 bits.
  int64_t integer() const;
  bool is_nonzero() const { return real_ != 0 || imag_ != 0; }
  bool equals(double value) const { return real_ == value && imag_ == 0; }

  /// Whether `dtype` can hold it without overflow or a lost imaginary part.
  bool fits(DType dtype) const;
  /// Throws unless it fits `dtype`. `argument` names it in the message.
  void require_fits(DType dtype, const char* argument) const;

  /// Reads one element of host memory.
  static Scalar load(const void* element, DType dtype);
  /// Writes one element of host memory, converting as a cast of tensors does.
  void store(void* element, DType dtype) const;

  /// Same dtype and same bits, so that 0.0 and -0.0 differ and NaN equals itself.
  friend bool operator==(const Scalar& a, const Scalar& b);

 private:
  DType dtype_ = DType::Int64;
  int64_t integer_ = 0;
  double real_ = 0;
  double imag_ = 0;
};

void describe(std::string& out, const Scalar& scalar);

}  // namespace surefoot
