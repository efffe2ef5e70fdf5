#include "surefoot/engine/engine.h"

#include <gtest/gtest.h>

#include <thread>
#include <vector>

#include "surefoot/surefoot.h"

namespace surefoot {
namespace {

constexpr int64_t kLarge = 50001;

int64_t allocations() { return host_allocator().stats().allocations; }

Tensor borrowed(std::vector<float>& data, std::shared_ptr<void> lender, bool read_only) {
  const int64_t size = std::ssize(data);
  return Tensor(View(engine::borrow(data.data(), 4 * size, std::move(lender), read_only),
                     DType::Float32, {size}));
}

TEST(Engine, AViewCannotLeaveItsStorage) {
  const engine::StoragePtr storage = zeros({6}).view().storage;
  EXPECT_NO_THROW(View(storage, DType::Float32, {2, 2}, {3, 1}, 1));
  EXPECT_THROW(View(storage, DType::Float32, {2, 2}, {3, 1}, 2), ValueError);
  EXPECT_THROW(View(storage, DType::Float64, {4}, {1}, 0), ValueError);
  EXPECT_THROW(View(storage, DType::Float32, {2}, {-1}, 1), ValueError);
}

TEST(Engine, PendingWorkRunsAsOneKernel) {
  const bool previous = engine::fusion_enabled();
  engine::set_fusion_enabled(true);
  const int64_t before = allocations();
  const Tensor result = abs((arange(0, kLarge) * 2) - 7) + 1;
  EXPECT_EQ(allocations(), before);
  engine::synchronize();
  EXPECT_EQ(allocations(), before + 1);
  EXPECT_EQ(select(result, 0, 1).item().integer(), 6);
  engine::set_fusion_enabled(previous);
}

TEST(Engine, BorrowedMemoryIsWrittenAtOnceAndThenGivenBack) {
  std::vector<float> data(kLarge, 1);
  const auto lender = std::make_shared<int>();
  {
    const Tensor tensor = borrowed(data, lender, false);
    assign(tensor, tensor + 1);
    EXPECT_EQ(data.back(), 2);
    EXPECT_THROW(assign(borrowed(data, lender, true), 0), ValueError);
    EXPECT_EQ(lender.use_count(), 2);
  }
  EXPECT_EQ(lender.use_count(), 1);
}

/// Unlike in Python, no interpreter lock orders these threads.
TEST(Engine, ThreadsShareOnePendingTensorAndWriteTheirOwnRows) {
  const Tensor shared = arange(0, kLarge) + 1;
  const Tensor table = zeros({4, kLarge}, {DType::Int64});
  const auto work = [&](int64_t number) {
    const Tensor row = select(table, 0, number);
    for (int step = 1; step <= 30; ++step) {
      update(row, [&] { return row + shared; });
      EXPECT_EQ(amax(row).item().integer(), step * kLarge);
    }
  };
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int number = 0; number < 4; ++number) threads.emplace_back(work, number);
  for (std::thread& thread : threads) thread.join();
  EXPECT_TRUE(equal(table, expand(shared * 30, {4, kLarge})));
}

}  // namespace
}  // namespace surefoot
