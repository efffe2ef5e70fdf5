#pragma once

#include "surefoot/backend/cuda/context.h"

/// The work of a GPU. Each call needs a `Context::Scope`, and returns once the work is queued.
namespace surefoot::cuda {

void run(Context& context, const ir::Kernel& kernel);
void run(Context& context, const ScanProblem& problem);
void run(Context& context, const SortProblem& problem);
void run(Context& context, const MatmulProblem& problem);
void run(Context& context, const ConvolutionProblem& problem);

/// Of the problem's `first`, `second` and `result`.
std::array<int64_t, 3> element_counts(const ConvolutionProblem& p);

/// These do nothing, and return false, if cuDNN is missing, is switched off or declines. The
/// convolution leaves out the bias, and needs operands that are aligned to 16 bytes.
bool convolve_with_cudnn(Context& context, const ConvolutionProblem& problem);
/// Without addresses it only plans.
bool attend(Context& context, HalfAttention p);

/// The `count` elements that `layout` reaches from `data`, as a dense and aligned copy.
Scratch packed(Context& context, DType dtype, const void* data, const ir::Layout& layout,
               int64_t count);
/// Adds one element of `bias` to each channel of a contiguous (outer, channels, inner) tensor.
void add_bias(Context& context, DType dtype, void* data, const void* bias, int64_t outer,
              int64_t channels, int64_t inner);

/// A variable of a kernel that is written by hand, and its value.
struct Parameter {
  Parameter(const char* name, int64_t value) : type("int64_t"), name(name), word(value) {}
  Parameter(const char* type, const char* name, const void* data)
      : type(type), name(name), word(word_of(data)) {}

  const char* type;
  const char* name;
  int64_t word;
};

/// Runs `body`, a string constant that always comes with the same parameters, after `definitions`.
void run_written(Context& context, const std::string& definitions, const char* body,
                 int64_t threads, std::span<const Parameter> parameters);
inline void run_written(Context& context, const std::string& definitions, const char* body,
                        int64_t threads, std::initializer_list<Parameter> parameters) {
  run_written(context, definitions, body, threads, std::span(parameters));
}

/// Defines `T` and `V`, the types of an element and of its value, and `load` and `narrow` between.
std::string element_definitions(DType dtype);

}  // namespace surefoot::cuda
