#include <algorithm>
#include <atomic>

#include "surefoot/backend/windows.h"
#include "surefoot/core/thread_pool.h"

namespace surefoot {
namespace {

using Move = PlacementProblem::Move;

/// The floats of a task, which stay in the cache between being cleared and being written.
constexpr int64_t kTaskFloats = 1 << 15;

template <class Index, Move How>
bool move_planes(PlacementProblem p, int64_t begin, int64_t end) {
  if (How != Move::Pick) std::fill(p.output + (begin * p.size), p.output + (end * p.size), 0.0F);
  bool valid = true;
  for (int64_t plane = begin; plane < end; ++plane) {
    const Index* const indices = static_cast<const Index*>(p.indices) + (plane * p.count);
    const float* const input = p.input + (plane * (How == Move::Pick ? p.size : p.count));
    float* const output = p.output + (plane * (How == Move::Pick ? p.count : p.size));
#pragma GCC unroll 4
    for (int64_t i = 0; i < p.count; ++i) {
      const int64_t at = indices[i];
      if (static_cast<uint64_t>(at) >= static_cast<uint64_t>(p.size)) [[unlikely]] {
        valid = false;
        if (How == Move::Pick) output[i] = 0;
      } else if (How == Move::Pick) {
        output[i] = input[at];
      } else {
        output[at] = How == Move::Add ? output[at] + input[i] : input[i];
      }
    }
  }
  return valid;
}

template <class Index>
auto mover(Move move) {
  if (move == Move::Pick) return move_planes<Index, Move::Pick>;
  return move == Move::Add ? move_planes<Index, Move::Add> : move_planes<Index, Move::Assign>;
}

}  // namespace

bool run_placement(const PlacementProblem& p) {
  const auto run = p.index_dtype == DType::Int32 ? mover<int32_t>(p.move) : mover<int64_t>(p.move);
  std::atomic<bool> valid = true;
  parallel_for(p.planes, kTaskFloats / (p.size + p.count), [&](int64_t begin, int64_t end) {
    if (!run(p, begin, end)) valid = false;
  });
  return valid;
}

}  // namespace surefoot
