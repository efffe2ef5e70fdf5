#include "surefoot/backend/cpu/tuned/depthwise.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "surefoot/backend/cpu/isa/channelwise.h"
#include "surefoot/backend/cpu/tuned/blocking.h"
#include "surefoot/backend/cpu/tuned/staging.h"

namespace surefoot::cpu {
namespace {

using Pass = ConvolutionProblem::Pass;

constexpr int64_t kChannels = ChannelwiseBlock::kChannels;
/// A large plane is cut into bands of about this many positions, which stay in the cache.
constexpr int64_t kBandSize = 1 << 14;
/// A task holds a whole band, so these bound its memory and its time.
constexpr int64_t kMostPadded = int64_t{1} << 19;
constexpr int64_t kMostBandTaps = int64_t{1} << 23;
constexpr int64_t kTaskTaps = int64_t{1} << 15;

/// The three index spaces of a band, laid over the padded band.
struct Geometry {
  /// Returns nothing if the padded band would exceed `most` positions.
  static std::optional<Geometry> of(const Window& window, int64_t most) {
    Geometry g;
    for (int d = 2; d >= 0; --d) {
      const WindowAxis& w = window[d];
      const int64_t before = std::max<int64_t>(0, -w.padding);  // inputs that no window reaches
      const int64_t size = before + std::max(w.padding + w.input, span(w));
      if (size > most / g.padded) return {};
      g.inputs = Axis{{w.input, g.padded}}.nest(g.inputs);
      g.outputs = Axis{{w.output, std::min(w.stride, size) * g.padded}}.nest(g.outputs);
      g.taps = Axis{{w.kernel, std::min(w.dilation, size) * g.padded}}.nest(g.taps);
      g.input_corner += (before + w.padding) * g.padded;
      g.output_corner += before * g.padded;
      g.padded *= size;
    }
    return g;
  }

  Axis inputs;
  Axis outputs;
  Axis taps;
  int64_t input_corner = 0;
  int64_t output_corner = 0;
  int64_t padded = 1;
};

/// Cuts the planes that a pass writes, or sums over, along their outermost dimension.
class Depthwise {
 public:
  Depthwise(const ConvolutionProblem& p, const Extras& extras)
      : p_(p), finish_(extras, p.result), channels_last_(extras.channels_last) {
    while (outer_ < 2 && p.window[outer_].input == 1 && p.window[outer_].output == 1) ++outer_;
    for (int d = outer_ + 1; d < 3; ++d) {
      input_row_ *= p.window[d].input;
      output_row_ *= p.window[d].output;
    }
    // Neighbouring bands share rows, which must be few beside their own.
    const WindowAxis& w = p.window[outer_];
    const int64_t shared = (w.kernel - 1) * w.dilation;
    if (w.padding <= shared && w.stride <= shared + 1 && shared < w.input) {
      const int64_t size = reads_across_ ? kBandSize / 4 / wide_ : kBandSize;
      bands_ = ceil_div(w.input, std::max(size / input_row_, 4 * (shared + 1)));
      bands_ = std::min(bands_, w.output);
    }
  }

  bool try_run() const {
    // No band is larger than this one, which also has the whole padding.
    Window window = p_.window;
    WindowAxis& w = window[outer_];
    if (bands_ > 1) {
      const int64_t rows =
          std::max(ceil_div(w.input, bands_), ceil_div(w.output, bands_) * w.stride);
      w.input = rows + ((w.kernel - 1) * w.dilation) + w.stride;
      w.output = ceil_div(w.input, w.stride);
    }
    const std::optional<Geometry> g = Geometry::of(window, kMostPadded);
    if (!g) return false;
    // Wide padding or strides would leave most of the padded band unused.
    const int64_t work = g->outputs.size() * g->taps.size();
    if (work > kMostBandTaps || g->padded > 8 * work) return false;

    // Each slice of the batch, and each band, has a weight gradient of its own.
    const int64_t images = ceil_div(kTaskTaps, work);
    const int64_t slices = ceil_div(p_.batch, images) * bands_;
    const int64_t weights = p_.groups * g->taps.size();
    const bool sums = p_.pass == Pass::WeightGradient;
    const Block partial = scratch(sums ? slices * weights : 0);
    const int64_t channels = kChannels * std::max(wide_, ceil_div(images, p_.batch));
    const int64_t blocks = ceil_div(p_.groups, channels);
    const Band whole = bands_ == 1 ? band_at(0) : Band{};
    parallel_for(slices * blocks, 1, [&](int64_t task, int64_t) {
      const int64_t slice = task / blocks;
      const int64_t image = slice / bands_ * images;
      const int64_t channel = task % blocks * channels;
      const Band own = bands_ > 1 ? band_at(slice % bands_) : Band{};
      run_block(bands_ > 1 ? own : whole, {image, std::min(images, p_.batch - image)},
                {channel, std::min(channels, p_.groups - channel)},
                sums ? partial.data<float>() + (slice * weights) : static_cast<float*>(p_.result));
    });
    if (sums) add_up(partial.data<float>(), slices, static_cast<float*>(p_.result), {{weights, 1}});
    return true;
  }

 private:
  struct Band {
    Block tables;
    ChannelwiseBlock block;  ///< with only its geometry set
    int64_t first_input;
    int64_t first_output;
  };

