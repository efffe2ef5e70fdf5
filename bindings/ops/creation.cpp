#include "declare.h"
#include "nested.h"
#include "surefoot/ops/checks.h"
#include "surefoot/ops/random.h"
#include "surefoot/ops/taper.h"
#include "surefoot/tensor/assign.h"

namespace surefoot::python {
namespace {

Tensor as_tensor(nb::handle data, OptionalDType dtype, std::optional<Device> device) {
  if (is_tensor(data.ptr())) return to(unwrap(data.ptr()), device, dtype);
  if (!is_numpy_array(data.ptr())) return from_nested(data.ptr(), {dtype, device});
  const nb::object shared = nb::module_::import_("surefoot._numpy").attr("shared_or_copy_of")(data);
  return to(unwrap(shared.ptr()), device, dtype);
}

Tensor empty(const Ints& size, const TensorOptions& options, MemoryFormat format) {
  if (format <= MemoryFormat::Contiguous) return zeros(size, options);
  return zeros_like(zeros(size, {options.dtype, options.device}), options, format);
}

Tensor arange_to(const Scalar& end, const Scalar& step, const TensorOptions& options) {
  return arange(0, end, step, options);
}

/// Declares a factory with an `out=` that supplies the dtype and device which are left out.
template <auto kMake>
struct Factory;

template <class... Parameters, Tensor (*kMake)(Parameters...)>
struct Factory<kMake> {
  static Tensor make(Parameters... arguments, const OptionalTensor& out) {
    if (!out) return kMake(arguments...);
    const auto fitted = [&]<class T>(const T& argument) {
      if constexpr (std::same_as<T, TensorOptions>) {
        return argument.like(*out);
      } else {
        return argument;
      }
    };
    write_out(*out, kMake(fitted(arguments)...));
    return *out;
  }

