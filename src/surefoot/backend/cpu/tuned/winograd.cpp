#include "surefoot/backend/cpu/tuned/winograd.h"

#include <atomic>

#include "surefoot/backend/cpu/tuned/kernel_supply.h"
#include "surefoot/backend/cpu/tuned/tiling.h"
#include "surefoot/core/host.h"

/// After the transforms, a convolution is a matrix product at each place: tiles by channels, times
/// channels by result channels. The weight gradient sums over the tiles instead.
namespace surefoot::cpu {
namespace {

using Pass = ConvolutionProblem::Pass;

/// Transformed kernels are made, and used, this many channels at a time.
constexpr int64_t kChunk = 64;
/// The tiles that share one transform of the kernels, or of their gradient.
constexpr int64_t kLongSlice = 128;
/// The tiles of a task whose transformed input stays in the second-level cache.
constexpr int64_t kShortSlice = 32;
/// The most transformed kernels to keep for a whole batch.
constexpr int64_t kMostSharedElements = int64_t{1} << 19;

/// One group of a problem, with the input gradient seen as a forward pass with mirrored kernels.
class Winograd {
 public:
  Winograd(const ConvolutionProblem& p, int points, const Extras& extras = {})
      : pass_(p.pass),
        finish_(extras, p.result),
        kernel_(p.window[2].kernel),
        points_(points),
        source_(images(p, p.pass == Pass::InputGradient, true)),
        target_(images(p, p.pass != Pass::InputGradient, false)),
        tiling_(p.batch, target_.size, points + 1 - kernel_) {
    if (extras.channels_last) source_.step = source_.channels * p.groups;
    packed_ = extras.weight != nullptr ? extras.packed_as(supply_.packing(p.groups)) : nullptr;
  }

  const KernelSupply& supply() const { return supply_; }
  /// Not if the kernels are transformed just once for very many tiles.
  bool repays_keeping() const { return !shares_ || tiling_.tiles() <= 4 * kLongSlice; }

  /// Rough cycles.
  double cost() const {
    const auto tiles = static_cast<double>(tiling_.tiles());
    const auto places = static_cast<double>(places_);
    const auto in = static_cast<double>(source_.channels);
    const auto out = static_cast<double>(panels(target_));
    return (places * in * out * std::max(tiles, 4.0)) +
           (8 * places * tiles * (static_cast<double>(panels(source_)) + out)) +
           (in * out * ((4 * places) + (5 * static_cast<double>(taps_))));
  }

  bool run(const ConvolutionProblem& p, int64_t group) {
    const auto of = [&](const Images& side) {
      return group * side.channels * side.channel_pitch();
    };
    const int64_t weight = group * source_.channels * target_.channels * taps_;
    const auto* first = static_cast<const float*>(p.first) + of(source_);
    const auto* second = static_cast<const float*>(p.second);
    auto* result = static_cast<float*>(p.result);
    if (pass_ == Pass::WeightGradient) {
      correlate({first, second + of(target_), nullptr, result + weight});
    } else {
      const auto* bias = static_cast<const float*>(p.bias);
      convolve(
          {first, second + weight, bias != nullptr ? bias + (group * target_.channels) : nullptr,
           result + of(target_)},
          packed_ != nullptr ? packed_ + (group * supply_.packed_size()) : nullptr);
    }
    return finite_;
  }

 private:
  /// As in `ConvolutionProblem`, for one group.
  struct Operands {
    const float* first;
    const float* second;
    const float* bias;
    float* result;
  };

  /// The transformed input of some patches: (chunk, place, panel, tile, lane).
  struct Spread {
    Block memory;
    Range tiles;
    int64_t place_pitch;
  };

  /// One thread's memory.
  struct Room {
    Block memory;
    float* tiles;    ///< one panel of the target, transformed: (place, tile, lane)
    float* kernels;  ///< one chunk, transformed: (place, channel, lane)
    float* lines;    ///< for `KernelStage`
  };

