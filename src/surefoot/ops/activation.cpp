#include "surefoot/ops/activation.h"

#include <numbers>

#include "surefoot/ops/checks.h"
#include "surefoot/ops/formulas.h"
#include "surefoot/ops/join.h"
#include "surefoot/ops/softmax_tuned.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

template <class F, class... Numbers>
Tensor activate(const Tensor& input, F formula, Numbers... numbers) {
  require_floating("input", input);
  return map(input.dtype(), formula, input, numbers...);
}

Tensor exponential_unit(const Tensor& input, double above, double below, double rate) {
  return activate(
      input, [](Expr x, Expr a, Expr b, Expr r) { return select(x > 0, a * x, b * expm1(r * x)); },
      above, below, rate);
}

/// Unlike `clamp`, it has no slope at the corners.
Expr saturate(const Expr& x, const Expr& low, const Expr& high) {
  return select(x <= low, low, select(x >= high, high, x));
}

/// The same values in fewer instructions, for where no slope is needed.
Expr bounded(const Expr& x, const Expr& low, const Expr& high) {
  return minimum(maximum(x, low), high);
}

Tensor composed_gelu(const Tensor& input, bool by_tanh) {
  if (!by_tanh) {
    return activate(input,
                    [](Expr x) { return 0.5 * x * (1 + erf(x * (1 / std::numbers::sqrt2))); });
  }
  return activate(input, [](Expr x) {
    constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    return 0.5 * x * (1 + tanh(kSlope * (x + (0.044715 * x * x * x))));
  });
}

Tensor composed_softmax(const Tensor& values, DimSet dims, bool logarithm) {
  const Tensor largest = reduce(values, Combine::Maximum, dims, true);
  const Tensor terms =
      map(largest.dtype(), [](Expr x, Expr top) { return exp(x - top); }, values, largest);
  const Tensor total = reduce(terms, Combine::Add, dims, true);
  if (!logarithm)
    return map(values.dtype(), [](Expr term, Expr all) { return term / all; }, terms, total);
  return map(
      values.dtype(), [](Expr x, Expr top, Expr log_total) { return x - top - log_total; }, values,
      largest, map([](Expr all) { return log(all); }, total));
}

Tensor softmax_gradient(const Tensor& y, const Tensor& grad, int dim, bool logarithm) {
  if (!EnableGrad::is_on() && can_tune_softmax(y, dim))
    return tuned_softmax_gradient(y, grad, dim, logarithm);
  const DimSet dims = DimSet::only(dim);
  if (logarithm) {
    return map(
        y.dtype(), [](Expr g, Expr log_p, Expr total) { return g - (exp(log_p) * total); }, grad, y,
        reduce(grad, Combine::Add, dims, true));
  }
  const Tensor weighted = map(math_dtype(y.dtype()), [](Expr g, Expr p) { return g * p; }, grad, y);
  return map(
      y.dtype(), [](Expr g, Expr p, Expr mean) { return p * (g - mean); }, grad, y,
      reduce(weighted, Combine::Add, dims, true));
}

Tensor any_softmax(const Tensor& given, std::optional<int64_t> dim, std::optional<DType> dtype,
                   bool logarithm) {
  const Tensor input = cast(row_major(given), dtype.value_or(given.dtype()));
  const int at =
      wrap_dim(dim.value_or(input.rank() == 2 || input.rank() > 3 ? 1 : 0), input.rank());
  require_floating("input", input);
  const Tensor result = can_tune_softmax(input, at)
                            ? tuned_softmax(input, at, logarithm)
                            : composed_softmax(input.detach(), DimSet::only(at), logarithm);
  return record(result, {input}, {result}, [at, logarithm](const Backward& context) {
    return Gradients{softmax_gradient(context.saved(0), context.grad(), at, logarithm)};
  });
}

}  // namespace

Tensor relu(const Tensor& input) {
  const Op op{"relu"};
  return map([](Expr x) { return relu(x); }, input);
}

Tensor hardtanh(const Tensor& input, const Scalar& min_val, const Scalar& max_val) {
  const Op op{"hardtanh"};
  require<ValueError>(min_val.real() <= max_val.real(), "min_val must be at most max_val, got ",
                      min_val, " and ", max_val);
  if (min_val.real() > 0) min_val.require_fits(input.dtype(), "min_val");
  if (max_val.real() < 0) max_val.require_fits(input.dtype(), "max_val");
  if (!needs_history({input})) {
    return map(
        input.dtype(), [](Expr x, Expr low, Expr high) { return bounded(x, low, high); }, input,
        min_val, max_val);
  }
  return map(
      input.dtype(), [](Expr x, Expr low, Expr high) { return saturate(x, low, high); }, input,
      min_val, max_val);
}

Tensor relu6(const Tensor& input) {
  const Op op{"relu6"};
  return hardtanh(input, 0, 6);
}

Tensor leaky_relu(const Tensor& input, double negative_slope) {
  const Op op{"leaky_relu"};
  return activate(
      input, [](Expr x, Expr slope) { return select(x > 0, x, slope * x); }, negative_slope);
}

Tensor elu(const Tensor& input, double alpha) {
  const Op op{"elu"};
  return exponential_unit(input, 1, alpha, 1);
}

