#pragma once

#include "surefoot/tensor/node.h"

namespace surefoot {

struct BackwardOptions {
  /// One for each output, or none at all. An undefined one means 1, for a single real number.
  TensorList gradients;
  bool retain_graph = false;
  /// Records the pass itself, for gradients of higher order.
  bool create_graph = false;
};

/// Adds the gradient of `outputs` to `grad()` of every leaf that they depend on, or of `inputs`
/// alone if there are any. A freed or overwritten saved tensor is reported before any `grad()`
/// changes.
void backward(const TensorList& outputs, const BackwardOptions& options = {},
              const TensorList& inputs = {});

/// Returns the gradient of `outputs` for each of `inputs`, and changes no `grad()`. Under
/// `allow_unused` it is undefined for an input that the outputs do not depend on.
TensorList grad(const TensorList& outputs, const TensorList& inputs,
                const BackwardOptions& options = {}, bool allow_unused = false);

/// Whether a backward pass, on any thread, stops at the first gradient that holds NaN.
bool checks_for_nan();
void set_checks_for_nan(bool enabled);

}  // namespace surefoot
