#include "surefoot/backend/cpu/isa/recurrent.h"

#include <algorithm>

#include "surefoot/core/allocator.h"
#include "surefoot/core/checked.h"
#include "surefoot/core/host.h"
#include "surefoot/core/thread_pool.h"

namespace surefoot {
namespace cpu {
namespace {

/// Weights that fit each core's cache. The threads then share out the sequences, and need not meet
/// after each step.
constexpr int64_t kCachedWeights = 1 << 16;
/// In multiplications: the least worth handing to a thread, and the most between two polls.
constexpr int64_t kLeastWork = 1 << 18;
constexpr int64_t kMostWork = 1 << 26;

const RecurrentKernels& kernels() { return SUREFOOT_FOR_ACTIVE_ISA(recurrent_kernels)(); }

void run_phases(const Recurrence& r, void (*pack)(const Recurrence&, int64_t, float*),
                FunctionRef<void(const RecurrentTile&)> run) {
  const int64_t block = kernels().block;
  const int64_t blocks = ceil_div(r.hidden, block);
  const int64_t weights = r.gates * r.hidden * block;
  const Block packed = host_allocator().allocate(blocks * weights * int64_t{sizeof(float)});
  parallel_for(blocks, kCachedWeights / weights * 2, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) pack(r, i * block, packed.data<float>() + (i * weights));
  });
  std::copy_n(r.before[0], r.batch * r.hidden, r.after[0]);
  if (r.cell == RecurrentCell::Lstm) std::copy_n(r.before[1], r.batch * r.hidden, r.after[1]);

  const bool by_sequence = blocks * weights <= kCachedWeights;
  const int64_t most = RecurrentTile::kSequences;
  const int64_t size = by_sequence ? std::min(6 * ceil_div(r.batch, 6 * 64), most) : most;
  const int64_t sequences = ceil_div(r.batch, ceil_div(r.batch, size));
  const int64_t groups = ceil_div(r.batch, sequences);
  const auto run_tile = [&](int64_t phase, int64_t group, int64_t i) {
    run({phase, group * sequences, std::min(sequences, r.batch - (group * sequences)), i * block,
         packed.data<float>() + (i * weights)});
  };
  // Fewer rows than this take as long, since reading the weights bounds them.
  const int64_t tile_work = std::max<int64_t>(sequences, 4) * weights;
  const int64_t span = by_sequence ? ceil_div(kMostWork, tile_work * blocks) : 1;
  for (int64_t first = 0; first <= r.length; first += span) {
    const int64_t last = std::min(first + span, r.length + 1);
    if (by_sequence) {
      const int64_t grain = ceil_div(4 * kLeastWork, (last - first) * tile_work * blocks);
      parallel_for(groups, grain, [&](int64_t begin, int64_t end) {
        for (int64_t phase = first; phase < last; ++phase) {
          for (int64_t i = 0; i < blocks; ++i) {
            for (int64_t group = begin; group < end; ++group) run_tile(phase, group, i);
          }
        }
      });
    } else {
      parallel_for(blocks * groups, ceil_div(kLeastWork, tile_work),
                   [&](int64_t begin, int64_t end) {
                     for (int64_t task = begin; task < end; ++task)
                       run_tile(first, task % groups, task / groups);
                   });
    }
    poll_interrupt();
  }
}

}  // namespace
}  // namespace cpu

bool has_recurrence(Device device, DType dtype) {
  return device.is_cpu() && dtype == DType::Float32;
}

void run_recurrence(const RecurrentForward& problem) {
  const cpu::RecurrentKernels& kernels = cpu::kernels();
  cpu::run_phases(problem.recurrence, kernels.pack_forward,
                  [&](const cpu::RecurrentTile& tile) { kernels.forward(problem, tile); });
}

void run_recurrence(const RecurrentBackward& problem) {
  const cpu::RecurrentKernels& kernels = cpu::kernels();
  cpu::run_phases(problem.recurrence, kernels.pack_backward,
                  [&](const cpu::RecurrentTile& tile) { kernels.backward(problem, tile); });
}

}  // namespace surefoot
