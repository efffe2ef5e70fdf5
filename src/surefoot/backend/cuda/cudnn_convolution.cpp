// Convolutions through cuDNN.

#include <algorithm>
#include <map>

#include "surefoot/backend/cuda/cudnn_library.h"
#include "surefoot/backend/cuda/kernels.h"
#include "surefoot/core/error.h"

namespace surefoot::cuda {
namespace {

using namespace abi;
using Pass = ConvolutionProblem::Pass;

constexpr size_t kMostPlans = 4096;

using Sizes = SmallVector<int, 5>;

Descriptor create(int (*make)(Handle*), int (*destroy)(Handle)) {
  Handle made = nullptr;
  check_cudnn(make(&made), "making a descriptor of cuDNN's");
  return {made, destroy};
}

/// cuDNN pads both sides alike, derives the output's size from that, and counts in 32 bits.
bool is_expressible(const ConvolutionProblem& p) {
  std::array counts{static_cast<double>(p.batch) * static_cast<double>(p.in_channels),
                    static_cast<double>(p.batch) * static_cast<double>(p.out_channels),
                    static_cast<double>(p.in_channels) * static_cast<double>(p.out_channels)};
  for (const auto& [input, output, kernel, stride, padding, dilation] : p.window) {
    if (padding < 0 || std::max({input, kernel, stride, padding, dilation}) > (1 << 29))
      return false;
    const int64_t slack = input + (2 * padding) - (dilation * (kernel - 1)) - 1;
    if (slack < 0 || output != (slack / stride) + 1) return false;
    counts[0] *= static_cast<double>(input);
    counts[1] *= static_cast<double>(output);
    counts[2] *= static_cast<double>(kernel);
  }
  return std::ranges::max(counts) <= INT32_MAX;
}

/// The descriptors of a problem, and its algorithms from the most promising down.
class Plan {
 public:
  Plan(Handle handle, const ConvolutionProblem& p, int math, bool deterministic) : pass_(p.pass) {
    if (!describe(p, math)) return;
    const Cudnn& api = cudnn();
    const auto rank = by_pass(api.cudnnGetConvolutionForwardAlgorithm_v7,
                              api.cudnnGetConvolutionBackwardDataAlgorithm_v7,
                              api.cudnnGetConvolutionBackwardFilterAlgorithm_v7);
    const auto measure = by_pass(api.cudnnGetConvolutionForwardWorkspaceSize,
                                 api.cudnnGetConvolutionBackwardDataWorkspaceSize,
                                 api.cudnnGetConvolutionBackwardFilterWorkspaceSize);
    std::array<ConvolutionHeuristic, 16> ranked{};
    int found = 0;
    if (!accepted(rank(handle, first(), second(), convolution_.get(), result(), ranked.size(),
                       &found, ranked.data()),
                  "ranking cuDNN's algorithms")) {
      return;
    }
    // Each runs under our own math type, as the one that is offered may round float32 to half.
    for (const ConvolutionHeuristic& offer : std::span(ranked).first(found)) {
      size_t bytes = 0;
      if (offer.status == 0 && (!deterministic || offer.determinism == CUDNN_DETERMINISTIC) &&
          accepted(
              measure(handle, first(), second(), convolution_.get(), result(), offer.algo, &bytes),
              "sizing cuDNN's workspace")) {
        algorithms_.push_back({offer.algo, bytes});
      }
    }
  }

  bool run(Context& context, Handle handle, const ConvolutionProblem& p) {
    const auto convolve =
        by_pass(cudnn().cudnnConvolutionForward, cudnn().cudnnConvolutionBackwardData,
                cudnn().cudnnConvolutionBackwardFilter);
    const auto scale = [&](int value) -> const void* {
      static constexpr std::array kFloats{0.0F, 1.0F};
      static constexpr std::array kDoubles{0.0, 1.0};
      if (p.dtype == DType::Float64) return &kDoubles[value];
      return &kFloats[value];
    };
    const bool swapped = pass_ == Pass::InputGradient;  // cuDNN takes the weight first
    for (const Algorithm& algorithm : algorithms_) {
      Block workspace;
      try {
        workspace = context.allocator().allocate(static_cast<int64_t>(algorithm.bytes));
      } catch (const OutOfMemoryError&) {
        continue;
      }
      bool done = false;
      context.with_room([&] {
        done = accepted(convolve(handle, scale(1), first(), swapped ? p.second : p.first, second(),
                                 swapped ? p.first : p.second, convolution_.get(), algorithm.number,
                                 workspace.data(), algorithm.bytes, scale(0), result(), p.result),
                        "cuDNN's convolution");
      });
      if (done) return true;
    }
    return false;
  }

 private:
  struct Algorithm {
    int number;
    size_t bytes;
  };

