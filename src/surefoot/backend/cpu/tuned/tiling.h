#pragma once

#include <array>
#include <cstdint>

#include "surefoot/backend/cpu/isa/transforms.h"
#include "surefoot/backend/cpu/tuned/blocking.h"
#include "surefoot/backend/cpu/tuned/extras.h"

/// How Winograd's algorithm cuts images into tiles, and moves those to and from its transforms.
namespace surefoot::cpu {

using Pair = std::array<int64_t, 2>;  ///< height and width

/// For each place, the factor that `Transforms::spread_input` leaves out.
std::array<float, 36> place_scales(int points);

/// A rectangle of tiles in each of some images, few enough to be staged in the first-level cache.
struct Patch {
  Range images;
  std::array<Range, 2> tiles;

  int64_t count() const { return images.count * tiles[0].count * tiles[1].count; }
};

/// Numbers the patches of a batch of outputs, and the tiles patch by patch.
class Tiling {
 public:
  Tiling(int64_t batch, Pair output, int64_t side);

  int64_t side() const { return side_; }
  int64_t patches() const { return ceil_div(batch_, images_) * parts_[0] * parts_[1]; }
  int64_t tiles() const { return batch_ * tiles_[0] * tiles_[1]; }
  Patch patch(int64_t index) const;
  Range tiles_of(Range patches) const;
  /// Into how many ranges of patches to cut the batch for about `count` tiles in each.
  int64_t slices(int64_t count) const { return std::min(patches(), ceil_div(tiles(), count)); }

 private:
  int64_t first_tile(int64_t index) const;

  int64_t batch_;
  int64_t side_;
  Pair tiles_;
  Pair parts_;
  int64_t images_;
};

/// Some channels of a dense batch of images.
struct Images {
  int64_t channels;
  int64_t pitch;  ///< between images
  Pair size;
  Pair padding{};    ///< before the first tile; may be negative
  int64_t step = 1;  ///< between positions; if it is more, the channels are last

  int64_t channel_pitch() const { return step > 1 ? 1 : size[0] * size[1]; }
};

/// One thread's copy of a patch, a panel of channels at a time, with zeros around the image.
class Stage {
 public:
  /// Squares of `side` start at the corner of each tile.
  Stage(const Tiling& tiling, const Images& images, int64_t side);

  /// Returns the patch's number of tiles.
  int64_t select(int64_t patch);
  void spread(Transforms::Spread transform, const float* data, int64_t panel, float* places,
              int64_t place_pitch);
  bool collect(Transforms::Collect transform, const float* places, int64_t place_pitch,
               const float* bias, float* data, int64_t panel, const Finisher& finish);

 private:
  template <class T>
  Sheet<T> sheet(T* data, int64_t panel) const;
  int64_t extent(const Patch& patch, int d) const {
    return ((patch.tiles[d].count - 1) * tiling_.side()) + side_;
  }

  const PanelKernels& kernels_ = active_panel_kernels();
  const Tiling& tiling_;
  const Images& images_;
  int64_t side_;
  Patch patch_{};
  std::array<Range, 2> inside_{};  ///< the part of the image that the patch covers
  bool padded_ = false;            ///< whether the zeros are in place
  Block memory_;
  float* lines_;
  int32_t* places_;
  int32_t* corners_;
};

}  // namespace surefoot::cpu
