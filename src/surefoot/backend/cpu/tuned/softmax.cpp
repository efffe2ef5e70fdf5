#include "surefoot/backend/cpu/isa/softmax.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "surefoot/core/allocator.h"
#include "surefoot/core/checked.h"
#include "surefoot/core/thread_pool.h"

namespace surefoot {
namespace cpu {
namespace {

using Pass = SoftmaxTile::Pass;

constexpr int64_t kTaskFloats = 1 << 14;
constexpr int64_t kTileFloats = 1 << 12;
constexpr int64_t kMostPlaces = 256;
/// Shorter rows are transposed, which costs less than combining the lanes of each.
constexpr int64_t kShortestRow = 48;

/// Cuts the places into tiles, and the tiles into tasks.
class Tiles {
 public:
  explicit Tiles(const Classes& classes)
      : classes_(classes),
        staged_(classes.inner > 1 || classes.length < kShortestRow),
        run_(classes.inner > 1 ? classes.inner : classes.outer) {
    const int64_t fitting = kTileFloats / classes.length;
    places_ = staged_
                  ? std::clamp<int64_t>(fitting / 16 * 16, classes.inner > 1 ? 32 : 16, kMostPlaces)
                  : std::max<int64_t>(fitting, 1);
    places_ = std::min(places_, run_);
    count_ = classes.outer * classes.inner / run_ * ceil_div(run_, places_);
    grain_ = ceil_div(kTaskFloats, places_ * classes.length);
  }

  int64_t tasks() const { return ceil_div(count_, grain_); }

  /// Calls `visit(tile, task, place, offset)` with the tile's first place, and where its first
  /// class is. The tile has its sizes and scratch memory.
  void for_each(Pass pass, FunctionRef<void(SoftmaxTile&, int64_t, int64_t, int64_t)> visit) const {
    const int64_t per_run = ceil_div(run_, places_);
    const int64_t floats = 2 * ceil_div(places_, 16) * 16 * classes_.length;
    parallel_for(count_, grain_, [&](int64_t begin, int64_t end) {
      const Block scratch =
          staged_ ? host_allocator().allocate(floats * int64_t{sizeof(float)}) : Block();
      for (int64_t index = begin; index < end; ++index) {
        const int64_t first = index % per_run * places_;
        const int64_t before = index / per_run * run_;
        SoftmaxTile tile{pass, classes_.length, classes_.inner, std::min(places_, run_ - first)};
        tile.scratch = scratch.data<float>();
        visit(tile, begin / grain_, before + first, (before * classes_.length) + (first * pitch()));
      }
    });
  }

  /// Between the places of a tile.
  int64_t pitch() const { return classes_.inner > 1 ? 1 : classes_.length; }

