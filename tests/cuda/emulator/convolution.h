#pragma once

#include <array>
#include <vector>

#include "machine.h"

/// cuDNN's convolutions by their definition.
namespace emulator {

enum Role : uint8_t { kInput, kWeight, kOutput };

struct Convolution {
  /// Fully packed, in NCHW or NCDHW order.
  struct Array {
    Numbers numbers;
    std::vector<int64_t> sizes;
    int64_t count;
  };
  struct Steps {
    std::vector<int64_t> before, after, stride, dilation;
  };

  void check() const {
    const auto& [x, w, y] = arrays;
    expect(x.numbers.type == w.numbers.type && x.numbers.type == y.numbers.type,
           "the tensors have one type");
    expect(x.sizes[0] == y.sizes[0] && x.sizes[1] % w.sizes[1] == 0 && y.sizes[1] == w.sizes[0] &&
               w.sizes[0] % groups() == 0 && x.sizes.size() == how.stride.size() + 2,
           "the channels agree");
    for (size_t d = 0; d < how.stride.size(); ++d) {
      const int64_t slack = x.sizes[d + 2] + how.before[d] + how.after[d] -
                            ((w.sizes[d + 2] - 1) * how.dilation[d]) - 1;
      expect(how.before[d] >= 0 && how.after[d] >= 0 && slack >= 0 &&
                 y.sizes[d + 2] == 1 + (slack / how.stride[d]),
             "the output has the size that cuDNN derives");
    }
  }

  int64_t groups() const { return arrays[kInput].sizes[1] / arrays[kWeight].sizes[1]; }

  /// Adds each product of two of the arrays to the third.
  void solve(Role wanted, std::array<void*, 3> data, bool on_tensor_cores) const {
    const auto& [x, w, y] = arrays;
    const bool tf32 = x.numbers.type == Numbers::Float && on_tensor_cores;
    const int64_t fan_in = w.sizes[1];
    const int64_t taps = w.count / w.sizes[0] / fan_in;
    const int64_t inputs = x.count / x.sizes[0] / x.sizes[1];
    const int64_t outputs = y.count / y.sizes[0] / y.sizes[1];
    std::vector<double> sums(arrays[wanted].count);
    for (int64_t pair = 0; pair < outputs * taps; ++pair) {
      int64_t at = pair / taps, tap = pair % taps, place = 0, step = 1;
      bool inside = true;
      for (size_t d = how.stride.size(); d-- > 0;) {
        const int64_t i = (at % y.sizes[d + 2] * how.stride[d]) - how.before[d] +
                          (tap % w.sizes[d + 2] * how.dilation[d]);
        inside = inside && i >= 0 && i < x.sizes[d + 2];
        place += i * step;
        step *= x.sizes[d + 2];
        at /= y.sizes[d + 2];
        tap /= w.sizes[d + 2];
      }
      for (int64_t term = 0; inside && term < y.count / outputs * fan_in; ++term) {
        const int64_t plane = term / fan_in, c = term % fan_in, k = plane % y.sizes[1];
        const int64_t source = (k / (y.sizes[1] / groups()) * fan_in) + c;
        const std::array places{(((plane / y.sizes[1] * x.sizes[1]) + source) * inputs) + place,
                                (((k * fan_in) + c) * taps) + (pair % taps),
                                (plane * outputs) + (pair / taps)};
        double product = 1;
        for (const int role : {(wanted + 1) % 3, (wanted + 2) % 3}) {
          const double factor = x.numbers.get(data[role], places[role]);
          product *= tf32 ? Numbers::as_tf32(factor) : factor;
        }
        sums[places[wanted]] += product;
      }
    }
    for (size_t i = 0; i < sums.size(); ++i) x.numbers.set(data[wanted], i, sums[i]);
  }

  std::array<Array, 3> arrays;
  Steps how;
};

}  // namespace emulator
