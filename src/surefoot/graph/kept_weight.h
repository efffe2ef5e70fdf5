#pragma once

#include <memory>

#include "surefoot/backend/cpu/tuned/extras.h"
#include "surefoot/engine/value.h"
#include "surefoot/graph/schedule.h"

namespace surefoot::graph {

/// Marks the products and convolutions that gain by keeping their weight packed, if that is an
/// input from `first_weight` on which no step writes.
void choose_kept_weights(Schedule& schedule, int first_weight);

/// The weight of one step, in the form that its kernel reads. All steps and plans that need the
/// same form of the same memory share one copy.
class KeptWeight {
 public:
  /// Packs the weight anew if it has changed. It lies at `data`, within `value`. Keeps
  /// nothing of a weight that changes with each call, or that others can change unseen, or if
  /// memory is short. The caller holds the engine's lock, which may be released meanwhile.
  void refresh(const Step& step, const engine::ValuePtr& value, const void* data);

  const cpu::PackedWeight* get() const;

  struct Copy;

 private:
  std::shared_ptr<const Copy> copy_;
  int changes_ = 0;  ///< in a row, with no use between them
  int rest_ = 0;     ///< calls before it packs again
};

}  // namespace surefoot::graph
