#pragma once

#include "surefoot/core/function_ref.h"
#include "surefoot/ops/checks.h"

namespace surefoot {

/// Calls `complain`, which must throw, with the first element of `values` at which the bool tensor
/// `bad` is true. Unlike `find_offender`, a graph can replay this; so `complain` may only put the
/// offender's place and value in its message.
void require_none(const Tensor& values, const Tensor& bad,
                  FunctionRef<void(const Offender&)> complain);

}  // namespace surefoot
