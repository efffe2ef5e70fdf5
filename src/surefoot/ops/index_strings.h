#pragma once

#include <string>
#include <vector>

#include "surefoot/tensor/reindex.h"

namespace surefoot {

using Strings = std::vector<std::string>;

/// What the names in index strings stand for. The coordinates run over `y`, and the indexes point
/// into `x`.
struct IndexScope {
  Shape x;
  Shape y;
  TensorList extras;
  Device device;
};

struct ParsedMapping {
  Mapping mapping;
  DimSet used;  ///< the dimensions of `y` that it depends on
  bool is_affine = true;
};

/// A point is sent nowhere if a condition is true there, or if C would leave a string's value
/// undefined there: for a zero divisor, or a read outside an extra.
ParsedMapping parse_mapping(const IndexScope& scope, const Strings& indexes,
                            const Strings& overflow_conditions);

}  // namespace surefoot
