#include "surefoot/ops/random.h"

#include <cmath>
#include <numbers>

#include "surefoot/ops/checks.h"
#include "surefoot/ops/sorting.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

/// Calls `formula(key, counter, operands...)` with a counter of its own for each element. Where it
/// needs a second number, it uses `~key`.
template <class F, class... Operands>
Tensor map_random(const MapResult& result, Generator* generator, F formula,
                  const Operands&... operands) {
  const auto [key, first] =
      (generator != nullptr ? *generator : default_generator()).draw(result.shape->numel());
  return map(result, formula, exact(key), counting_from(first), operands...);
}

MapResult same_as(const Tensor& like) { return {like.dtype(), like.shape(), like.device()}; }

/// A stand-in for the result of a factory, which takes no memory.
Tensor model(const Ints& size, const TensorOptions& options) {
  const DType dtype = options.dtype.value_or(default_dtype());
  require<TypeError>(is_inexact(dtype), "dtype must be a floating-point or complex one, got ",
                     dtype);
  return expanded(filled({}, 0, dtype, options.device.value_or(Device{})), size);
}

void require_probability(const char* argument, double p) {
  require<ValueError>(p >= 0 && p <= 1, argument, " must be in [0, 1], got ", p);
}

}  // namespace

Tensor uniform(const Tensor& like, double from, double to, Generator* generator) {
  const Op op{"uniform_"};
  require_inexact("input", like);
  require<ValueError>(from <= to, "from must be at most to, got ", from, " and ", to);
  require<ValueError>(to - from <= largest_finite(like.dtype()), "to - from must be finite in ",
                      like.dtype(), ", got ", to - from);
  Scalar(from).require_fits(like.dtype(), "from");
  Scalar(to).require_fits(like.dtype(), "to");
  // `limit` has the result's precision, in which a number just below `to` may round up to it.
  const auto formula = [](Expr key, Expr i, Expr low, Expr high, Expr limit) {
    const auto part = [&](const Expr& stream) {
      const Expr value = real(low) + (random(stream, i, real(low).dtype()) * real(high - low));
      return select(cast(value, real(limit).dtype()) >= real(limit), real(low), value);
    };
    return is_complex(low.dtype()) ? complex(part(key), part(~key)) : part(key);
  };
  return map_random(same_as(like), generator, formula, from, to,
                    exact(filled({}, to, like.dtype(), like.device())));
}

Tensor normal(const Tensor& like, double mean, double std, Generator* generator) {
  const Op op{"normal_"};
  require_inexact("input", like);
  require<ValueError>(std >= 0, "std must be at least 0, got ", std);
  const auto box_muller = [](Expr key, Expr i, Expr centre, Expr scale) {
    const DType dtype = real(scale).dtype();
    const Expr energy = -log(1 - random(key, i, dtype));
    const Expr angle = (2 * std::numbers::pi) * random(~key, i, dtype);
    if (is_complex(scale.dtype()))
      return centre + (scale * sqrt(energy) * complex(cos(angle), sin(angle)));
    return centre + (scale * sqrt(2 * energy) * cos(angle));
  };
  return map_random(same_as(like), generator, box_muller, mean, std);
}

Tensor bernoulli(const Tensor& like, const Operand& p, Generator* generator) {
  const Op op{"bernoulli"};
  require_real("input", like.dtype());
  const NoGrad no_grad;
  if (p.is_tensor()) {
    const Tensor& chances = p.tensor();
    require_floating("p", chances);
    require<ValueError>(broadcasts_to(chances.shape(), like.shape()), "p must broadcast to shape ",
                        like.shape(), ", got ", chances.shape());
    if (const auto bad =
            find_offender(chances, map([](Expr x) { return ~((x >= 0) & (x <= 1)); }, chances))) {
      fail<ValueError>("p", bad->place, " must be in [0, 1], got ", bad->value);
    }
  } else {
    require_probability("p", p.scalar().real());
  }
  const auto formula = [](Expr key, Expr i, Expr chance) {
    return random(key, i, chance.dtype()) < chance;
  };
  const DType precision = p.dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
  return cast(map_random({precision, like.shape(), like.device()}, generator, formula, p),
              like.dtype());
}

Tensor rand(const Ints& size, Generator* generator, const TensorOptions& options) {
  const Op op{"rand"};
  return options.finish(uniform(model(size, options), 0, 1, generator));
}

Tensor randn(const Ints& size, Generator* generator, const TensorOptions& options) {
  const Op op{"randn"};
  return options.finish(normal(model(size, options), 0, 1, generator));
}

Tensor rand_like(const Tensor& input, Generator* generator, const TensorOptions& options,
                 MemoryFormat format) {
  const Op op{"rand_like"};
  return made_like(input, options, format, [&](const Ints& size, const TensorOptions& plain) {
    return rand(size, generator, plain);
  });
}

Tensor randn_like(const Tensor& input, Generator* generator, const TensorOptions& options,
                  MemoryFormat format) {
  const Op op{"randn_like"};
  return made_like(input, options, format, [&](const Ints& size, const TensorOptions& plain) {
    return randn(size, generator, plain);
  });
}

Tensor randint(int64_t low, int64_t high, const Ints& size, Generator* generator,
               const TensorOptions& options) {
  const Op op{"randint"};
  const DType dtype = options.dtype.value_or(DType::Int64);
  require_real("the result", dtype);
  require<ValueError>(low < high, "low must be less than high, got ", low, " and ", high);
  const DType bounds = dtype == DType::Bool ? DType::UInt8 : dtype;
  Scalar(low).require_fits(bounds, "low");
  Scalar(high - 1).require_fits(bounds, "high - 1");
  // A range of 2**63 or more wraps to a negative span; one fold then brings any bits inside it.
  const auto formula = [](Expr key, Expr i, Expr first, Expr end) {
    const Expr bits = random(key, i, DType::Int64);
    const Expr span = end - first;
    const Expr outside = (bits < first) | (bits >= end);
    return select(span > 0, first + ((bits & INT64_MAX) % span),
                  select(outside, bits ^ INT64_MIN, bits));
  };
  return options.finish(map_random({dtype, Shape(size), options.device.value_or(Device{})},
                                   generator, formula, exact(low), exact(high)));
}

Tensor randperm(int64_t n, Generator* generator, const TensorOptions& options) {
  const Op op{"randperm"};
  const DType dtype = options.dtype.value_or(DType::Int64);
  require<ValueError>(n >= 0, "n must be at least 0, got ", n);
  require<TypeError>(dtype != DType::Bool, "dtype must be a numeric one, got bool");
  Scalar(std::max<int64_t>(n - 1, 0)).require_fits(dtype, "n - 1");
  const Tensor keys =
      map_random({DType::Int64, Shape{n}, options.device.value_or(Device{})}, generator,
                 [](Expr key, Expr i) { return random(key, i, DType::Int64); });
  return options.finish(cast(argsort(keys), dtype));
}

Tensor dropout(const Tensor& input, double p, bool training) {
  const Op op{"dropout"};
  require_probability("p", p);
  if (!training || p == 0) return input;
  require_floating("input", input);
  // The backward pass draws the same numbers again, so no mask is stored.
  const auto formula = [](Expr key, Expr i, Expr x, Expr chance, Expr scale) {
    return x * select(random(key, i, DType::Float32) < chance, 0, scale);
  };
  return map_random(same_as(input), nullptr, formula, input, p, p < 1 ? 1 / (1 - p) : 0);
}

}  // namespace surefoot
