#pragma once

#include <cstdint>

#include "surefoot/core/function_ref.h"

namespace surefoot {

inline constexpr int kMaxThreads = 1024;

/// `SUREFOOT_NUM_THREADS`, else `OMP_NUM_THREADS`, else the CPUs that this process may use.
int num_threads();
void set_num_threads(int64_t count);

/// Calls `body(begin, end)` for consecutive ranges of `grain` items that cover `[0, count)`, on
/// the calling thread and the pool's, and returns when all have ended.
///
/// The ranges do not depend on the number of threads. A single range, or a call made while the
/// pool is busy, runs on the caller alone. The first exception from any thread cancels the ranges
/// that have not begun and is rethrown here. Interrupts are polled between ranges, so one should
/// take between some ten microseconds and a few milliseconds.
void parallel_for(int64_t count, int64_t grain, FunctionRef<void(int64_t, int64_t)> body);

}  // namespace surefoot
