#include "surefoot/backend/cpu/isa/normalization.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "surefoot/core/allocator.h"
#include "surefoot/core/checked.h"
#include "surefoot/core/thread_pool.h"

namespace surefoot {
namespace cpu {
namespace {

constexpr int64_t kTileFloats = 1 << 14;

const NormKernels& kernels() { return SUREFOOT_FOR_ACTIVE_ISA(norm_kernels)(); }

/// Cuts each channel into pieces, and takes neighbouring channels together.
class Tiles {
 public:
  explicit Tiles(const Channels& sizes)
      : sizes_(sizes),
        by_runs_(sizes.inner >= (sizes.outer < 8 ? 16 : 48)),
        run_(ceil_div(sizes.inner, ceil_div(sizes.inner, kTileFloats))),
        runs_(sizes.inner / run_) {
    // A row of a tile is long enough for the prefetcher, and longer if there are few rows.
    const int64_t columns =
        by_runs_ ? std::max<int64_t>(1024, kTileFloats / sizes.outer) : ChannelTile::kMostColumns;
    channels_ = std::clamp<int64_t>(columns / sizes.inner, 1, sizes.channels);
    if (by_runs_) channels_ = std::min(channels_, ChannelTile::kMostChannels);
    rows_ = std::clamp<int64_t>(kTileFloats / (channels_ * run_), 1,
                                std::min<int64_t>(sizes.outer, 128));
  }

  int64_t pieces() const { return ceil_div(sizes_.outer, rows_) * runs_; }
  /// How many elements of a channel are in a piece.
  int64_t size_of(int64_t piece) const { return rows_of(piece) * run_of(piece); }

  /// Calls `visit(tile, piece, channel, offset)` with the tile's first channel and element.
  void for_each(const float* input, const float* grad,
                FunctionRef<void(const ChannelTile&, int64_t, int64_t, int64_t)> visit) const {
    const int64_t groups = ceil_div(sizes_.channels, channels_);
    const int64_t pitch = sizes_.channels * sizes_.inner;
    const auto run = [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t piece = task / groups;
        const int64_t channel = task % groups * channels_;
        const int64_t offset =
            (piece / runs_ * rows_ * pitch) + (channel * sizes_.inner) + (piece % runs_ * run_);
        visit({by_runs_, rows_of(piece), pitch, std::min(channels_, sizes_.channels - channel),
               run_of(piece), input + offset, grad != nullptr ? grad + offset : nullptr},
              piece, channel, offset);
      }
    };
    parallel_for(pieces() * groups, 2 * kTileFloats / (rows_ * channels_ * run_), run);
  }

 private:
  int64_t rows_of(int64_t piece) const {
    return std::min(rows_, sizes_.outer - (piece / runs_ * rows_));
  }
  /// The last takes what is left over, so that none is short.
  int64_t run_of(int64_t piece) const {
    return piece % runs_ == runs_ - 1 ? sizes_.inner - ((runs_ - 1) * run_) : run_;
  }

  Channels sizes_;
  bool by_runs_;
  int64_t run_;
  int64_t runs_;
  int64_t channels_;
  int64_t rows_;
};

/// Two numbers for each piece of each channel.
class Partials {
 public:
  static constexpr int64_t kGroup = 64;
  using Sums = std::array<double, kGroup>;

  Partials(int64_t pieces, int64_t channels)
      : pieces_(pieces),
        channels_(channels),
        memory_(host_allocator().allocate(2 * pieces * channels * int64_t{sizeof(float)})) {}

  float* first(int64_t piece, int64_t channel) const {
    return memory_.data<float>() + (2 * piece * channels_) + channel;
  }
  float* second(int64_t piece, int64_t channel) const { return first(piece, channel) + channels_; }

  /// Calls `join(channel, count)` for groups of channels.
  void for_groups(FunctionRef<void(int64_t, int64_t)> join) const {
    parallel_for(channels_, ceil_div(2 * kTileFloats, pieces_ * kGroup) * kGroup,
                 [&](int64_t begin, int64_t end) {
                   for (; begin < end; begin += kGroup) join(begin, std::min(kGroup, end - begin));
                 });
  }

 private:
  int64_t pieces_;
  int64_t channels_;
  Block memory_;
};

/// Leaves the means and the sums of squared deviations. The second pass finds the tile in the
/// cache, and also corrects the first one's rounding.
void tile_moments(const ChannelTile& tile, float* means, float* squares) {
  const auto count = static_cast<float>(tile.rows * tile.run);
  std::array<float, ChannelTile::kMostColumns> errors;
  kernels().sums(tile, nullptr, means, nullptr);
  for (int64_t c = 0; c < tile.channels; ++c) means[c] /= count;
  kernels().sums(tile, means, errors.data(), squares);
  for (int64_t c = 0; c < tile.channels; ++c) {
    const float error = std::isfinite(squares[c]) ? errors[c] / count : 0;
    means[c] += error;
    squares[c] = std::max(squares[c] - (error * error * count), 0.0F);
  }
}

/// Rows in a task. A backward pass keeps two rows of partial sums for each.
int64_t rows_per_task(int64_t length, int64_t least) {
  return std::max(2 * kTileFloats / length, least);
}
constexpr int64_t kLeastBackwardRows = 16;

}  // namespace
}  // namespace cpu

