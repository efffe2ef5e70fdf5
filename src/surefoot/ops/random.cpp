#include "surefoot/ops/random.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "surefoot/engine/recording.h"
#include "surefoot/ops/binary.h"
#include "surefoot/ops/content_checks.h"
#include "surefoot/ops/formulas.h"
#include "surefoot/ops/searching.h"
#include "surefoot/ops/shape.h"
#include "surefoot/ops/sorting.h"
#include "surefoot/ops/take.h"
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

/// As in PyTorch, a sample is in the graph of the `parameters` of its distribution, with a gradient
/// of zero.
Tensor drawn_from(const Tensor& sample, const TensorRefs& parameters) {
  return record(sample.detach(), parameters, {},
                [count = parameters.size()](const Backward& context) {
                  return Gradients(count, filled_like(context.grad(), 0));
                });
}

constexpr auto box_muller = [](Expr key, Expr i, Expr centre, Expr scale) {
  const DType dtype = real(scale).dtype();
  const Expr energy = -log(1 - random(key, i, dtype));
  const Expr angle = (2 * std::numbers::pi) * random(~key, i, dtype);
  if (is_complex(scale.dtype()))
    return centre + (scale * sqrt(energy) * complex(cos(angle), sin(angle)));
  return centre + (scale * sqrt(2 * energy) * cos(angle));
};

/// Exponential with mean 1. In float32 one in 2**24 would be 0, and callers divide by it.
Expr waiting_time(const Expr& key, const Expr& counter) {
  return -log1p(-random(key, counter, DType::Float64));
}

/// Each row must have at least `needed` weights above 0.
void require_drawable(const Tensor& weights, int64_t needed) {
  const Tensor invalid = map([](Expr w) { return ~((w >= 0) & is_finite(w)); }, weights);
  require_none(weights, invalid, [&](const Offender& bad) {
    fail<ValueError>("input", bad.place, " must be finite and at least 0, got ", bad.value);
  });
  const Tensor possible = sum(gt(weights, 0), Ints{-1});
  require_none(possible, lt(possible, needed), [&](const Offender& bad) {
    fail<ValueError>("input", bad.place, " must have at least ", needed,
                     needed == 1 ? " element" : " elements", " above 0, got ", bad.value);
  });
}

void require_holds(const char* argument, int64_t value, DType dtype) {
  require<OverflowError>(
      dtype == DType::Bool ? value == 0 || value == 1 : Scalar(value).fits(dtype), argument,
      " must fit in ", dtype, ", got ", value);
}

/// The end of the integers from 0 that a real `dtype` holds without a gap.
int64_t last_consecutive_integer(DType dtype) {
  if (!is_floating(dtype)) return integer_range(dtype).max;
  if (dtype == DType::Float16) return 1 << 11;
  if (dtype == DType::BFloat16) return 1 << 8;
  return int64_t{1} << (dtype == DType::Float32 ? 24 : 53);
}

/// The largest integer up to `value` that a floating `dtype` holds.
int64_t held_below(int64_t value, DType dtype) {
  const auto size = static_cast<uint64_t>(value < 0 ? ~value : value);
  const uint64_t spacing = std::bit_ceil((size / last_consecutive_integer(dtype)) + 1);
  return static_cast<int64_t>(static_cast<uint64_t>(value) & ~(spacing - 1));
}

/// The upper 64 bits of the product of two unsigned integers.
Expr high_product(const Expr& a, const Expr& b) {
  const auto lower = [](const Expr& x) { return x & UINT32_MAX; };
  const auto upper = [&](const Expr& x) { return lower(x >> 32); };
  const Expr middle = (upper(a) * lower(b)) + upper(lower(a) * lower(b));
  return (upper(a) * upper(b)) + upper(middle) + upper((lower(a) * upper(b)) + lower(middle));
}

