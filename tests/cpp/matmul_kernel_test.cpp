#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <thread>
#include <tuple>
#include <vector>

#include "kernel_testing.h"
#include "surefoot/backend/cpu/tuned/tuned.h"
#include "surefoot/core/convert.h"

namespace surefoot::cpu::kernel_testing {
namespace {

enum class Order : uint8_t { Rows, Columns, Spaced, SameRows, SameColumns };

struct Case {
  int64_t m;
  int64_t n;
  int64_t k;
  Order a = Order::Rows;
  Order b = Order::Rows;
  int64_t outer = 1;  ///< a batch dimension of `a` alone
  int64_t inner = 1;  ///< one of both
  bool biased = false;
};

/// Lays an operand out, and returns how many elements it reaches.
int64_t lay_out(MatmulProblem::Operand& x, Order order, int64_t rows, int64_t columns,
                int64_t outer, int64_t inner) {
  const std::pair<int64_t, int64_t> strides[] = {
      {columns, 1}, {1, rows}, {(2 * columns) + 3, 2}, {0, 1}, {1, 0}};
  std::tie(x.row_stride, x.column_stride) = strides[static_cast<int>(order)];
  const int64_t size = ((rows - 1) * x.row_stride) + ((columns - 1) * x.column_stride) + 1;
  x.batch_strides = {outer > 1 ? inner * size : 0, size};
  return outer * inner * size;
}

template <class T>
struct Product {
  Product(const Case& c, DType dtype, const auto& make)
      : problem{dtype, {c.outer, c.inner}, c.m, c.n, c.k, {}, {}, nullptr},
        a(make(lay_out(problem.a, c.a, c.m, c.k, c.outer, c.inner))),
        b(make(lay_out(problem.b, c.b, c.k, c.n, 1, c.inner))),
        bias(make(c.biased ? c.n : 0)) {}

  /// `shift` moves the operands and the result off their alignment.
  std::vector<T> tuned(int shift = 0, const Extras& extras = {}) const {
    const auto shifted = [&](const std::vector<T>& values) {
      std::vector<T> copy(shift + values.size());
      std::ranges::copy(values, copy.begin() + shift);
      return copy;
    };
    const std::vector<T> left = shifted(a);
    const std::vector<T> right = shifted(b);
    std::vector<T> result(shift + (problem.batch.numel() * problem.m * problem.n), T{77});
    MatmulProblem p = problem;
    p.a.data = left.data() + shift;
    p.b.data = right.data() + shift;
    p.result = result.data() + shift;
    p.bias = bias.empty() ? nullptr : bias.data();
    matmul(p, extras);
    return {result.begin() + shift, result.end()};
  }

  std::vector<T> naive() const {
    const MatmulProblem& p = problem;
    std::vector<T> result;
    for (int64_t item = 0; item < p.batch.numel(); ++item) {
      const auto start = [&](const MatmulProblem::Operand& x) {
        return (item / p.batch[1] * x.batch_strides[0]) + (item % p.batch[1] * x.batch_strides[1]);
      };
      for (int64_t at = 0; at < p.m * p.n; ++at) {
        const T* row = &a[start(p.a) + (at / p.n * p.a.row_stride)];
        const T* column = &b[start(p.b) + (at % p.n * p.b.column_stride)];
        T sum = bias.empty() ? 0 : bias[at % p.n];
        for (int64_t l = 0; l < p.k; ++l) {
          sum += row[l * p.a.column_stride] * column[l * p.b.row_stride];
        }
        result.push_back(sum);
      }
    }
    return result;
  }

