#pragma once

#include "surefoot/ir/program.h"

namespace surefoot::ir {

/// The program that gives the gradient of `input`, in the input's dtype, from the gradient of the
/// one result. Its inputs name their sources in `operand`, as `Gradient::operands` does.
///
/// Gradients of complex numbers follow PyTorch: the derivative by the real part, plus i times the
/// derivative by the imaginary part.
Program differentiate(const Program& program, int input);

}  // namespace surefoot::ir
