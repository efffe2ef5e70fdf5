#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "surefoot/backend/along_lanes.h"
#include "surefoot/backend/cpu/lanes.h"
#include "surefoot/backend/selection.h"
#include "surefoot/core/allocator.h"
#include "surefoot/core/checked.h"
#include "surefoot/core/host.h"
#include "surefoot/core/thread_pool.h"

namespace surefoot {
namespace {

/// Unsigned integers in the order of the values.
uint32_t rank_of(uint8_t value) { return value != 0 ? 1 : 0; }
uint64_t rank_of(int64_t value) { return static_cast<uint64_t>(value) ^ (uint64_t{1} << 63); }

template <class Bits, class Float>
Bits rank_of_float(Float value) {
  constexpr int kTop = (8 * sizeof(Bits)) - 1;
  const auto bits = std::bit_cast<Bits>(value + 0);  // the sum turns -0 into 0
  return std::isnan(value) ? ~Bits{0} : bits ^ (-(bits >> kTop) | (Bits{1} << kTop));
}
uint32_t rank_of(float value) { return rank_of_float<uint32_t>(value); }
uint64_t rank_of(double value) { return rank_of_float<uint64_t>(value); }

/// A rank above a position, in one integer, so that no two are equal and any sort is stable.
template <class Bits>
constexpr int kHalf = 4 * sizeof(Bits);
using Wide = unsigned __int128;

/// Byte by byte, skipping the bytes that all ranks share. Returns the buffer with the result.
template <class Entry>
Entry* radix_sort(Entry* entries, Entry* spare, int64_t count) {
  const auto rank = [](Entry entry) { return static_cast<uint64_t>(entry >> kHalf<Entry>); };
  uint64_t differing = 0;
  for (int64_t i = 0; i < count; ++i) differing |= rank(entries[i]) ^ rank(entries[0]);
  for (int shift = 0; shift < kHalf<Entry>; shift += 8) {
    if (((differing >> shift) & 0xffU) == 0) continue;
    std::array<int64_t, 256> next{};
    for (int64_t i = 0; i < count; ++i) ++next[(rank(entries[i]) >> shift) & 0xffU];
    int64_t start = 0;
    for (int64_t& slot : next) start += std::exchange(slot, start);
    for (int64_t i = 0; i < count; ++i)
      spare[next[(rank(entries[i]) >> shift) & 0xffU]++] = entries[i];
    std::swap(entries, spare);
    if (count > 1 << 16) poll_interrupt();
  }
  return entries;
}

/// Keeps, a byte at a time, only the entries that agree with the one that is `wanted` in order.
template <class Entry>
Entry radix_select(Entry* entries, int64_t count, int64_t wanted) {
  for (int shift = (2 * kHalf<Entry>)-8; shift >= kHalf<Entry> && count > 8; shift -= 8) {
    const auto byte = [shift](Entry entry) { return static_cast<uint8_t>(entry >> shift); };
    std::array<int64_t, 256> counts{};
    for (int64_t i = 0; i < count; ++i) ++counts[byte(entries[i])];
    int found = 0;
    while (wanted >= counts[found]) wanted -= counts[found++];
    if (counts[found] == count) continue;
    int64_t kept = 0;
    for (int64_t i = 0; i < count; ++i) {
      const Entry entry = entries[i];
      entries[kept] = entry;
      kept += byte(entry) == found ? 1 : 0;
    }
    if (count > 1 << 16) poll_interrupt();
    count = kept;
  }
  if (count <= 8) std::sort(entries, entries + count);  // more are ties, which are in order
  return entries[wanted];
}

/// Sorts one lane at a time. An int64 shares 64 bits with its position only if it fits an int32.
template <class T, class Entry>
class Sorter {
 public:
  Sorter(const SortProblem& problem, int64_t wanted)
      : length_(problem.lanes.length),
        stride_(problem.lanes.inner),
        wanted_(wanted),
        flip_(problem.descending ? ~Rank{0} : 0),
        selects_(length_ > kMostCounted ? wanted <= length_ / 8 : wanted <= 2),
        room_(selects_ ? (2 * wanted) + 1 : length_),
        memory_(host_allocator().allocate(checked_mul(room_, 2 * sizeof(Entry)))) {}

