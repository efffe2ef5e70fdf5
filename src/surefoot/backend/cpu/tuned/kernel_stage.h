#pragma once

#include <array>
#include <cstdint>

#include "surefoot/backend/cpu/isa/transforms.h"
#include "surefoot/backend/cpu/tuned/blocking.h"

namespace surefoot::cpu {

/// Moves the square kernels of a weight to and from Winograd's transforms, which are (place,
/// channel, lane): some channels of the source against one panel of the target.
class KernelStage {
 public:
  /// If `mirrored`, the weight is that of the convolution whose input gradient this one is.
  KernelStage(int64_t sources, int64_t targets, int64_t side, bool mirrored)
      : sources_(sources), targets_(targets), side_(side), mirrored_(mirrored) {
    for (int64_t i = 0; i < kStep; ++i) {
      corners_[i] = static_cast<int32_t>(i * taps_ * width_);
      for (int64_t t = 0; t < taps_ && mirrored; ++t) {
        mirror_[(i * taps_) + t] = corners_[i] + static_cast<int32_t>((taps_ - 1 - t) * width_);
      }
    }
  }

  /// The floats that `lines` needs.
  int64_t room() const { return kStep * taps_ * width_; }

  template <class T>
  Sheet<T> sheet(T* weight, int64_t panel, Range channels) const {
    const int64_t first = panel * width_;
    const int64_t lanes = std::min(width_, targets_ - first);
    const int64_t pitch = (mirrored_ ? targets_ : sources_) * taps_;
    if (!mirrored_) {
      return {weight + (first * pitch) + (channels.first * taps_), lanes, pitch,
              channels.count * taps_};
    }
    T* const start = weight + (channels.first * pitch) + (first * taps_);
    return {start, lanes, taps_, taps_, channels.count, pitch, mirror_.data()};
  }

  void spread(const Transforms& transforms, const float* weight, int64_t panel, Range channels,
              float* places, int64_t place_pitch, float* lines) const {
    for (int64_t done = 0; done < channels.count; done += kStep) {
      const int64_t count = std::min(kStep, channels.count - done);
      interleave(weight, panel, {channels.first + done, count}, lines);
      spread_lines(transforms, lines, count, places + (done * width_), place_pitch);
    }
  }

  /// Does the first half of `spread`, to `channels.count * taps` lines.
  void interleave(const float* weight, int64_t panel, Range channels, float* lines) const {
    for (int64_t done = 0; done < channels.count; done += kStep) {
      const Range some{channels.first + done, std::min(kStep, channels.count - done)};
      kernels_.interleave(sheet(weight, panel, some), lines + (done * taps_ * width_));
    }
  }
  void spread_lines(const Transforms& transforms, const float* lines, int64_t channels,
                    float* places, int64_t place_pitch) const {
    for (int64_t done = 0; done < channels; done += kStep) {
      transforms.evaluate[side_](
          {std::min(kStep, channels - done), corners_.data(), side_ * width_, place_pitch},
          lines + (done * taps_ * width_), places + (done * width_));
    }
  }

  /// Sets or adds to `weight`, and returns whether all was finite.
  bool collect(const Transforms& transforms, float* weight, int64_t panel, Range channels,
               const float* places, int64_t place_pitch, float* lines, bool accumulate) const {
    bool finite = true;
    for (int64_t done = 0; done < channels.count; done += kStep) {
      const int64_t count = std::min(kStep, channels.count - done);
      finite &= transforms.collect[side_]({count, corners_.data(), side_ * width_, place_pitch},
                                          places + (done * width_), nullptr, lines);
      kernels_.deinterleave(lines, sheet(weight, panel, {channels.first + done, count}),
                            accumulate);
    }
    return finite;
  }

 private:
  /// Kernels are transposed this many at a time, which stay in the first-level cache.
  static constexpr int64_t kStep = 16;
  static constexpr int64_t kMostTaps = 25;

  const PanelKernels& kernels_ = active_panel_kernels();
  int64_t sources_;
  int64_t targets_;
  int64_t side_;
  bool mirrored_;
  int64_t taps_ = side_ * side_;
  int64_t width_ = kernels_.width;
  std::array<int32_t, kStep> corners_;
  std::array<int32_t, kStep * kMostTaps> mirror_;
};

}  // namespace surefoot::cpu
