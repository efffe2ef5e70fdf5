#include "surefoot/backend/cpu/isa/attention.h"

#include <algorithm>
#include <cmath>

#include "surefoot/core/allocator.h"
#include "surefoot/core/checked.h"
#include "surefoot/core/host.h"
#include "surefoot/core/thread_pool.h"

namespace surefoot {
namespace cpu {
namespace {

/// Up to this many queries are taken one by one, since they would leave most lanes idle.
constexpr int64_t kFewQueries = 3;
/// The backward pass is cut into at least this many tasks at a time, if the sizes allow.
constexpr int64_t kEnoughTasks = 64;
/// The least worth handing to a thread: multiplications, and floats that are used only once.
constexpr int64_t kLeastWork = 1 << 20;
constexpr int64_t kLeastReading = 1 << 15;

const AttentionKernels& kernels() { return SUREFOOT_FOR_ACTIVE_ISA(attention_kernels)(); }

Block floats(int64_t count) {
  return host_allocator().allocate(checked_mul(count, int64_t{sizeof(float)}));
}

/// How many tiles of this size make a task.
int64_t grain(const AttentionProblem& p, int64_t queries, int64_t keys) {
  return kLeastWork / std::max<int64_t>(queries, 8) / std::max<int64_t>(keys, 8) /
         (p.depth + p.value_depth);
}

void forward(const AttentionProblem& p) {
  const AttentionKernels& kernel = kernels();
  const int64_t size = std::min(AttentionTile::kQueries, p.queries);
  const int64_t blocks = ceil_div(p.queries, size);
  parallel_for(p.batch * p.heads * blocks, grain(p, size, p.keys), [&](int64_t begin, int64_t end) {
    const Block scratch = floats(kernel.scratch_floats(p, 0));
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first = task % blocks * size;
      kernel.forward(p, {task / blocks / p.heads, task / blocks % p.heads, first,
                         std::min(size, p.queries - first), 0, p.keys, scratch.data<float>()});
    }
  });
}

/// Joins what `decode` has left for each range of keys into the result of query `index`.
void join(const AttentionProblem& p, int64_t index, const float* partials, int64_t ranges) {
  const int64_t pitch = p.value_depth + 2;
  float greatest = -INFINITY;
  for (int64_t i = 0; i < ranges; ++i) greatest = std::max(greatest, partials[i * pitch]);
  if (greatest == -INFINITY) greatest = 0;
  float total = 0;
  for (int64_t i = 0; i < ranges; ++i)
    total += std::exp(partials[i * pitch] - greatest) * partials[(i * pitch) + 1];
  const float share = total == 0 ? 0 : 1 / total;
  const int64_t head = index / p.queries;
  float* output = p.output.data + (head / p.heads * p.output.batch) +
                  (head % p.heads * p.output.head) + (index % p.queries * p.output.row);
  std::fill_n(output, p.value_depth, 0.0F);
  for (int64_t i = 0; i < ranges; ++i) {
    const float* partial = partials + (i * pitch);
    const float factor = std::exp(partial[0] - greatest) * share;
    for (int64_t j = 0; j < p.value_depth; ++j) output[j] += factor * partial[2 + j];
  }
}

void decode(const AttentionProblem& p) {
  const AttentionKernels& kernel = kernels();
  const int64_t ranges = ceil_div(p.keys, AttentionTile::kKeys);
  const int64_t size = ceil_div(p.keys, ranges);
  const int64_t queries = p.batch * p.heads * p.queries;
  const int64_t pitch = p.value_depth + 2;
  const Block memory = floats(checked_mul(checked_mul(queries, ranges), pitch));
  auto* const partials = memory.data<float>();
  // Consecutive tasks read the same keys, if several queries share them.
  const int64_t sharing = p.group * p.queries;
  const int64_t least = ceil_div(kLeastReading, (size + 8) * (p.depth + p.value_depth));
  const int64_t tasks = queries * ranges;
  parallel_for(tasks, tasks < 2 * least ? tasks : least, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t range = task / sharing % ranges;
      const int64_t index = (task / sharing / ranges * sharing) + (task % sharing);
      const int64_t head = index / p.queries;
      kernel.decode(p,
                    {head / p.heads, head % p.heads, index % p.queries, 1, range * size,
                     std::min(size, p.keys - (range * size)), nullptr},
                    partials + (((index * ranges) + range) * pitch));
    }
  });
  parallel_for(queries, kLeastReading / ranges / pitch, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) join(p, i, partials + (i * ranges * pitch), ranges);
  });
}

