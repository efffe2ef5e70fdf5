#include "surefoot/ops/reduction.h"

#include <cmath>

#include "surefoot/ops/binary.h"
#include "surefoot/ops/creation.h"
#include "surefoot/ops/formulas.h"
#include "surefoot/ops/gather.h"
#include "surefoot/ops/join.h"
#include "surefoot/ops/ranks.h"
#include "surefoot/ops/shape.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

/// Bool and integers add up in int64 unless `dtype` says otherwise.
Tensor accumulable(const Tensor& input, OptionalDType dtype) {
  if (dtype) return cast(input, *dtype);
  return input.dtype() == DType::Bool ? cast(input, DType::UInt8) : input;
}

Tensor divided(const Tensor& total, double count, DType dtype) {
  return map(dtype, [](Expr x, Expr n) { return x / n; }, total, count);
}

DimSet nonempty_dims(const Tensor& input, const Dims& dim) {
  require_real("input", input.dtype());
  const DimSet dims = dim_set(dim, input.rank());
  if (dims.count(input.shape()) > 0) return dims;
  if (!dim || dim->empty())
    fail<ValueError>("input must not be empty unless dim is given, got shape ", input.shape());
  fail<IndexError>("dim must name dimensions that are not empty, got ", *dim, " for shape ",
                   input.shape());
}

Tensor extreme(const Tensor& input, Combine combine, const Dims& dim, bool keepdim) {
  return cast(reduce(input, combine, nonempty_dims(input, dim), keepdim), input.dtype());
}

/// Counts along `dim`. Float32 is exact up to 2^24, and far quicker to compare than int64.
Tensor places_along(const Tensor& input, int dim) {
  const Tensor places = positions_along(input.size(dim), dim, input.rank(), input.device());
  const bool is_worthwhile = input.dtype() != DType::Float64 && is_floating(input.dtype());
  return is_worthwhile && input.size(dim) <= (1 << 24) ? cast(places, DType::Float32) : places;
}

/// The first of `places` at which `values` has its extreme `best`.
Tensor first_place(const Tensor& values, const Tensor& best, const MapOperand& places, DType dtype,
                   DimSet dims, bool keepdim) {
  const auto formula = [](Expr x, Expr top, Expr i, Expr never) {
    return select((x == top) | is_nan(x), i, never);
  };
  return reduce(
      map(dtype, formula, exact(values), exact(best), places, identity_of(Combine::Minimum, dtype)),
      Combine::Minimum, dims, keepdim);
}

Tensor extreme_index(const Tensor& input, Combine combine, std::optional<int64_t> dim,
                     bool keepdim) {
  const DimSet dims = nonempty_dims(input, dim ? Dims(Ints{*dim}) : Dims());
  if (dim || input.is_contiguous()) {
    const Tensor first = dim ? places_of_few_extremes(input, wrap_dim(*dim, input.rank()), combine)
                             : places_of_few_extremes(flatten(input.detach()), 0, combine);
    if (first.defined())
      return {first.view().storage, DType::Int64, dims.reduced(input.shape(), keepdim)};
  }
  const Tensor values = input.detach();
  const Tensor best = reduce(values, combine, dims, true);
  if (!dim || input.rank() == 0)
    return first_place(values, best, counting_from(0), DType::Int64, dims, keepdim);
  const Tensor places = places_along(input, wrap_dim(*dim, input.rank()));
  return cast(first_place(values, best, places, places.dtype(), dims, keepdim), DType::Int64);
}

/// The values come from a reduction and their gradient from a map, so that both fuse.
ValuesAndIndices extreme_with_index(const Tensor& input, Combine combine, int64_t dim,
                                    bool keepdim) {
  const DimSet dims = nonempty_dims(input, Ints{dim});
  if (input.rank() == 0) return {copy(input), filled({}, 0, DType::Int64, input.device())};
  const int along = wrap_dim(dim, input.rank());
  const Tensor best = reduce(input.detach(), combine, dims, true);
  Tensor first = places_of_few_extremes(input, along, combine);
  const Tensor places =
      first.defined() ? positions_along(input.size(along), along, input.rank(), input.device())
                      : places_along(input, along);
  if (!first.defined())
    first = first_place(input.detach(), best, places, places.dtype(), dims, true);
  const Tensor values =
      record(cast(best, input.dtype()), {input}, {first, places}, [](const Backward& context) {
        return Gradients{map([](Expr g, Expr won, Expr i) { return select(i == won, g, 0); },
                             context.grad(), exact(context.saved(0)), exact(context.saved(1)))};
      });
  const Tensor indices = copy(cast(first, DType::Int64));
  return keepdim ? ValuesAndIndices{values, indices}
                 : ValuesAndIndices{squeeze(values, Ints{dim}), squeeze(indices, Ints{dim})};
}

