#include "surefoot/backend/cpu/tuned/extras.h"

#include <utility>

#include "surefoot/core/thread_pool.h"

namespace surefoot::cpu {

void Finisher::operator()(float* part, int64_t rows, int64_t pitch, int64_t length) const {
  if (!*this) return;
  if (pitch == length) length *= std::exchange(rows, 1);
  const float* operand = operand_ != nullptr ? operand_ + (part - result_) : nullptr;
  SUREFOOT_FOR_ACTIVE_ISA(apply_epilogue)(epilogue_, {part, operand, rows, pitch, length});
}

void Finisher::operator()(const Sheet<float>& sheet) const {
  for (int64_t run = 0; run < sheet.runs && *this; ++run)
    (*this)(sheet.data + (run * sheet.run_pitch), sheet.lanes, sheet.lane_pitch, sheet.length);
}

void Finisher::all(void* part, int64_t count) const {
  if (!*this) return;
  parallel_for(count, 1 << 15, [&](int64_t begin, int64_t end) {
    (*this)(static_cast<float*>(part) + begin, 1, 0, end - begin);
  });
}

}  // namespace surefoot::cpu
