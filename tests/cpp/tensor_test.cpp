#include <gtest/gtest.h>

#include "surefoot/surefoot.h"

namespace surefoot {
namespace {

TEST(Tensor, ViewsShareMemory) {
  const Tensor matrix = view(arange(0, 6), {2, 3});
  assign(select(t(matrix), 0, 1), -1);
  EXPECT_TRUE(equal(flatten(matrix), tensor({0, -1, 2, 3, -1, 5})));
  EXPECT_EQ((matrix / 2).dtype(), DType::Float32);
}

TEST(Tensor, GradientsHaveGradients) {
  const Tensor x = tensor({1.0, 2.0}, {.requires_grad = true});
  const Tensor slope = grad({sum(x * x * x)}, {x}, {.retain_graph = true, .create_graph = true})[0];
  EXPECT_TRUE(equal(slope, tensor({3.0, 12.0})));
  EXPECT_FALSE(x.grad().defined());
  backward({sum(slope)});
  EXPECT_TRUE(equal(x.grad(), tensor({6.0, 12.0})));
}

TEST(Tensor, ALeafIsWrittenOnlyWithGradientsOff) {
  const Tensor x = ones({2}, {.requires_grad = true});
  EXPECT_THROW(assign(x, 0), AutogradError);
  const NoGrad off;
  assign(x, x * 3);
  EXPECT_TRUE(equal(x, tensor({3.0, 3.0})));
}

TEST(Tensor, AnErrorNamesTheOpThatWasCalled) {
  try {
    cross_entropy(zeros({2, 3}), tensor({0, 7}));
    FAIL();
  } catch (const IndexError& error) {
    EXPECT_TRUE(std::string_view(error.what()).starts_with("cross_entropy: target[1]"))
        << error.what();
  }
}

TEST(Tensor, AnEmptyHandleThrows) {
  EXPECT_THROW(sum(Tensor()), ValueError);
  EXPECT_THROW(ones({1}) + Tensor(), ValueError);
  EXPECT_THROW(cat({ones({1}), Tensor()}), ValueError);
  EXPECT_THROW(backward({Tensor()}), ValueError);
}

}  // namespace
}  // namespace surefoot
