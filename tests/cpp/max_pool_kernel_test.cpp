#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "kernel_testing.h"
#include "surefoot/backend/cpu/tuned/tuned.h"

namespace surefoot::cpu::kernel_testing {
namespace {

/// The input is full of ties, with some NaN, -infinity and -0.0.
void expect_exact(int64_t planes, const Window& window, Random& random) {
  SCOPED_TRACE(text(planes, spell(window)));
  const int64_t inputs = volume(window, &WindowAxis::input);
  const int64_t outputs = volume(window, &WindowAxis::output);
  std::vector<float> input = random.integers<float>(planes * inputs);
  for (float& value : input) {
    if (value == -3) value = -INFINITY;
    if (value == -2) value = random.between(0, 9) == 0 ? NAN : -0.0F;
  }

  std::vector<float> maxima(planes * outputs);
  std::vector<int64_t> positions(planes * outputs, -1);
  for_each_tap(window, [&](int64_t output, int64_t, int64_t at) {
    for (int64_t plane = 0; plane < planes; ++plane, output += outputs) {
      const float value = input[(plane * inputs) + at];
      if (positions[output] < 0 || value > maxima[output] || std::isnan(value)) {
        maxima[output] = value;
        positions[output] = at;
      }
    }
  });

  for_each_isa([&] {
    for (const int threads : {1, 3}) {
      for (const bool with_indices : {false, true}) {
        std::vector<int64_t> indices(positions.size(), -1);
        const auto values = with_threads(threads, [&] {
          std::vector<float> result(maxima.size(), 77);
          max_pool({DType::Float32, planes, window, input.data(), result.data(),
                    with_indices ? indices.data() : nullptr});
          return result;
        });
        EXPECT_TRUE(same_bits(values, maxima));
        EXPECT_TRUE(!with_indices || indices == positions);
      }
    }
  });
}

TEST(MaxPoolKernel, MatchesNaiveOnRandomWindows) {
  Random random;
  for (int trial = 0; trial < 300; ++trial) {
    Window window;
    const int64_t rank = random.between(1, 3);
    for (int64_t d = 3 - rank; d < 3; ++d) {
      const int64_t kernel = random.between(1, 4);
      const int64_t dilation = random.between(1, 2);
      window[d] = slide((kernel * dilation) + random.between(0, 40 / (rank * rank)), kernel,
                        random.between(1, 3), random.between(0, kernel / 2), dilation);
    }
    expect_exact(random.between(1, 35), window, random);
  }
}

TEST(MaxPoolKernel, MatchesNaiveOnRowsThatFillVectors) {
  Random random;
  for (int trial = 0; trial < 100; ++trial) {
    Window window;
    for (const int d : {1, 2}) {
      const int64_t kernel = random.between(d, 5);
      WindowAxis& w = window[d] = slide(kernel + random.between(0, 20 * d * d), kernel,
                                        random.between(1, 4 - d), random.between(0, kernel / 2));
      if ((w.output * w.stride) - w.padding < w.input) w.output += random.between(0, 1);
    }
    expect_exact(random.between(1, 3), window, random);
  }
}

TEST(MaxPoolKernel, MatchesNaiveOnLargeAndOddWindows) {
  Random random;
  expect_exact(70, square(slide(24, 2, 2)), random);
  expect_exact(19, square(slide(113, 3, 2, 1)), random);
  expect_exact(3, square(slide(70, 70)), random);
  expect_exact(2, square(slide(600, 600)), random);
  expect_exact(5, {{{}, {}, slide(9001, 3, 2, 1)}}, random);
  expect_exact(9, {slide(9, 2, 2), slide(70, 2, 2), slide(70, 2, 2)}, random);
  expect_exact(9, square({7, 4, 2, 2, 0, 1}), random);  // the last window hangs over the edge
  expect_exact(9, square(slide(5, 3, INT32_MAX, INT32_MAX, INT32_MAX)), random);
}

}  // namespace
}  // namespace surefoot::cpu::kernel_testing
