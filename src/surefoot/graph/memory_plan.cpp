#include <algorithm>
#include <climits>
#include <numeric>

#include "surefoot/core/checked.h"
#include "surefoot/core/host.h"
#include "surefoot/graph/schedule.h"

namespace surefoot::graph {
namespace {

constexpr int64_t kAlignment = 64;

/// The steps during which some memory is in use, ends included.
struct Life {
  int first = INT_MAX;
  int last = -1;
  int64_t begin = 0;
  int64_t end = 0;
};

std::vector<Life> lives_of(const Schedule& schedule) {
  std::vector<Life> lives(schedule.slots.size());
  const auto touch = [&](const std::vector<Access>& accesses, int at) {
    for (const Access& access : accesses) {
      if (access.slot == kNoSlot) continue;
      Life& life = lives[access.slot];
      life.first = std::min(life.first, at);
      life.last = std::max(life.last, at);
    }
  };
  const auto count = static_cast<int>(schedule.steps.size());
  for (int at = 0; at < count; ++at) {
    touch(schedule.steps[at].reads, at);
    touch(schedule.steps[at].writes, at);
  }
  for (const Schedule::Undo& undo : schedule.undos) touch(undo.step.reads, count);
  return lives;
}

/// The lowest gap among `placed`, which are in order of address, that is free throughout `life`.
int64_t first_fit(const std::vector<Life>& placed, const Life& life, int64_t bytes) {
  int64_t begin = 0;
  for (const Life& other : placed) {
    if (other.begin - begin >= bytes) break;
    if (other.first <= life.last && life.first <= other.last) begin = std::max(begin, other.end);
  }
  return begin;
}

}  // namespace

void plan_memory(Schedule& schedule) {
  std::vector<Slot>& slots = schedule.slots;
  std::vector<Life> lives = lives_of(schedule);
  const auto is_planned = [&](int slot) {
    return slot != kNoSlot && slots[slot].kind == Slot::Kind::Temporary && lives[slot].last >= 0;
  };
  // A slot that overwrites another as that dies only prolongs the other's life.
  std::vector<int> owner(slots.size());
  std::iota(owner.begin(), owner.end(), 0);
  std::vector<int> order;
  for (int slot = 0; slot < std::ssize(slots); ++slot) {
    if (!is_planned(slot)) continue;
    const int former = slots[slot].reuses;
    if (is_planned(former) && lives[owner[former]].last == lives[slot].first) {
      owner[slot] = owner[former];
      lives[owner[slot]].last = lives[slot].last;
    } else {
      order.push_back(slot);
    }
  }

  std::ranges::stable_sort(order, std::greater(), [&](int slot) { return slots[slot].bytes; });
  std::vector<Buffer>& arenas = schedule.arenas;
  std::vector<std::vector<Life>> placed;
  for (const int number : order) {
    Slot& slot = slots[number];
    slot.arena =
        static_cast<int>(std::ranges::find(arenas, slot.device, &Buffer::device) - arenas.begin());
    if (slot.arena == std::ssize(arenas)) arenas.push_back({0, slot.device});
    placed.resize(arenas.size());
    std::vector<Life>& others = placed[slot.arena];
    if (others.size() % 1024 == 1023) check_interrupt();
    Life& life = lives[number];
    const int64_t bytes = ceil_div(slot.bytes, kAlignment) * kAlignment;
    slot.place = life.begin = first_fit(others, life, bytes);
    life.end = checked_add(life.begin, bytes, "the memory of a graph");
    others.insert(std::ranges::upper_bound(others, life.begin, {}, &Life::begin), life);
    arenas[slot.arena].bytes = std::max(arenas[slot.arena].bytes, life.end);
  }
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    slots[slot].arena = slots[owner[slot]].arena;
    slots[slot].place = slots[owner[slot]].place;
  }
}

}  // namespace surefoot::graph
