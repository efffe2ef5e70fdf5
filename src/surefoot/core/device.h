#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace surefoot {

/// `Meta` tensors have geometry and autograd state but no data.
enum class DeviceType : uint8_t { Cpu, Meta, Cuda };

struct Device {
  DeviceType type = DeviceType::Cpu;
  int8_t index = -1;  ///< -1 when none was given

  /// Reads "cpu", "meta", "cuda" or "cuda:1".
  static Device parse(std::string_view spelling);
  Device with_index(int64_t number) const;

  bool is_cpu() const { return type == DeviceType::Cpu; }
  bool is_meta() const { return type == DeviceType::Meta; }
  friend bool operator==(Device, Device) = default;
};

/// Whether PyTorch has a kind of device by this name, such as "mps", and Surefoot has not.
bool is_foreign(std::string_view type);

const char* name(DeviceType type);
void describe(std::string& out, Device device);

}  // namespace surefoot
