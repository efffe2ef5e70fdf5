#include "surefoot/core/device.h"

#include <array>
#include <charconv>

#include "surefoot/core/error.h"

namespace surefoot {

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
