#include "surefoot/backend/cpu/tuned/kernel_supply.h"

namespace surefoot::cpu {

Packing KernelSupply::packing(int64_t groups) const {
  return {s_.transformed ? Packing::Method::Transformed : Packing::Method::Interleaved,
          active_isa(),
          groups * packed_size(),
          {s_.points, groups, s_.sources, s_.targets, s_.side, s_.chunk, s_.mirrored ? 1 : 0}};
}

void KernelSupply::pack(const float* weight, int64_t groups, float* packed, bool parallel) const {
  run_tasks(parallel, groups * count_, [&](int64_t begin, int64_t end) {
    const Block lines = scratch(stage_.room());
    for (int64_t i = begin; i < end; ++i) {
      const float* from = weight + (i / count_ * s_.sources * s_.targets * s_.side * s_.side);
      const int64_t panel = i % count_ / chunks_;
      const Range channels = channels_of(i % chunks_);
      float* to = packed + (i * chunk_size_);
      if (s_.transformed) {
        stage_.spread(transforms_, from, panel, channels, to, pitch(), lines.data<float>());
      } else {
        stage_.interleave(from, panel, channels, to);
      }
    }
  });
}

KernelSupply::Chunk KernelSupply::get(const float* weight, const float* packed, int64_t panel,
                                      int64_t chunk, float* room, float* lines) const {
  const int64_t index = (panel * chunks_) + chunk;
  const int64_t next = std::min(index + 1, count_ - 1);
  if (packed == nullptr) {
    stage_.spread(transforms_, weight, panel, channels_of(chunk), room, pitch(), lines);
    return {room, stage_.sheet(weight, next / chunks_, channels_of(next % chunks_))};
  }
  const float* kernels = packed + (index * chunk_size_);
  if (s_.transformed) return {kernels, std::nullopt};
  stage_.spread_lines(transforms_, kernels, channels_of(chunk).count, room, pitch());
  return {room, Sheet<const float>{packed + (next * chunk_size_), 1, chunk_size_, chunk_size_}};
}

}  // namespace surefoot::cpu
