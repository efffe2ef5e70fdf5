#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <cstring>
#include <random>
#include <string>
#include <vector>

#include "surefoot/backend/cpu/isa.h"
#include "surefoot/backend/cpu/tuned/tuned.h"
#include "surefoot/backend/problems.h"
#include "surefoot/core/text.h"
#include "surefoot/core/thread_pool.h"

/// What the tests of the tuned kernels share. Operands are exactly as large as they must be, so
/// that the address sanitizer sees any stray access.
namespace surefoot::cpu::kernel_testing {

class Random {
 public:
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % (high - low + 1));
  }

  /// Small integers, whose sums are exact in any order: a result is right or it is wrong.
  template <class T>
  std::vector<T> integers(int64_t count) {
    std::vector<T> values(count);
    for (T& value : values) value = static_cast<T>(between(-3, 3));
    return values;
  }

  /// Numbers whose sums show the order that they were added in.
  std::vector<float> fractions(int64_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(between(-99999, 99999)) / 77777;
    return values;
  }

 private:
  std::mt19937_64 engine_{2718};
};

template <class T>
bool same_bits(const std::vector<T>& a, const std::vector<T>& b) {
  return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size() * sizeof(T)) == 0;
}

inline void for_each_isa(const auto& body) {
  const Isa before = active_isa();
  for (const Isa isa : available_isas()) {
    SCOPED_TRACE(name(isa));
    set_active_isa(isa);
    body();
  }
  set_active_isa(before);
}

inline auto with_threads(int count, const auto& body) {
  const int before = num_threads();
  set_num_threads(count);
  auto result = body();
  set_num_threads(before);
  return result;
}

/// The second operand as `packing_for` would keep it. Without memory, it fits no kernel.
PackedWeight packed(const auto& problem) {
  const auto packing = packing_for(problem);
  if (!packing) return {};
  PackedWeight weight{*packing, host_allocator().allocate(packing->floats * 4)};
  pack(problem, weight);
  return weight;
}

inline WindowAxis slide(int64_t input, int64_t kernel, int64_t stride = 1, int64_t padding = 0,
                        int64_t dilation = 1) {
  const int64_t output = ((input + (2 * padding) - ((kernel - 1) * dilation) - 1) / stride) + 1;
  return {input, output, kernel, stride, padding, dilation};
}

inline Window square(const WindowAxis& axis) { return {WindowAxis{}, axis, axis}; }

inline int64_t volume(const Window& window, int64_t WindowAxis::* size) {
  return window[0].*size * window[1].*size * window[2].*size;
}

/// Calls `visit(output, tap, input)` with positions in a plane, for each tap inside the input.
inline void for_each_tap(const Window& window, const auto& visit) {
  for (int64_t output = 0; output < volume(window, &WindowAxis::output); ++output) {
    for (int64_t tap = 0; tap < volume(window, &WindowAxis::kernel); ++tap) {
      int64_t input = 0;
      bool inside = true;
      for (int64_t d = 2, o = output, t = tap, pitch = 1; d >= 0 && inside; --d) {
        const WindowAxis& w = window[d];
        const int64_t at = (o % w.output * w.stride) - w.padding + (t % w.kernel * w.dilation);
        inside = at >= 0 && at < w.input;
        input += at * pitch;
        o /= w.output;
        t /= w.kernel;
        pitch *= w.input;
      }
      if (inside) visit(output, tap, input);
    }
  }
}

inline std::string spell(const Window& window) {
  std::string out;
  for (const WindowAxis& w : window) {
    out += text(Ints{w.input, w.output, w.kernel, w.stride, w.padding, w.dilation});
  }
  return out;
}

}  // namespace surefoot::cpu::kernel_testing
