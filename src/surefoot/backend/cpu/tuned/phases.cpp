#include "surefoot/backend/cpu/tuned/phases.h"

#include "surefoot/backend/cpu/tuned/blocking.h"
#include "surefoot/backend/cpu/tuned/staging.h"
#include "surefoot/backend/cpu/tuned/tuned.h"
#include "surefoot/backend/cpu/tuned/winograd.h"

/// The results of a transposed convolution that are a stride apart, a phase, use the same taps. So
/// it is a convolution without strides that has a channel for each phase of each channel. That
/// fills the lines where the channels alone would not, and may suit Winograd's algorithm.
namespace surefoot::cpu {
namespace {

/// Images are convolved a few at a time, so that their phases stay in the last-level cache.
constexpr int64_t kStagedElements = int64_t{1} << 19;
/// So few channels leave much of a line idle.
constexpr int64_t kMostNarrowChannels = 12;

ConvolutionProblem without_strides(const ConvolutionProblem& p) {
  ConvolutionProblem plain = p;
  for (WindowAxis& w : plain.window) {
    const int64_t taps = w.kernel / w.stride;
    const int64_t first = w.padding / w.stride;
    w = {w.output, ((w.padding + w.input - 1) / w.stride) - first + 1, taps, 1, taps - 1 - first};
  }
  plain.pass = ConvolutionProblem::Pass::Forward;
  plain.in_channels = p.out_channels;
  plain.out_channels = p.in_channels * volume(p.window, &WindowAxis::stride);
  return plain;
}

class Phases {
 public:
  explicit Phases(const ConvolutionProblem& p) : p_(p), plain_(without_strides(p)) {}

  void run(const Extras& extras) {
    const Block weight =
        scratch(p_.in_channels * sources() * volume(p_.window, &WindowAxis::kernel));
    const Block bias = scratch(p_.bias != nullptr ? plain_.out_channels : 0);
    sort_taps(weight.data<float>());
    for (int64_t c = 0; c < plain_.out_channels && p_.bias != nullptr; ++c)
      bias.data<float>()[c] = static_cast<const float*>(p_.bias)[c / phases_];

    const int64_t plane = phases_ * volume(plain_.window, &WindowAxis::output);
    const int64_t results = volume(p_.window, &WindowAxis::input);
    const int64_t images = even_size(p_.batch, ceil_div(kStagedElements, p_.in_channels * plane));
    const Block staged = scratch(checked_mul(images * p_.in_channels, plane));
    const Finisher finish(extras, p_.result);
    plain_.second = weight.data();
    plain_.bias = bias.data();
    plain_.result = staged.data();
    for (int64_t image = 0; image < p_.batch; image += images) {
      plain_.batch = std::min(images, p_.batch - image);
      plain_.first = static_cast<const float*>(p_.first) +
                     (image * p_.out_channels * volume(p_.window, &WindowAxis::output));
      convolution(plain_, {.channels_last = extras.channels_last});
      float* const result = static_cast<float*>(p_.result) + (image * p_.in_channels * results);
      const int64_t length = p_.window[2].input;
      const int64_t rows = results / length;
      parallel_for(plain_.batch * p_.in_channels * rows, ceil_div(1 << 14, length),
                   [&](int64_t begin, int64_t end) {
                     merge_rows(staged.data<float>(), {begin, end - begin}, result);
                     finish(result + (begin * length), 1, 0, (end - begin) * length);
                   });
      poll_interrupt();
    }
  }

 private:
  int64_t sources() const { return p_.out_channels / p_.groups; }

