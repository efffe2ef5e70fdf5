#pragma once

#include "surefoot/ops/content_checks.h"

namespace surefoot {

/// While a graph records, has its replays complain as `require_none` would of the first index that
/// is neither in `[low, high)` nor `exempt`. Returns false, having done nothing, where no tuned
/// kernel can find that index.
bool record_range_check(const Tensor& indices, int64_t low, int64_t high,
                        std::optional<int64_t> exempt, FunctionRef<void(const Offender&)> complain);

}  // namespace surefoot