bool has_norm_kernels(Device device, DType dtype) {
  return device.is_cpu() && dtype == DType::Float32;
}

void run_moments(const MomentsProblem& p) {
  const cpu::Tiles tiles(p.sizes);
  const int64_t pieces = tiles.pieces();
  const cpu::Partials partials(pieces, p.sizes.channels);
  tiles.for_each(
      p.input, nullptr, [&](const cpu::ChannelTile& tile, int64_t piece, int64_t channel, int64_t) {
        cpu::tile_moments(tile, partials.first(piece, channel), partials.second(piece, channel));
      });
  const auto total = static_cast<double>(p.sizes.outer * p.sizes.inner);
  partials.for_groups([&](int64_t channel, int64_t count) {
    cpu::Partials::Sums mean{};
    cpu::Partials::Sums squares{};
    for (int64_t piece = 0; piece < pieces; ++piece) {
      const auto size = static_cast<double>(tiles.size_of(piece));
      for (int64_t c = 0; c < count; ++c) mean[c] += size * partials.first(piece, channel)[c];
    }
    for (int64_t c = 0; c < count; ++c) mean[c] /= total;
    for (int64_t piece = 0; piece < pieces; ++piece) {
      const auto size = static_cast<double>(tiles.size_of(piece));
      for (int64_t c = 0; c < count; ++c) {
        const double gap = partials.first(piece, channel)[c] - mean[c];
        squares[c] += partials.second(piece, channel)[c] + (size * gap * gap);
      }
    }
    for (int64_t c = 0; c < count; ++c) {
      p.mean[channel + c] = static_cast<float>(mean[c]);
      p.variance[channel + c] = static_cast<float>(squares[c] / total);
    }
  });
}

void run_channel_sums(const ChannelOperands& p, float* total, float* projection) {
  const cpu::Tiles tiles(p.sizes);
  const int64_t pieces = tiles.pieces();
  const cpu::Partials partials(pieces, p.sizes.channels);
  tiles.for_each(p.input, p.grad,
                 [&](const cpu::ChannelTile& tile, int64_t piece, int64_t channel, int64_t) {
                   cpu::kernels().sums(tile, p.mean + channel, partials.first(piece, channel),
                                       partials.second(piece, channel));
                 });
  partials.for_groups([&](int64_t channel, int64_t count) {
    cpu::Partials::Sums first{};
    cpu::Partials::Sums second{};
    for (int64_t piece = 0; piece < pieces; ++piece) {
      for (int64_t c = 0; c < count; ++c) {
        first[c] += partials.first(piece, channel)[c];
        second[c] += partials.second(piece, channel)[c];
      }
    }
    for (int64_t c = 0; c < count; ++c) {
      total[channel + c] = static_cast<float>(first[c]);
      projection[channel + c] = static_cast<float>(second[c]);
    }
  });
}

void run_channel_map(const ChannelOperands& p, const ChannelFactors& factors, float* output) {
  cpu::Tiles(p.sizes).for_each(
      p.input, p.grad, [&](const cpu::ChannelTile& tile, int64_t, int64_t channel, int64_t offset) {
        cpu::kernels().map(tile, p.mean + channel,
                           {p.grad != nullptr ? factors.gain + channel : nullptr,
                            factors.slope + channel, factors.shift + channel},
                           output + offset);
      });
}

void run_row_norm(const RowNormProblem& p, float* output) {
  parallel_for(p.rows, cpu::rows_per_task(p.length, 1),
               [&](int64_t begin, int64_t end) { cpu::kernels().rows(p, begin, end, output); });
}

int64_t row_norm_parts(int64_t rows, int64_t length) {
  return ceil_div(rows, cpu::rows_per_task(length, cpu::kLeastBackwardRows));
}

void run_row_norm_backward(const RowNormProblem& p, const RowNormGradients& gradients) {
  const int64_t rows =
      cpu::rows_per_task(p.length, gradients.parts != nullptr ? cpu::kLeastBackwardRows : 1);
  parallel_for(p.rows, rows, [&](int64_t begin, int64_t end) {
    RowNormGradients own = gradients;
    if (own.parts != nullptr) own.parts += begin / rows * 2 * p.length;
    cpu::kernels().rows_backward(p, begin, end, own);
  });
}

}  // namespace surefoot
