#include "surefoot/ops/checks.h"

#include <algorithm>

#include "surefoot/ops/range_check.h"
#include "surefoot/ops/take.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {

int wrap_dim(int64_t dim, int rank, const char* argument) {
  const int count = std::max(rank, 1);
  require<IndexError>(dim >= -count && dim < count, argument, " must be in [", -count, ", ",
                      count - 1, "], got ", dim);
  return static_cast<int>(dim < 0 ? dim + count : dim);
}

Ints wrap_dims(const Ints& dims, int rank, const char* argument) {
  Ints wrapped;
  for (const int64_t dim : dims) {
    const int64_t at = wrap_dim(dim, rank, argument);
    require<ValueError>(std::ranges::find(wrapped, at) == wrapped.end(), argument,
                        " must name each dimension at most once, got ", dims);
    wrapped.push_back(at);
  }
  return wrapped;
}

DimSet dim_set(const Dims& dims, int rank) {
  if (!dims || dims->empty()) return DimSet::all(rank);
  DimSet set;
  for (const int64_t dim : wrap_dims(*dims, rank))
    set = set.with(DimSet::only(static_cast<int>(dim)));
  return set;
}

void require_rank(const char* argument, const Tensor& tensor, int lowest, int highest) {
  if (tensor.rank() >= lowest && tensor.rank() <= highest) return;
  std::string allowed = text(lowest);
  if (highest >= Shape::kMaxRank) {
    allowed = "at least " + allowed;
  } else if (highest > lowest) {
    allowed += text(highest == lowest + 1 ? " or " : " to ", highest);
  }
  fail<ValueError>(argument, " must have ", allowed,
                   allowed.ends_with(" 1") || allowed == "1" ? " dimension" : " dimensions",
                   ", got shape ", tensor.shape());
}

void require_shape(const char* argument, const Tensor& tensor, const Shape& shape) {
  require<ValueError>(tensor.shape() == shape, argument, " must have shape ", shape, ", got ",
                      tensor.shape());
}

void require_floating(const char* argument, const Tensor& tensor) {
  require<TypeError>(is_floating(tensor.dtype()), argument,
                     " must have a floating-point dtype, got ", tensor.dtype());
}

void require_inexact(const char* argument, const Tensor& tensor) {
  require<TypeError>(is_inexact(tensor.dtype()), argument,
                     " must have a floating-point or complex dtype, got ", tensor.dtype());
}

void require_integer(const char* argument, const Tensor& tensor) {
  require<TypeError>(is_integer(tensor.dtype()), argument, " must have an integer dtype, got ",
                     tensor.dtype());
}

void require_bool(const char* argument, const Tensor& tensor) {
  require<TypeError>(tensor.dtype() == DType::Bool, argument, " must have dtype bool, got ",
                     tensor.dtype());
}

void require_real(const char* argument, DType dtype) {
  require<TypeError>(!is_complex(dtype), argument, " must have a real dtype, got ", dtype);
}

void require_like_input(const char* argument, const Tensor& tensor, const Tensor& input) {
  require<TypeError>(tensor.dtype() == input.dtype(), argument, " must have the dtype of input, ",
                     input.dtype(), ", got ", tensor.dtype());
  require_same_device(input, tensor);
}

std::optional<Offender> find_offender(const Tensor& values, const Tensor& bad) {
  const DimSet all = DimSet::all(bad.rank());
  if (bad.device().is_meta() || !reduce(bad, Combine::Maximum, all).item().is_nonzero())
    return std::nullopt;
  const Tensor places = map(
      DType::Int64, [](Expr is_bad, Expr i) { return select(is_bad, i, INT64_MAX); }, exact(bad),
      counting_from(0));
  int64_t rest = reduce(places, Combine::Minimum, all).item().integer();
  const View& view = values.view();
  int64_t offset = view.offset;
  std::string place;
  for (int dim = view.shape.rank() - 1; dim >= 0; --dim) {
    const int64_t at = rest % view.shape[dim];
    rest /= view.shape[dim];
    offset += at * view.strides[dim];
    place = text(dim == 0 ? "[" : ", ", at, place.empty() ? "]" : place);
  }
  return Offender{place, Tensor(View(view.storage, view.dtype, {}, {}, offset)).item()};
}

void require_in_range(const char* argument, const Tensor& indices, int64_t low, int64_t high,
                      std::optional<int64_t> exempt) {
  require_integer(argument, indices);
  if (const auto range = quick_range(indices); range && range->min >= low && range->max < high)
    return;
  const auto complain = [&](const Offender& offender) {
    fail<IndexError>(argument, offender.place, " must be in [", low, ", ", high, ")",
                     exempt ? text(" or be ", *exempt) : "", ", got ", offender.value);
  };
  if (record_range_check(indices, low, high, exempt, complain)) return;
  const Tensor outside = map(
      DType::Int64,
      [](Expr i, Expr first, Expr end, Expr has_exempt, Expr allowed) {
        return ((i < first) | (i >= end)) & ~(has_exempt & (i == allowed));
      },
      indices, low, high, exact(exempt.has_value()), exempt.value_or(0));
  require_none(indices, outside, complain);
}

Tensor wrap_indices(const char* argument, const Tensor& indices, int64_t size) {
  if (const auto range = quick_range(indices); range && range->min >= 0 && range->max < size)
    return copy(indices);
  require_in_range(argument, indices, -size, size);
  return map(DType::Int64, [](Expr i, Expr n) { return select(i < 0, i + n, i); }, indices, size);
}

int choose(const char* argument, std::string_view value,
           std::initializer_list<const char*> choices) {
  const auto* found = std::ranges::find(
      choices, value, [](const char* choice) { return std::string_view(choice); });
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  std::string allowed;
  for (const char* choice : choices) allowed += text(allowed.empty() ? "'" : ", '", choice, "'");
  fail<ValueError>(argument, " must be one of ", allowed, ", got '", value, "'");
}

Ints per_dimension(const char* argument, const Ints& given, int count, int64_t lowest) {
  require<ValueError>(given.size() == 1 || given.size() == count, argument,
                      " must be one integer or ", count, " of them, got ", given);
  const Ints values = given.size() == count ? given : Ints(count, given[0]);
  for (const int64_t value : values) {
    require<ValueError>(value >= lowest, argument, " must be at least ", lowest,
                        " in each dimension, got ", values);
    require<ValueError>(value <= INT32_MAX, argument,
                        " must be less than 2**31 in each dimension, got ", values);
  }
  return values;
}

}  // namespace surefoot
