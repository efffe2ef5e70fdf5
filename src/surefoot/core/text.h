#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "surefoot/core/small_vector.h"

namespace surefoot {

/// `describe` appends a value as a Python user would write it. Overload it beside a type to make
/// that type usable in messages.
inline void describe(std::string& out, std::string_view text) { out += text; }
void describe(std::string& out, double number);

template <std::integral T>
void describe(std::string& out, T number) {
  if constexpr (std::same_as<T, bool>) {
    out += number ? "True" : "False";
  } else {
    out += std::to_string(number);
  }
}

template <class T, int N>
void describe(std::string& out, const SmallVector<T, N>& items) {
  out += '(';
  for (int i = 0; i < items.size(); ++i) {
    if (i > 0) out += ", ";
    describe(out, items[i]);
  }
  out += items.size() == 1 ? ",)" : ")";
}

/// A borrowed part of a message. Erasing its type keeps the code of a check down to a branch.
class TextPart {
 public:
  template <class T>
  TextPart(const T& value)
      : value_(&value), append_([](std::string& out, const void* erased) {
          describe(out, *static_cast<const T*>(erased));
        }) {}
  TextPart(const char* text)
      : value_(text), append_([](std::string& out, const void* erased) {
          out += static_cast<const char*>(erased);
        }) {}

  void append_to(std::string& out) const { append_(out, value_); }

 private:
  const void* value_;
  void (*append_)(std::string&, const void*);
};

std::string join(std::initializer_list<TextPart> parts);

template <class... Parts>
std::string text(const Parts&... parts) {
  return join({TextPart(parts)...});
}

/// A number of bytes, described as in "1.50 GiB".
struct Bytes {
  double count;
};
void describe(std::string& out, Bytes bytes);

}  // namespace surefoot
