#include <gtest/gtest.h>

#include <functional>
#include <random>
#include <set>
#include <vector>

#include "surefoot/ir/index.h"
#include "surefoot/ir/layout.h"

namespace surefoot::ir {
namespace {

class Dice {
 public:
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % (high - low + 1));
  }

 private:
  std::mt19937 engine_{1};  // NOLINT(bugprone-random-generator-seed): the tests must repeat
};

Layout random_layout(Dice& dice, int64_t offset, int64_t lowest_stride) {
  Layout layout(offset);
  for (int64_t axes = dice.between(0, 3); axes > 0; --axes) {
    const int64_t size = dice.between(1, 6);
    layout.append(size, dice.between(lowest_stride, 12));
  }
  return layout;
}

std::vector<int64_t> positions(const Layout& layout) {
  std::vector<int64_t> all{layout.offset()};
  for (const auto& [size, stride] : layout.axes()) {
    for (const int64_t start : std::exchange(all, {})) {
      for (int64_t i = 0; i < size; ++i) all.push_back(start + (i * stride));
    }
  }
  return all;
}

TEST(Layout, ThenAgreesWithBruteForce) {
  Dice dice;
  int composed = 0;
  for (int trial = 0; trial < 200000; ++trial) {
    const Layout inner = random_layout(dice, 100, -6);
    const Layout outer = random_layout(dice, dice.between(0, 12), -1);
    const std::vector<int64_t> table = positions(inner);
    if (!outer.stays_within(std::ssize(table))) continue;
    const std::optional<Layout> both = outer.then(inner);
    if (!both) continue;
    std::vector<int64_t> expected = positions(outer);
    for (int64_t& position : expected) position = table[position];
    ASSERT_EQ(positions(*both), expected) << "trial " << trial;
    composed += inner.axes().size() > 1 && !outer.axes().empty() ? 1 : 0;
  }
  EXPECT_GT(composed, 2000);
}

TEST(Layout, PredicatesAgreeWithBruteForce) {
  Dice dice;
  for (int trial = 0; trial < 20000; ++trial) {
    const Layout layout = random_layout(dice, dice.between(0, 4), -3);
    const std::vector<int64_t> all = positions(layout);
    const std::set<int64_t> distinct(all.begin(), all.end());
    const int64_t size = std::ssize(all);
    const bool inside = *distinct.begin() >= 0 && *distinct.rbegin() < size;
    ASSERT_EQ(layout.stays_within(size), inside);
    ASSERT_TRUE(!layout.is_injective() || std::ssize(distinct) == size);
    ASSERT_EQ(layout.covers(size), inside && std::ssize(distinct) == size);
  }
  EXPECT_FALSE(Layout({5}, {int64_t{1} << 62}, 0).stays_within(INT64_MAX));
}

constexpr int64_t kRows = 4;
constexpr int64_t kColumns = 5;

/// An index expression, and its value at each point of the domain.
struct Sample {
  Index index;
  std::vector<int64_t> values;
};

Sample random_sample(Dice& dice, int depth) {
  const auto tabulate = [](Index index, const std::function<int64_t(int64_t)>& at) {
    Sample sample{std::move(index), {}};
    for (int64_t i = 0; i < kRows * kColumns; ++i) sample.values.push_back(at(i));
    return sample;
  };
  const int64_t choice = dice.between(0, depth == 0 ? 2 : 10);
  const int64_t number = dice.between(-4, 9);
  if (choice == 0) return tabulate(number, [&](int64_t) { return number; });
  if (choice == 1) return tabulate(Index::coordinate(0), [](int64_t i) { return i / kColumns; });
  if (choice == 2) return tabulate(Index::coordinate(1), [](int64_t i) { return i % kColumns; });

  const Sample a = random_sample(dice, depth - 1);
  const Sample b = random_sample(dice, depth - 1);
  const auto apply = [&](auto op) {
    return tabulate(op(a.index, b.index), [&](int64_t i) { return op(a.values[i], b.values[i]); });
  };
  const auto pick = [&](Index index, bool larger) {
    return tabulate(std::move(index), [&](int64_t i) {
      return (a.values[i] > b.values[i]) == larger ? a.values[i] : b.values[i];
    });
  };
  const bool divides = std::ranges::count(b.values, 0) == 0;
  if (choice == 3) return apply(std::minus());
  if (choice == 4) return apply(std::multiplies());
  if (choice == 5 && divides) return apply(std::divides());
  if (choice == 6 && divides) return apply(std::modulus());
  if (choice == 7) return pick(minimum(a.index, b.index), false);
  if (choice == 8) return pick(maximum(a.index, b.index), true);
  if (choice == 9) return pick(select(a.index < b.index, a.index, b.index), false);
  return apply(std::plus());
}

TEST(Index, RangeHoldsEveryValue) {
  Dice dice;
  int bounded = 0;
  for (int trial = 0; trial < 10000; ++trial) {
    const Sample sample = random_sample(dice, 3);
    if (const auto layout = sample.index.layout({kRows, kColumns})) {
      ASSERT_EQ(positions(*layout), sample.values);
    }
    const auto range = sample.index.range({kRows, kColumns});
    if (!range) continue;
    ASSERT_LE(range->min, std::ranges::min(sample.values)) << "trial " << trial;
    ASSERT_GE(range->max, std::ranges::max(sample.values)) << "trial " << trial;
    ++bounded;
  }
  EXPECT_GT(bounded, 5000);
}

TEST(Index, RangeIsUnknownForContentsAndOnOverflow) {
  EXPECT_FALSE((Index::extra(0) + 1).range({3}));
  EXPECT_FALSE((Index::coordinate(0) * INT64_MAX).range({3}));
}

TEST(Index, OnlyAMapThatStaysInsideIsALayout) {
  const Index shifted = Index::coordinate(0) + 1;
  EXPECT_EQ(as_layout({{3}, {shifted}}, {4}, {2}, 10), Layout({3}, {2}, 12));
  EXPECT_FALSE(as_layout({{4}, {shifted}}, {4}, {2}, 10));
}

}  // namespace
}  // namespace surefoot::ir
