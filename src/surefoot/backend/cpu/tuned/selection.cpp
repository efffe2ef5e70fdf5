#include "surefoot/backend/selection.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <mutex>
#include <numeric>

#include "surefoot/backend/cpu/interpreter/loops.h"
#include "surefoot/backend/picking.h"
#include "surefoot/core/checked.h"
#include "surefoot/core/host.h"
#include "surefoot/core/thread_pool.h"
#include "surefoot/ir/math.h"

namespace surefoot {
namespace {

constexpr int64_t kGrain = 1 << 15;

/// Calls `visit(row, first, last)` for the parts of rows of `length` that `[begin, end)` covers.
template <class Visit>
void for_each_part(int64_t begin, int64_t end, int64_t length, const Visit& visit) {
  int64_t row = begin / length;
  for (int64_t start = row * length; start < end; start += length, ++row)
    visit(row, std::max<int64_t>(begin - start, 0), std::min(end - start, length));
}

template <class T>
void search_as(const SearchProblem& problem) {
  const Lanes& lanes = problem.lanes;
  const auto top = static_cast<int64_t>(std::bit_floor<uint64_t>(lanes.length));
  parallel_for(lanes.outer * problem.count, kGrain / 16, [&](int64_t begin, int64_t end) {
    for_each_part(begin, end, problem.count, [&](int64_t row, int64_t first, int64_t last) {
      const T* lane = static_cast<const T*>(lanes.input) + (row * lanes.length);
      const T* values = static_cast<const T*>(problem.values) + (row * problem.count);
      int64_t* __restrict places = problem.places + (row * problem.count);
      const int64_t size = lanes.length;
      const bool past_equal = problem.past_equal;
      // One bit of every answer at a time, so that the searches overlap and nothing branches.
      std::fill(places + first, places + last, 0);
      for (int64_t step = top; step > 0; step /= 2) {
        for (int64_t i = first; i < last; ++i) {
          const T met = lane[std::min(places[i] + step, size) - 1];
          const int is_nan = std::isnan(values[i]);
          const int before = past_equal ? int{met <= values[i]} | is_nan
                                        : int{met < values[i]} | (is_nan & int{!std::isnan(met)});
          places[i] += step & -int64_t{before & int{places[i] + step <= size}};
        }
      }
    });
  });
}

/// Writes the coordinates of rising positions, dividing only where a new row begins.
class CoordinateWriter {
 public:
  CoordinateWriter(const Shape& shape, int64_t* out) : shape_(shape), out_(out) {}

  void write(const int64_t* positions, int64_t count) {
    const int last = shape_.rank() - 1;
    if (last == 0) {
      out_ = std::copy_n(positions, count, out_);
      return;
    }
    const int64_t length = shape_[last];
    for (int64_t i = 0; i < count; ++i, out_ += last + 1) {
      if (positions[i] >= row_end_) {
        int64_t row = positions[i] / length;
        row_end_ = (row + 1) * length;
        for (int d = last - 1; d > 0; row /= shape_[d--]) row_[d] = row % shape_[d];
        row_[0] = row;
      }
      out_[0] = row_[0];
      for (int d = 1; d < last; ++d) out_[d] = row_[d];
      out_[last] = positions[i] - (row_end_ - length);
    }
  }

 private:
  const Shape& shape_;
  int64_t* out_;
  std::array<int64_t, Shape::kMaxRank> row_{};
  int64_t row_end_ = 0;
};

}  // namespace

bool has_selection(Device device) { return device.is_cpu(); }

void run_take(const TakeProblem& problem) {
  const auto [dtype, outer, length, inner, input] = problem.lanes;
  const int64_t count = problem.count;
  const int64_t each = problem.per_element ? 1 : 0;
  PickProblem picks{dtype, {}, {{length, inner}}};
  picks.append({outer, length * inner, count * inner, {each * count * inner}});
  picks.append({count, 0, inner, {problem.per_element ? inner : 1}});
  picks.append({inner, 1, 1, {each}});
  run_gather(picks, input, {problem.indices}, 0, problem.result);
}

void run_search(const SearchProblem& problem) {
  if (problem.lanes.dtype == DType::Int64) return search_as<int64_t>(problem);
  if (problem.lanes.dtype == DType::Float32) return search_as<float>(problem);
  search_as<double>(problem);
}

/// Fisher and Yates's shuffle, inside out.
void run_shuffle(uint64_t key, uint64_t first, int64_t count, int64_t* order) {
  for (int64_t i = 0; i < count; ++i) {
    const unsigned __int128 bits = ir::math::random_bits(key, first + i);
    order[i] = i;
    std::swap(order[i], order[static_cast<int64_t>((bits * static_cast<uint64_t>(i + 1)) >> 64)]);
    if (i % (32 * kGrain) == (32 * kGrain) - 1) poll_interrupt();
  }
}

IndexRange find_range(const int64_t* indices, int64_t count) {
  IndexRange range{indices[0], indices[0]};
  std::mutex mutex;
  const auto least = cpu::loop_table().combine(ir::Combine::Minimum, DType::Int64).fold;
  const auto greatest = cpu::loop_table().combine(ir::Combine::Maximum, DType::Int64).fold;
  parallel_for(count, 2 * kGrain, [&](int64_t begin, int64_t end) {
    IndexRange own{};
    least(&own.min, indices + begin, 1, static_cast<int>(end - begin));
    greatest(&own.max, indices + begin, 1, static_cast<int>(end - begin));
    const std::scoped_lock lock(mutex);
    range = {std::min(range.min, own.min), std::max(range.max, own.max)};
  });
  return range;
}

TrueElements::TrueElements(const void* mask, Shape shape)
    : shape_(std::move(shape)), starts_(ceil_div(shape_.numel(), kGrain) + 1) {
  const auto* bytes = static_cast<const uint8_t*>(mask);
  parallel_for(std::ssize(starts_) - 1, 8, [&](int64_t begin, int64_t end) {
    for (int64_t chunk = begin; chunk < end; ++chunk) {
      const int64_t last = std::min((chunk + 1) * kGrain, shape_.numel());
      uint16_t found = 0;
      for (int64_t i = chunk * kGrain; i < last; ++i) found += bytes[i] != 0 ? 1 : 0;
      starts_[chunk + 1] = found;
    }
  });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
}

void TrueElements::list(const void* mask, int64_t* coordinates) const {
  const auto* bytes = static_cast<const uint8_t*>(mask);
  parallel_for(shape_.numel(), kGrain, [&](int64_t begin, int64_t end) {
    const int64_t chunk = begin / kGrain;
    CoordinateWriter writer(shape_, coordinates + (starts_[chunk] * shape_.rank()));
    // Another thread may have written to the mask, so the first pass's count is the bound.
    int64_t left = starts_[chunk + 1] - starts_[chunk];
    std::array<int64_t, 512> positions;
    for (int64_t start = begin; start < end && left > 0; start += std::ssize(positions)) {
      int64_t found = 0;
      const int64_t last = std::min(start + std::ssize(positions), end);
      for (int64_t i = start; i < last; ++i) {
        positions[found] = i;
        found += bytes[i] != 0 ? 1 : 0;
      }
      writer.write(positions.data(), std::min(found, left));
      left -= std::min(found, left);
    }
    std::fill_n(coordinates + ((starts_[chunk + 1] - left) * shape_.rank()), left * shape_.rank(),
                0);
  });
}

}  // namespace surefoot