  static Images images(const ConvolutionProblem& p, bool output, bool padded) {
    const int64_t channels = output ? p.out_channels : p.in_channels;
    Images result{channels / p.groups, channels};
    for (int d = 0; d < 2; ++d) {
      const WindowAxis& w = p.window[d + 1];
      result.size[d] = output ? w.output : w.input;
      result.pitch *= result.size[d];
      if (padded) result.padding[d] = output ? w.kernel - 1 - w.padding : w.padding;
    }
    return result;
  }

  int64_t panels(const Images& side) const { return ceil_div(side.channels, width_); }
  /// An odd number of lines, so that the places fall into different cache sets.
  int64_t pitch_for(int64_t lines) const { return (lines | 1) * width_; }
  bool worth_threads() const { return cost() > 1e5; }
  float* at(const Spread& spread, int64_t channel, int64_t tile) const {
    return spread.memory.data<float>() + (channel / chunk_ * places_ * spread.place_pitch) +
           (channel % chunk_ * spread.tiles.count) + ((tile - spread.tiles.first) * width_);
  }

  Room room_for(int64_t tiles, bool kernels) const {
    const int64_t first = places_ * pitch_for(tiles);
    const int64_t second = kernels ? places_ * kernel_pitch_ : 0;
    Block memory = scratch(first + second + supply_.stage().room());
    auto* data = memory.data<float>();
    return {std::move(memory), data, data + first, data + first + second};
  }

  Spread spread_input(const float* input, Range patches, bool parallel) const {
    Spread spread{{}, tiling_.tiles_of(patches), 0};
    const int64_t count = panels(source_);
    spread.place_pitch = pitch_for(std::min(count, chunk_ / width_) * spread.tiles.count);
    spread.memory = scratch(chunks_ * places_ * spread.place_pitch);
    const int64_t total = patches.count * count;
    const int64_t least = ceil_div(kShortSlice * patches.count, spread.tiles.count);
    const int64_t grain =
        parallel ? std::max(least, ceil_div(total, 4 * int64_t{num_threads()})) : total;
    parallel_for(total, grain, [&](int64_t begin, int64_t end) {
      Stage stage(tiling_, source_, points_);
      for (int64_t i = begin, tile = 0; i < end; ++i) {
        if (i == begin || i % count == 0) {
          stage.select(patches.first + (i / count));
          tile = tiling_.tiles_of({patches.first + (i / count), 0}).first;
        }
        stage.spread(transforms_.spread_input, input, i % count,
                     at(spread, i % count * width_, tile), spread.place_pitch);
      }
    });
    return spread;
  }

  /// Sets or adds to `sums`, which is (place, tile, lane).
  void multiply(const Spread& spread, Range tiles, Range channels, const KernelSupply::Chunk& chunk,
                float* sums) const {
    PanelProduct product{.rows = tiles.count,
                         .depth = channels.count,
                         .a_pitch = spread.tiles.count * width_,
                         .c_pitch = width_};
    const float* left = at(spread, channels.first, tiles.first);
    const Lookahead next =
        chunk.next ? Lookahead(*chunk.next, places_, ceil_div(tiles.count, kernels_.tile_rows))
                   : Lookahead();
    Ahead ahead = following(chunk.kernels, 4 * kernel_pitch_, kernel_pitch_, tiles.count);
    for (int64_t place = 0; place < places_; ++place) {
      product.a = left + (place * spread.place_pitch);
      product.b = chunk.kernels + (place * kernel_pitch_);
      product.c = sums + (place * pitch_for(tiles.count));
      product.addend = channels.first > 0 ? product.c : nullptr;
      product.scale = scales_[place];
      product.ahead = chunk.next ? next.share(place) : ahead;
      ahead.address += sizeof(float) * kernel_pitch_;
      kernels_.multiply_lines(product);
    }
  }

