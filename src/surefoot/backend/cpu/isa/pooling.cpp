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
    if (band.indices == nullptr && band.narrow_indices == nullptr) {
      pool<Width>(band, read, locate, [&](Floats best, Positions) { values[i++] = best; });
    } else {
      pool<Width>(band, read, locate, [&](Floats best, Positions where) {
        values[i] = best;
        indices[i++] = where;
      });
      const auto index = [indices](int64_t at) { return indices[at]; };
      if (band.indices != nullptr) {
        deinterleave<int64_t>({band.indices + offset, band.output_plane, planes}, outputs, index);
      } else {
        deinterleave<int32_t>({band.narrow_indices + offset, band.output_plane, planes}, outputs,
                              index);
      }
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
          if (band.narrow_indices != nullptr) band.narrow_indices[i] = static_cast<int32_t>(where);
          band.values[i++] = best;
        });
  }
}

/// With a stride of 2, lane `i` works on output `even(i) / 2`. That order takes one quick shuffle
/// for each tap, and a slow one only for the results.
constexpr int even(int i) { return (i / 4 * 4) + (i % 2 * 2) + (i % 4 < 2 ? 0 : kPlanes); }
constexpr int odd(int i) { return even(i) + 1; }
constexpr int lane_of(int output) {
  return (output % (kPlanes / 2) / 2 * 4) + (output % 2) + (output < kPlanes / 2 ? 0 : 2);
}

/// `Kernel` is the width of the window, or 0 if that is not worth unrolling.
template <int Stride, int Kernel, bool Locate>
void pool_rows(PoolingRows rows) {
  using Wide [[gnu::vector_size(kPlanes * sizeof(int64_t))]] = int64_t;
  const WindowAxis h = rows.height;
  const WindowAxis w = rows.width;
  const int kernel = Kernel > 0 ? Kernel : static_cast<int>(w.kernel);
  Positions lane_start{};
  for (int i = 0; i < kPlanes; ++i) lane_start[i] = Stride == 2 ? even(i) : i;
  for (int64_t o = rows.first; o < rows.last; ++o) {
    const int64_t top = (o * h.stride) - h.padding;
    const int64_t first = top < 0 ? 0 : top;
    const int64_t last = lesser(top + h.kernel, h.input);
    for (int64_t next = 0; next < w.output; next += kPlanes) {
      const int64_t x = lesser(next, w.output - kPlanes);
      const Positions start = lane_start + static_cast<int32_t>((x * Stride) - w.padding);
      // Until a tap wins, the place is that of the first one inside the input.
      Floats best = splat(-__builtin_inff());
      Positions where = (start < 0 ? -start : 0) + static_cast<int32_t>(first * w.input);
      for (int64_t y = first; y < last; ++y) {
        const float* const from = rows.input + ((y - rows.lowest) * rows.pitch) + (x * Stride);
        const Positions row = splat(static_cast<int32_t>(y * w.input));
        for (int tap = 0; tap < kernel; ++tap) {
          Floats value;
          if (Stride == 1) {
            value = load(from + tap);
          } else if (tap == 0) {
            value = shuffle<even>(load(from), load(from + kPlanes));
          } else {  // from the element before, so as not to read past the last tap
            value = shuffle<odd>(load(from + tap - 1), load(from + tap - 1 + kPlanes));
          }
          const auto wins = (value > best) | (value != value);
          best = wins ? value : best;
          if (Locate) where = wins ? row + tap : where;
        }
      }
      const int64_t at = ((o - rows.first) * w.output) + x;
      store(rows.values + at, Stride == 2 ? shuffle<lane_of>(best, best) : best);
      if (!Locate) continue;
      where += start;
      if (Stride == 2) where = shuffle<lane_of>(where, where);
      if (rows.indices == nullptr) {
        store(rows.narrow_indices + at, where);
      } else {
        const Wide wide = __builtin_convertvector(where, Wide);
        __builtin_memcpy(rows.indices + at, &wide, sizeof wide);
      }
    }
  }
}

template <bool Locate>
auto row_pooler(const WindowAxis& w) {
  if (w.stride == 1) return w.kernel == 3 ? pool_rows<1, 3, Locate> : pool_rows<1, 0, Locate>;
  if (w.kernel == 2) return pool_rows<2, 2, Locate>;
  return w.kernel == 3 ? pool_rows<2, 3, Locate> : pool_rows<2, 0, Locate>;
}

}  // namespace

int64_t pooling_lanes() { return kPlanes; }

void max_pool_rows(const PoolingRows& rows) {
  const bool locate = rows.indices != nullptr || rows.narrow_indices != nullptr;
  (locate ? row_pooler<true>(rows.width) : row_pooler<false>(rows.width))(rows);
}

void max_pool_band(const PoolingBand& band) {
  if (band.scratch == nullptr) return pool_one_by_one(band);
  band.taps[2][band.size[2] / 2].count == 3 ? pool_side_by_side<3>(band)
                                            : pool_side_by_side<2>(band);
}

}  // namespace surefoot::cpu::SUREFOOT_ISA