Tensor celu(const Tensor& input, double alpha) {
  const Op op{"celu"};
  require<ValueError>(alpha != 0, "alpha must not be 0");
  return exponential_unit(input, 1, alpha, 1 / alpha);
}

Tensor selu(const Tensor& input) {
  const Op op{"selu"};
  constexpr double kScale = 1.0507009873554805;
  return exponential_unit(input, kScale, kScale * 1.6732632423543772, 1);
}

Tensor gelu(const Tensor& input, std::string_view approximate) {
  const Op op{"gelu"};
  const bool by_tanh = choose("approximate", approximate, {"none", "tanh"}) == 1;
  return can_tune_gelu(input) ? tuned_gelu(input, by_tanh, composed_gelu)
                              : composed_gelu(input, by_tanh);
}

Tensor silu(const Tensor& input) {
  const Op op{"silu"};
  return activate(input, [](Expr x) { return x * sigmoid(x); });
}

Tensor mish(const Tensor& input) {
  const Op op{"mish"};
  return activate(input, [](Expr x) { return x * tanh(log_one_plus_exp(x)); });
}

Tensor softplus(const Tensor& input, double beta, double threshold) {
  const Op op{"softplus"};
  const auto formula = [](Expr x, Expr b, Expr limit) {
    return select(x * b > limit, x, log_one_plus_exp(x * b) / b);
  };
  return activate(input, formula, beta, threshold);
}

Tensor logsigmoid(const Tensor& input) {
  const Op op{"logsigmoid"};
  return activate(row_major(input), [](Expr x) { return -log_one_plus_exp(-x); });
}

Tensor hardsigmoid(const Tensor& input) {
  const Op op{"hardsigmoid"};
  if (!needs_history({input}))
    return activate(input, [](Expr x) { return bounded(x + 3, 0, 6) / 6; });
  return activate(input, [](Expr x) { return saturate(x + 3, 0, 6) / 6; });
}

Tensor hardswish(const Tensor& input) {
  const Op op{"hardswish"};
  if (!needs_history({input}))
    return activate(input, [](Expr x) { return x * bounded(x + 3, 0, 6) / 6; });
  return activate(input, [](Expr x) { return x * saturate(x + 3, 0, 6) / 6; });
}

Tensor hardshrink(const Tensor& input, double lambd) {
  const Op op{"hardshrink"};
  return activate(input, [](Expr x, Expr limit) { return select(abs(x) <= limit, 0, x); }, lambd);
}

Tensor softshrink(const Tensor& input, double lambd) {
  const Op op{"softshrink"};
  require<ValueError>(lambd >= 0, "lambd must be at least 0, got ", lambd);
  const auto formula = [](Expr x, Expr limit) {
    return select(abs(x) <= limit, 0, select(x > 0, x - limit, x + limit));
  };
  return activate(input, formula, lambd);
}

Tensor softsign(const Tensor& input) {
  const Op op{"softsign"};
  require<TypeError>(input.dtype() != DType::Bool, "input must have a numeric dtype, got bool");
  return map(floating(input.dtype()), [](Expr x) { return x / (1 + abs(x)); }, input);
}

Tensor threshold(const Tensor& input, const Scalar& threshold, const Scalar& value) {
  const Op op{"threshold"};
  require<TypeError>(is_floating(input.dtype()) || is_integer(input.dtype()),
                     "input must have a real numeric dtype, got ", input.dtype());
  threshold.require_fits(math_dtype(input.dtype()), "threshold");
  value.require_fits(input.dtype(), "value");
  return map(
      input.dtype(), [](Expr x, Expr limit, Expr other) { return select(x <= limit, other, x); },
      input, threshold, value);
}

Tensor prelu(const Tensor& input, const Tensor& weight) {
  const Op op{"prelu"};
  require_floating("input", input);
  require_like_input("weight", weight, input);
  require_rank("weight", weight, 0, 1);
  Ints column(input.rank(), 1);
  if (weight.numel() != 1) {
    require<ValueError>(input.rank() >= 2 && weight.numel() == input.size(1),
                        "weight must have one element, or one for each channel of input of shape ",
                        input.shape(), ", got shape ", weight.shape());
    column[1] = weight.numel();
  }
  return map([](Expr x, Expr slope) { return select(x > 0, x, slope * x); }, input,
             reshaped(weight, column));
}

Tensor glu(const Tensor& input, int64_t dim) {
  const Op op{"glu"};
  require_rank("input", input, 1, Shape::kMaxRank);
  require_floating("input", input);
  const int at = wrap_dim(dim, input.rank());
  require<ValueError>(input.size(at) % 2 == 0, "input must have an even size in dimension ", at,
                      ", got shape ", input.shape());
  const TensorList halves = split_with_sizes(input, Ints(2, input.size(at) / 2), at);
  return map([](Expr x, Expr gate) { return x * sigmoid(gate); }, halves[0], halves[1]);
}

Tensor softmax(const Tensor& input, std::optional<int64_t> dim, std::optional<DType> dtype) {
  const Op op{"softmax"};
  return any_softmax(input, dim, dtype, false);
}

Tensor log_softmax(const Tensor& input, std::optional<int64_t> dim, std::optional<DType> dtype) {
  const Op op{"log_softmax"};
  return any_softmax(input, dim, dtype, true);
}

}  // namespace surefoot
