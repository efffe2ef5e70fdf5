#include "surefoot/ops/creation.h"

#include <cmath>

#include "surefoot/core/checked.h"
#include "surefoot/core/thread_pool.h"
#include "surefoot/engine/engine.h"
#include "surefoot/engine/recording.h"
#include "surefoot/ops/checks.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

Device device_of(const TensorOptions& options) {
  return resolve(options.device.value_or(Device{}));
}

/// The formula of `linspace`, with a loop for each half in place of a choice at each element.
Tensor spaced_floats(double first, double last, const Shape& shape) {
  const int64_t gaps = shape.numel() - 1;
  const double stride = (last - first) / static_cast<double>(gaps);
  const auto fill = [=](void* memory) {
    auto* values = static_cast<float*>(memory);
    parallel_for(gaps + 1, 1 << 15, [=](int64_t begin, int64_t end) {
      const int64_t middle = std::clamp((gaps + 1) / 2, begin, end);
      for (int64_t i = begin; i < middle; ++i)
        values[i] = static_cast<float>(first + (stride * static_cast<double>(i)));
      for (int64_t i = middle; i < end; ++i)
        values[i] = static_cast<float>(last - (stride * static_cast<double>(gaps - i)));
    });
  };
  return {engine::from_host(DType::Float32, gaps + 1, {}, fill), DType::Float32, shape};
}

TensorOptions floating_by_default(TensorOptions options) {
  options.dtype = options.dtype.value_or(default_dtype());
  return options;
}

/// `number` as an end of a sequence of `dtype`: PyTorch truncates the ends of an integer one.
Scalar end_point(const Scalar& number, DType dtype, const char* argument) {
  number.require_fits(dtype, argument);
  return is_integer(dtype) ? Scalar(number.integer()) : number;
}

/// Exact, where doubles would round integers beyond 2**53.
int64_t integer_steps(int64_t start, int64_t end, int64_t step) {
  if (start == end) return 0;
  const int64_t distance = checked_sub(end, start, "end - start");
  return ((distance - (step > 0 ? 1 : -1)) / step) + 1;
}

}  // namespace

Tensor full(const Ints& size, const Scalar& fill_value, const TensorOptions& options) {
  const Op op{"full"};
  const DType dtype = options.dtype.value_or(fill_value.natural_dtype());
  fill_value.require_fits(dtype, "fill_value");
  return options.finish(filled(size, fill_value, dtype, device_of(options)));
}

Tensor zeros(const Ints& size, const TensorOptions& options) {
  const Op op{"zeros"};
  return full(size, 0, floating_by_default(options));
}

Tensor ones(const Ints& size, const TensorOptions& options) {
  const Op op{"ones"};
  return full(size, 1, floating_by_default(options));
}

Tensor made_like(const Tensor& input, const TensorOptions& options, MemoryFormat format,
                 FunctionRef<Tensor(const Ints&, const TensorOptions&)> make) {
  const Ints order = memory_order(input, format);
  TensorOptions plain = options.like(input);
  plain.requires_grad = false;
  View view = make(input.shape().sizes(), plain).view();
  view.strides = strides_in_order(view.shape, order);
  return options.finish(Tensor(std::move(view)));
}

Tensor full_like(const Tensor& input, const Scalar& fill_value, const TensorOptions& options,
                 MemoryFormat format) {
  const Op op{"full_like"};
  return made_like(input, options, format, [&](const Ints& size, const TensorOptions& plain) {
    return full(size, fill_value, plain);
  });
}

Tensor zeros_like(const Tensor& input, const TensorOptions& options, MemoryFormat format) {
  const Op op{"zeros_like"};
  return full_like(input, 0, options, format);
}

Tensor ones_like(const Tensor& input, const TensorOptions& options, MemoryFormat format) {
  const Op op{"ones_like"};
  return full_like(input, 1, options, format);
}

Tensor arange(const Scalar& start, const Scalar& end, const Scalar& step,
              const TensorOptions& options) {
  const Op op{"arange"};
  const DType natural = promote(common_dtype(start, end, step), DType::Int64);
  const DType dtype = options.dtype.value_or(natural);
  require_real("start, end and step", natural);
  require<TypeError>(is_integer(dtype) || is_floating(dtype),
                     "dtype must be an integer or floating-point one, got ", dtype);
  require<ValueError>(std::isfinite(start.real()) && std::isfinite(end.real()),
                      "start and end must be finite, got ", start, " and ", end);
  if (dtype == DType::Int64 && is_inexact(natural)) {  // for no narrower dtype, in PyTorch
    require<ValueError>(std::abs(step.real()) >= 1,
                        "step must be at least 1 in magnitude for int64, got ", step);
    return arange(end_point(start, dtype, "start"), end_point(end, dtype, "end"),
                  end_point(step, dtype, "step"), options);
  }
  require<ValueError>(step.real() > 0 || step.real() < 0,
                      "step must be a number other than 0, got ", step);
  const bool whole = !is_inexact(natural);
  const bool rises = whole ? end.integer() > start.integer() : end.real() > start.real();
  const bool falls = whole ? end.integer() < start.integer() : end.real() < start.real();
  require<ValueError>(step.real() > 0 ? !falls : !rises, "step must lead from ", start, " towards ",
                      end, ", got ", step);

  const Shape shape{whole ? integer_steps(start.integer(), end.integer(), step.integer())
                          : checked_truncate(std::ceil((end.real() - start.real()) / step.real()),
                                             "the number of elements")};
  const Device device = device_of(options);
  const auto formula = [](Expr first, Expr stride, Expr i) { return first + (stride * i); };
  const Tensor values =
      map({dtype, shape, device}, formula, exact(whole ? Scalar(start.integer()) : start.real()),
          exact(whole ? Scalar(step.integer()) : step.real()), counting_from(0));
  if (is_integer(dtype) && shape[0] > 0) {
    start.require_fits(dtype, "start");
    (whole ? Scalar(start.integer() + ((shape[0] - 1) * step.integer()))
           : Scalar(start.real() + (static_cast<double>(shape[0] - 1) * step.real())))
        .require_fits(dtype, "the last element");
  }
  return options.finish(values);
}

