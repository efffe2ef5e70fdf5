// A block's threads as coroutines. Each runs until it meets a barrier or a shuffle, and warps run
// as far ahead of each other as they may, so that a missing barrier gives a wrong result.

#include <array>
#include <cstring>
#include <vector>

#include "machine.h"

/// Saves the registers that x86-64 calls preserve, and continues on another stack.
extern "C" void switch_stack(void** from, void* to);
asm(R"(
.text
.type switch_stack, @function
switch_stack:
  push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx
  ret
)");

namespace emulator {

extern "C" {
__attribute__((visibility("default"))) Dim3 threadIdx, blockIdx, blockDim, gridDim;
}

namespace {

constexpr int kStackWords = 8192 + 8;  // not a power of two, or all would share a set of the cache

enum class State : uint8_t { Ready, AtShuffle, AtBarrier, Done };

struct Thread {
  void* stack;
  State state;
  uint64_t offered;
  uint64_t received;
  int from_lane;
};

std::array<Thread, 1024> threads;
Thread* running;
void* scheduler;
void (*entry)(void*);
void* entry_argument;

void yield(State state) {
  running->state = state;
  switch_stack(&running->stack, scheduler);
}

void begin() {
  entry(entry_argument);
  yield(State::Done);
}

/// Until each of its threads has ended or waits at a barrier.
void run_warp(unsigned first, unsigned last) {
  while (true) {
    unsigned shuffling = 0;
    for (unsigned i = last; i-- > first;) {
      running = &threads[i];
      threadIdx = {i % blockDim.x, i / blockDim.x % blockDim.y, i / blockDim.x / blockDim.y};
      if (running->state == State::Ready) switch_stack(&scheduler, running->stack);
      shuffling += running->state == State::AtShuffle ? 1 : 0;
    }
    if (shuffling == 0) return;
    expect(shuffling == 32, "every thread of a warp joins a shuffle");
    for (unsigned i = first; i < last; ++i) {
      threads[i].received = threads[first + (threads[i].from_lane % 32)].offered;
      threads[i].state = State::Ready;
    }
  }
}

void run_block(unsigned count, bool backwards) {
  static std::vector<void*> stacks;
  if (stacks.size() < size_t{count} * kStackWords) stacks.resize(size_t{count} * kStackWords);
  for (unsigned i = 0; i < count; ++i) {
    void** top = stacks.data() + (size_t{i + 1} * kStackWords);
    top[-2] = reinterpret_cast<void*>(begin);
    threads[i] = {top - 8, State::Ready};
  }
  const unsigned warps = (count + 31) / 32;
  for (;; backwards = !backwards) {
    for (unsigned i = 0; i < warps; ++i) {
      const unsigned first = 32 * (backwards ? warps - 1 - i : i);
      run_warp(first, std::min(first + 32, count));
    }
    unsigned done = 0;
    for (unsigned i = 0; i < count; ++i) done += threads[i].state == State::Done ? 1 : 0;
    if (done == count) return;
    expect(done == 0, "every thread of a block reaches a barrier");
    for (unsigned i = 0; i < count; ++i) threads[i].state = State::Ready;
  }
}

}  // namespace

EXPORT void emulator_barrier() { yield(State::AtBarrier); }

EXPORT uint64_t emulator_shuffle(uint64_t value, int lane) {
  running->offered = value;
  running->from_lane = lane;
  yield(State::AtShuffle);
  return running->received;
}

/// The last block goes first, as nothing may rest on their order.
void run_grid(void (*kernel)(void*), void* argument, Dim3 blocks, Dim3 threads_in_block) {
  entry = kernel;
  entry_argument = argument;
  gridDim = blocks;
  blockDim = threads_in_block;
  for (unsigned i = blocks.x * blocks.y * blocks.z; i-- > 0;) {
    blockIdx = {i % blocks.x, i / blocks.x % blocks.y, i / blocks.x / blocks.y};
    run_block(blockDim.x * blockDim.y * blockDim.z, i % 2 == 0);
  }
}

}  // namespace emulator