Tensor test_truth(const Tensor& input, Combine combine, const Dims& dim, bool keepdim) {
  const DimSet dims = dim && dim->empty() ? DimSet() : dim_set(dim, input.rank());
  const Tensor result = reduce(cast(input, DType::Bool), combine, dims, keepdim);
  return input.dtype() == DType::UInt8 ? cast(result, DType::UInt8) : result;
}

/// `reduce` cannot multiply complex numbers, so halves are multiplied until one element is left.
Tensor complex_product(Tensor factors, DimSet dims) {
  for (int dim = 0; dim < factors.rank(); ++dim) {
    while (dims.contains(dim) && factors.size(dim) != 1) {
      if (factors.size(dim) % 2 == 1 || factors.size(dim) == 0) {
        factors = cat(
            {factors, filled(factors.shape().with(dim, 1), 1, factors.dtype(), factors.device())},
            dim);
        continue;
      }
      const TensorList halves = chunk(factors, 2, dim);
      factors = halves[0] * halves[1];
    }
  }
  return copy(factors);
}

/// In the math dtype.
Tensor mean_square_deviation(const Tensor& input, const Dims& dim, double correction,
                             bool keepdim) {
  require_inexact("input", input);
  const DimSet dims = dim_set(dim, input.rank());
  const DType dtype = math_dtype(input.dtype());
  const auto count = static_cast<double>(dims.count(input.shape()));
  const Tensor centre = divided(reduce(input, Combine::Add, dims, true), count, dtype);
  const Tensor squares =
      map(dtype, [](Expr x, Expr m) { return squared_magnitude(x - m); }, input, centre);
  return divided(reduce(squares, Combine::Add, dims, keepdim), std::max(count - correction, 0.0),
                 squares.dtype());
}

}  // namespace

Tensor sum(const Tensor& input, const Dims& dim, bool keepdim, OptionalDType dtype) {
  const Op op{"sum"};
  const Tensor terms = accumulable(input, dtype);
  const Tensor total = reduce(terms, Combine::Add, dim_set(dim, input.rank()), keepdim);
  return dtype || is_inexact(terms.dtype()) ? cast(total, terms.dtype()) : total;
}

Tensor mean(const Tensor& input, const Dims& dim, bool keepdim, OptionalDType dtype) {
  const Op op{"mean"};
  const Tensor terms = cast(input, dtype.value_or(input.dtype()));
  require_inexact("input", terms);
  const DimSet dims = dim_set(dim, input.rank());
  return divided(reduce(terms, Combine::Add, dims, keepdim),
                 static_cast<double>(dims.count(input.shape())), terms.dtype());
}

Tensor prod(const Tensor& input, const Dims& dim, bool keepdim, OptionalDType dtype) {
  const Op op{"prod"};
  const Tensor factors = accumulable(input, dtype);
  const DimSet dims = dim_set(dim, input.rank());
  if (is_complex(factors.dtype()))
    return reshaped(complex_product(factors, dims), dims.reduced(input.shape(), keepdim));
  const Tensor product = reduce(factors, Combine::Multiply, dims, keepdim);
  return dtype || is_inexact(factors.dtype()) ? cast(product, factors.dtype()) : product;
}

Tensor amax(const Tensor& input, const Dims& dim, bool keepdim) {
  const Op op{"amax"};
  return extreme(input, Combine::Maximum, dim, keepdim);
}

Tensor amin(const Tensor& input, const Dims& dim, bool keepdim) {
  const Op op{"amin"};
  return extreme(input, Combine::Minimum, dim, keepdim);
}

Tensor any(const Tensor& input, const Dims& dim, bool keepdim) {
  const Op op{"any"};
  return test_truth(input, Combine::Maximum, dim, keepdim);
}

