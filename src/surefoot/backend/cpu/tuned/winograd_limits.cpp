// Which problems Winograd's algorithm may take at all.

#include <atomic>

#include "surefoot/backend/cpu/tuned/staging.h"
#include "surefoot/backend/cpu/tuned/winograd.h"
#include "surefoot/core/error.h"
#include "surefoot/core/system.h"

namespace surefoot::cpu {
namespace {

constexpr int64_t kMostChannels = int64_t{1} << 13;
/// Fewer multiply-adds save too little time to be worth the coarser rounding.
constexpr double kLeastWork = 4e6;

constinit std::atomic<int> enabled{-1};

bool has_suitable_shape(const ConvolutionProblem& p) {
  const WindowAxis& depth = p.window[0];
  const WindowAxis& width = p.window[2];
  const auto is_plain = [&](const WindowAxis& w) {
    return w.kernel == width.kernel && w.stride == 1 && w.dilation == 1 && w.padding >= 0 &&
           w.padding < w.kernel;
  };
  return p.dtype == DType::Float32 && width.kernel >= 2 && width.kernel <= 5 &&
         is_plain(p.window[1]) && is_plain(width) && depth.input == 1 && depth.output == 1 &&
         depth.kernel == 1 && depth.padding == 0 &&
         std::min(p.in_channels, p.out_channels) >= 8 * p.groups &&
         std::max(p.in_channels, p.out_channels) <= kMostChannels * p.groups;
}

/// The multiply-adds of one group without the transforms, and their worth of packing.
double direct_work(const ConvolutionProblem& p) {
  auto products = static_cast<double>(p.batch);
  for (const WindowAxis& w : p.window) {
    int64_t uses = 0;
    for (int64_t tap = 0; tap < w.kernel; ++tap) {
      uses += Inside(tap - w.padding, 1, w.output, w.input).length;
    }
    products *= static_cast<double>(uses);
  }
  const int64_t pairs = (p.in_channels / p.groups) * (p.out_channels / p.groups);
  const int64_t taps = p.window[1].kernel * p.window[2].kernel;
  return ((1.15 * products) + static_cast<double>(5 * taps)) * static_cast<double>(pairs);
}

}  // namespace

double work_open_to_winograd(const ConvolutionProblem& p) {
  const double work = has_suitable_shape(p) ? direct_work(p) : 0;
  return work >= kLeastWork && winograd_enabled() ? work : 0;
}

bool winograd_enabled() {
  if (enabled.load(std::memory_order_relaxed) < 0) {
    const std::string_view wanted = environment("SUREFOOT_WINOGRAD").value_or("on");
    require<ValueError>(wanted == "on" || wanted == "off",
                        "SUREFOOT_WINOGRAD must be 'on' or 'off', got '", wanted, "'");
    enabled = wanted == "on" ? 1 : 0;
  }
  return enabled.load(std::memory_order_relaxed) > 0;
}

void set_winograd_enabled(bool on) { enabled = on ? 1 : 0; }

}  // namespace surefoot::cpu