/// Uniform over `[first, last]`.
Tensor integers(const MapResult& result, int64_t first, int64_t last, Generator* generator) {
  if (is_floating(result.dtype)) {
    // Between ends that the dtype holds, no number can round to one outside.
    const int64_t top = held_below(last, result.dtype);
    require<ValueError>(first <= top, "the range must contain a value of ", result.dtype, ", got [",
                        first, ", ", last, "]");
    last = top;
    if (first != INT64_MIN) first = -held_below(-first, result.dtype);
  }
  if (static_cast<uint64_t>(last) - static_cast<uint64_t>(first) <= UINT32_MAX) {
    const auto formula = [](Expr key, Expr i, Expr low, Expr span) {
      return low + ((random(key, i, DType::Int64) & INT64_MAX) % span);
    };
    return map_random(result, generator, formula, exact(first), exact(last - first + 1));
  }
  // So wide a remainder would favour low values. This scales a fraction of 128 bits by the span,
  // which is unsigned, and wraps to 0 for the whole range.
  const auto formula = [](Expr key, Expr i, Expr low, Expr high) {
    const Expr span = high - low + 1;
    const Expr bits = random(key, i, DType::Int64);
    const Expr rest = high_product(random(~key, i, DType::Int64), span);
    const Expr carry = (((bits * span) + rest) ^ INT64_MIN) < (rest ^ INT64_MIN);
    return select(span == 0, bits, low + high_product(bits, span) + carry);
  };
  return map_random(result, generator, formula, exact(first), exact(last));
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
  return map_random(same_as(like), generator, box_muller, mean, std);
}

Tensor normal_around(const Operand& mean, const Operand& std, Generator* generator) {
  const Op op{"normal"};
  require<TypeError>(mean.is_tensor() || std.is_tensor(),
                     "size must be given if mean and std are both numbers");
  if (mean.is_tensor()) require_inexact("mean", mean.tensor());
  require_real("std", std.dtype());
  if (std.is_tensor()) {
    require_floating("std", std.tensor());
    require_none(std.tensor(), map([](Expr x) { return ~(x >= 0); }, std),
                 [&](const Offender& bad) {
                   fail<ValueError>("std", bad.place, " must be at least 0, got ", bad.value);
                 });
  } else {
    require<ValueError>(std.scalar().real() >= 0, "std must be at least 0, got ", std.scalar());
  }
  // Never computed: it only has the shape, dtype and device that the two combine to.
  const Tensor like = mean + std;
  return drawn_from(map_random(same_as(like), generator, box_muller, mean, std),
                    {mean.tensor(), std.tensor()});
}

Tensor normal_sized(double mean, double std, const Ints& size, Generator* generator,
                    const TensorOptions& options) {
  const Op op{"normal"};
  return options.finish(normal(model(size, options), mean, std, generator));
}

Tensor exponential(const Tensor& like, double lambd, Generator* generator) {
  const Op op{"exponential_"};
  require_floating("input", like);
  require<ValueError>(lambd > 0, "lambd must be above 0, got ", lambd);
  return map_random(
      same_as(like), generator,
      [](Expr key, Expr i, Expr rate) { return waiting_time(key, i) / rate; }, exact(lambd));
}

Tensor multinomial(const Tensor& input, int64_t num_samples, bool replacement,
                   Generator* generator) {
  const Op op{"multinomial"};
  require_rank("input", input, 1, 2);
  require_floating("input", input);
  require<ValueError>(input.size(-1) > 0, "input must have a category, got shape ", input.shape());
  require<ValueError>(num_samples >= 1, "num_samples must be at least 1, got ", num_samples);
  require<ValueError>(replacement || num_samples <= input.size(-1), "num_samples must be at most ",
                      input.size(-1), " without replacement, got ", num_samples);
  const Tensor weights = cast(input.detach(), DType::Float64);
  require_drawable(input.detach(), replacement ? 1 : num_samples);
  if (!replacement && num_samples > 1) {
    // A race, in which each category arrives at a rate of its weight. None of weight 0 arrives.
    const auto earliness = [](Expr key, Expr i, Expr w) {
      return select(w > 0, log(w) - log(waiting_time(key, i)), log(w));
    };
    return topk(map_random(same_as(weights), generator, earliness, weights), num_samples).indices;
  }
  // Scaled by the largest, even float64 weights cannot overflow as they add up.
  const bool may_overflow = input.dtype() == DType::Float64;
  const Tensor bounds =
      cumsum(may_overflow ? weights / amax(weights, Ints{-1}, true) : weights, -1);
  const Tensor darts = map_random(
      {DType::Float64, input.shape().with(input.rank() - 1, num_samples), input.device()},
      generator,
      [](Expr key, Expr i, Expr total) { return random(key, i, DType::Float64) * total; },
      narrow(bounds, -1, input.size(-1) - 1, 1));
  return searchsorted(bounds, darts, false, true);
}

