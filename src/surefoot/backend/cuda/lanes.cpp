// Scans and sorts. Their threads never wait for each other: a launch is the only barrier.

#include <algorithm>

#include "surefoot/backend/cuda/kernels.h"
#include "surefoot/core/checked.h"

namespace surefoot::cuda {
namespace {

/// A thread sums one chunk of a lane. With a `result` it writes the running sums, from the total
/// of the chunks before; without, it writes the chunk's own total.
constexpr const char* kSumChunks = R"source(
EACH_THREAD(i, outer * chunks * inner) {
  const int64_t part = i / inner % chunks, begin = part * chunk;
  const int64_t end = length - begin < chunk ? length : begin + chunk;
  int64_t at = (i / inner / chunks * length + begin) * inner + i % inner;
  Sum sum = input[at];
  if (result && part > 0) sum = totals[i - inner] + sum;
  for (int64_t row = begin;;) {
    if (result) result[at] = (T)sum;
    if (++row == end) break;
    at += inner;
    sum += input[at];
  }
  if (!result) totals[i] = sum;
}
)source";

/// A thread takes a whole lane, since products of factors may overflow where no result does.
constexpr const char* kRecur = R"source(
EACH_THREAD(i, outer * inner) {
  int64_t at = (i / inner * length * inner + i % inner) * kParts;
  Sum real = 0, imag = 0;
  for (int64_t row = 0; row < length; ++row, at += inner * kParts) {
    if constexpr (kParts == 2) {
      const Sum turned = real * factors[at] - imag * factors[at + 1];
      imag = row == 0 ? input[at + 1] : real * factors[at + 1] + imag * factors[at] + input[at + 1];
      real = row == 0 ? input[at] : turned + input[at];
      result[at + 1] = (T)imag;
    } else {
      real = row == 0 ? input[at] : real * factors[at] + input[at];
    }
    result[at] = (T)real;
  }
}
)source";

constexpr const char* kEntry = R"source(
struct alignas(16) Entry {
  uint64_t rank;
  int64_t position;
};
SUREFOOT_INLINE uint64_t rank_of(bool value) { return value; }
SUREFOOT_INLINE uint64_t rank_of(int64_t value) { return (uint64_t)value ^ (1ULL << 63); }
SUREFOOT_INLINE uint64_t rank_of(double value) {
  const uint64_t bits = value == 0 ? 0 : bit_cast<uint64_t>(value);
  return value != value ? ~0ULL : (bits >> 63 ? ~bits : bits | (1ULL << 63));
}
SUREFOOT_INLINE uint64_t rank_of(float value) {
  const uint32_t bits = value == 0 ? 0 : bit_cast<uint32_t>(value);
  return value != value ? ~0U : (bits >> 31 ? ~bits : bits | (1U << 31));
}
)source";

/// Sorts short runs: an element's place is the number of those that come before it.
constexpr const char* kSortRuns = R"source(
EACH_THREAD(i, count) {
  const int64_t lane = i / length, own = i % length, begin = own - own % run;
  const int64_t first = lane / inner * length * inner + lane % inner;
  const uint64_t rank = rank_of(load(input[first + own * inner])) ^ flip;
  int64_t place = begin;
  for (int64_t k = begin; k < begin + run && k < length; ++k) {
    const uint64_t other = rank_of(load(input[first + k * inner])) ^ flip;
    place += other < rank || (other == rank && k < own);
  }
  if (run >= length) order[first + place * inner] = own;
  else sorted[lane * length + place] = Entry{rank, own};
}
)source";

/// Merges pairs of runs: each element finds its place in the other run by bisection.
constexpr const char* kMergeRuns = R"source(
EACH_THREAD(i, count) {
  const int64_t lane = i / length, own = i % length;
  const Entry entry = runs[i];
  const bool is_second = (own & run) != 0;
  const int64_t other = (own & ~(run - 1)) ^ run;
  int64_t low = other, high = other + run < length ? other + run : length;
  while (low < high) {
    const int64_t middle = (low + high) / 2;
    const uint64_t rank = runs[lane * length + middle].rank;
    if (rank < entry.rank || (rank == entry.rank && is_second)) low = middle + 1;
    else high = middle;
  }
  const int64_t place = (own & ~run) + (low - other);
  if (2 * run >= length) order[(lane / inner * length + place) * inner + lane % inner] = entry.position;
  else sorted[lane * length + place] = entry;
}
)source";

