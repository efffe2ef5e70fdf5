#include "surefoot/backend/cpu/isa/resample.h"

#include "surefoot/backend/cpu/isa/planes.h"

namespace surefoot::cpu::SUREFOOT_ISA {
namespace {

/// The taps of one output row.
struct Row {
  template <int Count>
  [[gnu::always_inline]] void vectors(int64_t x) const {
    Floats sums[Count];
    const float* from = input + ((sources[0] - lowest) * width) + x;
    for (int i = 0; i < Count; ++i) sums[i] = load(from + (i * kPlanes)) * weights[0];
    for (int64_t t = 1; t < taps; ++t) {
      from = input + ((sources[t] - lowest) * width) + x;
      for (int i = 0; i < Count; ++i)
        sums[i] = multiply_add(load(from + (i * kPlanes)), splat(weights[t]), sums[i]);
    }
    if (divisors != nullptr) {
      for (int i = 0; i < Count; ++i) sums[i] /= *divisors;
    }
    for (int i = 0; i < Count; ++i) store(output + x + (i * kPlanes), sums[i]);
  }

  void element(int64_t x) const {
    float sum = input[((sources[0] - lowest) * width) + x] * weights[0];
    for (int64_t t = 1; t < taps; ++t)
      sum += input[((sources[t] - lowest) * width) + x] * weights[t];
    output[x] = divisors != nullptr ? sum / *divisors : sum;
  }

  int64_t taps;
  const int32_t* sources;
  const float* weights;
  const float* divisors;
  int64_t width;
  const float* input;
  int64_t lowest;
  float* output;
};

template <class Compute>
SUREFOOT_INLINE void for_each_row(AxisWeights axis, int64_t first, int64_t last, int64_t width,
                                  const float* input, int64_t lowest, float* output,
                                  Compute compute) {
  for (int64_t o = first; o < last; ++o, output += width) {
    const int64_t start = axis.starts[o];
    const int64_t taps = axis.starts[o + 1] - start;
    if (taps == 0) {
      __builtin_memset(output, 0, width * sizeof(float));
      continue;
    }
    compute(Row{taps, axis.sources + start, axis.weights + start,
                axis.divisors != nullptr ? axis.divisors + o : nullptr, width, input, lowest,
                output});
  }
}

void down(const AxisWeights& axis, int64_t first, int64_t last, int64_t width, const float* input,
          int64_t lowest, float* output) {
  if (width == 4 * kPlanes) {
    return for_each_row(axis, first, last, 4 * kPlanes, input, lowest, output,
                        [](const Row& row) { row.vectors<4>(0); });
  }
  if (width == 2 * kPlanes) {
    return for_each_row(axis, first, last, 2 * kPlanes, input, lowest, output,
                        [](const Row& row) { row.vectors<2>(0); });
  }
  for_each_row(axis, first, last, width, input, lowest, output, [width](const Row& row) {
    int64_t x = 0;
    for (; x + (8 * kPlanes) <= width; x += 8 * kPlanes) row.vectors<8>(x);
    for (; x + (2 * kPlanes) <= width; x += 2 * kPlanes) row.vectors<2>(x);
    for (; x < width && width >= kPlanes; x += kPlanes) row.vectors<1>(lesser(x, width - kPlanes));
    for (; x < width; ++x) row.element(x);
  });
}

/// Calls `compute(lanes, input, output)` on transposed copies, whose rows hold `lanes` floats.
template <class Compute>
void transposed(const Abreast& items, int64_t inputs, int64_t outputs, Compute compute) {
  for (int64_t first = 0; first < items.count; first += items.most) {
    const int64_t count = lesser(items.most, items.count - first);
    const int64_t vectors = (count + kPlanes - 1) / kPlanes;
    float* const input = items.scratch;
    float* const output = input + (inputs * vectors * kPlanes);
    for (int64_t p = 0; p < count; p += kPlanes) {
      interleave({items.input + ((first + p) * inputs), inputs, lesser(kPlanes, count - p)}, inputs,
                 [vectors, to = reinterpret_cast<Floats*>(input + p)](int64_t i) -> Floats& {
                   return to[i * vectors];
                 });
    }
    compute(vectors * kPlanes, input, output);
    for (int64_t p = 0; p < count; p += kPlanes) {
      deinterleave<float>(
          {items.output + ((first + p) * outputs), outputs, lesser(kPlanes, count - p)}, outputs,
          [vectors, from = reinterpret_cast<const Floats*>(output + p)](int64_t i) {
            return from[i * vectors];
          });
    }
  }
}

void across(const AxisWeights& axis, const Abreast& rows) {
  transposed(rows, axis.input, axis.output, [&](int64_t lanes, const float* input, float* output) {
    down(axis, 0, axis.output, lanes, input, 0, output);
  });
}

void both(const AxisWeights& height, const AxisWeights& width, const Abreast& planes) {
  const int64_t outputs = height.output * width.output;
  transposed(planes, height.input * width.input, outputs,
             [&](int64_t lanes, const float* input, float* output) {
               float* const between = output + (outputs * lanes);
               const int64_t before = width.input * lanes;
               const int64_t after = width.output * lanes;
               const auto along_width = [&](int64_t rows, const float* from, float* to) {
                 for (int64_t y = 0; y < rows; ++y)
                   down(width, 0, width.output, lanes, from + (y * before), 0, to + (y * after));
               };
               if (height.output <= height.input) {
                 down(height, 0, height.output, before, input, 0, between);
                 along_width(height.output, between, output);
               } else {
                 along_width(height.input, input, between);
                 down(height, 0, height.output, after, between, 0, output);
               }
             });
}

}  // namespace

const ResampleKernels& resample_kernels() {
  static constexpr ResampleKernels kKernels{down, across, both};
  return kKernels;
}

}  // namespace surefoot::cpu::SUREFOOT_ISA