  MatmulProblem problem;
  std::vector<T> a;
  std::vector<T> b;
  std::vector<T> bias;
};

template <class T>
void expect_exact(const Case& c, DType dtype, Random& random) {
  SCOPED_TRACE(text(name(dtype), Ints{c.m, c.n, c.k, static_cast<int>(c.a), static_cast<int>(c.b),
                                      c.outer, c.inner}));
  const Product<T> product(c, dtype, [&](int64_t count) { return random.integers<T>(count); });
  const std::vector<T> expected = product.naive();
  for_each_isa([&] { EXPECT_TRUE(product.tuned() == expected); });
}

/// Large enough to be divided in each of the ways that there are.
std::vector<Case> large_cases() {
  std::vector<Case> cases;
  for (const Order a : {Order::Rows, Order::Columns}) {
    for (const Order b : {Order::Rows, Order::Columns}) {
      for (const auto [m, n, k] : {std::array{1, 1, 262147},
                                   {1, 2101, 301},
                                   {1031, 1, 523},
                                   {7, 9, 40001},
                                   {263, 141, 277},
                                   {523, 135, 131},
                                   {20, 131, 1027},
                                   {301, 601, 3},
                                   {13, 47, 5003},
                                   {4, 1031, 523},
                                   {5, 77, 4099},
                                   {3, 9001, 1}}) {
        cases.push_back({m, n, k, a, b, 1, 1, a == b});
      }
      cases.push_back({3, 5, 4, a, b, 41, 53});
      cases.push_back({3, 2, 4, a, b, 41, 53});
      cases.push_back({5, 33, 70, a, b, 61, 1});
      cases.push_back({17, 33, 20, a, b, 3, 41, true});
    }
  }
  return cases;
}

TEST(MatmulKernel, MatchesNaiveOnRandomShapesAndLayouts) {
  Random random;
  for (int trial = 0; trial < 400; ++trial) {
    const auto size = [&] { return random.between(1, random.between(0, 2) == 0 ? 6 : 75); };
    const auto order = [&] {
      return static_cast<Order>(random.between(0, trial % 2 == 0 ? 1 : 4));
    };
    const Case c{
        size(),        size(), size(), order(), order(), random.between(1, 2), random.between(1, 2),
        trial % 3 == 0};
    expect_exact<float>(c, DType::Float32, random);
    expect_exact<double>(c, DType::Float64, random);
    expect_exact<int64_t>(c, DType::Int64, random);
  }
}

TEST(MatmulKernel, MatchesNaiveOnLargeShapes) {
  Random random;
  for (const Case& c : large_cases()) expect_exact<float>(c, DType::Float32, random);
  expect_exact<float>({12, 16, 600001, Order::Rows, Order::Columns, 1, 1, true}, DType::Float32,
                      random);
  expect_exact<double>({3, 701, 530, Order::Columns, Order::Rows, 1, 1, true}, DType::Float64,
                       random);
  expect_exact<double>({70, 90, 600, Order::Columns, Order::Columns}, DType::Float64, random);
  expect_exact<float>({2, 3, 700001, Order::SameColumns, Order::Spaced}, DType::Float32, random);
}

TEST(MatmulKernel, BitsDependOnNeitherThreadsNorAlignment) {
  Random random;
  for (const Case& c : large_cases()) {
    const Product<float> product(c, DType::Float32,
                                 [&](int64_t count) { return random.fractions(count); });
    for_each_isa([&] {
      EXPECT_TRUE(same_bits(with_threads(1, [&] { return product.tuned(); }),
                            with_threads(13, [&] { return product.tuned(3); })));
    });
  }
}

TEST(MatmulKernel, EpiloguesAndPackedWeightsKeepTheBits) {
  Random random;
  int kept = 0;
  for (const Case& c : large_cases()) {
    SCOPED_TRACE(text(Ints{c.m, c.n, c.k, static_cast<int>(c.a), static_cast<int>(c.b)}));
    const Product<float> product(c, DType::Float32,
                                 [&](int64_t count) { return random.fractions(count); });
    const std::vector<float> gate = random.fractions(c.outer * c.inner * c.m * c.n);
    for_each_isa([&] {
      std::vector<float> expected = with_threads(1, [&] { return product.tuned(); });
      for (size_t i = 0; i < gate.size(); ++i)
        expected[i] = std::clamp(gate[i] > 0 ? expected[i] : 0, 0.25F, 3.0F);
      MatmulProblem problem = product.problem;
      problem.b.data = product.b.data();
      const PackedWeight weight = packed(problem);
      Product<float> blind = product;
      if (weight.memory.data() != nullptr) {
        ++kept;
        std::ranges::fill(blind.b, 0.0F);
      }
      const Extras extras{
          {Epilogue::Operand::Gate, Epilogue::Activation::Clamp, {0.25, 3}}, gate.data(), &weight};
      EXPECT_TRUE(same_bits(with_threads(3, [&] { return blind.tuned(1, extras); }), expected));
    });
  }
  EXPECT_GT(kept, 3);
}

TEST(MatmulKernel, SkippingZerosKeepsTheBits) {
  Random random;
  const auto same = [](float x, float y) {
    return std::isnan(x) ? std::isnan(y) : std::bit_cast<int32_t>(x) == std::bit_cast<int32_t>(y);
  };
  for (int trial = 0; trial < 24; ++trial) {
    const bool deep = trial >= 20;
    const Case c{random.between(40, deep ? 40 : 300),
                 random.between(130, deep ? 130 : 330),
                 deep ? 2048 * (trial - 18) + 5 : random.between(210, 600),
                 static_cast<Order>(trial % 2),
                 static_cast<Order>(trial / 2 % 2),
                 1,
                 1,
                 trial % 3 == 0};
    SCOPED_TRACE(text(Ints{trial, c.m, c.n, c.k}));
    Product<float> sparse(c, DType::Float32,
                          [&](int64_t count) { return random.fractions(count); });
    for (float& value : sparse.a) value = value < 0.2F * static_cast<float>(trial % 7) ? 0 : value;
    if (trial % 5 == 0) sparse.b[random.between(0, std::ssize(sparse.b) - 1)] = INFINITY;
    if (trial % 5 == 1) sparse.b[random.between(0, std::ssize(sparse.b) - 1)] = NAN;
    if (trial % 5 == 2) sparse.a[random.between(0, std::ssize(sparse.a) - 1)] = NAN;
    // With no zeros in its other rows, the same row goes through the panel kernels.
    Product<float> dense = sparse;
    const int64_t row = trial % 2 == 0 ? c.m - 1 : random.between(0, c.m - 1);
    for (int64_t i = 0; i < c.m * c.k; ++i) {
      if ((c.a == Order::Rows ? i / c.k : i % c.m) != row) dense.a[i] = 1;
    }
    const Extras extras{{.activation = Epilogue::Activation::LeakyRelu, .numbers = {0.5}}};
    for_each_isa([&] {
      const std::vector<float> made = with_threads(1, [&] { return sparse.tuned(1, extras); });
      EXPECT_TRUE(
          std::ranges::equal(made, with_threads(5, [&] { return sparse.tuned(0, extras); }), same));
      EXPECT_TRUE(std::equal(made.begin() + (row * c.n), made.begin() + ((row + 1) * c.n),
                             dense.tuned(0, extras).begin() + (row * c.n), same));
    });
    if (trial % 5 < 3) continue;
    Product<float> exact(c, DType::Float32,
                         [&](int64_t count) { return random.integers<float>(count); });
    for (float& value : exact.a) value = std::max(value, 0.0F);
    const std::vector<float> expected = exact.naive();
    for_each_isa([&] { EXPECT_TRUE(exact.tuned() == expected); });
  }
}

TEST(MatmulKernel, FewRowsReadEveryHalfPrecisionValue) {
  std::vector<uint16_t> values(1 << 16);
  std::iota(values.begin(), values.end(), 0);
  for (const DType dtype : {DType::BFloat16, DType::Float16}) {
    const auto widen = [&](uint16_t bits) {
      return dtype == DType::Float16 ? convert::from_float16(bits) : convert::from_bfloat16(bits);
    };
    const uint16_t one = dtype == DType::Float16 ? convert::to_float16(1) : convert::to_bfloat16(1);
    for (const int64_t k : {1, 19}) {
      // With a depth, each column holds its value at one place and zeros elsewhere.
      const int64_t n = std::ssize(values);
      const std::vector<uint16_t> a(k, one);
      std::vector<uint16_t> b(n * k);
      for (int64_t j = 0; j < n; ++j) b[(j * k) + (j % k)] = values[j];
      for_each_isa([&] {
        std::vector<uint16_t> c(n);
        matmul(
            {dtype, {}, 1, n, k, {a.data(), {}, k, 1}, {b.data(), {}, k > 1 ? 1 : n, k}, c.data()});
        EXPECT_TRUE(std::ranges::equal(c, values, [&](uint16_t x, uint16_t y) {
          return widen(x) == widen(y) || (std::isnan(widen(x)) && std::isnan(widen(y)));
        }));
      });
    }
  }
}

TEST(MatmulKernel, IntegersWrap) {
  const Product<int64_t> product({2, 2, 3}, DType::Int64, [](int64_t count) {
    return std::vector<int64_t>(count, INT64_MAX);
  });
  for_each_isa([&] { EXPECT_EQ(product.tuned(), std::vector<int64_t>(4, 3)); });
}

TEST(MatmulKernel, InfinityStaysInItsRow) {
  for (const Order b : {Order::Rows, Order::Columns}) {
    Product<float> product({2, 19, 37, Order::Rows, b}, DType::Float32,
                           [](int64_t count) { return std::vector<float>(count, 1); });
    product.a[30] = INFINITY;
    for_each_isa([&] { EXPECT_EQ(product.tuned(), product.naive()); });
  }
}

TEST(MatmulKernel, ServesSeveralCallersAtOnce) {
  Random random;
  const Product<float> product({150, 130, 170}, DType::Float32,
                               [&](int64_t count) { return random.fractions(count); });
  const std::vector<float> expected = product.tuned();
  std::vector<std::thread> callers;
  callers.reserve(3);
  for (int i = 0; i < 3; ++i) {
    callers.emplace_back([&] {
      for (int turn = 0; turn < 10; ++turn) EXPECT_TRUE(same_bits(product.tuned(), expected));
    });
  }
  for (std::thread& caller : callers) caller.join();
}

}  // namespace
}  // namespace surefoot::cpu::kernel_testing
