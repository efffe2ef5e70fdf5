#include <algorithm>
#include <array>

#include "surefoot/backend/cpu/tuned/contraction.h"
#include "surefoot/backend/cpu/tuned/staging.h"
#include "surefoot/backend/cpu/tuned/tuned.h"
#include "surefoot/core/allocator.h"
#include "surefoot/core/host.h"
#include "surefoot/core/thread_pool.h"

/// Once the input is padded, its windows are a matrix of (channel, tap) by (image, position) that
/// is never built: `output = weight windows`, and the gradients are the two transposed products.
namespace surefoot::cpu {
namespace {

using Pass = ConvolutionProblem::Pass;

/// Images are padded a few at a time, so that the copy stays in the last-level cache.
constexpr int64_t kStagedElements = int64_t{1} << 20;
constexpr int64_t kCopyGrain = int64_t{1} << 15;

template <class T>
void clear(T* data, int64_t count) {
  parallel_for(count, kCopyGrain,
               [&](int64_t begin, int64_t end) { std::fill(data + begin, data + end, T{}); });
}

/// Rows of evenly spaced elements.
template <class T>
struct Box {
  T* data;
  Axis rows;
  int64_t step;
};

template <class T>
void copy(const Box<const T>& from, const Box<T>& to, int64_t length, bool accumulate) {
  parallel_for(to.rows.size() * length, kCopyGrain, [&](int64_t begin, int64_t end) {
    constexpr int64_t kRows = 64;
    std::array<int64_t, kRows> sources;
    std::array<int64_t, kRows> targets;
    while (begin < end) {
      const int64_t row = begin / length;
      const int64_t rows = std::min(kRows, ceil_div(end, length) - row);
      from.rows.tabulate(row, rows, sources.data());
      to.rows.tabulate(row, rows, targets.data());
      for (int64_t r = 0, first = begin % length; r < rows; ++r, first = 0) {
        const int64_t count = std::min(length - first, end - begin);
        const T* source = from.data + sources[r] + (first * from.step);
        T* target = to.data + targets[r] + (first * to.step);
        if (!accumulate && from.step == 1 && to.step == 1) {
          std::copy_n(source, count, target);
        } else {
          for (int64_t i = 0; i < count; ++i) {
            target[i * to.step] = source[i * from.step] + (accumulate ? target[i * to.step] : -T{});
          }
        }
        begin += count;
      }
    }
  });
}

/// The strides of a tensor of images.
struct Layout {
  int64_t image;
  int64_t channel;
  std::array<int64_t, 3> spatial;
};

template <class T>
class Convolution {
 public:
  explicit Convolution(const ConvolutionProblem& p)
      : p_(p), axes_{StagedAxis(p.window[0]), StagedAxis(p.window[1]), StagedAxis(p.window[2])} {
    bool in_place = true;
    int64_t plane = 1;
    for (int d = 2; d >= 0; --d) {
      const StagedAxis& axis = axes_[d];
      const WindowAxis& w = axis.window;
      input_.spatial[d] = input_.channel;
      staged_.spatial[d] = plane;
      input_.channel *= w.input;
      plane = checked_mul(plane, axis.size);
      if (w.kernel > 1) reach_ = (((w.kernel - 1) * axis.dilation / axis.stride) + 2) * positions_;
      positions_ *= w.output;
      taps_ *= w.kernel;
      in_place &= !axis.unfolded && w.padding == 0 && axis.size <= w.input;
      covered_ &= !axis.unfolded && axis.piece(0).length == w.input;
    }
    input_.image = p.in_channels * input_.channel;
    if (in_place && (p.pass != Pass::InputGradient || (taps_ == 1 && covered_))) {
      staged_ = input_;
      images_ = p.batch;
      return;
    }
    const int64_t image = checked_mul(plane, p.in_channels);
    images_ = ceil_div(p.batch, ceil_div(p.batch, ceil_div(kStagedElements, image)));
    // Channels are outermost, as `Overlap` needs, and an odd number of cache lines apart.
    staged_.image = plane;
    staged_.channel = (ceil_div(images_ * plane, 16) | 1) * 16;
    staged_count_ = checked_mul(staged_.channel, p.in_channels);
  }

