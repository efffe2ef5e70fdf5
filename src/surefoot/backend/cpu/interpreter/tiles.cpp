#include "surefoot/backend/cpu/interpreter/tiles.h"

#include <optional>
#include <vector>

#include "surefoot/backend/cpu/interpreter/evaluator.h"
#include "surefoot/backend/cpu/interpreter/patches.h"
#include "surefoot/core/thread_pool.h"

namespace surefoot::cpu {
namespace {

constexpr int64_t kFewestSteps = 2048;
constexpr int64_t kTileRows = 32;
constexpr int64_t kTileSteps = kTileRows * kBlock;
/// Keeps the rows of a staged tile from all falling into the same sets of the cache.
constexpr int64_t kRowPadding = 16;

/// These bound the memory that a thread keeps for tiles.
constexpr int kMostStaged = 4;
constexpr int64_t kLongestTileRow = 4096;

/// Not from the allocator, whose limit could stop a write half way.
char* thread_tiles(int64_t bytes) {
  thread_local std::vector<char> memory;
  if (std::ssize(memory) < bytes + 64) memory.resize(bytes + 64);
  return memory.data() + (-reinterpret_cast<uintptr_t>(memory.data()) % 64);
}

/// Sees the steps as matrices, down whose columns an input is contiguous.
struct Matrix {
  int64_t rows;
  int64_t columns;
  friend bool operator==(const Matrix&, const Matrix&) = default;
};

std::optional<Matrix> crossed_matrix(const ir::Layout& layout) {
  const auto& axes = layout.axes();
  if (axes.size() < 2 || std::abs(axes.back().stride) <= 2) return std::nullopt;
  int64_t columns = 1;
  for (int d = axes.size() - 1; d >= 0; --d) {
    if (axes[d].stride == 1) return Matrix{axes[d].size, columns};
    columns *= axes[d].size;
  }
  return std::nullopt;
}

class Tiling {
 public:
  using Loads = SmallVector<const Schedule::Step*, 4>;

  Tiling(const ir::Kernel& kernel, const Schedule& schedule, Matrix matrix, Loads loads)
      : kernel_(kernel),
        schedule_(schedule),
        matrix_(matrix),
        loads_(std::move(loads)),
        columns_(kernel.row_length != 0 ? matrix.columns
                                        : std::min<int64_t>(matrix.columns, kBlock)),
        rows_(std::min(matrix.rows, std::max<int64_t>(kBlock / columns_, 1) * kTileRows)),
        pitch_(columns_ > kBlock / 2 ? columns_ + kRowPadding : columns_),
        down_(ceil_div(matrix.rows, rows_)),
        across_(ceil_div(matrix.columns, columns_)) {}

  void run() const {
    const int64_t tiles = kernel_.steps / (matrix_.rows * matrix_.columns) * down_ * across_;
    parallel_for(tiles, 2 * kTileSteps / (rows_ * columns_), [&](int64_t begin, int64_t end) {
      char* memory = thread_tiles(loads_.size() * tile_bytes());
      SmallVector<const void*, 16> staged(static_cast<int>(kernel_.program.code.size()), nullptr);
      Evaluator evaluator(kernel_, schedule_,
                          static_cast<int>(std::max<int64_t>(columns_, kBlock)));
      evaluator.read_staged(staged.data());
      for (int64_t tile = begin; tile < end; ++tile)
        run_tile(tile, evaluator, memory, staged.data());
    });
  }

 private:
  int64_t tile_bytes() const { return rows_ * pitch_ * 8; }
  static int64_t width(const Schedule::Step& load) { return load.width; }

  void run_tile(int64_t tile, Evaluator& evaluator, char* memory, const void** staged) const {
    const int64_t top = tile / across_ % down_ * rows_;
    const int64_t left = tile % across_ * columns_;
    const int64_t start =
        (((tile / across_ / down_ * matrix_.rows) + top) * matrix_.columns) + left;
    const auto rows = static_cast<int>(std::min(rows_, matrix_.rows - top));
    const auto columns = static_cast<int>(std::min(columns_, matrix_.columns - left));
    for (int i = 0; i < loads_.size(); ++i)
      stage(*loads_[i], start, rows, columns, memory + (i * tile_bytes()));

    // Short rows are whole and unpadded, so several make one block.
    const int together = std::max(kBlock / static_cast<int>(columns_), 1);
    for (int row = 0; row < rows; row += together) {
      for (int i = 0; i < loads_.size(); ++i) {
        staged[loads_[i]->id] = memory + (i * tile_bytes()) + (row * pitch_ * width(*loads_[i]));
      }
      evaluator.run(start + (row * matrix_.columns), std::min(together, rows - row) * columns);
    }
  }

  void stage(const Schedule::Step& load, int64_t start, int rows, int columns, char* out) const {
    const ir::Argument& input = kernel_.inputs[load.immediate];
    for_each_patch(input.layout, start, columns, [&](const Patch& patch, int64_t done) {
      for (int64_t i = 0; i < patch.rows; ++i) {
        load.memory.load_across(
            out + ((done + (i * patch.columns)) * width(load)), pitch_, input.data,
            {patch.start + (i * patch.row_stride), 1, patch.column_stride, rows, patch.columns});
      }
    });
  }

  const ir::Kernel& kernel_;
  const Schedule& schedule_;
  Matrix matrix_;
  Loads loads_;
  int64_t columns_;  ///< of a tile
  int64_t rows_;
  int64_t pitch_;
  int64_t down_;  ///< tiles in a matrix
  int64_t across_;
};

}  // namespace

bool run_in_tiles(const ir::Kernel& kernel, const Schedule& schedule) {
  if (kernel.steps < kFewestSteps || kernel.row_length > kLongestTileRow) return false;
  std::optional<Matrix> matrix;
  Tiling::Loads loads;
  for (const Schedule::Step& step : schedule.body) {
    if (step.action != Schedule::Action::Load || step.per_row) continue;
    const std::optional<Matrix> own = crossed_matrix(kernel.inputs[step.immediate].layout);
    if (!own || (matrix && own != matrix) || loads.size() == kMostStaged) continue;
    matrix = own;
    loads.push_back(&step);
  }
  if (!matrix || matrix->rows * matrix->columns < kBlock / 2) return false;
  if (kernel.row_length != 0 && kernel.row_length != matrix->columns) return false;
  Tiling(kernel, schedule, *matrix, std::move(loads)).run();
  return true;
}

}  // namespace surefoot::cpu
