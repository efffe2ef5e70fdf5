#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "kernel_testing.h"
#include "surefoot/backend/normalization.h"
#include "surefoot/backend/softmax.h"
#include "surefoot/backend/windows.h"

namespace surefoot::cpu::kernel_testing {
namespace {

using Floats = std::vector<float>;
using Doubles = std::vector<double>;

/// `run` fills a result like `expected`, on each instruction set and with the same bits on any
/// threads.
void expect_near(const Doubles& expected, const auto& run) {
  const auto result = [&] {
    Floats found(expected.size(), NAN);
    run(found.data());
    return found;
  };
  for_each_isa([&] {
    const Floats found = with_threads(1, result);
    EXPECT_TRUE(same_bits(found, with_threads(3, result)));
    for (size_t i = 0; i < found.size(); ++i)
      ASSERT_NEAR(found[i], expected[i], 1e-4 * (1 + std::abs(expected[i]))) << "at " << i;
  });
}

/// Up to three taps for each output, which may be anywhere; or the identity.
struct Matrix {
  Matrix(int64_t input, int64_t output, bool identity, Random& random)
      : axis{input, identity ? input : output} {
    for (int64_t o = 0; o < axis.output; ++o) {
      for (int64_t t = identity ? 1 : random.between(0, 3); t > 0; --t) {
        sources.push_back(static_cast<int32_t>(identity ? o : random.between(0, input - 1)));
        weights.push_back(static_cast<float>(identity ? 1 : random.between(-2, 2)));
      }
      starts.push_back(static_cast<int32_t>(sources.size()));
      divisors.push_back(static_cast<float>(identity ? 1 : random.between(1, 3)));
    }
    if (!identity)
      axis = {input, output, starts.data(), sources.data(), weights.data(), divisors.data()};
  }

  Doubles times(const Doubles& input, int64_t inner) const {
    Doubles output(input.size() / axis.input * axis.output);
    for (int64_t i = 0; i < std::ssize(output); ++i) {
      const int64_t o = i / inner % axis.output;
      const int64_t first = i / inner / axis.output * axis.input;
      for (int32_t t = starts[o]; t < starts[o + 1]; ++t)
        output[i] += input[((first + sources[t]) * inner) + (i % inner)] * weights[t] / divisors[o];
    }
    return output;
  }

  AxisWeights axis;
  std::vector<int32_t> starts{0};
  std::vector<int32_t> sources;
  Floats weights;
  Floats divisors;
};

TEST(LayerKernels, ResampleMatchesNaive) {
  Random random;
  for (int trial = 0; trial < 120; ++trial) {
    const auto side = [&] { return random.between(1, trial % 5 == 0 ? 300 : 33); };
    const int64_t planes = random.between(1, trial % 5 == 0 ? 2 : 40);
    const Matrix height(side(), side(), trial % 7 == 1, random);
    const Matrix width(side(), side(), trial % 7 == 2, random);
    const Floats input = random.fractions(planes * height.axis.input * width.axis.input);
    expect_near(
        height.times(width.times({input.begin(), input.end()}, 1), width.axis.output),
        [&](float* y) { run_resample({planes, height.axis, width.axis, input.data(), y}); });
  }
}

/// Sizes on both sides of each vector width and of each change of method.
Channels random_sizes(Random& random) {
  const auto size = [&] {
    return random.between(1, Ints{1, 9, 70, 700}[static_cast<int>(random.between(0, 3))]);
  };
  while (true) {
    const Channels sizes{size(), size(), size()};
    if (sizes.outer * sizes.channels * sizes.inner < 100000) return sizes;
  }
}

TEST(LayerKernels, SoftmaxMatchesNaive) {
  Random random;
  for (int trial = 0; trial < 80; ++trial) {
    const Channels s = random_sizes(random);
    SCOPED_TRACE(text(Ints{s.outer, s.channels, s.inner}));
    const int64_t count = s.outer * s.channels * s.inner;
    const auto place = [&](int64_t i) {
      return (i / s.inner / s.channels * s.inner) + (i % s.inner);
    };
    const Floats x = random.fractions(count);
    const Floats g = random.fractions(count);
    Doubles totals(s.outer * s.inner);
    Doubles means(totals.size());
    for (int64_t i = 0; i < count; ++i) {
      totals[place(i)] += std::exp(x[i]);
      means[place(i)] += x[i] * g[i];
    }
    Doubles logs(count);
    Doubles gradient(count);
    for (int64_t i = 0; i < count; ++i) {
      logs[i] = x[i] - std::log(totals[place(i)]);
      gradient[i] = x[i] * (g[i] - means[place(i)]);
    }
    const Classes classes{s.outer, s.channels, s.inner};
    expect_near(logs, [&](float* y) { run_softmax({classes, true, x.data(), nullptr, y}); });
    expect_near(gradient, [&](float* y) { run_softmax({classes, false, x.data(), g.data(), y}); });
  }
}

TEST(LayerKernels, ChannelStatisticsMatchNaive) {
  Random random;
  for (int trial = 0; trial < 80; ++trial) {
    const Channels s = trial == 0 ? Channels{2, 2, 40001} : random_sizes(random);
    SCOPED_TRACE(text(Ints{s.outer, s.channels, s.inner}));
    const int64_t count = s.outer * s.channels * s.inner;
    const auto share = 1 / static_cast<double>(s.outer * s.inner);
    const Floats x = random.fractions(count);
    const Floats g = random.fractions(count);
    const Floats k = random.fractions(s.channels);
    Doubles moments(2 * s.channels);
    Doubles sums(2 * s.channels);
    Doubles mapped(count);
    for (int64_t i = 0; i < count; ++i) moments[i / s.inner % s.channels] += x[i] * share;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t c = i / s.inner % s.channels;
      moments[s.channels + c] += (x[i] - moments[c]) * (x[i] - moments[c]) * share;
      sums[c] += g[i];
      sums[s.channels + c] += g[i] * (x[i] - k[c]);
      mapped[i] = (x[i] - k[c] + 1 + g[i]) * k[c];
    }
    const ChannelOperands operands{s, x.data(), g.data(), k.data()};
    expect_near(moments, [&](float* y) { run_moments({s, x.data(), y, y + s.channels}); });
    expect_near(sums, [&](float* y) { run_channel_sums(operands, y, y + s.channels); });
    expect_near(mapped,
                [&](float* y) { run_channel_map(operands, {k.data(), k.data(), k.data()}, y); });
  }
}

}  // namespace
}  // namespace surefoot::cpu::kernel_testing
