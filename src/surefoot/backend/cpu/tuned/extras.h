#pragma once

#include <array>
#include <compare>
#include <cstdint>

#include "surefoot/backend/cpu/isa/epilogue.h"
#include "surefoot/backend/cpu/isa/panels.h"
#include "surefoot/core/allocator.h"

namespace surefoot::cpu {

/// The form in which a kernel reads its weight. Equal packings of one weight have equal contents.
struct Packing {
  enum class Method : uint8_t { Panels, Direct, Interleaved, Transformed };

  Method method;
  Isa isa;
  int64_t floats;
  std::array<int64_t, 7> sizes;  ///< whatever else the contents depend on

  friend auto operator<=>(const Packing&, const Packing&) = default;
};

struct PackedWeight {
  Packing packing;
  Block memory;
};

/// What a float32 product or convolution on the CPU may be given beside its problem. None of it
/// changes the order of a sum.
struct Extras {
  Epilogue epilogue;
  const float* operand = nullptr;  ///< of the epilogue; it does not overlap the result
  /// Of the second operand, which is read instead if the kernel that is chosen needs another form.
  const PackedWeight* weight = nullptr;
  /// Whether the first operand of a convolution, other than a weight gradient, lies so.
  bool channels_last = false;

  const float* packed_as(const Packing& packing) const {
    return weight != nullptr && weight->packing == packing ? weight->memory.data<float>() : nullptr;
  }
};

/// Applies an epilogue to the parts of a result that have just been stored, and so are in the
/// cache.
class Finisher {
 public:
  Finisher(const Extras& extras, const void* result)
      : epilogue_(extras.epilogue),
        operand_(extras.operand),
        result_(static_cast<const float*>(result)) {}

  explicit operator bool() const {
    return epilogue_.operand != Epilogue::Operand::None ||
           epilogue_.activation != Epilogue::Activation::None;
  }

  /// `rows` runs of `length` elements, `pitch` apart.
  void operator()(float* part, int64_t rows, int64_t pitch, int64_t length) const;
  void operator()(const Sheet<float>& sheet) const;
  /// For a kernel that has no tiles to speak of. Runs on the pool.
  void all(void* part, int64_t count) const;

 private:
  Epilogue epilogue_;
  const float* operand_;
  const float* result_;
};

}  // namespace surefoot::cpu
