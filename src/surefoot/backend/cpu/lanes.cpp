#include "surefoot/backend/cpu/lanes.h"

#include <algorithm>
#include <array>
#include <complex>
#include <cstring>

#include "surefoot/backend/along_lanes.h"
#include "surefoot/core/checked.h"
#include "surefoot/core/thread_pool.h"

namespace surefoot {
namespace {

constexpr int64_t kGrain = 1 << 15;

enum class Step : uint8_t { Add, AddBackwards, Multiply, Recur };

/// Floats are summed as doubles, so that a long sum does not drift.
template <class T, class Sum, Step kStep>
class Scanner {
 public:
  explicit Scanner(const ScanProblem& problem)
      : lanes_(problem.lanes),
        input_(static_cast<const T*>(lanes_.input)),
        factors_(static_cast<const T*>(problem.factors)),
        result_(static_cast<T*>(problem.result)) {}

  void run() const {
    const int64_t length = lanes_.length;
    const int64_t inner = lanes_.inner;
    const int64_t first = kDirection > 0 ? 0 : (length - 1) * inner;
    if (inner == 1) {
      const int64_t grain = std::max<int64_t>(kGrain / length / kTogether, length < kGrain ? 1 : 0);
      return parallel_for(lanes_.outer, grain * kTogether, [&](int64_t row, int64_t end) {
        for (; row + kTogether <= end; row += kTogether)
          side_by_side<kTogether>((row * length) + first, length);
        for (; row < end; ++row) side_by_side<1>((row * length) + first, 0);
      });
    }
    const int64_t tiles = ceil_div(inner, kTile);
    const int64_t grain = kGrain / (length * std::min(inner, kTile));
    parallel_for(lanes_.outer * tiles, grain, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t column = task % tiles * kTile;
        tile((task / tiles * length * inner) + first + column, std::min(kTile, inner - column));
      }
    });
  }

 private:
  /// Each floating-point step waits for the one before it, which leaves time for other lanes. With
  /// more of them, rows that are a page apart would evict each other from the cache.
  static constexpr int kTogether = std::is_integral_v<T> ? 1 : 2;
  static constexpr int kGroup = 4;
  static constexpr int64_t kTile = 256;
  static constexpr int kDirection = kStep == Step::AddBackwards ? -1 : 1;

  T advance(Sum& sum, int64_t at) const {
    if constexpr (kStep == Step::Multiply) return static_cast<T>(sum *= Sum(input_[at]));
    if constexpr (kStep == Step::Recur) sum *= Sum(factors_[at]);
    return static_cast<T>(sum += Sum(input_[at]));
  }

  /// Scans `kCount` lanes that begin `gap` elements apart, with their sums in registers.
  template <int kCount>
  void side_by_side(int64_t at, int64_t gap) const {
    const Scanner own = *this;  // which no result can overwrite
    std::array<Sum, kCount> sums;
    for (int i = 0; i < kCount; ++i) sums[i] = result_[at + (i * gap)] = input_[at + (i * gap)];
    for (int64_t left = lanes_.length - 1; left > 0; --left) {
      at += kDirection * own.lanes_.inner;
#pragma GCC unroll 4
      for (int i = 0; i < kCount; ++i)
        own.result_[at + (i * gap)] = own.advance(sums[i], at + (i * gap));
    }
  }

  /// Scans `width` neighbouring lanes.
  void tile(int64_t at, int64_t width) const {
    if (width == 2) return side_by_side<2>(at, 1);
    if (width == 3) return side_by_side<3>(at, 1);
    const Scanner own = *this;
    std::array<Sum, kTile> sums;
    for (int64_t i = 0; i < width; ++i) sums[i] = result_[at + i] = input_[at + i];
    for (int64_t left = lanes_.length - 1; left > 0; --left) {
      at += kDirection * own.lanes_.inner;
      int64_t i = 0;
      // A group is read before any of it is written, so that a compiler makes vectors of it.
      for (; i + kGroup <= width; i += kGroup) {
        std::array<T, kGroup> group;
#pragma GCC unroll 4
        for (int j = 0; j < kGroup; ++j) group[j] = own.advance(sums[i + j], at + i + j);
        std::memcpy(own.result_ + at + i, group.data(), sizeof group);
      }
      for (; i < width; ++i) own.result_[at + i] = own.advance(sums[i], at + i);
    }
  }

  Lanes lanes_;
  const T* input_;
  const T* factors_;
  T* result_;
};

template <Step kStep>
void scan_as(const ScanProblem& problem) {
  const auto run = [&]<class T, class Sum>(T /*element*/, Sum /*sum*/) {
    Scanner<T, Sum, kStep>(problem).run();
  };
  switch (problem.lanes.dtype) {
    case DType::Float32:
      return run(float{}, double{});
    case DType::Float64:
      return run(double{}, double{});
    case DType::Complex64:
      return run(std::complex<float>(), std::complex<double>());
    case DType::Complex128:
      return run(std::complex<double>(), std::complex<double>());
    default:
      invariant(problem.lanes.dtype == DType::Int64, "a scan is of a math dtype");
      return run(uint64_t{}, uint64_t{});
  }
}

}  // namespace

void cpu::scan(const ScanProblem& problem) {
  if (problem.factors != nullptr) return scan_as<Step::Recur>(problem);
  scan_as<Step::Add>(problem);
}

void run_scan_backwards(const ScanProblem& problem) { scan_as<Step::AddBackwards>(problem); }

void run_scan_of_products(const ScanProblem& problem) { scan_as<Step::Multiply>(problem); }

}  // namespace surefoot
