// Chooses among the ways to convolve, by dtype and shape alone.

#include "surefoot/backend/cpu/tuned/bands.h"
#include "surefoot/backend/cpu/tuned/depthwise.h"
#include "surefoot/backend/cpu/tuned/direct.h"
#include "surefoot/backend/cpu/tuned/general_convolution.h"
#include "surefoot/backend/cpu/tuned/packed_product.h"
#include "surefoot/backend/cpu/tuned/phases.h"
#include "surefoot/backend/cpu/tuned/staging.h"
#include "surefoot/backend/cpu/tuned/tuned.h"
#include "surefoot/backend/cpu/tuned/winograd.h"

namespace surefoot::cpu {
namespace {

using Pass = ConvolutionProblem::Pass;

Side source_of(const ConvolutionProblem& p) { return {p, p.pass == Pass::InputGradient}; }
Side target_of(const ConvolutionProblem& p) { return {p, p.pass != Pass::InputGradient}; }

/// With a kernel of one tap, each image is the weight times a matrix of channels by positions. If
/// the positions fill the lines, that needs none of the direct kernel's transposing.
bool is_product(const ConvolutionProblem& p) {
  const auto is_plain = [](const WindowAxis& w) {
    return w.kernel == 1 && w.stride == 1 && w.padding == 0 && w.input == w.output;
  };
  return p.dtype == DType::Float32 && p.pass != Pass::WeightGradient && p.groups == 1 &&
         std::ranges::all_of(p.window, is_plain) && source_of(p).plane >= 256 &&
         target_of(p).channels >= 6;
}

void multiply_images(const ConvolutionProblem& p, const Extras& extras) {
  const int64_t depth = source_of(p).channels;
  const int64_t plane = source_of(p).plane;
  const int64_t rows = target_of(p).channels;
  const bool forward = p.pass == Pass::Forward;
  const bool last = extras.channels_last;
  packed_product({static_cast<const float*>(p.second),
                  {{p.batch, 0}},
                  {{rows, forward ? depth : 1}},
                  {{depth, forward ? 1 : rows}}},
                 {static_cast<const float*>(p.first),
                  {{p.batch, depth * plane}},
                  {{depth, last ? 1 : plane}},
                  {{plane, last ? depth : 1}}},
                 static_cast<float*>(p.result), {.rows = static_cast<const float*>(p.bias)}, {},
                 Finisher(extras, p.result));
}

/// A contiguous copy of the first operand, whose channels are last.
Block with_channels_first(const ConvolutionProblem& p) {
  const PanelKernels& kernels = active_panel_kernels();
  const Side source = source_of(p);
  const int64_t channels = source.channels * p.groups;
  Block copy = scratch(p.batch * source.image);
  const int64_t parts = ceil_div(source.plane, kernels.width);
  const int64_t grain = ceil_div(1 << 10, channels);
  parallel_for(p.batch * parts, grain, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t image = task / parts * source.image;
      const int64_t first = task % parts * kernels.width;
      const float* from = static_cast<const float*>(p.first) + image + (first * channels);
      const int64_t count = std::min(kernels.width, source.plane - first);
      float* const to = copy.data<float>() + image + first;
      if (count == kernels.width) {
        kernels.interleave({.data = from,
                            .lanes = count,
                            .lane_pitch = channels,
                            .length = channels,
                            .line_pitch = source.plane},
                           to);
        continue;
      }
      for (int64_t c = 0; c < channels; ++c) {
        for (int64_t i = 0; i < count; ++i) to[(c * source.plane) + i] = from[(i * channels) + c];
      }
    }
  });
  return copy;
}

}  // namespace

void convolution(const ConvolutionProblem& problem, const Extras& extras) {
  if (is_product(problem)) return multiply_images(problem, extras);
  if (suits_phases(problem)) return convolve_by_phases(problem, extras);
  if (try_depthwise_convolution(problem, extras) || try_winograd_convolution(problem, extras) ||
      try_direct_convolution(problem, extras)) {
    return;
  }
  ConvolutionProblem contiguous = problem;
  const Block copy = extras.channels_last ? with_channels_first(problem) : Block();
  if (extras.channels_last) contiguous.first = copy.data();
  general_convolution(contiguous);
  Finisher(extras, problem.result).all(problem.result, problem.batch * target_of(problem).image);
}

std::optional<Packing> packing_for(const ConvolutionProblem& problem) {
  if (problem.dtype != DType::Float32 || problem.pass == Pass::WeightGradient ||
      is_product(problem) || suits_phases(problem)) {
    return std::nullopt;
  }
  if (suits_winograd(problem)) return winograd_packing(problem);
  // Over more positions the packing is too small a part of the work.
  return problem.batch * volume(problem.window, &WindowAxis::output) <= 1024
             ? direct_packing(problem)
             : std::nullopt;
}

void pack(const ConvolutionProblem& problem, const PackedWeight& weight) {
  if (weight.packing.method != Packing::Method::Direct) return pack_winograd(problem, weight);
  pack_direct(problem, weight.memory.data<float>());
}

}  // namespace surefoot::cpu
