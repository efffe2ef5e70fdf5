#include "surefoot/backend/cpu/tuned/general_convolution.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "surefoot/backend/cpu/tuned/contraction.h"
#include "surefoot/backend/cpu/tuned/staging.h"
#include "surefoot/core/allocator.h"
#include "surefoot/core/error.h"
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
void copy_row(const T* from, int64_t from_step, T* to, int64_t to_step, int64_t count,
              bool accumulate) {
  constexpr int64_t kChunk = 16 / sizeof(T);
  if (accumulate) {
    for (int64_t i = 0; i < count; ++i) to[i * to_step] += from[i * from_step];
  } else if (from_step != 1 || to_step != 1 || count < kChunk) {
    for (int64_t i = 0; i < count; ++i) to[i * to_step] = from[i * from_step];
  } else {
    // Most rows are too short to repay a call to the library.
    const auto move = [&](int64_t i) { std::memcpy(to + i, from + i, kChunk * sizeof(T)); };
    for (int64_t i = 0; i + kChunk < count; i += kChunk) move(i);
    move(count - kChunk);
  }
}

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
        copy_row(from.data + sources[r] + (first * from.step), from.step,
                 to.data + targets[r] + (first * to.step), to.step, count, accumulate);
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
  /// If `mirrored`, the weight is that of the convolution whose input gradient this one is.
  Convolution(const ConvolutionProblem& p, bool mirrored)
      : p_(p),
        mirrored_(mirrored),
        axes_{StagedAxis(p.window[0]), StagedAxis(p.window[1]), StagedAxis(p.window[2])} {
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
      // Windows that overlap add up their gradients. In the other passes the padding stays zero.
      const bool adds = p_.pass == Pass::InputGradient && taps_ > 1;
      if (p_.pass == Pass::InputGradient ? adds : n == 0) clear(staged, staged_count_);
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
                   windows(staged != nullptr ? staged : result, count), adds, {taps_, reach_});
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
    const Axis::Loop groups{p_.groups, rows * columns};
    if (!mirrored_) return {data, {groups}, {{rows, columns}}, {{columns, 1}}};
    return {data, {groups}, {{rows, taps_}}, {{columns / taps_, rows * taps_}, {taps_, 1}}};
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
      const int64_t tap = axes_[d].dilation * staged_.spatial[d];
      if (mirrored_) matrices.data += (axes_[d].window.kernel - 1) * tap;
      matrices.rows.nest({axes_[d].window.kernel, mirrored_ ? -tap : tap});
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
  bool mirrored_;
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

template <class T>
void add_bias(const ConvolutionProblem& p) {
  const bool forward = p.pass == Pass::Forward;
  const int64_t channels = forward ? p.out_channels : p.in_channels;
  int64_t plane = 1;
  for (const WindowAxis& w : p.window) plane *= forward ? w.output : w.input;
  auto* result = static_cast<T*>(p.result);
  parallel_for(p.batch * channels * plane, kCopyGrain, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin / plane; begin < end; ++index) {
      const T bias = static_cast<const T*>(p.bias)[index % channels];
      for (const int64_t stop = std::min(end, (index + 1) * plane); begin < stop; ++begin) {
        result[begin] += bias;
      }
    }
  });
}

/// With strides of 1, the input gradient is a forward pass with the kernel mirrored. Gathering is
/// cheaper than scattering, unless the input is much the larger, or has too few channels to repay
/// the packing.
template <class T>
void convolve(const ConvolutionProblem& p) {
  ConvolutionProblem mirror = p;
  mirror.pass = Pass::Forward;
  std::swap(mirror.in_channels, mirror.out_channels);
  bool better = p.pass == Pass::InputGradient && 4 * p.in_channels >= p.out_channels;
  for (WindowAxis& w : mirror.window) {
    better &= w.stride == 1 && w.input - w.output <= w.output / 32;
    std::swap(w.input, w.output);
    w.padding = ((w.kernel - 1) * w.dilation) - w.padding;
  }
  Convolution<T>(better ? mirror : p, better).run();
  if (p.bias != nullptr) add_bias<T>(p);
}

}  // namespace

void general_convolution(const ConvolutionProblem& problem) {
  if (problem.dtype == DType::Float32) return convolve<float>(problem);
  invariant(problem.dtype == DType::Float64, "convolution is given float32 or float64");
  convolve<double>(problem);
}

}  // namespace surefoot::cpu