Tensor linspace(const Scalar& start, const Scalar& end, int64_t steps,
                const TensorOptions& options) {
  const Op op{"linspace"};
  require<ValueError>(steps >= 0, "steps must be at least 0, got ", steps);
  const DType dtype = options.dtype.value_or(floating(common_dtype(start, end)));
  const auto wide = [&](const Scalar& given, const char* argument) {
    const Scalar x = end_point(given, dtype, argument);
    return exact(is_complex(dtype) ? Scalar::complex(x.real(), x.imag()) : x.real());
  };
  if (const Device device = device_of(options); device.is_cpu() && dtype == DType::Float32 &&
                                                engine::Recorder::current == nullptr && steps > 1) {
    const double first = wide(start, "start").scalar.real();
    return options.finish(spaced_floats(first, wide(end, "end").scalar.real(), {steps}));
  }
  // Each half is measured from its own end, so that both ends are exact.
  const auto formula = [](Expr first, Expr last, Expr gaps, Expr i) {
    const Expr stride = (last - first) / maximum(gaps, 1);
    const Expr at = cast(i, DType::Float64);
    const Expr end = cast(gaps, DType::Float64);
    return select(at < maximum(end, 1) / 2, first + (stride * at), last - (stride * (end - at)));
  };
  return options.finish(map({dtype, Shape{steps}, device_of(options)}, formula,
                            wide(start, "start"), wide(end, "end"), exact(steps - 1),
                            counting_from(0)));
}

Tensor logspace(const Scalar& start, const Scalar& end, int64_t steps, double base,
                const TensorOptions& options) {
  const Op op{"logspace"};
  const DType dtype = options.dtype.value_or(floating(common_dtype(start, end)));
  const DType wide = is_complex(dtype) ? DType::Complex128 : DType::Float64;
  const DType ends = is_integer(dtype) && steps > 1 ? DType::Int64 : wide;
  const Tensor exponents = linspace(end_point(start, ends, "start"), end_point(end, ends, "end"),
                                    steps, {wide, options.device});
  return options.finish(
      cast(map([](Expr b, Expr x) { return pow(b, x); }, base, exponents), dtype));
}

Tensor eye(int64_t n, std::optional<int64_t> m, const TensorOptions& options) {
  const Op op{"eye"};
  require<ValueError>(n >= 0, "n must be at least 0, got ", n);
  require<ValueError>(m.value_or(n) >= 0, "m must be at least 0, got ", m.value_or(n));
  const Shape shape{n, m.value_or(n)};
  const Device device = device_of(options);
  const DType dtype = options.dtype.value_or(default_dtype());
  const Tensor result = filled(shape, 0, dtype, device);
  const Shape length{std::min(n, shape[1])};
  if (length[0] > 0) {
    engine::write(View(result.view().storage, dtype, length, {shape[1] + 1}, 0),
                  filled(length, 1, dtype, device).view(), engine::Visibility::Private);
  }
  return options.finish(result);
}

Tensor positions_along(int64_t size, int dim, int rank, Device device) {
  return map(
      {DType::Int64, Shape(Ints(rank, 1)).with(dim, size), device}, [](Expr i) { return i; },
      counting_from(0));
}

Tensor tensor(std::span<const Scalar> values, const Shape& shape, const TensorOptions& options) {
  const Op op{"tensor"};
  require<ValueError>(std::ssize(values) == shape.numel(), "shape ", shape, " needs ",
                      shape.numel(), " values, got ", values.size());
  DType natural = values.empty() ? default_dtype() : DType::Bool;
  for (const Scalar& value : values) natural = promote(natural, value.natural_dtype());
  const DType dtype = options.dtype.value_or(natural);
  const auto fill = [&](void* memory) {
    char* element = static_cast<char*>(memory);
    for (const Scalar& value : values) {
      // A float too large for a floating dtype becomes infinite, as in PyTorch.
      if (!is_inexact(dtype) || (value.imag() != 0 && !is_complex(dtype)))
        value.require_fits(dtype, "each value");
      value.store(element, dtype);
      element += itemsize(dtype);
    }
  };
  return options.finish(Tensor(
      View(engine::from_host(dtype, shape.numel(), device_of(options), fill), dtype, shape)));
}

}  // namespace surefoot