  void run(const T* lane, int64_t* order) const {
    auto* entries = memory_.data<Entry>();
    if (selects_ && wanted_ <= kMostInserted) {
      insert_best(lane, entries);
    } else if (selects_) {
      select_best(lane, entries);
    } else if (length_ <= kMostCounted) {
      count_places(lane, entries);
    } else {
      for (int64_t i = 0; i < length_; ++i) entries[i] = entry(lane, i);
      entries = radix_sort(entries, entries + room_, length_);
    }
    for (int64_t i = 0; i < wanted_; ++i) order[i * stride_] = position(entries[i]);
  }

  /// One place of the order, all of which is wanted.
  int64_t place(const T* lane, int64_t number) const {
    auto* entries = memory_.data<Entry>();
    if (length_ <= kMostCounted) {
      count_places(lane, entries);
      return position(entries[number]);
    }
    for (int64_t i = 0; i < length_; ++i) entries[i] = entry(lane, i);
    return position(radix_select(entries, length_, number));
  }

 private:
  using Rank = std::conditional_t<sizeof(Entry) == 8, uint32_t, decltype(rank_of(T{}))>;
  static constexpr int64_t kMostCounted = sizeof(Rank) == 4 ? 64 : 32;
  static constexpr int64_t kMostInserted = 32;

  Rank rank(const T* lane, int64_t i) const {
    constexpr Rank kSign = sizeof(Rank) < sizeof(T) ? Rank{1} << 31 : 0;
    return static_cast<Rank>(rank_of(lane[i * stride_])) ^ kSign ^ flip_;
  }
  static int64_t position(Entry entry) {
    return static_cast<int64_t>(entry & ((Entry{1} << kHalf<Entry>)-1));
  }
  Entry entry(const T* lane, int64_t i) const {
    return (Entry{rank(lane, i)} << kHalf<Entry>) | static_cast<Entry>(i);
  }

  /// An element's place is the number of those before it, which takes no branch to count.
  void count_places(const T* lane, Entry* entries) const {
    std::array<Rank, kMostCounted> ranks;
    const auto length = static_cast<int>(length_);
    ranks.fill(~Rank{0});
    for (int i = 0; i < length; ++i) ranks[i] = rank(lane, i);
    std::array<uint8_t, kMostCounted> ties{};
    const int padded = (length + 3) / 4 * 4;
    for (int i = 0; i < length; ++i) {
      Rank less = 0;
      for (int j = 0; j < padded; ++j) less += ranks[j] < ranks[i] ? 1 : 0;
      entries[less + ties[less]++] = i;
    }
  }

  /// The first place from `i` on whose element may beat the earlier one in `worst`.
  int64_t next_contender(const T* lane, int64_t i, Entry worst) const {
    const T bar = lane[position(worst) * stride_];
    if (flip_ != 0) {
      while (i < length_ && lane[i * stride_] <= bar && !std::is_same_v<T, uint8_t>) ++i;
    } else {
      while (i < length_ && lane[i * stride_] >= bar && !std::is_same_v<T, uint8_t>) ++i;
    }
    return i;
  }

  /// Keeps the best so far in order.
  void insert_best(const T* lane, Entry* best) const {
    for (int64_t i = 0; i < length_; ++i) {
      if (i >= wanted_) i = next_contender(lane, i, best[wanted_ - 1]);
      if (i == length_) return;
      const Entry own = entry(lane, i);
      int64_t at = std::min(i, wanted_);
      for (; at > 0 && own < best[at - 1]; --at) best[at] = best[at - 1];
      best[at] = own;
    }
  }

  /// Collects contenders, and drops the worse half whenever there is no more room.
  void select_best(const T* lane, Entry* best) const {
    int64_t held = 0;
    for (int64_t i = 0; i < length_; ++i) {
      if (i >= room_) i = next_contender(lane, i, best[wanted_ - 1]);
      if (i == length_) break;
      best[held++] = entry(lane, i);
      if (held < room_) continue;
      std::nth_element(best, best + wanted_ - 1, best + held);
      held = wanted_;
    }
    std::nth_element(best, best + wanted_ - 1, best + held);
    std::sort(best, best + wanted_);
  }

