#pragma once

#include "surefoot/backend/problems.h"
#include "surefoot/core/device.h"

namespace surefoot {

/// Whether the device takes `problem` in its own dtype, though `Backend::contraction_dtype` is
/// wider. It does where converting the operands would cost more than multiplying them.
bool multiplies_narrow(Device device, const MatmulProblem& problem);

}  // namespace surefoot
