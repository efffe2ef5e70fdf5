#include <algorithm>

#include "surefoot/backend/cuda/cublas.h"
#include "surefoot/backend/cuda/cudnn_library.h"
#include "surefoot/backend/cuda/kernels.h"
#include "surefoot/backend/cuda/prelude.h"
#include "surefoot/backend/cuda/warning.h"
#include "surefoot/core/text.h"

namespace surefoot::cuda {
namespace {

using Pass = ConvolutionProblem::Pass;

// The direct kernels, for what cuDNN does not take. They are plain, deterministic and slow.

constexpr const char* kAxis = R"source(
struct Axis {
  int64_t input, output, kernel, stride, padding, dilation;
  // Where a tap of an output's window lies in the input, or -1 if that is outside it.
  __device__ int64_t read_by(int64_t at, int64_t tap) const {
    const int64_t place = at * stride - padding + tap * dilation;
    return place >= 0 && place < input ? place : -1;
  }
  // The output whose window has that tap at `place`, or -1 if there is none.
  __device__ int64_t reader_of(int64_t place, int64_t tap) const {
    const int64_t start = place + padding - tap * dilation;
    return start >= 0 && start % stride == 0 && start / stride < output ? start / stride : -1;
  }
};
#define GEOMETRY \
  const Axis d{d0, d1, d2, d3, d4, d5}, h{h0, h1, h2, h3, h4, h5}, w{w0, w1, w2, w3, w4, w5}; \
  const int64_t inputs = d.input * h.input * w.input, outputs = d.output * h.output * w.output; \
  const int64_t taps = d.kernel * h.kernel * w.kernel; \
  const int64_t fan_in = in_channels / groups, fan_out = out_channels / groups;
// The place in a plane of `to` sizes that `tap` joins to `at`; the loop goes on if there is none.
#define FOLLOW(how, from, to) \
  const int64_t z = d.how(at / w.from / h.from, tap / w.kernel / h.kernel); \
  const int64_t y = h.how(at / w.from % h.from, tap / w.kernel % h.kernel); \
  const int64_t x = w.how(at % w.from, tap % w.kernel); \
  if (z < 0 || y < 0 || x < 0) continue; \
  const int64_t place = (z * h.to + y) * w.to + x;
)source";

constexpr const char* kForward = R"source(
GEOMETRY
EACH_THREAD(i, count) {
  const int64_t at = i % outputs, channel = i / outputs % out_channels;
  const T* planes = first + (i / outputs / out_channels * in_channels + channel / fan_out * fan_in) * inputs;
  V total = 0;
  for (int64_t tap = 0; tap < taps; ++tap) {
    FOLLOW(read_by, output, input)
    for (int64_t c = 0; c < fan_in; ++c) {
      total += load(planes[c * inputs + place]) *
               load(second[(channel * fan_in + c) * taps + tap]);
    }
  }
  result[i] = narrow(total);
}
)source";

constexpr const char* kInputGradient = R"source(
GEOMETRY
EACH_THREAD(i, count) {
  const int64_t at = i % inputs, channel = i / inputs % in_channels;
  const int64_t lowest = channel / fan_in * fan_out;
  const T* planes = first + i / inputs / in_channels * out_channels * outputs;
  V total = 0;
  for (int64_t tap = 0; tap < taps; ++tap) {
    FOLLOW(reader_of, input, output)
    for (int64_t c = lowest; c < lowest + fan_out; ++c) {
      total += load(planes[c * outputs + place]) *
               load(second[(c * fan_in + channel % fan_in) * taps + tap]);
    }
  }
  result[i] = narrow(total);
}
)source";

/// A warp for each weight.
constexpr const char* kWeightGradient = R"source(
GEOMETRY
EACH_THREAD(thread, (count * 32 + kThreads - 1) / kThreads * kThreads) {
  const int64_t i = thread / 32, tap = i % taps, channel = i / taps / fan_in;
  const int64_t source = channel / fan_out * fan_in + i / taps % fan_in;
  V total = 0;
  for (int64_t k = thread % 32; i < count && k < batch * outputs; k += 32) {
    const int64_t item = k / outputs, at = k % outputs;
    FOLLOW(read_by, output, input)
    total += load(first[(item * in_channels + source) * inputs + place]) *
             load(second[(item * out_channels + channel) * outputs + at]);
  }
  total = across_team<Add>(total, 32);
  if (i < count && thread % 32 == 0) result[i] = narrow(total);
}
)source";

int64_t volume(const Window& window, int64_t WindowAxis::* size) {
  return window[0].*size * window[1].*size * window[2].*size;
}

