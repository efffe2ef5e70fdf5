#pragma once

#include <string_view>

#include "surefoot/graph/format.h"
#include "surefoot/graph/verify.h"

namespace surefoot::graph::format {

/// Takes values from the front of a program, and refuses any that is out of range.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : bytes_(bytes) {}

  bool is_done() const { return bytes_.empty(); }

  int64_t any() {
    uint64_t bits = 0;
    for (int shift = 0;; shift += 7) {
      verify(!bytes_.empty() && shift < 64, "a number comes to an end");
      const auto byte = static_cast<uint8_t>(bytes_[0]);
      bytes_.remove_prefix(1);
      bits |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return static_cast<int64_t>((bits >> 1) ^ (0 - (bits & 1)));
    }
  }
  int64_t between(int64_t lowest, int64_t highest) {
    const int64_t value = any();
    require<ValueError>(value >= lowest && value <= highest, "expected a number in [", lowest, ", ",
                        highest, "], got ", value);
    return value;
  }
  /// A number from 0 to `most`.
  int count(int64_t most) { return static_cast<int>(between(0, most)); }
  void number(int64_t& value) { value = between(0, kMostElements); }
  void size(int64_t& value) { value = between(1, kMostElements); }
  template <class T>
  void given(T*& address) {
    address = count(1) == 1 ? static_cast<T*>(some_address()) : nullptr;
  }
  template <class T, size_t N>
  T choice(const std::array<T, N>& choices) {
    return choices[count(N - 1)];
  }
  template <class T, size_t N>
  void choice(T& value, const std::array<T, N>& choices) {
    value = choice(choices);
  }
  std::string text() {
    const int length = count(kLongestText);
    verify(length <= std::ssize(bytes_), "a text comes to an end");
    std::string letters(bytes_.substr(0, length));
    bytes_.remove_prefix(length);
    for (char& letter : letters) {
      const bool is_mark =
          letter == engine::Recorder::kPlaceMark || letter == engine::Recorder::kValueMark;
      if (!is_mark && (letter < ' ' || letter > '~')) letter = '?';
    }
    return letters;
  }
  void shape(Shape& sizes) {
    Ints all(count(Shape::kMaxRank));
    for (int64_t& each : all) number(each);
    sizes = all;
  }

 private:
  std::string_view bytes_;
};

}  // namespace surefoot::graph::format