  template <class T>
  T by_pass(T forward, T input_gradient, T weight_gradient) const {
    return std::array{forward, input_gradient, weight_gradient}[static_cast<int>(pass_)];
  }
  Handle first() const { return by_pass(input_.get(), weight_.get(), input_.get()); }
  Handle second() const { return by_pass(weight_.get(), output_.get(), output_.get()); }
  Handle result() const { return by_pass(output_.get(), input_.get(), weight_.get()); }

  /// cuDNN has no convolution over one dimension, so that becomes one of height 1.
  bool describe(const ConvolutionProblem& p, int math) {
    const WindowAxis& depth = p.window[0];
    const bool is_flat = depth.input == 1 && depth.kernel == 1 && depth.padding == 0;
    const auto sizes = [&](std::initializer_list<int64_t> leading, int64_t WindowAxis::* field) {
      Sizes all;
      for (const int64_t size : leading) all.push_back(static_cast<int>(size));
      for (int d = is_flat ? 1 : 0; d < 3; ++d) all.push_back(static_cast<int>(p.window[d].*field));
      return all;
    };
    const int type = cudnn_type(p.dtype);
    const auto describe_tensor = [&](const Descriptor& tensor, const Sizes& shape) {
      Sizes strides(shape.size(), 1);
      for (int d = shape.size() - 1; d > 0; --d) strides[d - 1] = strides[d] * shape[d];
      return SUREFOOT_ACCEPTS(cudnnSetTensorNdDescriptor, tensor.get(), type, shape.size(),
                              shape.data(), strides.data());
    };
    const Sizes filter = sizes({p.out_channels, p.in_channels / p.groups}, &WindowAxis::kernel);
    return describe_tensor(input_, sizes({p.batch, p.in_channels}, &WindowAxis::input)) &&
           describe_tensor(output_, sizes({p.batch, p.out_channels}, &WindowAxis::output)) &&
           SUREFOOT_ACCEPTS(cudnnSetFilterNdDescriptor, weight_.get(), type, CUDNN_TENSOR_NCHW,
                            filter.size(), filter.data()) &&
           SUREFOOT_ACCEPTS(cudnnSetConvolutionNdDescriptor, convolution_.get(), filter.size() - 2,
                            sizes({}, &WindowAxis::padding).data(),
                            sizes({}, &WindowAxis::stride).data(),
                            sizes({}, &WindowAxis::dilation).data(), CUDNN_CROSS_CORRELATION,
                            cudnn_type(math_dtype(p.dtype))) &&
           SUREFOOT_ACCEPTS(cudnnSetConvolutionGroupCount, convolution_.get(),
                            static_cast<int>(p.groups)) &&
           SUREFOOT_ACCEPTS(cudnnSetConvolutionMathType, convolution_.get(), math);
  }

  Pass pass_;
  Descriptor input_ =
      create(cudnn().cudnnCreateTensorDescriptor, cudnn().cudnnDestroyTensorDescriptor);
  Descriptor output_ =
      create(cudnn().cudnnCreateTensorDescriptor, cudnn().cudnnDestroyTensorDescriptor);
  Descriptor weight_ =
      create(cudnn().cudnnCreateFilterDescriptor, cudnn().cudnnDestroyFilterDescriptor);
  Descriptor convolution_ =
      create(cudnn().cudnnCreateConvolutionDescriptor, cudnn().cudnnDestroyConvolutionDescriptor);
  std::vector<Algorithm> algorithms_;
};

/// By default cuDNN may round float32 operands to TF32.
int math_type(DType dtype) {
  if (itemsize(dtype) == 2) return CUDNN_TENSOR_OP_MATH;
  return dtype == DType::Float32 && !settings.convolution_tf32 ? CUDNN_FMA_MATH
                                                               : CUDNN_DEFAULT_MATH;
}

}  // namespace

bool convolve_with_cudnn(Context& context, const ConvolutionProblem& p) {
  if (!settings.cudnn || !is_expressible(p) || !cudnn().is_usable()) return false;
  using Plans = std::map<std::vector<int64_t>, Plan>;
  static auto* all = new std::array<Plans, kMostDevices>;  // each guarded by its context's scope
  Plans& plans = (*all)[context.index()];
  if (plans.size() >= kMostPlans) plans.clear();
  Handle handle = cudnn_handle(context);
  const int math = math_type(p.dtype);
  const bool deterministic = settings.deterministic || settings.deterministic_cudnn;
  // clang-format off
  std::vector<int64_t> key{static_cast<int64_t>(p.pass), static_cast<int64_t>(p.dtype), math,
                           deterministic, p.batch, p.in_channels, p.out_channels, p.groups};
  // clang-format on
  for (const WindowAxis& axis : p.window)
    key.insert(key.end(), {axis.input, axis.kernel, axis.stride, axis.padding, axis.dilation});
  Plan& plan = plans.try_emplace(key, handle, p, math, deterministic).first->second;
  return plan.run(context, handle, p);
}

}  // namespace surefoot::cuda
