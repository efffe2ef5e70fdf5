#include "surefoot/ops/random.h"

#include "declare.h"

namespace surefoot::python {
namespace {

const Declarations declarations([] {
  declare("multinomial(input, num_samples, replacement=False, *, generator=None)", kOp | kOut,
          multinomial, "Indices drawn from each row, with chances in proportion to its elements.");
  declare("normal(mean, std=1.0, *, generator=None)", kFunction | kOut, normal_around,
          "Normally distributed numbers, one for each broadcast pair of `mean` and `std`, or as "
          "many as `size` says. Their gradient is zero.");
  declare("normal(mean, std, size, *, generator=None, **options)", kFunction | kOut, normal_sized);
  declare(
      "randint_like(input, high, *, generator=None, **options, memory_format=None)", kFunction,
      [](const Tensor& input, int64_t high, Generator* generator, const TensorOptions& options,
         MemoryFormat format) { return randint_like(input, 0, high, generator, options, format); },
      "`randint`, like `input`.");
  declare("randint_like(input, low, high, *, generator=None, **options, memory_format=None)",
          kFunction, randint_like);
  declare("exponential(input, lambd=1, *, generator=None)", kMethod | kOnlyInPlace, exponential,
          "Fills the tensor with exponentially distributed numbers whose mean is 1 / lambd.");
  declare(
      "random(input, to=None, *, generator=None)", kMethod | kOnlyInPlace,
      [](const Tensor& input, std::optional<int64_t> to, Generator* generator) {
        return random_integers(input, 0, to, generator);
      },
      "Fills the tensor with integers drawn uniformly from [start, to). By default they go from 0 "
      "as far as the dtype holds every integer.");
  declare("random(input, start, to, *, generator=None)", kMethod | kOnlyInPlace, random_integers);
});

}  // namespace
}  // namespace surefoot::python