/// Floats are summed as doubles, as on the CPU, and integers wrap.
std::string scan_types(DType dtype) {
  if (dtype == DType::Int64) return "using T = uint64_t;\nusing Sum = uint64_t;\n";
  return text("using T = ", dtype == DType::Float32 ? "float" : "double",
              ";\nusing Sum = double;\n");
}

void running_sums(Context& context, const Lanes& lanes, void* result) {
  constexpr int64_t kChunk = 32;
  constexpr int64_t kEnoughLanes = 1 << 15;
  const bool whole = lanes.inner >= 32 && lanes.outer * lanes.inner >= kEnoughLanes;
  const int64_t chunk = whole ? lanes.length : kChunk;
  const int64_t chunks = ceil_div(lanes.length, chunk);
  const int64_t threads = lanes.outer * chunks * lanes.inner;
  const Scratch totals = context.scratch(chunks > 1 ? threads * 8 : 0);
  const auto pass = [&](void* sums) {
    run_written(context, scan_types(lanes.dtype), kSumChunks, threads,
                {{"outer", lanes.outer},
                 {"length", lanes.length},
                 {"inner", lanes.inner},
                 {"chunk", chunk},
                 {"chunks", chunks},
                 {"const T*", "input", lanes.input},
                 {"Sum*", "totals", totals.data()},
                 {"T*", "result", sums}});
  };
  if (chunks > 1) {
    pass(nullptr);
    const DType wide = lanes.dtype == DType::Int64 ? DType::Int64 : DType::Float64;
    running_sums(context, {wide, lanes.outer, chunks, lanes.inner, totals.data()}, totals.data());
  }
  pass(result);
}

}  // namespace

void run(Context& context, const ScanProblem& problem) {
  const Lanes& lanes = problem.lanes;
  const DType dtype = real_dtype(lanes.dtype);
  const int parts = is_complex(lanes.dtype) ? 2 : 1;
  if (problem.factors == nullptr) {
    return running_sums(context,
                        {dtype, lanes.outer, lanes.length, lanes.inner * parts, lanes.input},
                        problem.result);
  }
  run_written(context, text(scan_types(dtype), "constexpr int kParts = ", parts, ";\n"), kRecur,
              lanes.outer * lanes.inner,
              {{"outer", lanes.outer},
               {"length", lanes.length},
               {"inner", lanes.inner},
               {"const T*", "input", lanes.input},
               {"const T*", "factors", problem.factors},
               {"T*", "result", problem.result}});
}

void run(Context& context, const SortProblem& problem) {
  constexpr int64_t kFirstRun = 32;
  constexpr int64_t kEntryBytes = 16;
  const Lanes& lanes = problem.lanes;
  const int64_t count = lanes.outer * lanes.length * lanes.inner;
  const auto entries_beyond = [&](int64_t length) {
    return context.scratch(lanes.length > length ? count * kEntryBytes : 0);
  };
  Scratch runs = entries_beyond(kFirstRun);
  Scratch spare = entries_beyond(2 * kFirstRun);
  run_written(context, element_definitions(lanes.dtype) + kEntry, kSortRuns, count,
              {{"count", count},
               {"length", lanes.length},
               {"inner", lanes.inner},
               {"run", kFirstRun},
               {"flip", problem.descending ? -1 : 0},
               {"const T*", "input", lanes.input},
               {"Entry*", "sorted", runs.data()},
               {"int64_t*", "order", problem.order}});
  for (int64_t run = kFirstRun; run < lanes.length; run *= 2) {
    run_written(context, kEntry, kMergeRuns, count,
                {{"count", count},
                 {"length", lanes.length},
                 {"inner", lanes.inner},
                 {"run", run},
                 {"const Entry*", "runs", runs.data()},
                 {"Entry*", "sorted", spare.data()},
                 {"int64_t*", "order", problem.order}});
    std::swap(runs, spare);
  }
}

}  // namespace surefoot::cuda
