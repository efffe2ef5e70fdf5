#pragma once

#include <cstdint>

namespace surefoot {

enum class RecurrentCell : uint8_t { Tanh, Relu, Lstm, Gru };

constexpr int gate_count(RecurrentCell cell) {
  if (cell == RecurrentCell::Lstm) return 4;
  return cell == RecurrentCell::Gru ? 3 : 1;
}

}  // namespace surefoot
