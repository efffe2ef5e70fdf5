#include "surefoot/core/device.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "surefoot/core/error.h"

namespace surefoot {

bool is_foreign(std::string_view type) {
  constexpr std::array<std::string_view, 17> kTypes{
      "fpga", "hip",    "hpu",    "ideep",         "ipu", "lazy",   "maia", "mkldnn", "mps",
      "mtia", "opencl", "opengl", "privateuseone", "ve",  "vulkan", "xla",  "xpu"};
  return std::ranges::find(kTypes, type) != kTypes.end();
}

Device Device::parse(std::string_view spelling) {
  const size_t colon = spelling.find(':');
  for (const DeviceType type : {DeviceType::Cpu, DeviceType::Meta, DeviceType::Cuda}) {
    if (spelling.substr(0, colon) != name(type)) continue;
    if (colon == std::string_view::npos) return {type};
    int64_t number = 0;
    const char* end = spelling.data() + spelling.size();
    const auto parsed = std::from_chars(spelling.data() + colon + 1, end, number);
    if (parsed.ec == std::errc() && parsed.ptr == end) return Device{type}.with_index(number);
  }
  require<NotImplementedError>(!is_foreign(spelling.substr(0, colon)),
                               "device must be 'cpu' or 'meta', as Surefoot has no '",
                               spelling.substr(0, colon), "' back end, got '", spelling, "'");
  fail<ValueError>("device must be 'cpu', 'meta' or 'cuda', with an optional ':index', got '",
                   spelling, "'");
}

Device Device::with_index(int64_t number) const {
  require<ValueError>(number >= 0 && number <= INT8_MAX, "a device index must be in [0, 127], got ",
                      number);
  return {type, static_cast<int8_t>(number)};
}

const char* name(DeviceType type) {
  return std::array{"cpu", "meta", "cuda"}[static_cast<int>(type)];
}

void describe(std::string& out, Device device) {
  out += name(device.type);
  if (device.index >= 0) out += text(":", int{device.index});
}

}  // namespace surefoot
