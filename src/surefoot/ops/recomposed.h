#pragma once

#include "surefoot/core/function_ref.h"
#include "surefoot/tensor/node.h"

namespace surefoot {

/// The gradients of an op with a tuned kernel, in a form that has gradients of its own: those of
/// its composed `definition`. The op must have saved its inputs first, and in their order.
Gradients recomposed_gradients(const Backward& context,
                               FunctionRef<TensorList(const TensorList& inputs)> definition);

}  // namespace surefoot