void convolve_directly(Context& context, const ConvolutionProblem& p) {
  static constexpr std::array kNames{"d0", "d1", "d2", "d3", "d4", "d5", "h0", "h1", "h2",
                                     "h3", "h4", "h5", "w0", "w1", "w2", "w3", "w4", "w5"};
  const int64_t count = element_counts(p)[2];
  std::vector<Parameter> parameters{{"count", count},
                                    {"batch", p.batch},
                                    {"in_channels", p.in_channels},
                                    {"out_channels", p.out_channels},
                                    {"groups", p.groups},
                                    {"const T*", "first", p.first},
                                    {"const T*", "second", p.second},
                                    {"T*", "result", p.result}};
  const auto* name = kNames.begin();
  for (const auto& [input, output, kernel, stride, padding, dilation] : p.window) {
    for (const int64_t size : {input, output, kernel, stride, padding, dilation})
      parameters.emplace_back(*name++, size);
  }
  run_written(context, element_definitions(p.dtype) + kAxis,
              std::array{kForward, kInputGradient, kWeightGradient}[static_cast<int>(p.pass)],
              p.pass == Pass::WeightGradient ? count * 32 : count, parameters);
}

/// A window of one element makes a product for each item, which cuBLASLt reads where it lies. cuDNN
/// would copy both tensors to channels-last order and back. Tensor cores want rows of 16 bytes.
bool convolve_as_products(Context& context, const ConvolutionProblem& p) {
  const auto is_point = [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.padding == 0 && axis.input == axis.output;
  };
  const int64_t area = volume(p.window, &WindowAxis::input);
  if (itemsize(p.dtype) != 2 || p.pass == Pass::WeightGradient || p.groups != 1 ||
      p.batch > kLargestBatch || (area | p.in_channels | p.out_channels) % 8 != 0 ||
      !std::ranges::all_of(p.window, is_point)) {
    return false;
  }
  const bool is_forward = p.pass == Pass::Forward;
  const int64_t from = is_forward ? p.in_channels : p.out_channels;
  const int64_t to = is_forward ? p.out_channels : p.in_channels;
  return multiply_with_cublas(
      context, {p.dtype, p.batch, to, area, from, Matrices{p.second, !is_forward, p.in_channels, 0},
                Matrices{p.first, false, area, from * area}, p.result, nullptr});
}

/// Most of cuDNN's engines count in 32 bits, so it gets a large batch in parts where the items are
/// independent.
void convolve(Context& context, const ConvolutionProblem& p) {
  const auto [first, second, result] = element_counts(p);
  if (std::max(first, result) > INT32_MAX && p.batch > 1 && p.pass != Pass::WeightGradient) {
    // A multiple of 8 items keeps the rest aligned.
    ConvolutionProblem part = p;
    part.batch = p.batch >= 16 ? p.batch / 16 * 8 : p.batch / 2;
    convolve(context, part);
    const int64_t skipped = part.batch * itemsize(p.dtype);
    part.first = static_cast<const char*>(p.first) + (first / p.batch * skipped);
    part.result = static_cast<char*>(p.result) + (result / p.batch * skipped);
    part.batch = p.batch - part.batch;
    return convolve(context, part);
  }
  const bool aligned = (word_of(p.first) | word_of(p.second) | word_of(p.result)) % 16 == 0;
  if (aligned && (convolve_as_products(context, p) || convolve_with_cudnn(context, p))) return;
  static constinit Warning warning;
  if (settings.cudnn && is_floating(p.dtype)) {
    warning.give([&] {
      const std::string& problem = cudnn().status.problem;
      return text("a convolution of ", p.dtype, " from ", p.in_channels, " to ", p.out_channels,
                  " channels runs on a slow kernel, as ",
                  problem.empty() ? "cuDNN declines it" : problem);
    });
  }
  convolve_directly(context, p);
}

}  // namespace

std::array<int64_t, 3> element_counts(const ConvolutionProblem& p) {
  const int64_t input = p.batch * p.in_channels * volume(p.window, &WindowAxis::input);
  const int64_t output = p.batch * p.out_channels * volume(p.window, &WindowAxis::output);
  const int64_t weight =
      p.out_channels * (p.in_channels / p.groups) * volume(p.window, &WindowAxis::kernel);
  if (p.pass == Pass::Forward) return {input, weight, output};
  if (p.pass == Pass::InputGradient) return {output, weight, input};
  return {input, output, weight};
}

void run(Context& context, const ConvolutionProblem& problem) {
  const std::array sizes = element_counts(problem);
  ConvolutionProblem aligned = problem;
  const auto align = [&](const void*& data, int64_t count) {
    if (word_of(data) % 16 == 0) return Scratch();
    Scratch copy = packed(context, problem.dtype, data, ir::Layout::dense(count), count);
    data = copy.data();
    return copy;
  };
  const Scratch first = align(aligned.first, sizes[0]);
  const Scratch second = align(aligned.second, sizes[1]);
  convolve(context, aligned);
  if (problem.bias == nullptr) return;
  const int64_t channels =
      problem.pass == Pass::Forward ? problem.out_channels : problem.in_channels;
  add_bias(context, problem.dtype, problem.result, problem.bias, problem.batch, channels,
           sizes[2] / problem.batch / channels);
}

}  // namespace surefoot::cuda
