#include "surefoot/ops/meta_ops.h"

#include <array>

#include "surefoot/ops/checks.h"
#include "surefoot/ops/index_strings.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

constexpr size_t kMostConditions = 64;

Shape checked_shape(const Ints& shape) {
  for (const int64_t size : shape)
    require<ValueError>(size >= 0, "shape must have no negative size, got ", shape);
  return shape;
}

ParsedMapping checked_mapping(const Tensor& input, const Shape& x, const Shape& y,
                              const Strings& indexes, const Strings& conditions,
                              const TensorList& extras) {
  require<ValueError>(std::ssize(indexes) == x.rank(),
                      "indexes must have one string for each dimension of shape ", x, ", got ",
                      indexes.size());
  require<ValueError>(conditions.size() <= kMostConditions,
                      "overflow_conditions must have at most ", kMostConditions, " strings, got ",
                      conditions.size());
  for (size_t i = 0; i < extras.size(); ++i) {
    require<TypeError>(!is_inexact(extras[i].dtype()), "extras[", i,
                       "] must have an integer or bool dtype, got ", extras[i].dtype());
    require<ValueError>(extras[i].device() == input.device(), "extras[", i, "] must be on '",
                        input.device(), "', got '", extras[i].device(), "'");
  }
  return parse_mapping({x, y, extras, input.device()}, indexes, conditions);
}

}  // namespace

Tensor reindex_by(const Tensor& x, const Ints& shape, const Strings& indexes,
                  const Scalar& overflow_value, const Strings& overflow_conditions,
                  const TensorList& extras) {
  const Op op{"reindex"};
  const Shape y = checked_shape(shape);
  overflow_value.require_fits(x.dtype(), "overflow_value");
  ParsedMapping parsed = checked_mapping(x, x.shape(), y, indexes, overflow_conditions, extras);
  const Shape distinct = DimSet::all(y.rank()).without(parsed.used).reduced(y, true);
  if (parsed.is_affine || distinct.numel() >= y.numel())
    return reindex(x, parsed.mapping, overflow_value);
  // Looks each element up once, however often the result repeats it.
  parsed.mapping.map.domain = distinct;
  return copy(expanded(reindex(x, parsed.mapping, overflow_value), y));
}

Tensor reindex_reduce_by(const Tensor& y, std::string_view op, const Ints& shape,
                         const Strings& indexes, const Strings& overflow_conditions,
                         const TensorList& extras) {
  const Op scope{"reindex_reduce"};
  constexpr std::array kCombines{Combine::Add, Combine::Multiply, Combine::Maximum,
                                 Combine::Minimum};
  const Combine combine = kCombines[choose("op", op, {"add", "multiply", "maximum", "minimum"})];
  require<TypeError>(combine == Combine::Add || !is_complex(y.dtype()),
                     "y must have a real dtype for op '", op, "', got ", y.dtype());
  const Shape x = checked_shape(shape);
  return reindex_reduce(
      y, combine, x,
      checked_mapping(y, x, y.shape(), indexes, overflow_conditions, extras).mapping);
}

}  // namespace surefoot
