#include <algorithm>
#include <array>
#include <cmath>

#include "surefoot/backend/cpu/isa/pooling.h"
#include "surefoot/backend/cpu/tuned/staging.h"
#include "surefoot/backend/cpu/tuned/tuned.h"
#include "surefoot/backend/windows.h"
#include "surefoot/core/allocator.h"
#include "surefoot/core/thread_pool.h"

namespace surefoot {
namespace cpu {
namespace {

/// Taps per plane in a band: few enough that the interleaved input stays in the cache.
constexpr int64_t kBandTaps = 4096;
/// Beyond this many inputs per plane, a band is read where it lies.
constexpr int64_t kMostSpan = int64_t{1} << 18;

template <class T>
T* advanced(T* pointer, int64_t count) {
  return pointer == nullptr ? nullptr : pointer + count;
}

/// Gives each lane a plane of its own, which suits any window.
class MaxPool {
 public:
  explicit MaxPool(const MaximaProblem& problem) : problem_(problem), p_(problem.pool) {
    const MaxPoolProblem& p = p_;
    for (const WindowAxis& w : p.window) taps_ *= std::min(w.kernel, w.input);
    // A band takes whole rows before it takes several, so its outputs are consecutive.
    int64_t room = kBandTaps / taps_;
    for (int d = 2; d >= 0; --d) {
      const WindowAxis& w = p.window[d];
      input_stride_[d] = input_plane_;
      output_stride_[d] = output_plane_;
      input_plane_ *= w.input;
      output_plane_ *= w.output;
      extent_[d] = std::clamp<int64_t>(room, 1, w.output);
      room /= w.output;
      bands_ *= ceil_div(w.output, extent_[d]);
    }
  }

  void run() const {
    const int64_t outputs = extent_[0] * extent_[1] * extent_[2];
    // Small planes are taken many at a time, to share a band's set-up.
    const int64_t groups = std::max<int64_t>(kBandTaps / taps_ / outputs, 1);
    const int64_t planes = taps_ > kMostSpan ? 1 : groups * PoolingBand::kPlanes;
    parallel_for(ceil_div(p_.planes, planes) * bands_, 1, [&](int64_t task, int64_t) {
      const int64_t plane = task / bands_ * planes;
      pool(plane, std::min(planes, p_.planes - plane), task % bands_);
    });
  }

 private:
  void pool(int64_t plane, int64_t planes, int64_t index) const {
    PoolingBand band{};
    band.planes = planes;
    band.input = static_cast<const float*>(p_.input) + (plane * input_plane_);
    band.input_plane = input_plane_;
    band.output_plane = output_plane_;
    band.span = 1;
    const Block tables =
        host_allocator().allocate((extent_[0] + extent_[1] + extent_[2]) * int64_t{sizeof(Taps)});
    Taps* taps = tables.data<Taps>();
    int64_t output = plane * output_plane_;
    for (int d = 2; d >= 0; --d) {
      const WindowAxis& w = p_.window[d];
      const int64_t bands = ceil_div(w.output, extent_[d]);
      const int64_t begin = index % bands * extent_[d];
      index /= bands;
      output += begin * output_stride_[d];
      band.taps[d] = taps;
      band.size[d] = std::min(extent_[d], w.output - begin);
      band.step[d] = std::min(w.dilation, w.input) * input_stride_[d];
      int64_t lowest = INT64_MAX;
      int64_t highest = 0;
      for (int64_t o = begin; o < begin + band.size[d]; ++o, ++taps) {
        const int64_t start =
            problem_.adaptive ? o * w.input / w.output : (o * w.stride) - w.padding;
        const int64_t kernel =
            problem_.adaptive ? ceil_div((o + 1) * w.input, w.output) - start : w.kernel;
        const auto [first, count] = Inside(start, w.dilation, kernel, w.input);
        invariant(count > 0, "every pooling window holds an element");
        *taps = {(start + (first * w.dilation)) * input_stride_[d], count};
        lowest = std::min(lowest, taps->first);
        highest = std::max(highest, taps->first + ((count - 1) * band.step[d]));
      }
      band.first += lowest;
      band.span += highest - lowest;
    }
    band.values = static_cast<float*>(p_.values) + output;
    band.indices = advanced(p_.indices, output);
    band.narrow_indices = advanced(problem_.narrow_indices, output);

    const int64_t outputs = band.size[0] * band.size[1] * band.size[2];
    const bool side_by_side =
        input_plane_ <= INT32_MAX && band.span <= kMostSpan && band.span <= 8 * outputs * taps_;
    const int64_t floats = side_by_side ? PoolingBand::kPlanes * (band.span + (2 * outputs)) : 0;
    const Block scratch = host_allocator().allocate(floats * int64_t{sizeof(float)});
    band.scratch = scratch.data<float>();
    SUREFOOT_FOR_ACTIVE_ISA(max_pool_band)(band);
  }