  void run() const {
    const Block block = host_allocator().allocate(checked_mul(staged_count_, sizeof(T)));
    T* staged = block.data<T>();
    const auto* first = static_cast<const T*>(p_.first);
    const auto* second = static_cast<const T*>(p_.second);
    auto* result = static_cast<T*>(p_.result);
    for (int64_t n = 0; n < p_.batch; n += images_) {
      const int64_t count = std::min(images_, p_.batch - n);
      const int64_t input = n * input_.image;
      const int64_t output = n * p_.out_channels * positions_;
      if (n == 0 || p_.pass == Pass::InputGradient) clear(staged, staged_count_);
      switch (p_.pass) {
        case Pass::Forward:
          contract(weights(second), windows(stage(first + input, staged, count), count),
                   outputs(result + output, count));
          break;
        case Pass::WeightGradient:
          contract(outputs(second + output, count),
                   windows(stage(first + input, staged, count), count).transposed(),
                   weights(result), n > 0);
          break;
        case Pass::InputGradient:
          contract(weights(second).transposed(), outputs(first + output, count),
                   windows(staged != nullptr ? staged : result, count), staged != nullptr,
                   {taps_, reach_});
          if (staged != nullptr) unstage(staged, result + input, count);
          break;
      }
      poll_interrupt();
    }
  }

 private:
  template <class U>
  Matrices<U> weights(U* data) const {
    const int64_t rows = p_.out_channels / p_.groups;
    const int64_t columns = p_.in_channels / p_.groups * taps_;
    return {data, {{p_.groups, rows * columns}}, {{rows, columns}}, {{columns, 1}}};
  }

  template <class U>
  Matrices<U> outputs(U* data, int64_t images) const {
    const int64_t rows = p_.out_channels / p_.groups;
    return {data,
            {{p_.groups, rows * positions_}},
            {{rows, positions_}},
            {{images, p_.out_channels * positions_}, {positions_, 1}}};
  }

  template <class U>
  Matrices<U> windows(U* data, int64_t images) const {
    const int64_t channels = p_.in_channels / p_.groups;
    Matrices<U> matrices{data,
                         {{p_.groups, channels * staged_.channel}},
                         {{channels, staged_.channel}},
                         {{images, staged_.image}}};
    for (int d = 0; d < 3; ++d) {
      matrices.rows.nest({axes_[d].window.kernel, axes_[d].dilation * staged_.spatial[d]});
      matrices.columns.nest({axes_[d].window.output, axes_[d].stride * staged_.spatial[d]});
    }
    return matrices;
  }

  /// Calls `visit(input box, staged box, length of a row)` for each piece that the two share.
  template <class Input, class Staged>
  void for_each_piece(Input* input, Staged* staged, int64_t images, const auto& visit) const {
    for (int64_t index = 0; index < axes_[0].pieces() * axes_[1].pieces() * axes_[2].pieces();
         ++index) {
      Box<Input> outside{input, {{images, input_.image}, {p_.in_channels, input_.channel}}, 1};
      Box<Staged> inside{staged, {{images, staged_.image}, {p_.in_channels, staged_.channel}}, 1};
      int64_t rest = index;
      for (int d = 0; d < 3; rest /= axes_[d++].pieces()) {
        const StagedAxis::Piece piece = axes_[d].piece(rest % axes_[d].pieces());
        if (piece.length == 0) break;
        outside.data += piece.input * input_.spatial[d];
        inside.data += piece.staged * staged_.spatial[d];
        outside.step = piece.input_step * input_.spatial[d];
        inside.step = piece.staged_step * staged_.spatial[d];
        if (d == 2) {
          visit(outside, inside, piece.length);
        } else {
          outside.rows.nest({piece.length, outside.step});
          inside.rows.nest({piece.length, inside.step});
        }
      }
      poll_interrupt();
    }
  }

  /// Returns where the windows are to be read.
  const T* stage(const T* input, T* staged, int64_t images) const {
    if (staged == nullptr) return input;
    for_each_piece(input, staged, images,
                   [](const auto& outside, const auto& inside, int64_t length) {
                     copy(outside, inside, length, false);
                   });
    return staged;
  }

  void unstage(const T* staged, T* input, int64_t images) const {
    if (!covered_) clear(input, images * input_.image);
    const bool repeats =
        std::ranges::any_of(axes_, [](const auto& axis) { return axis.pieces() > 1; });
    for_each_piece(input, staged, images,
                   [&](const auto& outside, const auto& inside, int64_t length) {
                     copy(inside, outside, length, repeats);
                   });
  }

  const ConvolutionProblem& p_;
  std::array<StagedAxis, 3> axes_;
  Layout input_{1, 1, {}};
  Layout staged_{};
  int64_t positions_ = 1;
  int64_t taps_ = 1;
  int64_t reach_ = 0;         ///< windows this many positions apart do not overlap
  bool covered_ = true;       ///< whether each input element is staged exactly once
  int64_t images_ = 0;        ///< staged at a time
  int64_t staged_count_ = 0;  ///< 0 if the input serves as it is
};

}  // namespace

void convolution(const ConvolutionProblem& problem) {
  if (problem.dtype == DType::Float32) return Convolution<float>(problem).run();
  invariant(problem.dtype == DType::Float64, "convolution is given float32 or float64");
  Convolution<double>(problem).run();
}

}  // namespace surefoot::cpu