Tensor all(const Tensor& input, const Dims& dim, bool keepdim) {
  const Op op{"all"};
  return test_truth(input, Combine::Minimum, dim, keepdim);
}

Tensor logsumexp(const Tensor& input, const Dims& dim, bool keepdim) {
  const Op op{"logsumexp"};
  const DimSet dims = dim_set(dim, input.rank());
  const DType dtype = floating(input.dtype());
  const Tensor largest =
      reduce(cast(input.detach(), real_dtype(dtype)), Combine::Maximum, dims, true);
  const Tensor shift = map([](Expr top) { return select(is_finite(top), top, 0); }, largest);
  const Tensor terms =
      map(math_dtype(dtype), [](Expr x, Expr s) { return exp(x - s); }, input, shift);
  const Tensor total = reduce(terms, Combine::Add, dims, keepdim);
  return map(
      dtype, [](Expr t, Expr s) { return log(t) + s; }, total, reshaped(shift, total.shape()));
}

Tensor variance(const Tensor& input, const Dims& dim, double correction, bool keepdim) {
  const Op op{"var"};
  return cast(mean_square_deviation(input, dim, correction, keepdim), real_dtype(input.dtype()));
}

Tensor standard_deviation(const Tensor& input, const Dims& dim, double correction, bool keepdim) {
  const Op op{"std"};
  const Tensor square = mean_square_deviation(input, dim, correction, keepdim);
  return map(real_dtype(input.dtype()), [](Expr x) { return norm_root(x); }, square);
}

Tensor vector_norm(const Tensor& input, double p, const Dims& dim, bool keepdim,
                   OptionalDType dtype) {
  const Op op{"norm"};
  const Tensor values = cast(input, dtype.value_or(input.dtype()));
  require_inexact("input", values);
  require<ValueError>(!std::isnan(p), "p must be a number, got nan");
  const DimSet dims = dim_set(dim, input.rank());
  const DType wide = math_dtype(values.dtype());
  const DType result = real_dtype(values.dtype());
  const auto total = [&](const Tensor& terms) {
    return reduce(terms, Combine::Add, dims, keepdim);
  };
  if (p == 2) {
    return map(
        result, [](Expr x) { return norm_root(x); },
        total(map(wide, [](Expr x) { return squared_magnitude(x); }, values)));
  }
  const Tensor sizes = map(wide, [](Expr x) { return abs(x); }, values);
  if (std::isinf(p))
    return cast(extreme(sizes, p > 0 ? Combine::Maximum : Combine::Minimum, dim, keepdim), result);
  if (p == 0) return cast(total(map([](Expr x) { return sign(x); }, sizes)), result);
  if (p == 1) return cast(total(sizes), result);
  const auto power = [](Expr x, Expr e) { return select(x == 0, detach(pow(x, e)), pow(x, e)); };
  return map(result, power, total(map(sizes.dtype(), power, sizes, p)), 1 / p);
}

Tensor argmax(const Tensor& input, std::optional<int64_t> dim, bool keepdim) {
  const Op op{"argmax"};
  return extreme_index(input, Combine::Maximum, dim, keepdim);
}

Tensor argmin(const Tensor& input, std::optional<int64_t> dim, bool keepdim) {
  const Op op{"argmin"};
  return extreme_index(input, Combine::Minimum, dim, keepdim);
}

ValuesAndIndices max(const Tensor& input, int64_t dim, bool keepdim) {
  const Op op{"max"};
  return extreme_with_index(input, Combine::Maximum, dim, keepdim);
}

ValuesAndIndices min(const Tensor& input, int64_t dim, bool keepdim) {
  const Op op{"min"};
  return extreme_with_index(input, Combine::Minimum, dim, keepdim);
}

bool equal(const Tensor& input, const Tensor& other) {
  const Op op{"equal"};
  return input.shape() == other.shape() && all(eq(input, other)).item().is_nonzero();
}

bool allclose(const Tensor& input, const Tensor& other, double rtol, double atol, bool equal_nan) {
  const Op op{"allclose"};
  return all(isclose(input, other, rtol, atol, equal_nan)).item().is_nonzero();
}

}  // namespace surefoot
