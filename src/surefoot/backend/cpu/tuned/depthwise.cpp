#include "surefoot/backend/cpu/tuned/depthwise.h"

#include <algorithm>

#include "surefoot/backend/cpu/isa/channelwise.h"
#include "surefoot/backend/cpu/tuned/contraction.h"
#include "surefoot/backend/cpu/tuned/staging.h"
#include "surefoot/core/allocator.h"
#include "surefoot/core/checked.h"
#include "surefoot/core/thread_pool.h"

namespace surefoot::cpu {
namespace {

using Pass = ConvolutionProblem::Pass;

constexpr int64_t kChannels = ChannelwiseBlock::kChannels;
/// A task holds whole planes, so these bound its memory and its time.
constexpr int64_t kMostPadded = int64_t{1} << 19;
constexpr int64_t kMostPlaneTaps = int64_t{1} << 23;
constexpr int64_t kTaskTaps = int64_t{1} << 15;

/// The three index spaces of a plane, laid over the padded plane.
struct Geometry {
  Axis inputs;
  Axis outputs;
  Axis taps;
  int64_t corner = 0;  ///< of the input
  int64_t padded = 1;
};

void run(const ConvolutionProblem& p, const Geometry& g) {
  const int64_t inputs = g.inputs.size();
  const int64_t outputs = g.outputs.size();
  const int64_t taps = g.taps.size();
  const Block tables =
      host_allocator().allocate((inputs + outputs + taps) * int64_t{sizeof(int64_t)});
  auto* at = tables.data<int64_t>();
  g.inputs.tabulate(0, inputs, at);
  g.outputs.tabulate(0, outputs, at + inputs);
  g.taps.tabulate(0, taps, at + inputs + outputs);
  std::for_each(at, at + inputs, [&](int64_t& offset) { offset += g.corner; });

  // Each slice of the batch has a weight gradient of its own, and those are added up at the end.
  const int64_t images = ceil_div(kTaskTaps, outputs * taps);
  const int64_t slices = ceil_div(p.batch, images);
  const int64_t weights = p.groups * taps;
  const bool sums = p.pass == Pass::WeightGradient;
  const Block partial =
      host_allocator().allocate(sums ? slices * weights * int64_t{sizeof(float)} : 0);
  const auto kernel = sums ? SUREFOOT_FOR_ACTIVE_ISA(channelwise_weight_gradient)
                      : p.pass == Pass::Forward
                          ? SUREFOOT_FOR_ACTIVE_ISA(channelwise_forward)
                          : SUREFOOT_FOR_ACTIVE_ISA(channelwise_input_gradient);
  const int64_t channels = kChannels * ceil_div(images, p.batch);
  const int64_t blocks = ceil_div(p.groups, channels);
  parallel_for(slices * blocks, 1, [&](int64_t task, int64_t) {
    const int64_t slice = task / blocks;
    const int64_t channel = task % blocks * channels;
    const int64_t plane = (slice * images * p.groups) + channel;
    const int64_t input = plane * inputs;
    const int64_t output = plane * outputs;
    const int64_t weight = channel * taps;
    const Block scratch =
        host_allocator().allocate(kChannels * (g.padded + outputs + taps) * int64_t{sizeof(float)});
    kernel({.images = std::min(images, p.batch - (slice * images)),
            .channels = std::min(channels, p.groups - channel),
            .image_channels = p.groups,
            .inputs = {at, inputs},
            .outputs = {at + inputs, outputs},
            .taps = {at + inputs + outputs, taps},
            .padded = g.padded,
            .first = static_cast<const float*>(p.first) +
                     (p.pass == Pass::InputGradient ? output : input),
            .second = static_cast<const float*>(p.second) + (sums ? output : weight),
            .bias = p.bias != nullptr ? static_cast<const float*>(p.bias) + channel : nullptr,
            .result =
                sums ? partial.data<float>() + (slice * weights) + weight
                     : static_cast<float*>(p.result) + (p.pass == Pass::Forward ? output : input),
            .scratch = scratch.data<float>()});
  });
  if (sums) add_up(partial.data<float>(), slices, static_cast<float*>(p.result), {{weights, 1}});
}

}  // namespace

bool try_depthwise_convolution(const ConvolutionProblem& p) {
  if (p.dtype != DType::Float32 || p.groups != p.in_channels || p.groups != p.out_channels ||
      p.groups < 3) {
    return false;
  }
  Geometry g;
  for (int d = 2; d >= 0; --d) {
    const WindowAxis& w = p.window[d];
    const int64_t size = std::max(w.padding + w.input, span(w));
    if (w.padding < 0 || size > kMostPadded / g.padded) return false;
    g.inputs = Axis{{w.input, g.padded}}.nest(g.inputs);
    g.outputs = Axis{{w.output, std::min(w.stride, size) * g.padded}}.nest(g.outputs);
    g.taps = Axis{{w.kernel, std::min(w.dilation, size) * g.padded}}.nest(g.taps);
    g.corner += w.padding * g.padded;
    g.padded *= size;
  }
  // Wide padding or strides would leave most of the padded plane unused.
  const int64_t work = g.outputs.size() * g.taps.size();
  if (work > kMostPlaneTaps || g.padded > 8 * work) return false;
  run(p, g);
  return true;
}

}  // namespace surefoot::cpu