  /// The rows of the input and of the output that a band covers.
  std::pair<Range, Range> rows_of(int64_t band) const {
    const WindowAxis& w = p_.window[outer_];
    if (bands_ == 1) return {{0, w.input}, {0, w.output}};
    const int64_t shared = (w.kernel - 1) * w.dilation;
    const auto within = [](int64_t first, int64_t end, int64_t size) {
      first = std::clamp<int64_t>(first, 0, size - 1);
      return Range{first, std::clamp(end, first + 1, size) - first};
    };
    if (p_.pass == Pass::InputGradient) {
      const Range inputs = part_of({0, w.input}, bands_, band);
      return {inputs,
              within(ceil_div(std::max<int64_t>(0, inputs.first + w.padding - shared), w.stride),
                     ceil_div(inputs.end() + w.padding, w.stride), w.output)};
    }
    const Range outputs = part_of({0, w.output}, bands_, band);
    return {within((outputs.first * w.stride) - w.padding,
                   ((outputs.end() - 1) * w.stride) - w.padding + shared + 1, w.input),
            outputs};
  }

  Band band_at(int64_t index) const {
    const auto [input_rows, output_rows] = rows_of(index);
    Window window = p_.window;
    WindowAxis& w = window[outer_];
    w.input = input_rows.count;
    w.output = output_rows.count;
    w.padding += input_rows.first - (output_rows.first * w.stride);
    const Geometry g = *Geometry::of(window, INT64_MAX);
    Band band{scratch<int64_t>(g.inputs.size() + g.outputs.size() + g.taps.size()),
              {},
              input_rows.first * input_row_,
              output_rows.first * output_row_};
    auto* next = band.tables.data<int64_t>();
    const auto table = [&](const Axis& axis, int64_t corner) {
      axis.tabulate(0, axis.size(), next);
      std::for_each(next, next + axis.size(), [&](int64_t& offset) { offset += corner; });
      return ChannelwiseBlock::Offsets{std::exchange(next, next + axis.size()), axis.size()};
    };
    band.block = {.image_channels = p_.groups,
                  .inputs = table(g.inputs, g.input_corner),
                  .outputs = table(g.outputs, g.output_corner),
                  .taps = table(g.taps, 0),
                  .padded = g.padded,
                  .input_pitch = p_.window[outer_].input * input_row_,
                  .output_pitch = p_.window[outer_].output * output_row_};
    return band;
  }

  void run_block(const Band& band, Range images, Range channels, float* result) const {
    ChannelwiseBlock block = band.block;
    const bool sums = p_.pass == Pass::WeightGradient;
    const bool forward = p_.pass == Pass::Forward;
    const int64_t plane = (images.first * p_.groups) + channels.first;
    const int64_t input = (plane * block.input_pitch) + band.first_input;
    const int64_t output = (plane * block.output_pitch) + band.first_output;
    const int64_t weight = channels.first * block.taps.count;
    const Block memory =
        scratch(kChannels * (block.padded + block.outputs.count + block.taps.count) +
                (reads_across_ ? channels.count * (block.padded + block.taps.count) : 0));
    block.images = images.count;
    block.channels = channels.count;
    block.first = static_cast<const float*>(p_.first) + (sums || forward ? input : output);
    block.channels_last = channels_last_;
    if (channels_last_) {
      const int64_t position = forward ? (images.first * block.input_pitch) + band.first_input
                                       : (images.first * block.output_pitch) + band.first_output;
      block.first = static_cast<const float*>(p_.first) + (position * p_.groups) + channels.first;
    }
    block.second = static_cast<const float*>(p_.second) + (sums ? output : weight);
    block.bias = p_.bias != nullptr ? static_cast<const float*>(p_.bias) + channels.first : nullptr;
    block.result = result + (sums ? weight : (forward ? output : input));
    block.scratch = memory.data<float>();
    (sums      ? SUREFOOT_FOR_ACTIVE_ISA(channelwise_weight_gradient)
     : forward ? SUREFOOT_FOR_ACTIVE_ISA(channelwise_forward)
               : SUREFOOT_FOR_ACTIVE_ISA(channelwise_input_gradient))(block);
    const int64_t pitch = forward ? block.output_pitch : block.input_pitch;
    finish_({block.result, channels.count, pitch, (forward ? block.outputs : block.inputs).count,
             images.count, p_.groups * pitch});
  }

  const ConvolutionProblem& p_;
  Finisher finish_;
  bool channels_last_;
  /// Whether a task stages all its channels at once, and so takes more of them in a smaller band.
  bool reads_across_ = channels_last_ && p_.pass == Pass::Forward;
  int64_t wide_ = reads_across_ ? std::min<int64_t>(ceil_div(p_.groups, kChannels), 4) : 1;
  int outer_ = 0;
  int64_t input_row_ = 1;
  int64_t output_row_ = 1;
  int64_t bands_ = 1;
};

}  // namespace

bool try_depthwise_convolution(const ConvolutionProblem& p, const Extras& extras) {
  return p.dtype == DType::Float32 && p.groups == p.in_channels && p.groups == p.out_channels &&
         p.groups >= 2 && Depthwise(p, extras).try_run();
}

}  // namespace surefoot::cpu