Tensor bernoulli(const Tensor& like, const Operand& p, Generator* generator) {
  const Op op{"bernoulli"};
  require_real("input", like.dtype());
  if (p.is_tensor()) {
    const Tensor& chances = p.tensor();
    require_floating("p", chances);
    require<ValueError>(broadcasts_to(chances.shape(), like.shape()), "p must broadcast to shape ",
                        like.shape(), ", got ", chances.shape());
    require_none(chances, map(outside_unit_interval, chances), [&](const Offender& bad) {
      fail<ValueError>("p", bad.place, " must be in [0, 1], got ", bad.value);
    });
  } else {
    require_probability("p", p.scalar().real());
  }
  const auto formula = [](Expr key, Expr i, Expr chance) {
    return random(key, i, chance.dtype()) < chance;
  };
  const DType precision = p.dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
  const Tensor hits = map_random({precision, like.shape(), like.device()}, generator, formula, p);
  return drawn_from(cast(hits, like.dtype()), {p.tensor()});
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
  require_holds("low", low, dtype);
  require_holds("high - 1", high - 1, dtype);
  return options.finish(
      integers({dtype, Shape(size), options.device.value_or(Device{})}, low, high - 1, generator));
}

Tensor randint_like(const Tensor& input, int64_t low, int64_t high, Generator* generator,
                    const TensorOptions& options, MemoryFormat format) {
  const Op op{"randint_like"};
  return made_like(input, options, format, [&](const Ints& size, const TensorOptions& plain) {
    return randint(low, high, size, generator, plain);
  });
}

Tensor random_integers(const Tensor& like, int64_t from, std::optional<int64_t> to,
                       Generator* generator) {
  const Op op{"random_"};
  require_real("input", like.dtype());
  require<ValueError>(!to || from < *to, "to must be above ", from, ", got ", to.value_or(0));
  const int64_t last = to ? *to - 1 : last_consecutive_integer(like.dtype());
  require<ValueError>(from <= last, "start must be at most ", last, ", got ", from);
  require_holds("start", from, like.dtype());
  require_holds("to - 1", last, like.dtype());
  return integers(same_as(like), from, last, generator);
}

Tensor randperm(int64_t n, Generator* generator, const TensorOptions& options) {
  const Op op{"randperm"};
  const DType dtype = options.dtype.value_or(DType::Int64);
  require<ValueError>(n >= 0, "n must be at least 0, got ", n);
  require<TypeError>(dtype != DType::Bool, "dtype must be a numeric one, got bool");
  Scalar(std::max<int64_t>(n - 1, 0)).require_fits(dtype, "n - 1");
  const Shape shape{n};
  const Device device = resolve(options.device.value_or(Device{}));
  if (!can_select(device) || n == 0) {
    const Tensor keys = map_random({DType::Int64, shape, device}, generator,
                                   [](Expr key, Expr i) { return random(key, i, DType::Int64); });
    return options.finish(cast(argsort(keys), dtype));
  }
  const auto [key, first] = (generator != nullptr ? *generator : default_generator()).draw(n);
  const auto run = [n, stream = engine::Stream{key, first}](const engine::Call& call) {
    const engine::Stream now = engine::replayed(stream);
    run_shuffle(now.key, now.first, n, static_cast<int64_t*>(call.results[0]));
  };
  const Tensor on_device = filled({}, 0, DType::Int64, device);
  const auto results = engine::replayable_call({&on_device.view()}, {{DType::Int64, n}},
                                               32.0 * static_cast<double>(n), run);
  return options.finish(cast(Tensor(View(results[0], DType::Int64, shape)), dtype));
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
