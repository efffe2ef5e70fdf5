#pragma once

#include <optional>

#include "surefoot/backend/cpu/tuned/extras.h"
#include "surefoot/backend/cpu/tuned/kernel_stage.h"

namespace surefoot::cpu {

/// Gives Winograd's products their transformed kernels, a chunk of channels against one panel at a
/// time: from the weight itself, or from a packed form of it.
class KernelSupply {
 public:
  struct Sizes {
    int64_t sources;
    int64_t targets;
    int64_t side;
    int64_t points;
    int64_t chunk;  ///< channels of the source
    bool mirrored;  ///< see `KernelStage`
    /// Whether the packed form is (place, channel, lane) for each chunk, or (channel, tap, lane).
    bool transformed;
  };

  /// Kernels as (place, channel, lane).
  struct Chunk {
    const float* kernels;
    /// What the next chunk is made from. Without it, the next follows this one in memory.
    std::optional<Sheet<const float>> next;
  };

  explicit KernelSupply(const Sizes& sizes) : s_(sizes) {}

  const KernelStage& stage() const { return stage_; }
  int64_t chunks() const { return chunks_; }
  Range channels_of(int64_t chunk) const {
    return {chunk * s_.chunk, std::min(s_.chunk, s_.sources - (chunk * s_.chunk))};
  }
  /// Between places: an odd number of lines, so that they fall into different cache sets.
  int64_t pitch() const { return (channels_of(0).count | 1) * width_; }
  bool packs_transformed() const { return s_.transformed; }
  /// The floats of one group's packed form, which is by panel and then by chunk.
  int64_t packed_size() const { return count_ * chunk_size_; }

  Packing packing(int64_t groups) const;
  void pack(const float* weight, int64_t groups, float* packed, bool parallel) const;

  /// `packed` may be null. Unless it is transformed, the chunk is made in `room`, by way of
  /// `lines`.
  Chunk get(const float* weight, const float* packed, int64_t panel, int64_t chunk, float* room,
            float* lines) const;

 private:
  Sizes s_;
  KernelStage stage_{s_.sources, s_.targets, s_.side, s_.mirrored};
  const Transforms& transforms_ = SUREFOOT_FOR_ACTIVE_ISA(transforms)(static_cast<int>(s_.points));
  int64_t width_ = active_panel_kernels().width;
  int64_t chunks_ = ceil_div(s_.sources, s_.chunk);
  int64_t count_ = ceil_div(s_.targets, width_) * chunks_;
  int64_t chunk_size_ = s_.transformed ? s_.points * s_.points * pitch()
                                       : channels_of(0).count * s_.side * s_.side * width_;
};

}  // namespace surefoot::cpu
