#include "surefoot/ir/parse.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <optional>

#include "surefoot/core/error.h"

namespace surefoot::ir {
namespace {

using Kind = Token::Kind;

struct Infix {
  std::string_view spelling;
  int precedence;
  Kind kind;
};

/// An operator comes before any that it starts with.
constexpr std::array<Infix, 18> kInfixes{{{"||", 1, Kind::Or},
                                          {"&&", 2, Kind::And},
                                          {"|", 3, Kind::BitOr},
                                          {"^", 4, Kind::BitXor},
                                          {"&", 5, Kind::BitAnd},
                                          {"==", 6, Kind::Equal},
                                          {"!=", 6, Kind::NotEqual},
                                          {"<<", 8, Kind::ShiftLeft},
                                          {">>", 8, Kind::ShiftRight},
                                          {"<=", 7, Kind::LessEqual},
                                          {">=", 7, Kind::GreaterEqual},
                                          {"<", 7, Kind::Less},
                                          {">", 7, Kind::Greater},
                                          {"+", 9, Kind::Add},
                                          {"-", 9, Kind::Subtract},
                                          {"*", 10, Kind::Multiply},
                                          {"/", 10, Kind::Divide},
                                          {"%", 10, Kind::Remainder}}};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

/// Takes `prefix` and the digits after it from the front of `name`.
std::optional<int64_t> take_numbered(std::string_view& name, std::string_view prefix) {
  if (!name.starts_with(prefix) || name.size() == prefix.size() || !is_digit(name[prefix.size()]))
    return std::nullopt;
  int64_t number = 0;
  const char* const first = &name[prefix.size()];
  const auto [end, error] = std::from_chars(first, first + (name.size() - prefix.size()), number);
  if (error != std::errc()) return std::nullopt;
  name.remove_prefix(prefix.size() + (end - first));
  return number;
}

std::optional<Token> variable(std::string_view name) {
  if (name == "true" || name == "false")
    return Token{.kind = Kind::Number, .value = name == "true" ? 1 : 0};
  Token token{Kind::Coordinate};
  std::optional<int64_t> dim = take_numbered(name, "i");
  if (!dim) {
    if (const auto extra = take_numbered(name, "extras")) {
      token.tensor = *extra;
    } else if (name.starts_with('x') || name.starts_with('y')) {
      token.tensor = name[0] == 'x' ? Token::kX : Token::kY;
      name.remove_prefix(1);
    } else {
      return std::nullopt;
    }
    token.kind = name.starts_with("shape") ? Kind::Size : Kind::Stride;
    dim = take_numbered(name, token.kind == Kind::Size ? "shape" : "stride");
  }
  if (!dim || !name.empty()) return std::nullopt;
  token.value = *dim;
  return token;
}

class Parser {
 public:
  Parser(std::string_view source, std::string_view argument)
      : source_(source), argument_(argument) {}

  Postfix parse() && {
    expression();
    if (next() < source_.size()) refuse(at_, "have an operator here");
    return std::move(tokens_);
  }

 private:
  /// Every recursion but that over the ten precedences passes through one of these.
  void nested(void (Parser::*rule)()) {
    if (++depth_ > kDeepestIndexString)
      refuse(next(), text("nest at most ", kDeepestIndexString, " levels deep"));
    (this->*rule)();
    --depth_;
  }

  void expression() {
    binary(1);
    const size_t column = next();
    if (!accept("?")) return;
    nested(&Parser::expression);
    expect(":");
    nested(&Parser::expression);
    tokens_.push_back({Kind::Choose, 3, column});
  }

  void binary(int lowest) {
    operand();
    while (true) {
      const size_t column = next();
      if (sees("//")) refuse(column, "divide with '/', which truncates as in C");
      if (sees("**")) refuse(column, "use C's operators, which do not include '**'");
      const auto* infix =
          std::ranges::find_if(kInfixes, [&](const Infix& each) { return sees(each.spelling); });
      if (infix == kInfixes.end() || infix->precedence < lowest) return;
      at_ += infix->spelling.size();
      binary(infix->precedence + 1);
      tokens_.push_back({infix->kind, 2, column});
    }
  }

  /// There is nothing to increment, so `--1` is two signs.
  void operand() {
    const size_t column = next();
    const char first = column < source_.size() ? source_[column] : '\0';
    if (is_digit(first)) return number();
    if (first == '@') return read();
    if (is_letter(first) || sees("::")) return name();
    if (accept("(")) {
      nested(&Parser::expression);
      return expect(")");
    }
    if (!accept("+") && !accept("-") && !accept("!") && !accept("~"))
      refuse(column, "have a number, a name or '(' here");
    nested(&Parser::operand);
    if (first == '+') return;
    const Kind inversion = first == '!' ? Kind::Not : Kind::Complement;
    tokens_.push_back({first == '-' ? Kind::Negate : inversion, 1, column});
  }

