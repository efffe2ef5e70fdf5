#pragma once

#include <optional>
#include <string_view>

#include "surefoot/tensor/reduce.h"

/// The checks that ops share. `argument` is always the name that the user knows.
namespace surefoot {

/// Dimensions to work on; none, or an empty list, means all.
using Dims = std::optional<Ints>;

/// Turns `dim` in `[-rank, rank)` into one that is not negative. A 0-d tensor accepts 0 and -1.
int wrap_dim(int64_t dim, int rank, const char* argument = "dim");
/// Refuses repeats.
Ints wrap_dims(const Ints& dims, int rank, const char* argument = "dim");
DimSet dim_set(const Dims& dims, int rank);

void require_rank(const char* argument, const Tensor& tensor, int lowest, int highest);
inline void require_rank(const char* argument, const Tensor& tensor, int rank) {
  require_rank(argument, tensor, rank, rank);
}
void require_shape(const char* argument, const Tensor& tensor, const Shape& shape);

void require_floating(const char* argument, const Tensor& tensor);
/// Floating or complex.
void require_inexact(const char* argument, const Tensor& tensor);
void require_integer(const char* argument, const Tensor& tensor);
void require_bool(const char* argument, const Tensor& tensor);
void require_real(const char* argument, DType dtype);
/// The dtype and device of `input`.
void require_like_input(const char* argument, const Tensor& tensor, const Tensor& input);

/// Throws `IndexError`, naming the first element of `indices` outside `[low, high)`, unless it
/// equals `exempt`.
void require_in_range(const char* argument, const Tensor& indices, int64_t low, int64_t high,
                      std::optional<int64_t> exempt = std::nullopt);
/// Checks integer `indices` against `[-size, size)`, and returns them with the negative ones
/// wrapped.
Tensor wrap_indices(const char* argument, const Tensor& indices, int64_t size);

/// The first element of `values` at which the bool tensor `bad` is true.
struct Offender {
  std::string place;  ///< as in "[2, 0]"
  Scalar value;
};
/// Nothing on the meta device, whose tensors have no contents to be wrong.
std::optional<Offender> find_offender(const Tensor& values, const Tensor& bad);

/// The position of `value` among `choices`.
int choose(const char* argument, std::string_view value,
           std::initializer_list<const char*> choices);

/// One integer for each of `count` dimensions, from one or `count` of them. Each must be at least
/// `lowest` and fit 31 bits, which keeps the arithmetic of windows from overflowing.
Ints per_dimension(const char* argument, const Ints& given, int count, int64_t lowest);

}  // namespace surefoot
