#pragma once

#include "surefoot/backend/cuda/abi.h"
#include "surefoot/backend/cuda/context.h"

namespace surefoot::cuda {

struct Cudnn : Library {
  using Handle = abi::Handle;

  Cudnn();
  SUREFOOT_CUDNN_FUNCTIONS(SUREFOOT_ABI_MEMBER)
};

/// Loads it at the first call. Its functions need `is_usable()`.
const Cudnn& cudnn();
/// The context's own. Needs a `Context::Scope`.
abi::Handle cudnn_handle(Context& context);

/// Of a call that has failed: throws `OutOfMemoryError` if that may be why.
void require_memory(int status, const char* call);
bool is_refusal(int status);
void check_cudnn(int status, const char* call);
/// As `check_cudnn`, but false if cuDNN only declines the problem.
bool accepted(int status, const char* call);

#define SUREFOOT_CUDNN(name, ...) check_cudnn(cudnn().name(__VA_ARGS__), #name)
#define SUREFOOT_ACCEPTS(name, ...) accepted(cudnn().name(__VA_ARGS__), #name)

/// Of a floating dtype.
int cudnn_type(DType dtype);

using Descriptor = std::unique_ptr<void, int (*)(abi::Handle)>;

}  // namespace surefoot::cuda