  void number() {
    const size_t column = at_;
    std::string_view digits = word();
    if (at_ < source_.size() && source_[at_] == '.') refuse(column, "hold integers only");
    int base = digits[0] == '0' ? 8 : 10;
    if (digits.size() > 2 && (digits.starts_with("0x") || digits.starts_with("0X"))) {
      base = 16;
      digits.remove_prefix(2);
    }
    int64_t value = 0;
    const char* const first = &digits.front();
    const auto [end, error] = std::from_chars(first, first + digits.size(), value, base);
    if (error == std::errc::result_out_of_range) refuse(column, "hold numbers below 2**63");
    if (end != first + digits.size()) refuse(column, "have a C integer here");
    tokens_.push_back({Kind::Number, 0, column, value});
  }

  void name() {
    const size_t column = at_;
    const bool qualified = accept("std::") || accept("::");
    const std::string_view spelling = word();
    if (spelling == "min" || spelling == "max" || spelling == "abs") {
      const int wanted = spelling == "abs" ? 1 : 2;
      if (arguments() != wanted)
        refuse(column, text("give ", spelling, wanted == 1 ? " one argument" : " two arguments"));
      const Kind extreme = spelling == "min" ? Kind::Min : Kind::Max;
      tokens_.push_back({wanted == 1 ? Kind::Abs : extreme, wanted, column});
      return;
    }
    std::optional<Token> token = qualified ? std::nullopt : variable(spelling);
    if (!token) {
      refuse(column,
             "use names like i0, xshape0, yshape0, extras0shape0, @e0(...), min, max and abs");
    }
    token->column = column;
    tokens_.push_back(*token);
  }

  void read() {
    const size_t column = at_++;
    std::string_view spelling = word();
    const std::optional<int64_t> extra = take_numbered(spelling, "e");
    if (!extra || !spelling.empty()) refuse(column, "read an extra as in @e0(i0, i1)");
    const int count = arguments();
    tokens_.push_back({Kind::Read, count, column, 0, *extra});
  }

  int arguments() {
    expect("(");
    if (accept(")")) return 0;
    int count = 0;
    for (bool more = true; more; more = accept(",")) {
      nested(&Parser::expression);
      ++count;
    }
    expect(")");
    return count;
  }

  /// Skips white space, and returns the column that it has come to.
  size_t next() {
    while (at_ < source_.size() && is_space(source_[at_])) ++at_;
    return at_;
  }

  bool sees(std::string_view spelling) { return source_.substr(next()).starts_with(spelling); }

  bool accept(std::string_view spelling) {
    if (!sees(spelling)) return false;
    at_ += spelling.size();
    return true;
  }

  void expect(std::string_view spelling) {
    if (!accept(spelling)) refuse(at_, text("have '", spelling, "' here"));
  }

  std::string_view word() {
    const size_t start = at_;
    while (at_ < source_.size() && (is_letter(source_[at_]) || is_digit(source_[at_]))) ++at_;
    return source_.substr(start, at_ - start);
  }

  [[noreturn]] void refuse(size_t column, std::string_view allowed) const {
    fail<ValueError>(argument_, " must ", allowed, point_at(source_, column));
  }

  std::string_view source_;
  std::string_view argument_;
  size_t at_ = 0;
  int depth_ = 0;
  Postfix tokens_;
};

}  // namespace

std::shared_ptr<const Postfix> parse_index(std::string_view source, std::string_view argument) {
  require<ValueError>(source.size() <= kLongestIndexString, argument, " must have at most ",
                      kLongestIndexString, " characters, got ", source.size());
  // One for each thread, which leaves no lock for `fork` to inherit.
  thread_local std::map<std::string, std::shared_ptr<const Postfix>, std::less<>> cache;
  constexpr size_t kMostCached = 512;
  if (const auto found = cache.find(source); found != cache.end()) return found->second;
  auto parsed = std::make_shared<const Postfix>(Parser(source, argument).parse());
  if (cache.size() >= kMostCached) cache.clear();
  return cache[std::string(source)] = std::move(parsed);
}

std::string point_at(std::string_view source, size_t column) {
  constexpr size_t kReach = 40;
  const size_t first = column - std::min(column, kReach);
  std::string line = first > 0 ? "..." : "";
  const size_t caret = line.size() + column - first;
  for (const char c : source.substr(first, 2 * kReach))
    line += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
  if (first + (2 * kReach) < source.size()) line += "...";
  return text(":\n    ", line, "\n    ", std::string(caret, ' '), "^");
}

}  // namespace surefoot::ir
