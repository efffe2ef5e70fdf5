#include "surefoot/backend/cpu/tuned/tiling.h"

#include <utility>

namespace surefoot::cpu {
namespace {

/// Outputs in a patch.
constexpr int64_t kPatchArea = 256;

}  // namespace

std::array<float, 36> place_scales(int points) {
  const auto place = [&](int i) {
    return i == 0 ? 0.0 : kRoots[points / 6][(i - 1) / 2] * (i % 2 == 1 ? 1.0 : -1.0);
  };
  std::array<double, 6> divisors{1, 1, 1, 1, 1, 1};
  for (int i = 0; i + 1 < points; ++i) {
    for (int j = 0; j + 1 < points; ++j) divisors[i] *= i == j ? 1 : place(i) - place(j);
  }
  std::array<float, 36> scales{};
  for (int i = 0; i < points * points; ++i) {
    scales[i] = static_cast<float>(1 / (divisors[i / points] * divisors[i % points]));
  }
  return scales;
}

Tiling::Tiling(int64_t batch, Pair output, int64_t side)
    : batch_(batch), side_(side), tiles_{ceil_div(output[0], side), ceil_div(output[1], side)} {
  const int64_t most = std::min<int64_t>(kPatchArea / (side * side), 32);
  parts_[1] = ceil_div(tiles_[1], most);
  parts_[0] = ceil_div(tiles_[0], most / ceil_div(tiles_[1], parts_[1]));
  images_ = even_size(batch, most / (tiles_[0] * tiles_[1]));
}

Patch Tiling::patch(int64_t index) const {
  const int64_t image = index / (parts_[0] * parts_[1]) * images_;
  return {{image, std::min(images_, batch_ - image)},
          {part_of({0, tiles_[0]}, parts_[0], index / parts_[1] % parts_[0]),
           part_of({0, tiles_[1]}, parts_[1], index % parts_[1])}};
}

int64_t Tiling::first_tile(int64_t index) const {
  if (index == patches()) return tiles();
  const auto [images, box] = patch(index);
  return (((images.first * tiles_[0]) + box[0].first) * tiles_[1]) + (box[0].count * box[1].first);
}

Range Tiling::tiles_of(Range patches) const {
  const int64_t first = first_tile(patches.first);
  return {first, first_tile(patches.end()) - first};
}

Stage::Stage(const Tiling& tiling, const Images& images, int64_t side)
    : tiling_(tiling), images_(images), side_(side) {
  const Patch largest = tiling.patch(0);
  const int64_t lines = largest.images.count * extent(largest, 0) * extent(largest, 1);
  memory_ = scratch((lines * (kernels_.width + 1)) + largest.count());
  lines_ = memory_.data<float>();
  places_ = memory_.data<int32_t>() + (lines * kernels_.width);
  corners_ = places_ + lines;
}

int64_t Stage::select(int64_t patch) {
  const Patch before = std::exchange(patch_, tiling_.patch(patch));
  if (before.images.count >= patch_.images.count &&
      before.tiles[0].first == patch_.tiles[0].first &&
      before.tiles[1].first == patch_.tiles[1].first) {
    return patch_.count();
  }
  padded_ = false;
  Pair start;
  for (int d = 0; d < 2; ++d) {
    start[d] = (patch_.tiles[d].first * tiling_.side()) - images_.padding[d];
    const int64_t first = std::clamp<int64_t>(start[d], 0, images_.size[d]);
    inside_[d] = {first, std::clamp(start[d] + extent(patch_, d), first, images_.size[d]) - first};
  }
  const auto fill = [&](int32_t*& table, int64_t row, int64_t column, int64_t step, int64_t count) {
    const auto width = static_cast<int32_t>(kernels_.width);
    auto at = static_cast<int32_t>((row * extent(patch_, 1)) + column) * width;
    for (int64_t i = 0; i < count; ++i, at += static_cast<int32_t>(step) * width) *table++ = at;
  };
  auto* places = places_;
  auto* corners = corners_;
  for (int64_t image = 0; image < patch_.images.count; ++image) {
    const int64_t top = image * extent(patch_, 0);
    for (int64_t y = inside_[0].first; y < inside_[0].end() && inside_[1].count > 0; ++y) {
      fill(places, top + y - start[0], inside_[1].first - start[1], 1, inside_[1].count);
    }
    for (int64_t y = 0; y < patch_.tiles[0].count; ++y) {
      fill(corners, top + (y * tiling_.side()), 0, tiling_.side(), patch_.tiles[1].count);
    }
  }
  return patch_.count();
}

template <class T>
Sheet<T> Stage::sheet(T* data, int64_t panel) const {
  const auto [rows, columns] = inside_;
  const int64_t width = images_.size[1];
  const int64_t channel = panel * kernels_.width;
  Sheet<T> sheet{data + (patch_.images.first * images_.pitch) +
                     (channel * images_.channel_pitch()) +
                     (((rows.first * width) + columns.first) * images_.step),
                 std::min(kernels_.width, images_.channels - channel),
                 images_.channel_pitch(),
                 rows.count * width,
                 patch_.images.count,
                 images_.pitch,
                 places_};
  sheet.step = images_.step;
  if (columns.count < width) {
    sheet.length = columns.count;
    sheet.runs = rows.count;
    sheet.run_pitch = width * images_.step;
  }
  return sheet;
}

void Stage::spread(Transforms::Spread transform, const float* data, int64_t panel, float* places,
                   int64_t place_pitch) {
  const int64_t row_pitch = extent(patch_, 1) * kernels_.width;
  if (!std::exchange(padded_, true)) {
    std::fill_n(lines_, patch_.images.count * extent(patch_, 0) * row_pitch, 0.0F);
  }
  if (inside_[0].count > 0 && inside_[1].count > 0) kernels_.interleave(sheet(data, panel), lines_);
  transform({patch_.count(), corners_, row_pitch, place_pitch}, lines_, places);
}

bool Stage::collect(Transforms::Collect transform, const float* places, int64_t place_pitch,
                    const float* bias, float* data, int64_t panel, const Finisher& finish) {
  const Sheet<float> target = sheet(data, panel);
  const bool finite =
      transform({patch_.count(), corners_, extent(patch_, 1) * kernels_.width, place_pitch}, places,
                BiasLine(bias, panel * kernels_.width, target.lanes).get(), lines_);
  kernels_.deinterleave(lines_, target, false);
  finish(target);
  return finite;
}

}  // namespace surefoot::cpu
