#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "surefoot/backend/cpu/tuned/blocking.h"
#include "surefoot/backend/problems.h"

/// Which positions of a convolution's source each position of its target reads, and through which
/// taps. Padding is never read. The input gradient is the same with the two sides exchanged.
namespace surefoot::cpu {

/// One side of one group.
struct Side {
  Side(const ConvolutionProblem& p, bool output)
      : channels((output ? p.out_channels : p.in_channels) / p.groups) {
    for (const WindowAxis& w : p.window) plane *= output ? w.output : w.input;
    image = p.groups * channels * plane;
  }

  /// A panel of channels in a band.
  template <class T>
  Sheet<T> sheet(T* data, int64_t group, Range lanes, Range images, Range positions) const {
    return {data + (images.first * image) + (((group * channels) + lanes.first) * plane) +
                positions.first,
            lanes.count,
            plane,
            positions.count,
            images.count,
            image};
  }

  /// The same for images whose channels are last.
  Sheet<const float> sheet_across(const float* data, int64_t group, Range lanes, Range images,
                                  Range positions) const {
    const int64_t all = image / plane;
    return {.data = data + (images.first * image) + (positions.first * all) + (group * channels) +
                    lanes.first,
            .lanes = lanes.count,
            .lane_pitch = 1,
            .length = positions.count,
            .runs = images.count,
            .run_pitch = image,
            .step = all};
  }

  int64_t channels;
  int64_t plane = 1;
  int64_t image;
};

/// Consecutive positions in each of some images. They are staged one image after another.
struct Band {
  Range images;
  Range slabs;  ///< indices along the outermost dimension that is not trivial
  Range target;
  Range source;  ///< all that `target` reads
};

/// The target positions of a band that read through the same taps.
struct Cohort {
  Range rows;   ///< in `Routes::sources` and `Routes::targets`
  Range links;  ///< in `Routes::links`
  int64_t run;  ///< how many neighbours, in both the source and the kernel, each link stands for
};

/// Offsets in staged bands and kernels.
struct Routes {
  std::vector<Cohort> cohorts;
  Block sources;
  Block targets;
  std::vector<Link> links;  ///< from a row's source, and from the first tap
};

class Bands {
 public:
  /// A band has about `rows` target positions, or as few as it can.
  Bands(const ConvolutionProblem& problem, int64_t rows);

  /// An upper bound on the source positions, and on the target positions, of a band of one slab.
  static double least_size(const ConvolutionProblem& problem);

  int64_t count() const { return image_parts_ * slab_parts_; }
  Band operator[](int64_t index) const;

  /// Source positions are `source_pitch` apart, target positions `target_pitch` and taps
  /// `tap_pitch`. With `merges`, a link stands for all the neighbouring taps of a row.
  Routes routes(const Band& band, int64_t source_pitch, int64_t target_pitch, int64_t tap_pitch,
                bool merges) const;
  /// Writes the source and target of each use of `tap`, and returns how many there are.
  int64_t uses_of(int64_t tap, const Band& band, int64_t source_pitch, int64_t target_pitch,
                  Link* uses) const;

 private:
  /// The taps of one target index that find the source, and where the first does.
  struct Reach {
    Range taps;
    int64_t source;
  };
  struct Dimension {
    Dimension(const WindowAxis& window, bool backward);
    Reach reach(int64_t target) const;

    WindowAxis window;
    bool backward;
    int64_t sources;
    int64_t targets;
    int64_t tap_step = 1;
    int64_t source_step;
  };

  Range targets_along(int d, const Band& band) const {
    return d == outer_ ? band.slabs : Range{0, dimensions_[d].targets};
  }

  std::array<Dimension, 3> dimensions_;
  int outer_;
  std::array<int64_t, 3> source_strides_;
  std::array<int64_t, 3> target_strides_;
  int64_t batch_;
  int64_t image_parts_;
  int64_t slab_parts_;
};

}  // namespace surefoot::cpu
