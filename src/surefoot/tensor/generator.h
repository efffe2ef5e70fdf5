#pragma once

#include <atomic>
#include <cstdint>

namespace surefoot {

/// A stream of random numbers. Each element of a random tensor is a function of the seed and its
/// place in the stream, so it does not depend on threads, fusion or the device.
class Generator {
 public:
  static constexpr uint64_t kDefaultSeed = 67280421310721;

  struct State {
    uint64_t seed;
    uint64_t offset;
  };
  /// Some numbers that nobody else will get: `ir::random(key, first + i, dtype)`.
  struct Draw {
    int64_t key;
    int64_t first;
  };

  constexpr Generator() = default;

  void manual_seed(uint64_t seed) { set_state({seed, 0}); }
  State state() const { return {seed_, offset_}; }
  void set_state(State state) {
    seed_ = state.seed;
    offset_ = state.offset;
  }
  Draw draw(int64_t count);

 private:
  std::atomic<uint64_t> seed_{kDefaultSeed};
  std::atomic<uint64_t> offset_{0};
};

/// Starts from a seed of the system's choosing.
Generator& default_generator();

/// A seed of the system's choosing.
uint64_t entropy();

}  // namespace surefoot