void clear(const HeadMatrices<float>& matrices, int64_t batch, int64_t heads, int64_t rows,
           int64_t depth) {
  parallel_for(batch * heads * rows, 4 * kLeastReading / depth, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      std::fill_n(matrices.data + (i / rows / heads * matrices.batch) +
                      (i / rows % heads * matrices.head) + (i % rows * matrices.row),
                  depth, 0.0F);
    }
  });
}

/// Queries and keys are cut into ranges, and each round pairs them off differently. No two tasks
/// of a round add to the same gradient, so the order of every sum follows from the sizes alone.
void backward(const AttentionProblem& p, const AttentionGradients& gradients) {
  const AttentionKernels& kernel = kernels();
  const int64_t key_heads = p.heads / p.group;
  const int64_t wanted = ceil_div(kEnoughTasks, p.batch * key_heads);
  const auto cut = [&](int64_t count) {
    const int64_t even = ceil_div(count, std::max(wanted, ceil_div(count, AttentionTile::kKeys)));
    // Each tile copies its rows, which small tiles do not repay.
    const int64_t least = count >= 768 ? AttentionTile::kKeys : 128;
    return std::min(count, std::max(ceil_div(even, 32) * 32, least));
  };
  const int64_t queries = cut(p.queries);
  const int64_t keys = cut(p.keys);
  const int64_t query_ranges = ceil_div(p.queries, queries);
  const int64_t key_ranges = ceil_div(p.keys, keys);
  const int64_t rounds = std::max(query_ranges, key_ranges);
  const int64_t pairs = std::min(query_ranges, key_ranges);
  // Otherwise the first round meets every range, and overwrites its gradient.
  const bool cleared = query_ranges != key_ranges;
  if (cleared) {
    clear(gradients.query, p.batch, p.heads, p.queries, p.depth);
    clear(gradients.key, p.batch, key_heads, p.keys, p.depth);
    clear(gradients.value, p.batch, key_heads, p.keys, p.value_depth);
  }
  for (int64_t round = 0; round < rounds; ++round) {
    const bool accumulate = cleared || round > 0;
    const auto run = [&](int64_t begin, int64_t end) {
      const Block scratch = floats(kernel.scratch_floats(p, keys));
      for (int64_t task = begin; task < end; ++task) {
        const int64_t pair = task % pairs;
        const int64_t other = (pair + round) % rounds;
        const int64_t query = (query_ranges >= key_ranges ? other : pair) * queries;
        const int64_t key = (query_ranges >= key_ranges ? pair : other) * keys;
        if (accumulate && p.is_causal && key >= query + queries) continue;
        const AttentionTile tile{task / pairs / key_heads,
                                 task / pairs % key_heads * p.group,
                                 query,
                                 std::min(queries, p.queries - query),
                                 key,
                                 std::min(keys, p.keys - key),
                                 scratch.data<float>()};
        kernel.backward(p, gradients, tile, accumulate);
      }
    };
    parallel_for(p.batch * key_heads * pairs, grain(p, 2 * p.group * queries, keys), run);
    poll_interrupt();
  }
}

/// The backward pass must find the very scores of the forward one, which `decode` rounds otherwise.
bool can_decode(const AttentionProblem& p) {
  const int64_t lanes = kernels().lanes;
  return p.queries <= kFewQueries && p.statistics == nullptr && p.dropout.chance == 0 &&
         p.depth % lanes == 0 && p.value_depth % lanes == 0;
}

}  // namespace
}  // namespace cpu

bool has_attention(Device device, DType dtype) {
  return device.is_cpu() && dtype == DType::Float32;
}

void run_attention(const AttentionProblem& problem) {
  if (cpu::can_decode(problem)) {
    cpu::decode(problem);
  } else {
    cpu::forward(problem);
  }
}

void run_attention_backward(const AttentionProblem& problem, const AttentionGradients& gradients) {
  cpu::backward(problem, gradients);
}

}  // namespace surefoot
