#include "surefoot/backend/narrow.h"

#include "surefoot/backend/cpu/tuned/streamed_product.h"

namespace surefoot {

bool multiplies_narrow(Device device, const MatmulProblem& problem) {
  return device.is_cpu() && cpu::is_streamed_product(problem);
}

}  // namespace surefoot
