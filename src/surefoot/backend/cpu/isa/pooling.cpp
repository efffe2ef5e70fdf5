#include "surefoot/backend/cpu/isa/pooling.h"

#include "surefoot/backend/cpu/isa/planes.h"

namespace surefoot::cpu::SUREFOOT_ISA {
namespace {

using Positions = Vector<int32_t>;

/// Calls `emit(maximum, position)` for each output in turn, given `read(position)`. `Width` is the
/// number of taps in most rows of a window, or 0 if that is not worth unrolling.
template <int Width, class Read, class Locate, class Emit>
void pool(const PoolingBand& band, Read read, Locate locate, Emit emit) {
  const int64_t step = band.step[2];
  for (const Taps* d = band.taps[0]; d != band.taps[0] + band.size[0]; ++d) {
    for (const Taps* h = band.taps[1]; h != band.taps[1] + band.size[1]; ++h) {
      for (const Taps* w = band.taps[2]; w != band.taps[2] + band.size[2]; ++w) {
        const int64_t corner = d->first + h->first + w->first;
        auto best = read(corner);
        auto where = locate(corner);
        const auto visit = [&](int64_t at) {
          const auto value = read(at);
          const auto wins = (value > best) | (value != value);
          best = wins ? value : best;
          where = wins ? locate(at) : where;
        };
        for (int64_t z = 0; z < d->count; ++z) {
          for (int64_t y = 0; y < h->count; ++y) {
            const int64_t row = corner + (z * band.step[0]) + (y * band.step[1]);
            if (w->count == Width) {
              for (int x = 0; x < Width; ++x) visit(row + (x * step));
            } else {
              for (int64_t x = 0; x < w->count; ++x) visit(row + (x * step));
            }
          }
        }
        emit(best, where);
      }
    }
  }
}

template <int Width>
void pool_side_by_side(const PoolingBand& band) {
  const int64_t outputs = band.size[0] * band.size[1] * band.size[2];
  auto* input = reinterpret_cast<Floats*>(band.scratch);
  Floats* values = input + band.span;
  auto* indices = reinterpret_cast<Positions*>(values + outputs);
  const auto read = [input, first = band.first](int64_t at) { return input[at - first]; };
  const auto locate = [](int64_t at) { return splat(static_cast<int32_t>(at)); };
  for (int64_t p = 0; p < band.planes; p += kPlanes) {
    const int64_t planes = lesser(kPlanes, band.planes - p);
    const int64_t offset = p * band.output_plane;
    const Planes<const float> source{band.input + (p * band.input_plane) + band.first,
                                     band.input_plane, planes};
    interleave(source, band.span, [input](int64_t at) -> Floats& { return input[at]; });
    int64_t i = 0;
    if (band.indices == nullptr) {
      pool<Width>(band, read, locate, [&](Floats best, Positions) { values[i++] = best; });
    } else {
      pool<Width>(band, read, locate, [&](Floats best, Positions where) {
        values[i] = best;
        indices[i++] = where;
      });
      deinterleave<int64_t>({band.indices + offset, band.output_plane, planes}, outputs,
                            [indices](int64_t at) { return indices[at]; });
    }
    deinterleave<float>({band.values + offset, band.output_plane, planes}, outputs,
                        [values](int64_t at) { return values[at]; });
  }
}

void pool_one_by_one(const PoolingBand& band) {
  for (int64_t p = 0; p < band.planes; ++p) {
    const float* input = band.input + (p * band.input_plane);
    int64_t i = p * band.output_plane;
    pool<0>(
        band, [&](int64_t at) { return input[at]; }, [](int64_t at) { return at; },
        [&](float best, int64_t where) {
          if (band.indices != nullptr) band.indices[i] = where;
          band.values[i++] = best;
        });
  }
}

}  // namespace

void max_pool_band(const PoolingBand& band) {
  if (band.scratch == nullptr) return pool_one_by_one(band);
  band.taps[2][band.size[2] / 2].count == 3 ? pool_side_by_side<3>(band)
                                            : pool_side_by_side<2>(band);
}

}  // namespace surefoot::cpu::SUREFOOT_ISA
