#include "surefoot/backend/cpu/lanes.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <complex>

#include "surefoot/core/allocator.h"
#include "surefoot/core/checked.h"
#include "surefoot/core/host.h"
#include "surefoot/core/thread_pool.h"

namespace surefoot::cpu {
namespace {

constexpr int64_t kGrain = 1 << 15;

/// Floats are summed as doubles, so that a long sum does not drift.
template <class T, class Sum>
void scan_as(const ScanProblem& problem) {
  const Lanes& lanes = problem.lanes;
  const auto* input = static_cast<const T*>(lanes.input);
  const auto* factors = static_cast<const T*>(problem.factors);
  auto* result = static_cast<T*>(problem.result);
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

/// Unsigned integers in the order of the values.
uint64_t rank_of(int64_t value) { return static_cast<uint64_t>(value) ^ (uint64_t{1} << 63); }

template <class Bits, class Float>
uint64_t rank_of_float(Float value) {
  constexpr Bits kSign = Bits{1} << ((8 * sizeof(Bits)) - 1);
  if (std::isnan(value)) return ~Bits{0};
  const auto bits = std::bit_cast<Bits>(value + 0);  // the sum turns -0 into 0
  return (bits & kSign) != 0 ? ~bits : bits | kSign;
}

uint64_t rank_at(const Lanes& lanes, int64_t at) {
  switch (lanes.dtype) {
    case DType::Bool:
      return static_cast<const uint8_t*>(lanes.input)[at] != 0 ? 1 : 0;
    case DType::Int64:
      return rank_of(static_cast<const int64_t*>(lanes.input)[at]);
    case DType::Float32:
      return rank_of_float<uint32_t>(static_cast<const float*>(lanes.input)[at]);
    default:
      return rank_of_float<uint64_t>(static_cast<const double*>(lanes.input)[at]);
  }
}

struct Entry {
  uint64_t rank;
  int64_t position;
};

/// A stable sort by rank, byte by byte, which skips the bytes that all ranks share. Returns
/// whichever buffer holds the result.
const Entry* sort_entries(Entry* entries, Entry* spare, int64_t count) {
  if (count <= 128) {
    std::sort(entries, entries + count, [](const Entry& a, const Entry& b) {
      return a.rank != b.rank ? a.rank < b.rank : a.position < b.position;
    });
    return entries;
  }
  uint64_t differing = 0;
  for (int64_t i = 0; i < count; ++i) differing |= entries[i].rank ^ entries[0].rank;
  for (int shift = 0; shift < 64; shift += 8) {
    if (((differing >> shift) & 0xffU) == 0) continue;
    std::array<int64_t, 256> next{};
    for (int64_t i = 0; i < count; ++i) ++next[(entries[i].rank >> shift) & 0xffU];
    int64_t start = 0;
    for (int64_t& slot : next) start += std::exchange(slot, start);
    for (int64_t i = 0; i < count; ++i) {
      spare[next[(entries[i].rank >> shift) & 0xffU]++] = entries[i];
    }
    std::swap(entries, spare);
    poll_interrupt();
  }
  return entries;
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

void sort(const SortProblem& problem) {
  const Lanes& lanes = problem.lanes;
  const uint64_t flip = problem.descending ? ~uint64_t{0} : 0;
  const int64_t grain = kGrain / 8 / lanes.length;
  parallel_for(lanes.outer * lanes.inner, grain, [&](int64_t begin, int64_t end) {
    const Block memory = host_allocator().allocate(checked_mul(lanes.length, 2 * sizeof(Entry)));
    auto* entries = memory.data<Entry>();
    for (int64_t lane = begin; lane < end; ++lane) {
      const int64_t first =
          (lane / lanes.inner * lanes.length * lanes.inner) + (lane % lanes.inner);
      for (int64_t i = 0; i < lanes.length; ++i) {
        entries[i] = {rank_at(lanes, first + (i * lanes.inner)) ^ flip, i};
      }
      const Entry* sorted = sort_entries(entries, entries + lanes.length, lanes.length);
      for (int64_t i = 0; i < lanes.length; ++i) {
        problem.order[first + (i * lanes.inner)] = sorted[i].position;
      }
    }
  });
}

}  // namespace surefoot::cpu