  const MaximaProblem& problem_;
  const MaxPoolProblem& p_;
  int64_t taps_ = 1;
  int64_t input_plane_ = 1;
  int64_t output_plane_ = 1;
  int64_t bands_ = 1;
  std::array<int64_t, 3> input_stride_{};
  std::array<int64_t, 3> output_stride_{};
  std::array<int64_t, 3> extent_{};  ///< of a band, in outputs
};

/// The common windows need no transposition, if their rows fill a vector.
bool suits_rows(const MaximaProblem& problem) {
  const auto& [d, h, w] = problem.pool.window;
  return !problem.adaptive && d.input == 1 && d.output == 1 && h.dilation == 1 && w.dilation == 1 &&
         w.stride <= 2 && w.kernel >= 2 && std::max({h.kernel, h.stride, w.kernel}) <= 32 &&
         std::max(h.input, w.input) <= 1 << 14 &&
         w.output >= SUREFOOT_FOR_ACTIVE_ISA(pooling_lanes)();
}

void pool_rows(const MaximaProblem& problem) {
  constexpr int64_t kTaskTaps = 1 << 16;
  const MaxPoolProblem& p = problem.pool;
  const WindowAxis& h = p.window[1];
  const WindowAxis& w = p.window[2];
  const int64_t row_taps = std::max(h.kernel, h.stride) * w.kernel * w.output;
  const int64_t rows = std::clamp<int64_t>(kTaskTaps / row_taps, 1, h.output);
  const int64_t bands = ceil_div(h.output, rows);
  const bool overhangs = w.padding > 0 || span(w) > w.input;
  const int64_t pitch = overhangs ? std::max(span(w), w.padding + w.input) : w.input;
  const int64_t staged = overhangs ? std::min(((rows - 1) * h.stride) + h.kernel, h.input) : 0;
  parallel_for(p.planes * bands, kTaskTaps / (rows * row_taps), [&](int64_t begin, int64_t end) {
    const Block scratch = host_allocator().allocate(staged * pitch * int64_t{sizeof(float)});
    for (int64_t y = 0; y < staged; ++y) {
      float* const row = scratch.data<float>() + (y * pitch);
      std::fill(row, row + w.padding, -INFINITY);
      std::fill(row + w.padding + w.input, row + pitch, -INFINITY);
    }
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first = task % bands * rows;
      const int64_t last = std::min(first + rows, h.output);
      const int64_t lowest = std::max<int64_t>((first * h.stride) - h.padding, 0);
      const int64_t count =
          std::min(((last - 1) * h.stride) - h.padding + h.kernel, h.input) - lowest;
      const float* const input =
          static_cast<const float*>(p.input) + (((task / bands * h.input) + lowest) * w.input);
      for (int64_t y = 0; overhangs && y < count; ++y)
        std::copy_n(input + (y * w.input), w.input,
                    scratch.data<float>() + (y * pitch) + w.padding);
      const int64_t output = ((task / bands * h.output) + first) * w.output;
      const PoolingRows band{h,
                             w,
                             first,
                             last,
                             overhangs ? scratch.data<float>() : input,
                             lowest,
                             pitch,
                             static_cast<float*>(p.values) + output,
                             advanced(p.indices, output),
                             advanced(problem.narrow_indices, output)};
      SUREFOOT_FOR_ACTIVE_ISA(max_pool_rows)(band);
    }
  });
}

}  // namespace

void max_pool(const MaxPoolProblem& problem) { run_maxima({problem}); }

}  // namespace cpu

void run_maxima(const MaximaProblem& problem) {
  invariant(problem.pool.dtype == DType::Float32, "max_pool is given float32");
  if (cpu::suits_rows(problem)) return cpu::pool_rows(problem);
  cpu::MaxPool(problem).run();
}

}  // namespace surefoot