  void convolve_panel(const Operands& operands, const Spread& spread, Range patches, int64_t panel,
                      const float* packed, const Room& room, Stage& stage) {
    const Range tiles = tiling_.tiles_of(patches);
    const int64_t pitch = pitch_for(tiles.count);
    for (int64_t chunk = 0; chunk < chunks_; ++chunk) {
      multiply(spread, tiles, supply_.channels_of(chunk),
               supply_.get(operands.second, packed, panel, chunk, room.kernels, room.lines),
               room.tiles);
    }
    for (int64_t patch = patches.first, done = 0; patch < patches.end(); ++patch) {
      const int64_t count = stage.select(patch);
      if (!stage.collect(transforms_.collect[tiling_.side()], room.tiles + (done * width_), pitch,
                         operands.bias, operands.result, panel, finish_)) {
        finite_ = false;
      }
      done += count;
    }
  }

  /// Whichever operand is small is transformed whole, and the other passes it piece by piece.
  void convolve(const Operands& operands, const float* packed) {
    const int64_t count = panels(target_);
    const int64_t threads = worth_threads() ? num_threads() : 1;
    Block shared;
    if (shares_ && packed == nullptr) {
      shared = scratch(supply_.packed_size());
      supply_.pack(operands.second, 1, shared.data<float>(), threads > 1);
      packed = shared.data<float>();
    }
    const bool transformed = packed != nullptr && supply_.packs_transformed();

    // Threads take whole slices if there are enough, and otherwise share the panels of each.
    const bool across = threads > 1 && shares_ && tiling_.patches() >= 2 * threads;
    const bool within = threads > 1 && !across;
    const int64_t most_parts = within ? ceil_div(threads, count) : 1;
    int64_t slices =
        tiling_.slices(transformed && !(shares_ && within) ? kShortSlice : most_parts * kLongSlice);
    if (across) slices = std::min(tiling_.patches(), ceil_div(slices, threads) * threads);
    run_tasks(across, slices, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last && finite_; ++i) {
        const Range slice = part_of({0, tiling_.patches()}, slices, i);
        const int64_t parts = std::min(most_parts, slice.count);
        const Spread spread = spread_input(operands.first, slice, within);
        run_tasks(within, parts * count, [&](int64_t begin, int64_t end) {
          Stage stage(tiling_, target_, tiling_.side());
          const Room room = room_for(spread.tiles.count, !transformed);
          for (int64_t task = begin; task < end; ++task) {
            convolve_panel(operands, spread, part_of(slice, parts, task / count), task % count,
                           packed, room, stage);
            poll_interrupt();
          }
        });
      }
    });
  }

  /// Sets or adds to the gradient of the kernels between `channels` and `panel`, for which
  /// `room` holds the gradient of the output.
  void correlate_chunk(const Spread& spread, const Room& room, int64_t panel, Range channels,
                       float* weight, bool accumulate) {
    const float* left = at(spread, channels.first, spread.tiles.first);
    PanelProduct product{.depth = spread.tiles.count, .c_pitch = width_};
    for (int64_t place = 0; place < places_; ++place) {
      product.b = room.tiles + (place * pitch_for(product.depth));
      product.scale = scales_[place];
      for (int64_t done = 0; done < channels.count; done += width_) {
        product.rows = std::min(width_, channels.count - done);
        product.a = left + (place * spread.place_pitch) + (done * product.depth);
        product.c = room.kernels + (place * kernel_pitch_) + (done * width_);
        kernels_.multiply_lanes(product);
      }
    }
    if (!supply_.stage().collect(transforms_, weight, panel, channels, room.kernels, kernel_pitch_,
                                 room.lines, accumulate)) {
      finite_ = false;
    }
  }

  void correlate_slice(const Operands& operands, Range slice, bool accumulate, bool parallel) {
    const Spread spread = spread_input(operands.first, slice, parallel);
    const int64_t count = panels(target_);
    const int64_t parts = parallel ? std::min(chunks_, ceil_div(num_threads(), count)) : 1;
    const int64_t pitch = pitch_for(spread.tiles.count);
    run_tasks(parallel, parts * count, [&](int64_t begin, int64_t end) {
      Stage stage(tiling_, target_, tiling_.side());
      const Room room = room_for(spread.tiles.count, true);
      for (int64_t task = begin; task < end; ++task) {
        for (int64_t patch = slice.first, done = 0; patch < slice.end(); ++patch) {
          const int64_t tiles = stage.select(patch);
          stage.spread(transforms_.evaluate[tiling_.side()], operands.second, task % count,
                       room.tiles + (done * width_), pitch);
          done += tiles;
        }
        const Range mine = part_of({0, chunks_}, parts, task / count);
        for (int64_t chunk = mine.first; chunk < mine.end(); ++chunk) {
          correlate_chunk(spread, room, task % count, supply_.channels_of(chunk), operands.result,
                          accumulate);
        }
      }
    });
  }

