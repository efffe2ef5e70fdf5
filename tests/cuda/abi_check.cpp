// Compiles only if `backend/cuda/abi.h` agrees with NVIDIA's own headers.

#include <cublasLt.h>
#include <cudnn.h>
#include <nvrtc.h>

#include <type_traits>

#include "surefoot/backend/cuda/abi.h"

namespace ours = surefoot::cuda::abi;

/// Whether our type is passed as theirs is.
template <class Ours, class Theirs>
constexpr bool stands_for() {
  using A = std::remove_cv_t<Ours>;
  using B = std::remove_cv_t<Theirs>;
  if constexpr (std::is_enum_v<B>) {
    return std::is_same_v<A, int> && sizeof(B) == sizeof(int);
  } else if constexpr (std::is_same_v<A, ours::Handle>) {
    return std::is_pointer_v<B>;
  } else if constexpr (std::is_pointer_v<A> && std::is_pointer_v<B>) {
    return stands_for<std::remove_pointer_t<A>, std::remove_pointer_t<B>>();
  } else if constexpr (std::is_class_v<A>) {
    return sizeof(A) == sizeof(B) && alignof(A) == alignof(B);
  } else {
    return std::is_same_v<A, B>;
  }
}

template <class A, class... As, class B, class... Bs>
constexpr bool agree(A (*)(As...), B (*)(Bs...)) {
  return stands_for<A, B>() && (stands_for<As, Bs>() && ...);
}

#define FUNCTION(Result, name, ...) \
  static_assert(agree((Result (*)(__VA_ARGS__)){}, decltype(&::name){}), #name);
#define CONSTANT(name, value) static_assert(int{::name} == (value), #name);
#define FIELD(Ours, Theirs, name)                                       \
  static_assert(offsetof(ours::Ours, name) == offsetof(Theirs, name) && \
                sizeof(ours::Ours::name) == sizeof(Theirs::name));

namespace surefoot::cuda::abi {

SUREFOOT_NVRTC_FUNCTIONS(FUNCTION)
SUREFOOT_CUBLASLT_FUNCTIONS(FUNCTION)
SUREFOOT_CUDNN_FUNCTIONS(FUNCTION)
SUREFOOT_NVIDIA_CONSTANTS(CONSTANT)
FIELD(MatmulHeuristic, cublasLtMatmulHeuristicResult_t, algo)
FIELD(MatmulHeuristic, cublasLtMatmulHeuristicResult_t, workspaceSize)
FIELD(MatmulHeuristic, cublasLtMatmulHeuristicResult_t, state)

}  // namespace surefoot::cuda::abi
