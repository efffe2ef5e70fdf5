#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <thread>
#include <vector>

#include "surefoot/core/allocator.h"
#include "surefoot/core/error.h"
#include "surefoot/core/shape.h"
#include "surefoot/core/thread_pool.h"

namespace surefoot {
namespace {

TEST(Shape, CannotHoldInvalidSizes) {
  constexpr int64_t kHuge = int64_t{1} << 40;
  EXPECT_THROW(Shape({2, -1}), ValueError);
  EXPECT_THROW(Shape(Ints(Shape::kMaxRank + 1, 1)), ValueError);
  EXPECT_THROW(Shape({kHuge, kHuge}), OverflowError);
  EXPECT_THROW(Shape({0, kHuge, kHuge}), OverflowError);
  EXPECT_THROW(Shape({kHuge, 1}).with(1, kHuge), OverflowError);
  EXPECT_THROW(broadcast({kHuge, 1}, {kHuge}), OverflowError);
}

TEST(Shape, CountsAndBroadcasts) {
  EXPECT_EQ(Shape().numel(), 1);
  EXPECT_EQ(Shape({2, 0, 3}).numel(), 0);
  EXPECT_EQ(Shape({2, 0, 3}).contiguous_strides(), Ints({3, 3, 1}));
  EXPECT_EQ(broadcast({2, 1, 1}, {0, 3}), Shape({2, 0, 3}));
  EXPECT_THROW(broadcast({2}, {3}), ValueError);
  EXPECT_FALSE(broadcasts_to({1, 3}, {3}));
}

constexpr BinAllocator::Source kHeap{[](int64_t bytes) { return std::aligned_alloc(64, bytes); },
                                     [](void* data, int64_t) { std::free(data); }};

TEST(BinAllocator, RoundsUpByAtMostAQuarter) {
  BinAllocator allocator(kHeap, 1 << 24);
  for (int64_t bytes = 1; bytes < (1 << 20); bytes += 1 + (bytes / 61)) {
    const Block block = allocator.allocate(bytes);
    ASSERT_GE(allocator.stats().allocated_bytes, bytes);
    ASSERT_LE(allocator.stats().allocated_bytes, bytes + std::max<int64_t>(bytes / 4, 63));
  }
  EXPECT_EQ(allocator.stats().allocated_bytes, 0);
}

TEST(BinAllocator, ReusesFreedBlocks) {
  BinAllocator allocator(kHeap, 1 << 20);
  for (int i = 0; i < 10; ++i) allocator.allocate(1000 + i);
  EXPECT_EQ(allocator.stats().allocations, 10);
  EXPECT_EQ(allocator.stats().system_allocations, 1);
  allocator.empty_cache();
  EXPECT_EQ(allocator.stats().reserved_bytes, 0);
}

TEST(BinAllocator, GivesUpItsCacheBeforeItRefuses) {
  BinAllocator allocator(kHeap, 4096);
  allocator.allocate(2048);
  const Block all = allocator.allocate(4096);
  EXPECT_THROW(allocator.allocate(1), OutOfMemoryError);
  EXPECT_THROW(allocator.allocate(INT64_MAX), OutOfMemoryError);
  EXPECT_EQ(allocator.stats().reserved_bytes, 4096);
}

class ThreadPool : public testing::TestWithParam<int> {
 protected:
  void SetUp() override { set_num_threads(GetParam()); }
  void TearDown() override { set_num_threads(previous_); }

 private:
  int previous_ = num_threads();
};

void expect_each_item_once() {
  std::vector<int> visits(1003);
  parallel_for(1003, 10, [&](int64_t begin, int64_t end) {
    EXPECT_EQ(begin % 10, 0);
    for (int64_t i = begin; i < end; ++i) ++visits[i];
  });
  EXPECT_EQ(std::ranges::count(visits, 1), 1003);
}

TEST_P(ThreadPool, ServesNestedAndConcurrentCallers) {
  std::thread other([] {
    for (int i = 0; i < 100; ++i) expect_each_item_once();
  });
  parallel_for(100, 1, [](int64_t, int64_t) { expect_each_item_once(); });
  other.join();
}

TEST_P(ThreadPool, HandsAnExceptionToTheCallerOnceNothingRuns) {
  for (int64_t failing = 0; failing < 50; ++failing) {
    std::atomic<int> running{0};
    const auto body = [&](int64_t begin, int64_t /*end*/) {
      require<IndexError>(begin < failing, "refused");
      ++running;
      std::this_thread::yield();
      --running;
    };
    EXPECT_THROW(parallel_for(50, 1, body), IndexError);
    EXPECT_EQ(running, 0);
    expect_each_item_once();
  }
}

/// Each chunk waits for all the others to begin, which takes as many threads as there are chunks.
TEST_P(ThreadPool, BringsInEveryThreadAlsoFromSleep) {
  for (int round = 0; round < 3; ++round) {
    std::atomic<int> begun{0};
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
    parallel_for(GetParam(), 1, [&](int64_t, int64_t) {
      ++begun;
      while (begun < GetParam() && std::chrono::steady_clock::now() < deadline)
        std::this_thread::sleep_for(std::chrono::microseconds(200));
      EXPECT_EQ(begun, GetParam());
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

TEST_P(ThreadPool, RunsJobsOfEverySizeInARow) {
  for (int64_t job = 0; job < 1000; ++job) {
    const int64_t count = job * 7 % 150;
    std::atomic<int64_t> total{0};
    parallel_for(count, 1, [&](int64_t, int64_t end) { total += end; });
    ASSERT_EQ(total, count * (count + 1) / 2);
  }
}

INSTANTIATE_TEST_SUITE_P(Threads, ThreadPool, testing::Values(1, 4, 64));

}  // namespace
}  // namespace surefoot