  static void declare(std::string_view declaration, const char* doc = "") {
    declaration.remove_suffix(1);
    python::declare(text(declaration, ", out=None)"), kFunction, make, doc);
  }
};

const Declarations declarations([] {
  declare(
      "tensor(data, *, **options)", kFunction,
      [](nb::handle data, const TensorOptions& options) {
        return from_nested(data.ptr(), options);
      },
      "A copy of a number, an array, a tensor, or nested sequences of those.");
  declare("as_tensor(data, dtype=None, device=None)", kFunction, as_tensor,
          "Like `tensor`, but shares memory and history where it can.");
  Factory<full>::declare("full(size, fill_value, *, **options)",
                         "A tensor with every element `fill_value`.");
  Factory<zeros>::declare(
      "zeros(*size, **options)",
      "A tensor of zeros. It takes no memory or time if it is overwritten before it is read.");
  Factory<empty>::declare("empty(*size, **options, memory_format=None)",
                          "A tensor to be overwritten, which until then holds zeros.");
  declare(
      "scalar_tensor(s, *, **options)", kFunction,
      [](const Scalar& s, TensorOptions options) {
        options.dtype =
            options.dtype.value_or(is_inexact(s.dtype()) ? s.natural_dtype() : default_dtype());
        s.require_fits(*options.dtype, "s");
        return full({}, s, options);
      },
      "The number as a 0-d tensor, which is floating-point unless `dtype` says otherwise.");
  Factory<ones>::declare("ones(*size, **options)", "A tensor of ones.");
  declare("full_like(input, fill_value, *, **options, memory_format=None)", kFunction, full_like,
          "Like `input`, with every element `fill_value`.");
  declare("zeros_like|empty_like(input, *, **options, memory_format=None)", kFunction, zeros_like,
          "Like `input`, with every element 0.");
  declare("ones_like(input, *, **options, memory_format=None)", kFunction, ones_like,
          "Like `input`, with every element 1.");
  declare(
      "new_tensor(input, data, *, **options)", kMethod,
      [](const Tensor& input, nb::handle data, const TensorOptions& options) {
        return from_nested(data.ptr(), options.like(input));
      },
      "`tensor`, with this tensor's dtype and device.");
  declare(
      "new_full(input, size, fill_value, *, **options)", kMethod,
      [](const Tensor& input, const Ints& size, const Scalar& value, const TensorOptions& options) {
        return full(size, value, options.like(input));
      },
      "`full`, with this tensor's dtype and device.");
  declare(
      "new_zeros|new_empty(input, *size, **options)", kMethod,
      [](const Tensor& input, const Ints& size, const TensorOptions& options) {
        return zeros(size, options.like(input));
      },
      "`zeros`, with this tensor's dtype and device.");
  declare(
      "new_ones(input, *size, **options)", kMethod,
      [](const Tensor& input, const Ints& size, const TensorOptions& options) {
        return ones(size, options.like(input));
      },
      "`ones`, with this tensor's dtype and device.");
  Factory<arange>::declare("arange(start, end, step=1, *, **options)",
                           "The numbers from `start` up to but not including `end`.");
  Factory<arange_to>::declare("arange(end, *, step=1, **options)");
  Factory<linspace>::declare("linspace(start, end, steps, *, **options)",
                             "Evenly spaced numbers from `start` to `end`, both included.");
  Factory<logspace>::declare("logspace(start, end, steps, base=10.0, *, **options)",
                             "`base` to the power of each element of `linspace`.");
  declare("hann_window(window_length, periodic=True, *, **options)", kFunction, hann_window,
          "The raised-cosine window; if `periodic`, one longer and without its last element.");
  declare("hamming_window(window_length, periodic=True, alpha=0.54, beta=0.46, *, **options)",
          kFunction, hamming_window, "The window `alpha - beta * cos(angle)`, over one turn.");
  declare("blackman_window(window_length, periodic=True, *, **options)", kFunction, blackman_window,
          "The Blackman window.");
  declare("bartlett_window(window_length, periodic=True, *, **options)", kFunction, bartlett_window,
          "The triangular window.");
  declare("kaiser_window(window_length, periodic=True, beta=12.0, *, **options)", kFunction,
          kaiser_window,
          "The Kaiser window; if `periodic`, one longer and without its last element.");
  Factory<eye>::declare("eye(n, m=None, *, **options)", "A matrix with ones on its diagonal.");

  declare("rand(*size, generator=None, **options)", kFunction | kOut, rand,
          "Numbers drawn uniformly from [0, 1).");
  declare("randn(*size, generator=None, **options)", kFunction | kOut, randn,
          "Numbers drawn from the standard normal distribution.");
  declare("randint(low, high, size, *, generator=None, **options)", kFunction | kOut, randint,
          "Integers drawn uniformly from [low, high).");
  declare("randint(high, size, *, generator=None, **options)", kFunction | kOut,
          [](int64_t high, const Ints& size, Generator* generator, const TensorOptions& options) {
            return randint(0, high, size, generator, options);
          });
  declare("randperm(n, *, generator=None, **options)", kFunction | kOut, randperm,
          "The integers below `n` in random order.");
  declare("rand_like(input, *, generator=None, **options, memory_format=None)", kFunction,
          rand_like, "`rand`, like `input`.");
  declare("randn_like(input, *, generator=None, **options, memory_format=None)", kFunction,
          randn_like, "`randn`, like `input`.");
  declare("uniform(input, a=0, b=1, *, generator=None)", kMethod | kOnlyInPlace, uniform,
          "Fills the tensor with numbers drawn uniformly from [a, b).");
  declare("normal(input, mean=0, std=1, *, generator=None)", kMethod | kOnlyInPlace, normal,
          "Fills the tensor with normally distributed numbers.");
  declare("bernoulli(input, p=0.5, *, generator=None)", kMethod | kOnlyInPlace, bernoulli,
          "Sets each element to 1 with probability `p`, else to 0.");
  declare(
      "bernoulli(input, *, generator=None)", kOp | kOut,
      [](const Tensor& input, Generator* generator) { return bernoulli(input, input, generator); },
      "1 with the probability that each element gives, else 0.");
  declare(
      "dropout(input, p=0.5, training=True)", kFunctional | kInPlaceFlag, dropout,
      "In training, zeroes each element with probability `p` and scales the rest by 1 / (1 - p).");
});

}  // namespace
}  // namespace surefoot::python