  void correlate(const Operands& operands) {
    const int64_t slices = tiling_.slices(kLongSlice);
    sum_slices(slices, source_.channels * target_.channels * taps_, panels(target_),
               worth_threads(), operands.result,
               [&](int64_t i, float* sum, bool accumulate, bool parallel) {
                 correlate_slice({operands.first, operands.second, nullptr, sum},
                                 part_of({0, tiling_.patches()}, slices, i), accumulate, parallel);
               });
  }

  const PanelKernels& kernels_ = active_panel_kernels();
  Pass pass_;
  Finisher finish_;
  const float* packed_ = nullptr;
  int64_t kernel_;
  int points_;
  Images source_;
  Images target_;
  Tiling tiling_;
  const Transforms& transforms_ = SUREFOOT_FOR_ACTIVE_ISA(transforms)(points_);
  int64_t width_ = kernels_.width;
  int64_t taps_ = kernel_ * kernel_;
  int64_t places_ = points_ * points_;
  /// Whether all tasks share one transform of the kernels.
  bool shares_ = tiling_.tiles() >= kLongSlice &&
                 places_ * source_.channels * panels(target_) * width_ <= kMostSharedElements;
  int64_t chunk_ = shares_ || pass_ == Pass::WeightGradient ? kChunk : kChunk / 2;
  /// Transformed kernels are several times the size, and few tiles would wait for their memory.
  KernelSupply supply_{{source_.channels, target_.channels, kernel_, points_, chunk_,
                        pass_ == Pass::InputGradient, tiling_.tiles() >= kShortSlice}};
  int64_t chunks_ = supply_.chunks();
  int64_t kernel_pitch_ = supply_.pitch();
  std::array<float, 36> scales_ = place_scales(points_);
  std::atomic<bool> finite_{true};
};

/// The number of points with which the algorithm beats the direct kernel, or 0.
int best_points(const ConvolutionProblem& p) {
  const double work = work_open_to_winograd(p);
  if (work == 0) return 0;
  const double six = Winograd(p, 6).cost();
  const double four = p.window[2].kernel <= 3 ? Winograd(p, 4).cost() : six;
  // The direct kernel does a line in a cycle.
  if (std::min(four, six) > 0.85 * work / static_cast<double>(active_panel_kernels().width))
    return 0;
  return four < six ? 4 : 6;
}

}  // namespace

bool suits_winograd(const ConvolutionProblem& p) { return best_points(p) > 0; }

std::optional<Packing> winograd_packing(const ConvolutionProblem& p) {
  const int points = best_points(p);
  if (points == 0) return std::nullopt;
  const Winograd winograd(p, points);
  return winograd.repays_keeping() ? std::optional(winograd.supply().packing(p.groups))
                                   : std::nullopt;
}

void pack_winograd(const ConvolutionProblem& p, const PackedWeight& weight) {
  Winograd(p, static_cast<int>(weight.packing.sizes[0]))
      .supply()
      .pack(static_cast<const float*>(p.second), p.groups, weight.memory.data<float>(), true);
}

bool try_winograd_convolution(const ConvolutionProblem& p, const Extras& extras) {
  const int points = best_points(p);
  if (points == 0) return false;
  Winograd winograd(p, points, extras);
  for (int64_t group = 0; group < p.groups; ++group) {
    if (!winograd.run(p, group)) return false;
    poll_interrupt();
  }
  return true;
}

}  // namespace surefoot::cpu
