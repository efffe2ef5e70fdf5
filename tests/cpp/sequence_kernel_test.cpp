#include <gtest/gtest.h>

#include <cmath>

#include "kernel_testing.h"
#include "surefoot/engine/engine.h"
#include "surefoot/ops/attention.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/random.h"
#include "surefoot/ops/recurrent.h"
#include "surefoot/ops/shape.h"
#include "surefoot/tensor/backward.h"
#include "surefoot/tensor/map.h"

/// Float32 takes the tuned kernels, and float64 the composed definitions.
namespace surefoot::cpu::kernel_testing {
namespace {

using Program = FunctionRef<TensorList(const TensorList&)>;

/// The outputs without history, then with it, and then the gradients.
std::vector<float> evaluate(Program program, const TensorList& given, DType dtype) {
  TensorList inputs;
  for (const Tensor& input : given) inputs.push_back(cast(input, dtype).detach());
  default_generator().manual_seed(1);
  TensorList all = program(inputs);
  for (const Tensor& input : inputs) input.set_requires_grad(true);
  const TensorList outputs = program(inputs);
  BackwardOptions options;
  for (const Tensor& output : outputs) options.gradients.push_back(randn(output.shape().sizes()));
  all.insert(all.end(), outputs.begin(), outputs.end());
  for (const Tensor& gradient : grad(outputs, inputs, options)) all.push_back(gradient);
  std::vector<float> numbers;
  for (const Tensor& tensor : all) {
    numbers.resize(numbers.size() + tensor.numel());
    engine::to_host(cast(tensor, DType::Float32).view(), &numbers[numbers.size() - tensor.numel()]);
  }
  return numbers;
}

void expect_as_composed(Program program, const TensorList& inputs) {
  const std::vector<float> expected = evaluate(program, inputs, DType::Float64);
  for_each_isa([&] {
    const auto run = [&] { return evaluate(program, inputs, DType::Float32); };
    const std::vector<float> found = with_threads(1, run);
    EXPECT_TRUE(same_bits(found, with_threads(3, run)));
    ASSERT_EQ(found.size(), expected.size());
    for (size_t i = 0; i < found.size(); ++i)
      ASSERT_NEAR(found[i], expected[i], 5e-5 * (1 + std::abs(expected[i]))) << "at " << i;
  });
}

TEST(AttentionKernel, AgreesWithItsDefinition) {
  struct Case {
    int64_t queries, keys, depth, value_depth;
  };
  Random random;
  default_generator().manual_seed(0);
  for (const Case c : {Case{1, 1, 1, 1}, Case{1, 530, 16, 112}, Case{3, 21, 32, 16},
                       Case{2, 9, 5, 3}, Case{17, 17, 9, 20}, Case{70, 33, 24, 7},
                       Case{41, 290, 3, 33}, Case{263, 263, 8, 8}, Case{270, 130, 4, 5}}) {
    for (int form = 0; form < 7; ++form) {
      const int64_t batch = random.between(1, 2);
      const int64_t key_heads = random.between(1, 2);
      const int64_t heads = key_heads * random.between(1, 2);
      const double dropout = random.between(0, 2) == 0 ? 0.3 : 0;
      const bool interleaved = random.between(0, 1) == 0;
      SCOPED_TRACE(text(c.queries, " queries, ", c.keys, " keys, form ", form));
      OptionalTensor mask;
      if (form == 2) mask = lt(rand({c.queries, c.keys}), 0.5);
      if (form == 3) mask = lt(rand({batch, 1, 1, c.keys}), 0.05);
      if (form == 4) mask = t(randn({c.keys, c.queries}));
      if (form == 5) mask = lt(rand({c.queries, 1}), 0.7);
      if (form == 6) mask = randn({heads, c.queries, c.keys});
      const auto heads_of = [&](int64_t count, int64_t rows, int64_t depth) {
        return randn(interleaved ? Ints{batch, rows, count, depth}
                                 : Ints{batch, count, rows, depth});
      };
      expect_as_composed(
          [&](TensorList x) {
            for (Tensor& part : x) part = transpose(part, 1, interleaved ? 2 : 1);
            return TensorList{scaled_dot_product_attention(x[0], narrow(x[1], 2, 1, c.keys), x[2],
                                                           mask, dropout, form == 1, {}, true)};
          },
          {heads_of(heads, c.queries, c.depth), heads_of(key_heads, c.keys + 1, c.depth),
           heads_of(key_heads, c.keys, c.value_depth)});
    }
  }
}

TEST(RecurrentKernel, AgreesWithItsDefinition) {
  struct Case {
    int64_t hidden;
    Ints batch_sizes;
  };
  using enum RecurrentCell;
  default_generator().manual_seed(0);
  for (const Case& c : {Case{1, {1}}, Case{16, {7, 7, 7}}, Case{37, {20, 13, 13, 2, 1}},
                        Case{5, {400, 399}}, Case{131, {53, 50, 3}}, Case{264, {2, 2, 1}}}) {
    int64_t rows = 0;
    for (const int64_t size : c.batch_sizes) rows += size;
    for (const RecurrentCell cell : {Tanh, Relu, Lstm, Gru}) {
      for (const bool reverse : {false, true}) {
        SCOPED_TRACE(
            text(c.hidden, " units, cell ", static_cast<int>(cell), ", reverse ", reverse));
        const int64_t gates = gate_count(cell) * c.hidden;
        const Ints state{c.batch_sizes[0], c.hidden};
        TensorList inputs{randn({rows, 3}),
                          randn({gates, 3}),
                          randn({gates, c.hidden}) * (1 / std::sqrt(c.hidden)),
                          randn({gates}),
                          randn({gates}),
                          randn(state)};
        if (cell == Lstm) inputs.push_back(randn(state));
        expect_as_composed(
            [&](const TensorList& x) {
              return recurrent_layer(cell, x[0], c.batch_sizes, {x.begin() + 5, x.end()}, reverse,
                                     {x[1], x[2], x[3], x[4]});
            },
            inputs);
      }
    }
  }
}

}  // namespace
}  // namespace surefoot::cpu::kernel_testing