 private:
  Classes classes_;
  bool staged_;
  int64_t run_;  ///< of places that lie evenly
  int64_t places_;
  int64_t count_;
  int64_t grain_;
};

void run(const SoftmaxTile& tile) { SUREFOOT_FOR_ACTIVE_ISA(softmax_tile)(tile); }

bool counts(const CrossEntropyProblem& p, int64_t label) {
  return label != p.ignore_index && label >= 0 && label < p.classes.length;
}

float weight_of(const CrossEntropyProblem& p, int64_t label) {
  return p.weight != nullptr ? p.weight[label] : 1;
}

void gelu(const GeluProblem& p) {
  parallel_for(p.count, kTaskFloats, [&](int64_t begin, int64_t end) {
    SUREFOOT_FOR_ACTIVE_ISA(gelu_range)(p, begin, end);
  });
}

}  // namespace
}  // namespace cpu

bool has_softmax(Device device, DType dtype, const Classes& classes) {
  // One task takes all the classes of a place, and up to 32 places if they are transposed.
  return device.is_cpu() && dtype == DType::Float32 &&
         classes.length <= (classes.inner == 1 ? 1 << 19 : 1 << 13);
}

void run_softmax(const SoftmaxProblem& p) {
  using cpu::Pass;
  const Pass forward = p.logarithm ? Pass::LogSoftmax : Pass::Softmax;
  const Pass backward = p.logarithm ? Pass::LogSoftmaxGradient : Pass::SoftmaxGradient;
  cpu::Tiles(p.classes).for_each(p.grad == nullptr ? forward : backward,
                                 [&](cpu::SoftmaxTile& tile, int64_t, int64_t, int64_t offset) {
                                   tile.input = p.input + offset;
                                   tile.grad = p.grad != nullptr ? p.grad + offset : nullptr;
                                   tile.output = p.output + offset;
                                   cpu::run(tile);
                                 });
}

bool run_cross_entropy(const CrossEntropyProblem& p, float* loss, float* statistics) {
  struct Totals {
    double loss;
    double weight;
  };
  const cpu::Tiles tiles(p.classes);
  const int64_t places = p.classes.outer * p.classes.inner;
  SmallVector<Totals, 8> totals;
  totals.resize(static_cast<int>(tiles.tasks()), Totals{});
  std::atomic<bool> valid = true;
  const auto visit = [&](cpu::SoftmaxTile& tile, int64_t task, int64_t place, int64_t offset) {
    tile.input = p.input + offset;
    tile.largest = statistics + place;
    tile.log_total = statistics + places + place;
    cpu::run(tile);
    Totals sum = totals[static_cast<int>(task)];
    for (int64_t i = 0; i < tile.places; ++i) {
      const int64_t label = p.target[place + i];
      float term = 0;
      if (cpu::counts(p, label)) {
        const float score = tile.input[(i * tiles.pitch()) + (label * tile.inner)];
        term = 0 - ((score - tile.largest[i] - tile.log_total[i]) * cpu::weight_of(p, label));
        sum = {sum.loss + term, sum.weight + cpu::weight_of(p, label)};
      } else if (label != p.ignore_index) {
        valid = false;
      }
      if (p.per_place) loss[place + i] = term;
    }
    totals[static_cast<int>(task)] = sum;
  };
  tiles.for_each(cpu::Pass::Statistics, visit);
  Totals all{};
  for (const Totals& part : totals) all = {all.loss + part.loss, all.weight + part.weight};
  statistics[2 * places] = static_cast<float>(all.weight);
  if (!p.per_place) *loss = static_cast<float>(p.mean ? all.loss / all.weight : all.loss);
  return valid;
}

void run_cross_entropy_backward(const CrossEntropyProblem& p, const float* statistics,
                                const float* grad, float* output) {
  const cpu::Tiles tiles(p.classes);
  const int64_t places = p.classes.outer * p.classes.inner;
  const float shared = p.mean ? *grad / statistics[2 * places] : *grad;
  const auto visit = [&](cpu::SoftmaxTile& tile, int64_t, int64_t place, int64_t offset) {
    std::array<float, cpu::kMostPlaces> factors;
    for (int64_t i = 0; i < tile.places; ++i) {
      const int64_t label = p.target[place + i];
      factors[i] = cpu::counts(p, label)
                       ? (p.per_place ? grad[place + i] : shared) * cpu::weight_of(p, label)
                       : 0;
    }
    tile.input = p.input + offset;
    tile.output = output + offset;
    tile.largest = const_cast<float*>(statistics) + place;  // this pass only reads them
    tile.log_total = tile.largest + places;
    tile.factors = factors.data();
    cpu::run(tile);
    for (int64_t i = 0; i < tile.places; ++i) {
      const int64_t label = p.target[place + i];
      if (cpu::counts(p, label))
        tile.output[(i * tiles.pitch()) + (label * tile.inner)] -= factors[i];
    }
  };
  tiles.for_each(cpu::Pass::Scaled, visit);
}

bool has_gelu(Device device, DType dtype) { return device.is_cpu() && dtype == DType::Float32; }

void run_gelu(const GeluProblem& problem) { cpu::gelu(problem); }

}  // namespace surefoot
