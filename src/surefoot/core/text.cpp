#include "surefoot/core/text.h"

#include <array>
#include <charconv>
#include <cmath>

namespace surefoot {

void describe(std::string& out, double number) {
  if (std::isnan(number)) {
    out += "nan";
    return;
  }
  std::array<char, 32> digits{};
  const std::string_view shortest(
      digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
  out += shortest;
  if (shortest.find_first_of(".ei") == std::string_view::npos) out += ".0";
}

void describe(std::string& out, Bytes bytes) {
  constexpr std::array kUnits{" bytes", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"};
  size_t unit = 0;
  for (; bytes.count >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes.count /= 1024;
  std::array<char, 64> digits{};
  out.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), bytes.count,
                                          std::chars_format::fixed, unit == 0 ? 0 : 2)
                                .ptr);
  out += kUnits[unit];
}

std::string join(std::initializer_list<TextPart> parts) {
  std::string out;
  for (const TextPart& part : parts) part.append_to(out);
  return out;
}

}  // namespace surefoot