  int64_t length_;
  int64_t stride_;
  int64_t wanted_;
  Rank flip_;
  bool selects_;
  int64_t room_;
  Block memory_;
};

template <class T, class Entry>
void sort_as(const SortProblem& problem, int64_t wanted, const int64_t* ranks) {
  const Lanes& lanes = problem.lanes;
  const int64_t grain = (int64_t{1} << 15) / (lanes.length + (7 * wanted));
  parallel_for(lanes.outer * lanes.inner, grain, [&](int64_t begin, int64_t end) {
    const Sorter<T, Entry> sorter(problem, wanted);
    for (int64_t lane = begin; lane < end; ++lane) {
      const int64_t column = lane % lanes.inner;
      const T* first =
          static_cast<const T*>(lanes.input) + ((lane - column) * lanes.length) + column;
      if (ranks == nullptr) {
        sorter.run(first, problem.order + ((lane - column) * wanted) + column);
      } else {
        problem.order[lane] = sorter.place(first, std::clamp<int64_t>(ranks[lane], 0, wanted - 1));
      }
    }
  });
}

bool fits_int32(const Lanes& lanes) {
  const auto [least, most] = find_range(static_cast<const int64_t*>(lanes.input),
                                        lanes.outer * lanes.length * lanes.inner);
  return least >= INT32_MIN && most <= INT32_MAX;
}

/// The first `wanted` places of each lane, or with `ranks` one of those.
void sort_lanes(const SortProblem& problem, int64_t wanted, const int64_t* ranks) {
  const Lanes& lanes = problem.lanes;
  const bool is_brief = lanes.length <= UINT32_MAX;
  switch (lanes.dtype) {
    case DType::Bool:
      return sort_as<uint8_t, Wide>(problem, wanted, ranks);
    case DType::Int64:
      return is_brief && wanted > lanes.length / 8 && fits_int32(lanes)
                 ? sort_as<int64_t, uint64_t>(problem, wanted, ranks)
                 : sort_as<int64_t, Wide>(problem, wanted, ranks);
    case DType::Float32:
      return is_brief ? sort_as<float, uint64_t>(problem, wanted, ranks)
                      : sort_as<float, Wide>(problem, wanted, ranks);
    default:
      return sort_as<double, Wide>(problem, wanted, ranks);
  }
}

template <class T>
void extreme_place_as(const SortProblem& problem) {
  const auto [dtype, outer, length, inner, input] = problem.lanes;
  using Rank = decltype(rank_of(T{}));
  const Rank flip = problem.descending ? 0 : ~Rank{0};
  int64_t* place = problem.order;
  for (int64_t block = 0; block < outer; ++block) {
    for (int64_t column = 0; column < inner; ++column) {
      const T* lane = static_cast<const T*>(input) + (block * length * inner) + column;
      Rank best = 0;
      int64_t winner = 0;
      for (int64_t i = 0; i < length; ++i) {
        const T value = lane[i * inner];
        const Rank own = (rank_of(value) ^ flip) | -Rank{std::isnan(value)};
        winner = own > best ? i : winner;
        best = std::max(best, own);
      }
      *place++ = winner;
    }
  }
}

}  // namespace

void run_partial_sort(const SortProblem& problem, int64_t count) {
  sort_lanes(problem, count, nullptr);
}

void run_rank(const SortProblem& problem, const int64_t* ranks) {
  sort_lanes(problem, problem.lanes.length, ranks);
}

void run_extreme_place(const SortProblem& problem) {
  const DType dtype = problem.lanes.dtype;
  if (dtype == DType::Bool) return extreme_place_as<uint8_t>(problem);
  if (dtype == DType::Int64) return extreme_place_as<int64_t>(problem);
  if (dtype == DType::Float32) return extreme_place_as<float>(problem);
  extreme_place_as<double>(problem);
}

void cpu::sort(const SortProblem& problem) { run_partial_sort(problem, problem.lanes.length); }

}  // namespace surefoot
