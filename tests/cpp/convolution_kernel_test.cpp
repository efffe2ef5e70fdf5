#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <vector>

#include "kernel_testing.h"
#include "surefoot/backend/cpu/tuned/tuned.h"
#include "surefoot/backend/cpu/tuned/winograd.h"
#include "surefoot/core/allocator.h"

namespace surefoot::cpu::kernel_testing {
namespace {

using Pass = ConvolutionProblem::Pass;

struct Case {
  int64_t batch;
  int64_t in;  ///< channels in a group
  int64_t out;
  int64_t groups;
  Window window;
  bool biased = false;
};

/// The three tensors, or what each pass makes of the other two.
template <class T>
struct Tensors {
  Tensors(const Case& c, const auto& make)
      : input(make(c.batch * c.groups * c.in * volume(c.window, &WindowAxis::input))),
        weight(make(c.groups * c.out * c.in * volume(c.window, &WindowAxis::kernel))),
        output(make(c.batch * c.groups * c.out * volume(c.window, &WindowAxis::output))),
        input_bias(make(c.biased ? c.groups * c.in : 0)),
        output_bias(make(c.biased ? c.groups * c.out : 0)) {}

  std::vector<T> input;
  std::vector<T> weight;
  std::vector<T> output;
  std::vector<T> input_bias;
  std::vector<T> output_bias;
};

template <class T>
Tensors<T> tuned(const Case& c, const Tensors<T>& given, bool winograd = false) {
  set_winograd_enabled(winograd);
  Tensors<T> made(c, [](int64_t count) { return std::vector<T>(count, 77); });
  const auto run = [&](Pass pass, const auto& first, const auto& second, auto& result,
                       const std::vector<T>& bias) {
    convolution({pass, sizeof(T) == 4 ? DType::Float32 : DType::Float64, c.batch, c.groups * c.in,
                 c.groups * c.out, c.groups, c.window, first.data(), second.data(), result.data(),
                 bias.empty() ? nullptr : bias.data()});
  };
  run(Pass::Forward, given.input, given.weight, made.output, given.output_bias);
  run(Pass::InputGradient, given.output, given.weight, made.input, given.input_bias);
  run(Pass::WeightGradient, given.input, given.output, made.weight, {});
  set_winograd_enabled(true);
  return made;
}

template <class T>
Tensors<T> naive(const Case& c, const Tensors<T>& given) {
  Tensors<T> made(c, [](int64_t count) { return std::vector<T>(count); });
  const int64_t inputs = volume(c.window, &WindowAxis::input);
  const int64_t taps = volume(c.window, &WindowAxis::kernel);
  const int64_t outputs = volume(c.window, &WindowAxis::output);
  std::vector<std::array<int64_t, 3>> links;
  for_each_tap(c.window, [&](int64_t output, int64_t tap, int64_t input) {
    links.push_back({output, tap, input});
  });
  for (int64_t group = 0; group < c.batch * c.groups; ++group) {
    for (int64_t pair = 0; pair < c.out * c.in; ++pair) {
      const int64_t x = ((group * c.in) + (pair % c.in)) * inputs;
      const int64_t w = ((group % c.groups * c.out * c.in) + pair) * taps;
      const int64_t y = ((group * c.out) + (pair / c.in)) * outputs;
      for (const auto& [output, tap, input] : links) {
        made.output[y + output] += given.input[x + input] * given.weight[w + tap];
        made.input[x + input] += given.output[y + output] * given.weight[w + tap];
        made.weight[w + tap] += given.input[x + input] * given.output[y + output];
      }
    }
  }
  const auto add = [](const std::vector<T>& bias, int64_t plane, std::vector<T>& to) {
    for (size_t i = 0; i < to.size() && !bias.empty(); ++i) to[i] += bias[i / plane % bias.size()];
  };
  add(given.input_bias, inputs, made.input);
  add(given.output_bias, outputs, made.output);
  return made;
}

template <class T>
void expect_exact(const Case& c, Random& random) {
  SCOPED_TRACE(text(Ints{c.batch, c.in, c.out, c.groups}, spell(c.window)));
  const Tensors<T> given(c, [&](int64_t count) { return random.integers<T>(count); });
  const Tensors<T> expected = naive(c, given);
  for_each_isa([&] {
    const Tensors<T> made = tuned(c, given);
    EXPECT_TRUE(made.output == expected.output);
    EXPECT_TRUE(made.input == expected.input);
    EXPECT_TRUE(made.weight == expected.weight);
  });
}

/// Large enough to be divided among threads, and into several rounds of images.
std::vector<Case> large_cases() {
  return {
      {9, 1, 32, 1, square(slide(28, 3))},
      {5, 31, 21, 1, square(slide(14, 3, 1, 1))},
      {7, 10, 20, 1, square(slide(12, 5))},
      {3, 70, 67, 1, square(slide(4, 3, 1, 1))},
      {1, 3, 9, 1, square(slide(97, 7, 2, 3))},
      {3, 40, 50, 2, square(slide(15, 1))},
      {3, 40, 50, 1, square(slide(15, 1, 2))},
      {5, 1, 1, 37, square(slide(30, 3, 1, 1))},
      {5, 1, 2, 19, square(slide(31, 3, 2, 1))},
      {3, 2, 2, 1, square(slide(520, 2, 1, 1))},
      {2, 1, 1, 2, square(slide(300, 3, 1, 1))},
      {2, 3, 5, 1, {{{}, {}, slide(900, 301, 1, 7)}}},
      {2, 4, 6, 1, {slide(9, 3, 1, 1), slide(13, 3, 1, 1), slide(17, 3, 1, 1)}},
      {2, 1, 1, 5, square(slide(191, 3, 1, 1)), true},
      {1, 1, 1, 9, square(slide(200, 4, 3, 2, 2)), true},
      {2, 1, 1, 3, {{{}, {}, slide(40002, 5, 2)}}},
      {1, 1, 1, 3, {slide(29, 2, 2, 1), slide(40, 3, 1, 1), slide(30, 1)}},
      {2, 8, 8, 3, square(slide(13, 3, 2, 1))},
      {3, 33, 45, 1, square(slide(37, 3, 2, 1)), true},
      {70, 48, 61, 1, square(slide(4, 3, 2, 1)), true},
      {40, 70, 64, 1, square(slide(1, 3, 1, 1))},
      {300, 16, 16, 2, square(slide(3, 3, 1, 1))},
      {2, 300, 30, 1, square(slide(9, 1, 2)), true},
      {2, 3, 32, 1, square(slide(45, 7, 2, 3)), true},
      {2, 16, 15, 33, square(slide(5, 3, 1, 1))},
      {2, 16, 31, 1, {{{}, {}, slide(1100, 5, 3, 2, 2)}}},
      {1, 14, 16, 1, {slide(7, 3, 2, 1), slide(19, 2, 1, 1), slide(18, 3, 1, 2, 2)}},
      // Products of the weight and each image.
      {2, 37, 21, 1, square(slide(19, 1)), true},
      {1, 300, 7, 1, {{{}, {}, slide(261, 1)}}, true},
      {1, 1, 270, 1, square(slide(17, 1)), true},
      // Input gradients by phases.
      {3, 5, 9, 2, square(slide(23, 4, 2, 1)), true},
      {2, 3, 17, 1, {{{}, slide(41, 6, 3, 4), slide(29, 2, 2)}}},
      {1, 2, 8, 1, {{{}, {}, slide(2100, 16, 8, 4)}}, true},
      {2, 1, 8, 1, {slide(12, 4, 2, 3), slide(7, 3, 1, 1), slide(21, 4, 4, 1)}, true},
      {5, 12, 8, 1, square(slide(110, 2, 2))},
  };
}

/// Each kernel size, both numbers of points, and each way to cut patches and share out the work.
std::vector<Case> winograd_cases() {
  return {
      {9, 32, 29, 1, square(slide(18, 3, 1, 1)), true},
      {3, 70, 37, 1, square(slide(11, 3))},
      {37, 31, 48, 1, square(slide(4, 3, 1, 1))},
      {1, 150, 140, 1, square(slide(7, 3, 1, 1)), true},
      {60, 64, 64, 1, square(slide(4, 3))},
      {1, 32, 32, 2, {{{}, slide(10, 3, 1, 2), slide(141, 3, 1, 1)}}, true},
      {2, 32, 32, 1, {{{}, slide(131, 3, 1, 0), slide(4, 3, 1, 1)}}},
      {5, 32, 32, 1, square(slide(12, 5, 1, 2)), true},
      {4, 32, 32, 1, square(slide(13, 4, 1, 1))},
      {3, 64, 64, 1, square(slide(14, 2, 1, 1))},
  };
}

/// (batch, channels, plane) as (batch, plane, channels).
std::vector<float> channels_last(const std::vector<float>& images, int64_t batch, int64_t plane) {
  const int64_t channels = std::ssize(images) / batch / plane;
  std::vector<float> turned(images.size());
  for (int64_t i = 0; i < std::ssize(images); ++i) {
    const int64_t image = i / plane / channels;
    turned[(((image * plane) + (i % plane)) * channels) + (i / plane % channels)] = images[i];
  }
  return turned;
}

void expect_extras_to_keep_the_bits(const Case& c, const Tensors<float>& given, Pass pass,
                                    std::set<Packing::Method>& methods) {
  const bool forward = pass == Pass::Forward;
  const std::vector<float>& first = forward ? given.input : given.output;
  const std::vector<float>& residual = forward ? given.output : given.input;
  const std::vector<float>& bias = forward ? given.output_bias : given.input_bias;
  std::vector<float> expected(residual.size());
  ConvolutionProblem p{pass,
                       DType::Float32,
                       c.batch,
                       c.groups * c.in,
                       c.groups * c.out,
                       c.groups,
                       c.window,
                       first.data(),
                       given.weight.data(),
                       expected.data(),
                       bias.empty() ? nullptr : bias.data()};
  with_threads(1, [&] { return convolution(p), 0; });
  for (size_t i = 0; i < expected.size(); ++i)
    expected[i] = std::max(expected[i] + residual[i], 0.0F);

  const PackedWeight weight = packed(p);
  // Once it is packed, the weight itself is not needed.
  const std::vector<float> zeros(given.weight.size());
  if (weight.memory.data() != nullptr) {
    methods.insert(weight.packing.method);
    p.second = zeros.data();
  }
  const std::vector<float> turned = channels_last(
      first, c.batch, volume(c.window, forward ? &WindowAxis::input : &WindowAxis::output));
  std::vector<float> made(residual.size(), 77);
  p.first = turned.data();
  p.result = made.data();
  const Extras extras{{Epilogue::Operand::Residual, Epilogue::Activation::Relu},
                      residual.data(),
                      &weight,
                      c.groups * (forward ? c.in : c.out) > 1};
  with_threads(3, [&] { return convolution(p, extras), 0; });
  EXPECT_TRUE(same_bits(made, expected));
}

TEST(ConvolutionKernel, MatchesNaiveOnRandomGeometry) {
  Random random;
  for (int trial = 0; trial < 600; ++trial) {
    const int64_t most = trial % 4 == 0 ? 1 : (trial % 4 == 1 ? 35 : 9);
    Case c{random.between(1, 3),
           random.between(1, most),
           random.between(1, most == 35 ? most : 2 * most),
           random.between(1, trial % 4 == 0 ? 19 : 2),
           {},
           trial % 5 < 2};
    const int64_t rank = random.between(1, 3);
    for (int64_t d = 3 - rank; d < 3; ++d) {
      const auto mostly_one = [&] { return std::max<int64_t>(1, random.between(-2, 4)); };
      const int64_t kernel = random.between(1, rank == 3 ? 3 : 4);
      const int64_t dilation = mostly_one();
      const int64_t padding = mostly_one() - 1;
      const int64_t least = std::max<int64_t>(1, ((kernel - 1) * dilation) + 1 - (2 * padding));
      c.window[d] = slide(least + random.between(0, 36 / (rank * rank)), kernel, mostly_one(),
                          padding, dilation);
      if (trial % 7 == 0) c.window[d].output += 1;  // as uneven padding gives
    }
    trial % 3 == 0 ? expect_exact<double>(c, random) : expect_exact<float>(c, random);
  }
}

TEST(ConvolutionKernel, MatchesNaiveOnLargeLayers) {
  Random random;
  for (const Case& c : large_cases()) expect_exact<float>(c, random);
}

TEST(ConvolutionKernel, VastGeometryNeedsLittleMemory) {
  constexpr int64_t kVast = INT32_MAX;
  Random random;
  for (const WindowAxis& axis :
       {slide(5, 3, kVast), slide(5, 2, kVast, kVast), slide(5, 3, 1, kVast, kVast),
        slide(5, 2, kVast, kVast, kVast), slide(3, 2, kVast - 5, kVast)}) {
    host_allocator().reset_peak();
    const int64_t before = host_allocator().stats().allocated_bytes;
    expect_exact<float>({2, 2, 3, 1, {axis, axis, axis}}, random);
    expect_exact<float>({2, 1, 1, 9, {axis, axis, axis}}, random);
    expect_exact<float>({1, 16, 16, 1, square(axis)}, random);
    EXPECT_LT(host_allocator().stats().peak_allocated_bytes - before, 4 << 20);
  }
}

TEST(ConvolutionKernel, BitsDoNotDependOnThreads) {
  Random random;
  for (const auto& cases : {large_cases(), winograd_cases()}) {
    for (const Case& c : cases) {
      SCOPED_TRACE(text(Ints{c.batch, c.in, c.out, c.groups}, spell(c.window)));
      const Tensors<float> given(c, [&](int64_t count) { return random.fractions(count); });
      for_each_isa([&] {
        const auto one = with_threads(1, [&] { return tuned(c, given, true); });
        const auto many = with_threads(13, [&] { return tuned(c, given, true); });
        EXPECT_TRUE(same_bits(one.output, many.output));
        EXPECT_TRUE(same_bits(one.input, many.input));
        EXPECT_TRUE(same_bits(one.weight, many.weight));
      });
    }
  }
}

TEST(ConvolutionKernel, EpiloguesPackedWeightsAndChannelsLastKeepTheBits) {
  Random random;
  std::set<Packing::Method> methods;
  for (const auto& cases : {large_cases(), winograd_cases()}) {
    for (const Case& c : cases) {
      SCOPED_TRACE(text(Ints{c.batch, c.in, c.out, c.groups}, spell(c.window)));
      const Tensors<float> given(c, [&](int64_t count) { return random.fractions(count); });
      for_each_isa([&] {
        expect_extras_to_keep_the_bits(c, given, Pass::Forward, methods);
        expect_extras_to_keep_the_bits(c, given, Pass::InputGradient, methods);
      });
    }
  }
  EXPECT_EQ(methods.size(), 3);
}

/// The largest error, relative to the largest element.
float error_of(const std::vector<float>& made, const std::vector<float>& expected) {
  float error = 0;
  float size = 0;
  for (size_t i = 0; i < made.size(); ++i) {
    error = std::isnan(made[i]) ? INFINITY : std::max(error, std::abs(made[i] - expected[i]));
    size = std::max(size, std::abs(expected[i]));
  }
  return error / size;
}

TEST(ConvolutionKernel, WinogradIsCloseToNaive) {
  Random random;
  for (const Case& c : winograd_cases()) {
    SCOPED_TRACE(text(Ints{c.batch, c.in, c.out, c.groups}, spell(c.window)));
    const Tensors<float> given(c, [&](int64_t count) { return random.integers<float>(count); });
    const Tensors<float> expected = naive(c, given);
    std::vector<float> output(given.output.size());
    for_each_isa([&] {
      // Wider vectors leave some of these to the direct kernel.
      EXPECT_TRUE(
          active_isa() == Isa::Avx512 ||
          try_winograd_convolution({Pass::Forward, DType::Float32, c.batch, c.groups * c.in,
                                    c.groups * c.out, c.groups, c.window, given.input.data(),
                                    given.weight.data(), output.data()}));
      const Tensors<float> made = tuned(c, given, true);
      EXPECT_LT(error_of(made.output, expected.output), 1e-5);
      EXPECT_LT(error_of(made.input, expected.input), 1e-5);
      EXPECT_LT(error_of(made.weight, expected.weight), 1e-5);
    });
  }
}

TEST(ConvolutionKernel, WinogradSpreadsNothingThatIsNotFinite) {
  Random random;
  const Case c{3, 32, 29, 1, square(slide(15, 3, 1, 1))};
  const Tensors<float> finite(c, [&](int64_t count) { return random.fractions(count); });
  using Member = std::vector<float> Tensors<float>::*;
  const Member members[] = {&Tensors<float>::input, &Tensors<float>::weight,
                            &Tensors<float>::output};
  for (const Member poisoned : members) {
    for (const float value : {INFINITY, NAN, -INFINITY}) {
      Tensors<float> given = finite;
      (given.*poisoned)[random.between(0, std::ssize(given.*poisoned) - 1)] = value;
      for_each_isa([&] {
        const Tensors<float> made = tuned(c, given, true);
        const Tensors<float> plain = tuned(c, given, false);
        for (const Member result : members) {
          EXPECT_EQ(same_bits(made.*result, plain.*result), result != poisoned);
        }
      });
    }
  }
}

}  // namespace
}  // namespace surefoot::cpu::kernel_testing
