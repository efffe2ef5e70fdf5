#include "surefoot/tensor/generator.h"

#include <random>

#include "surefoot/engine/recording.h"
#include "surefoot/ir/math.h"

namespace surefoot {

Generator::Draw Generator::draw(int64_t count) {
  if (engine::Recorder* recorder = engine::Recorder::current) {
    const auto [key, first] = recorder->draw(*this, count);
    return {key, first};
  }
  // Hashing the seed sets the streams of neighbouring seeds far apart.
  return {static_cast<int64_t>(ir::math::random_bits(seed_, 0)),
          static_cast<int64_t>(offset_.fetch_add(count))};
}

uint64_t entropy() {
  std::random_device device;
  return (uint64_t{device()} << 31) ^ device();
}

Generator& default_generator() {
  static constinit Generator generator;
  [[maybe_unused]] static const bool seeded = (generator.manual_seed(entropy()), true);
  return generator;
}

}  // namespace surefoot
