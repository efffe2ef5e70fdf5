#include "surefoot/backend/cpu/lanes.h"

#include <algorithm>
#include <array>
#include <complex>

#include "surefoot/core/checked.h"
#include "surefoot/core/thread_pool.h"

namespace surefoot::cpu {
namespace {

constexpr int64_t kGrain = 1 << 15;

/// For lanes that are contiguous, whose sums can stay in registers.
template <class T, class Sum>
void scan_rows(const ScanProblem& problem) {
  const int64_t length = problem.lanes.length;
  const auto* input = static_cast<const T*>(problem.lanes.input);
  const auto* factors = static_cast<const T*>(problem.factors);
  auto* result = static_cast<T*>(problem.result);
  parallel_for(problem.lanes.outer, kGrain / length, [=](int64_t begin, int64_t end) {
    for (int64_t start = begin * length; start < end * length; start += length) {
      Sum sum = result[start] = input[start];
      if (factors != nullptr) {
        for (int64_t at = start + 1; at < start + length; ++at)
          result[at] = static_cast<T>(sum = (sum * Sum(factors[at])) + Sum(input[at]));
        continue;
      }
#pragma GCC unroll 4
      for (int64_t at = start + 1; at < start + length; ++at)
        result[at] = static_cast<T>(sum += input[at]);
    }
  });
}

/// Floats are summed as doubles, so that a long sum does not drift.
template <class T, class Sum>
void scan_as(const ScanProblem& problem) {
  const Lanes& lanes = problem.lanes;
  const auto* input = static_cast<const T*>(lanes.input);
  const auto* factors = static_cast<const T*>(problem.factors);
  auto* result = static_cast<T*>(problem.result);
  if (lanes.inner == 1) return scan_rows<T, Sum>(problem);
  constexpr int64_t kTile = 256;
  const int64_t tiles = ceil_div(lanes.inner, kTile);
  const int64_t grain = kGrain / (lanes.length * std::min(lanes.inner, kTile));
  parallel_for(lanes.outer * tiles, grain, [&](int64_t begin, int64_t end) {
    std::array<Sum, kTile> sums;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t column = task % tiles * kTile;
      const int64_t width = std::min(kTile, lanes.inner - column);
      int64_t at = (task / tiles * lanes.length * lanes.inner) + column;
      for (int64_t i = 0; i < width; ++i) sums[i] = result[at + i] = input[at + i];
      for (int64_t row = 1; row < lanes.length; ++row) {
        at += lanes.inner;
        for (int64_t i = 0; i < width; ++i) {
          if (factors != nullptr) sums[i] *= factors[at + i];
          sums[i] += input[at + i];
          result[at + i] = static_cast<T>(sums[i]);
        }
      }
    }
  });
}

}  // namespace

void scan(const ScanProblem& problem) {
  switch (problem.lanes.dtype) {
    case DType::Float32:
      return scan_as<float, double>(problem);
    case DType::Float64:
      return scan_as<double, double>(problem);
    case DType::Complex64:
      return scan_as<std::complex<float>, std::complex<double>>(problem);
    case DType::Complex128:
      return scan_as<std::complex<double>, std::complex<double>>(problem);
    default:
      invariant(problem.lanes.dtype == DType::Int64, "a scan is of a math dtype");
      return scan_as<uint64_t, uint64_t>(problem);
  }
}

}  // namespace surefoot::cpu
