#include <algorithm>

#include "surefoot/backend/picking.h"
#include "surefoot/core/checked.h"
#include "surefoot/core/thread_pool.h"

namespace surefoot {
namespace {

constexpr int64_t kPoints = 256;
constexpr int kTogether = 8;

/// Blends `count` points of `kChannels` channels, which share each place and weight that is read.
template <int kChannels>
void blend(const BlendProblem problem, int64_t count, const float* table, const int64_t* places,
           const float* weights, float* sums) {
  for (int64_t point = 0; point < count; ++point) {
    std::array<float, kChannels> totals{};
    for (int64_t at = point; at < problem.taps * problem.points; at += problem.points) {
      const bool inside = places[at] >= 0 && places[at] < problem.size;
      static constexpr float kOutside = 0;
      const float* values = inside ? table + (places[at] * problem.table_strides[2]) : &kOutside;
      const int64_t stride = inside ? problem.table_strides[1] : 0;
#pragma GCC unroll 8
      for (int c = 0; c < kChannels; ++c) totals[c] += weights[at] * values[c * stride];
    }
#pragma GCC unroll 8
    for (int c = 0; c < kChannels; ++c) sums[(c * problem.points) + point] = totals[c];
  }
}

}  // namespace

void run_blend(const BlendProblem& problem, const float* table, const int64_t* places,
               const float* weights, float* sums) {
  const int64_t pieces = ceil_div(problem.points, kPoints);
  const int64_t work = std::min(problem.points, kPoints) * problem.channels * problem.taps;
  parallel_for(problem.batch * pieces, (1 << 15) / work, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t n = task / pieces;
      const int64_t first = task % pieces * kPoints;
      const int64_t taps = (n * problem.taps * problem.points) + first;
      for (int64_t c = 0; c < problem.channels;) {
        const int64_t left = problem.channels - c;
        const int64_t step = left >= kTogether ? kTogether : (left >= 3 ? 3 : 1);
        const auto run = step == kTogether ? blend<kTogether> : (step == 3 ? blend<3> : blend<1>);
        run(problem, std::min(kPoints, problem.points - first),
            table + (n * problem.table_strides[0]) + (c * problem.table_strides[1]), places + taps,
            weights + taps, sums + (((n * problem.channels) + c) * problem.points) + first);
        c += step;
      }
    }
  });
}

void run_blend_table_gradient(const BlendProblem& problem, const float* grad, const int64_t* places,
                              const float* weights, float* table) {
  const int64_t count = problem.taps * problem.points;
  const int64_t planes = problem.batch * problem.channels;
  parallel_for(planes, (1 << 15) / (count + problem.size), [=](int64_t begin, int64_t end) {
    std::fill(table + (begin * problem.size), table + (end * problem.size), 0.0F);
    for (int64_t plane = begin; plane < end; ++plane) {
      float* own = table + (plane * problem.size);
      const float* terms = grad + (plane * problem.points);
      int64_t at = plane / problem.channels * count;
      for (int64_t tap = 0; tap < problem.taps; ++tap) {
        for (int64_t point = 0; point < problem.points; ++point, ++at) {
          if (places[at] >= 0 && places[at] < problem.size)
            own[places[at]] += terms[point] * weights[at];
        }
      }
    }
  });
}

void run_blend_weight_gradient(const BlendProblem& problem, const float* grad,
                               const int64_t* places, const float* table, float* weights) {
  const int64_t count = problem.taps * problem.points;
  parallel_for(problem.batch * count, (1 << 15) / problem.channels, [=](int64_t at, int64_t end) {
    while (at < end) {
      const int64_t n = at / count;
      const int64_t point = at % problem.points;
      const int64_t length = std::min({end - at, problem.points - point, kPoints});
      std::fill_n(weights + at, length, 0.0F);
      for (int64_t c = 0; c < problem.channels; ++c) {
        const float* own = table + (n * problem.table_strides[0]) + (c * problem.table_strides[1]);
        const float* terms = grad + (((n * problem.channels) + c) * problem.points) + point;
        for (int64_t i = 0; i < length; ++i) {
          const int64_t place = places[at + i];
          const bool inside = place >= 0 && place < problem.size;
          weights[at + i] += terms[i] * (inside ? own[place * problem.table_strides[2]] : 0);
        }
      }
      at += length;
    }
  });
}

}  // namespace surefoot
