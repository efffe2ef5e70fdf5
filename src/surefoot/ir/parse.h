#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

/// The index strings of the public meta-operators: C's integer expressions.
namespace surefoot::ir {

inline constexpr int kLongestIndexString = 4096;
inline constexpr int kDeepestIndexString = 64;

/// One step of an expression in postfix order. It takes the last `operands` values and gives one.
struct Token {
  enum class Kind : uint8_t {
    Number,
    Coordinate,  ///< `i<value>`
    Size,        ///< of dimension `value` of `tensor`
    Stride,
    Read,  ///< an element of the extra `tensor`, with an operand for each dimension
    Negate,
    Not,
    Complement,
    Abs,
    Multiply,
    Divide,
    Remainder,
    Add,
    Subtract,
    ShiftLeft,
    ShiftRight,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Equal,
    NotEqual,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
    Min,
    Max,
    Choose,  ///< `a ? b : c`
  };
  /// Values of `tensor` beside the numbers of extras.
  static constexpr int64_t kX = -1;
  static constexpr int64_t kY = -2;

  Kind kind;
  int operands = 0;
  size_t column = 0;
  int64_t value = 0;
  int64_t tensor = 0;
};
using Postfix = std::vector<Token>;

/// Throws `ValueError`, naming `argument`, if `source` is no such expression. Recent results are
/// cached.
std::shared_ptr<const Postfix> parse_index(std::string_view source, std::string_view argument);

/// Two lines to end a message: `source` around `column`, and a caret below it.
std::string point_at(std::string_view source, size_t column);

}  // namespace surefoot::ir