  /// From (group, source, channel, tap) to (group, channel, phase, source, mirrored tap of the
  /// phase).
  void sort_taps(float* sorted) const {
    const int64_t taps = volume(p_.window, &WindowAxis::kernel);
    const int64_t each = taps / phases_;
    const Block table = scratch<int64_t>(taps);
    auto* const places = table.data<int64_t>();
    for (int64_t tap = 0; tap < taps; ++tap) {
      int64_t phase = 0;
      int64_t within = 0;
      int64_t pitch = taps;
      for (const WindowAxis& w : p_.window) {
        pitch /= w.kernel;
        const int64_t at = tap / pitch % w.kernel;
        phase = (phase * w.stride) + (at % w.stride);
        within = (within * (w.kernel / w.stride)) + (at / w.stride);
      }
      places[tap] = (phase * sources() * each) + (each - 1 - within);
    }
    const int64_t channels = p_.in_channels / p_.groups;
    const int64_t size = sources() * taps;
    parallel_for(p_.in_channels, ceil_div(1 << 14, size), [&](int64_t begin, int64_t end) {
      for (int64_t c = begin; c < end; ++c) {
        const float* from = static_cast<const float*>(p_.second) +
                            (c / channels * channels * size) + (c % channels * taps);
        for (int64_t source = 0; source < size / taps; ++source, from += channels * taps) {
          float* const to = sorted + (c * size) + (source * each);
          for (int64_t tap = 0; tap < taps; ++tap) to[places[tap]] = from[tap];
        }
      }
    });
  }

  /// Fills rows of the result, which are counted through its images and channels.
  void merge_rows(const float* staged, Range rows, float* result) const {
    const auto& [depth, height, width] = p_.window;
    const int64_t plane = volume(plain_.window, &WindowAxis::output);
    const int64_t shift = width.padding % width.stride;
    for (int64_t row = rows.first; row < rows.end(); ++row) {
      const int64_t y = (row % height.input) + (height.padding % height.stride);
      const int64_t z = (row / height.input % depth.input) + (depth.padding % depth.stride);
      const int64_t channel = row / height.input / depth.input;
      const int64_t phase =
          ((z % depth.stride * height.stride) + (y % height.stride)) * width.stride;
      const float* from = staged + (((channel * phases_) + phase) * plane) +
                          (((z / depth.stride * plain_.window[1].output) + (y / height.stride)) *
                           plain_.window[2].output);
      float* const to = result + (row * width.input);
      const auto source_of = [&](int64_t x) {
        return from + ((x + shift) % width.stride * plane) + ((x + shift) / width.stride);
      };
      if (width.stride == 2) {
        merge_two(source_of(0), source_of(1), width.input, to);
        continue;
      }
      for (int64_t x = 0; x < std::min(width.stride, width.input); ++x) {
        const float* source = source_of(x);
        for (int64_t at = x; at < width.input; at += width.stride) to[at] = *source++;
      }
    }
  }

  static void merge_two(const float* __restrict even, const float* __restrict odd, int64_t count,
                        float* __restrict to) {
    for (int64_t i = 0; i < count / 2; ++i) {
      to[2 * i] = even[i];
      to[(2 * i) + 1] = odd[i];
    }
    if (count % 2 != 0) to[count - 1] = even[count / 2];
  }

  const ConvolutionProblem& p_;
  ConvolutionProblem plain_;
  int64_t phases_ = volume(p_.window, &WindowAxis::stride);
};

}  // namespace

bool suits_phases(const ConvolutionProblem& p) {
  // With phases of unequal length, taps of zero would have to be added, and would spread a NaN.
  const auto divides = [](const WindowAxis& w) {
    return w.kernel % w.stride == 0 && (w.dilation == 1 || w.kernel == 1) && w.padding >= 0 &&
           w.padding < w.kernel && w.input >= 2 * w.kernel - 1;
  };
  if (p.pass != ConvolutionProblem::Pass::InputGradient || p.dtype != DType::Float32 ||
      !std::ranges::all_of(p.window, divides) || volume(p.window, &WindowAxis::stride) == 1) {
    return false;
  }
  // The weight is sorted at each call, and the result is written twice.
  const int64_t channels = p.in_channels / p.groups;
  const int64_t positions = p.batch * volume(p.window, &WindowAxis::output);
  return p.out_channels >= 8 * p.groups && positions >= std::max<int64_t>(256, 16 * channels) &&
         (channels <= kMostNarrowChannels || suits_winograd(without_strides(p)));
}

void convolve_by_phases(const ConvolutionProblem& problem, const Extras& extras) {
  Phases(problem).run(extras);
}

}  // namespace surefoot::cpu
