#include "surefoot/backend/cpu/isa/normalization.h"

#include "surefoot/backend/cpu/isa/lines.h"

namespace surefoot::cpu::SUREFOOT_ISA {
namespace {

using lines::Floats;
using lines::kFloats;
using lines::Pair;

enum class Terms : uint8_t { Input, Deviations, Gradient };

/// One number for each column of a tile whose vectors cross channels.
struct Columns {
  void spread(const ChannelTile& tile, const float* per_channel) {
    if (tile.run == 1) return (void)__builtin_memcpy(values, per_channel, tile.channels * 4);
    for (int64_t c = 0; c < tile.channels; ++c) {
      for (int64_t i = 0; i < tile.run; i += kFloats)
        store(values + (c * tile.run) + i, splat(per_channel[c]));
    }
  }

  void fold(const ChannelTile& tile, float* __restrict per_channel) const {
    for (int64_t c = 0; c < tile.channels; ++c) per_channel[c] = values[c * tile.run];
    for (int64_t i = 1; i < tile.run; ++i) {
      for (int64_t c = 0; c < tile.channels; ++c) per_channel[c] += values[(c * tile.run) + i];
    }
  }

  alignas(64) float values[ChannelTile::kMostColumns + kFloats];
};

template <Terms What>
void sum_columns(ChannelTile tile, const float* centre, float* first, float* second) {
  const int64_t columns = tile.channels * tile.run;
  Columns centres;
  Columns a;
  Columns b;
  if (What != Terms::Input) centres.spread(tile, centre);
  for (int64_t i = 0; i < columns; ++i) a.values[i] = b.values[i] = 0;
  for (int64_t row = 0; row < tile.rows; ++row) {
    const float* const x = tile.input + (row * tile.pitch);
    const float* const g = What == Terms::Gradient ? tile.grad + (row * tile.pitch) : x;
    for (int64_t i = 0; i < columns; ++i) {
      const float deviation = What == Terms::Input ? x[i] : x[i] - centres.values[i];
      const float term = What == Terms::Gradient ? g[i] : deviation;
      a.values[i] += term;
      if (What != Terms::Input) b.values[i] += term * deviation;
    }
  }
  a.fold(tile, first);
  if (What != Terms::Input) b.fold(tile, second);
}

template <Terms What>
void sum_runs(ChannelTile tile, const float* centre, float* first, float* second) {
  Pair sums[ChannelTile::kMostChannels];
  for (int64_t c = 0; c < tile.channels; ++c) sums[c] = Pair{};
  for (int64_t row = 0; row < tile.rows; ++row) {
    for (int64_t c = 0; c < tile.channels; ++c) {
      const int64_t at = (row * tile.pitch) + (c * tile.run);
      const float* const x = tile.input + at;
      if constexpr (What == Terms::Input) {
        sums[c].first += lines::sum(tile.run, [=](int64_t i) { return load(x + i); });
      } else {
        const float* const g = What == Terms::Gradient ? tile.grad + at : x;
        sums[c] = sums[c] + lines::sum(tile.run, [=, m = centre[c]](int64_t i) {
                    const Floats deviation = load(x + i) - m;
                    const Floats term = What == Terms::Gradient ? load(g + i) : deviation;
                    return Pair{term, term * deviation};
                  });
      }
    }
  }
  for (int64_t c = 0; c < tile.channels; ++c) {
    first[c] = sum_of_lanes<float>(sums[c].first);
    if (What != Terms::Input) second[c] = sum_of_lanes<float>(sums[c].second);
  }
}

template <Terms What>
auto summer(const ChannelTile& tile) {
  return tile.by_runs ? sum_runs<What> : sum_columns<What>;
}

void sums(const ChannelTile& tile, const float* centre, float* first, float* second) {
  const auto centred =
      tile.grad != nullptr ? summer<Terms::Gradient>(tile) : summer<Terms::Deviations>(tile);
  (centre != nullptr ? centred : summer<Terms::Input>(tile))(tile, centre, first, second);
}

template <bool Backward>
void map_tile(ChannelTile tile, const float* mean, const ChannelFactors& factors, float* output) {
  const float* const grad = Backward ? tile.grad : tile.input;
  for (int64_t row = 0; tile.by_runs && row < tile.rows; ++row) {
    for (int64_t c = 0; c < tile.channels; ++c) {
      const int64_t at = (row * tile.pitch) + (c * tile.run);
      lines::write(
          output + at, tile.run,
          [x = tile.input + at, g = grad + at, m = mean[c], gain = Backward ? factors.gain[c] : 0,
           slope = factors.slope[c], shift = factors.shift[c]](int64_t i) {
            const Floats y = ((load(x + i) - m) * slope) + shift;
            return Backward ? y + (load(g + i) * gain) : y;
          });
    }
  }
  if (tile.by_runs) return;
  Columns m;
  Columns gain;
  Columns slope;
  Columns shift;
  m.spread(tile, mean);
  if (Backward) gain.spread(tile, factors.gain);
  slope.spread(tile, factors.slope);
  shift.spread(tile, factors.shift);
  for (int64_t row = 0; row < tile.rows; ++row) {
    const float* const x = tile.input + (row * tile.pitch);
    const float* const g = grad + (row * tile.pitch);
    float* const y = output + (row * tile.pitch);
#pragma GCC ivdep
    for (int64_t i = 0; i < tile.channels * tile.run; ++i) {
      const float term = ((x[i] - m.values[i]) * slope.values[i]) + shift.values[i];
      y[i] = Backward ? term + (g[i] * gain.values[i]) : term;
    }
  }
}

void map(const ChannelTile& tile, const float* mean, const ChannelFactors& factors, float* output) {
  (tile.grad != nullptr ? map_tile<true> : map_tile<false>)(tile, mean, factors, output);
}

/// Each step is taken for several rows before the next, so that their latencies overlap.
constexpr int64_t kRows = 4;

void rows(const RowNormProblem& given, int64_t begin, int64_t end, float* output) {
  const RowNormProblem p = given;
  const auto length = static_cast<float>(p.length);
  for (; begin < end; begin += kRows) {
    const int64_t count = lesser(kRows, end - begin);
    const auto input = [&](int64_t r) { return p.input + ((begin + r) * p.length); };
    float mean[kRows] = {};
    float scale[kRows];
    for (int64_t r = 0; p.centred && r < count; ++r) {
      const Floats total = lines::sum(p.length, [x = input(r)](int64_t i) { return load(x + i); });
      mean[r] = sum_of_lanes<float>(total) / length;
    }
    for (int64_t r = 0; r < count; ++r) {
      const Floats squares = lines::sum(p.length, [x = input(r), m = mean[r]](int64_t i) {
        return (load(x + i) - m) * (load(x + i) - m);
      });
      scale[r] = 1 / __builtin_sqrtf((sum_of_lanes<float>(squares) / length) + p.eps);
    }
    for (int64_t r = 0; r < count; ++r) {
      lines::write(output + ((begin + r) * p.length), p.length,
                   [&, x = input(r), m = mean[r], s = scale[r]](int64_t i) {
                     Floats y = (load(x + i) - m) * s;
                     if (p.weight != nullptr) y *= load(p.weight + i);
                     return p.bias != nullptr ? y + load(p.bias + i) : y;
                   });
      if (p.statistics == nullptr) continue;
      p.statistics[2 * (begin + r)] = mean[r];
      p.statistics[(2 * (begin + r)) + 1] = scale[r];
    }
  }
}

void rows_backward(const RowNormProblem& given, int64_t begin, int64_t end,
                   const RowNormGradients& gradients) {
  const RowNormProblem p = given;
  float* const parts = gradients.parts;
  const auto length = static_cast<float>(p.length);
  for (int64_t i = 0; parts != nullptr && i < 2 * p.length; ++i) parts[i] = 0;
  for (int64_t row = begin; row < end; ++row) {
    const float* const x = p.input + (row * p.length);
    const float* const g = gradients.output + (row * p.length);
    const float mean = p.statistics[2 * row];
    const float scale = p.statistics[(2 * row) + 1];
    const auto standard = [=](int64_t i) { return (load(x + i) - mean) * scale; };
    const auto weighted = [=](int64_t i) {
      return p.weight != nullptr ? load(g + i) * load(p.weight + i) : load(g + i);
    };
    const Pair sums = lines::sum(
        p.length, [=](int64_t i) { return Pair{weighted(i), weighted(i) * standard(i)}; });
    const float shift = p.centred ? sum_of_lanes<float>(sums.first) / length : 0;
    const float slope = sum_of_lanes<float>(sums.second) / length;
    if (parts != nullptr) {
      float* const bias = parts + p.length;
      lines::write(parts, p.length,
                   [=](int64_t i) { return load(parts + i) + (load(g + i) * standard(i)); });
      lines::write(bias, p.length, [=](int64_t i) { return load(bias + i) + load(g + i); });
    }
    lines::write(gradients.input + (row * p.length), p.length,
                 [=](int64_t i) { return (weighted(i) - shift - (standard(i) * slope)) * scale; });
  }
}

}  // namespace

const NormKernels& norm_kernels() {
  static constexpr NormKernels kKernels{sums, map, rows, rows_backward};
  return kKernels;
}

}  // namespace surefoot::cpu::SUREFOOT_ISA
