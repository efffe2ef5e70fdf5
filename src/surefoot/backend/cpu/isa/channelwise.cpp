#include "surefoot/backend/cpu/isa/channelwise.h"

#include "surefoot/backend/cpu/isa/planes.h"

namespace surefoot::cpu::SUREFOOT_ISA {
namespace {

/// The vectors of a padded plane and its taps.
int64_t room_size(const ChannelwiseBlock& block) { return block.padded + block.taps.count; }

/// One vector's worth of channels, interleaved in scratch memory.
class Channels {
 public:
  /// Those with the same `room` share their scratch memory.
  Channels(const ChannelwiseBlock& block, int64_t first, int64_t room = 0)
      : block_(block),
        first_(first),
        count_(lesser(kPlanes, block.channels - first)),
        input_(output_ + block.outputs.count + (room * room_size(block))) {}

  void prepare_forward() const {
    read_weight();
    clear(input_, block_.padded);
  }

  void read_input(int64_t image) const {
    read_first(
        image, block_.input_pitch, block_.inputs.count,
        [input = input_, at = block_.inputs.at](int64_t i) -> Floats& { return input[at[i]]; });
  }

  /// Does `read_input` for these and the next channels, `vectors` whole vectors that have a room
  /// each. If the channels are last, that reads memory in its order.
  void read_inputs(int64_t image, int64_t vectors) const {
    const int64_t step = block_.image_channels;
    const int64_t room = room_size(block_);
    const auto [at, count] = block_.inputs;
    const float* const from = block_.first + (image * block_.input_pitch * step) + first_;
    for (int64_t i = 0; i < count; ++i) {
      Floats* const to = input_ + at[i];
      const float* const ahead = from + (lesser(i + 8, count - 1) * step);
      for (int64_t v = 0; v < vectors; ++v) {
        __builtin_prefetch(ahead + (v * kPlanes));
        to[v * room] = load(from + (i * step) + (v * kPlanes));
      }
    }
  }

  void forward(int64_t image) const {
    const Floats bias = read_bias();
    for_each_group([&]<int Size>(Floats* const(&window)[Size], Floats* output) {
      Floats sum[Size] = {};
      for_each_tap([&](int64_t at, const Floats& weight) {
        for (int i = 0; i < Size; ++i) sum[i] = multiply_add(weight, window[i][at], sum[i]);
      });
      for (int i = 0; i < Size; ++i) output[i] = sum[i] + bias;
    });
    write(planes(block_.result, image, block_.output_pitch), output_, block_.outputs.count);
  }

  void input_gradient() const {
    read_weight();
    const Floats bias = read_bias();
    for (int64_t n = 0; n < block_.images; ++n) {
      read_first(n, block_.output_pitch, block_.outputs.count,
                 [output = output_](int64_t i) -> Floats& { return output[i]; });
      clear(input_, block_.padded);
      for_each_group([&]<int Size>(Floats* const(&window)[Size], const Floats* output) {
        Floats gradient[Size];
        for (int i = 0; i < Size; ++i) gradient[i] = output[i];
        for_each_tap([&](int64_t at, Floats weight) {
          for (int i = 0; i < Size; ++i) {
            window[i][at] = multiply_add(weight, gradient[i], window[i][at]);
          }
        });
      });
      deinterleave(
          planes(block_.result, n, block_.input_pitch), block_.inputs.count,
          [bias, input = input_, at = block_.inputs.at](int64_t i) { return input[at[i]] + bias; });
    }
  }

  void weight_gradient() const {
    clear(weight_, block_.taps.count);
    clear(input_, block_.padded);
    for (int64_t n = 0; n < block_.images; ++n) {
      read_input(n);
      read(planes(block_.second, n, block_.output_pitch), output_, block_.outputs.count);
      for_each_group([&]<int Size>(Floats* const(&window)[Size], const Floats* output) {
        Floats gradient[Size];
        for (int i = 0; i < Size; ++i) gradient[i] = output[i];
        for_each_tap([&](int64_t at, Floats& weight) {
          Floats sum{};
          for (int i = 0; i < Size; ++i) sum = multiply_add(gradient[i], window[i][at], sum);
          weight += sum;
        });
      });
    }
    write(planes(block_.result, 0, block_.taps.count), weight_, block_.taps.count);
  }

 private:
  static void clear(Floats* data, int64_t count) {
    __builtin_memset(data, 0, count * sizeof(Floats));
  }

  template <class T>
  Planes<T> planes(T* tensor, int64_t image, int64_t size) const {
    return {tensor + (((image * block_.image_channels) + first_) * size), size, count_};
  }
  static void read(Planes<const float> from, Floats* to, int64_t size) {
    interleave(from, size, [to](int64_t i) -> Floats& { return to[i]; });
  }
  static void write(Planes<float> to, const Floats* from, int64_t size) {
    deinterleave(to, size, [from](int64_t i) { return from[i]; });
  }
  void read_weight() const {
    read(planes(block_.second, 0, block_.taps.count), weight_, block_.taps.count);
  }
  Floats read_bias() const {
    Floats bias{};
    if (block_.bias != nullptr) read(planes(block_.bias, 0, 1), &bias, 1);
    return bias;
  }
  void read_first(int64_t image, int64_t pitch, int64_t size, auto place) const {
    if (!block_.channels_last) return interleave(planes(block_.first, image, pitch), size, place);
    const int64_t step = block_.image_channels;
    const float* const from = block_.first + (image * pitch * step) + first_;
    if (count_ == kPlanes) {
      for (int64_t i = 0; i < size; ++i) place(i) = load(from + (i * step));
      return;
    }
    for (int64_t i = 0; i < size; ++i) {
      Floats some{};
      for (int p = 0; p < kPlanes; ++p) some[p] = from[(i * step) + lesser(p, count_ - 1)];
      place(i) = some;
    }
  }

  /// Calls `visit(windows, their outputs)`, with enough at a time to hide an addition's latency.
  template <int Size = 8>
  void for_each_group(auto visit, int64_t o = 0) const {
    for (; o + Size <= block_.outputs.count; o += Size) {
      Floats* window[Size];
      for (int i = 0; i < Size; ++i) {
        window[i] = keep_in_register(input_ + block_.outputs.at[o + i]);
      }
      visit(window, output_ + o);
    }
    if constexpr (Size > 1) for_each_group<1>(visit, o);
  }
  [[gnu::always_inline]] void for_each_tap(auto visit) const {
    const auto [at, count] = block_.taps;
    Floats* const weight = weight_;
    for (int64_t t = 0; t < count; ++t) visit(at[t], weight[t]);
  }

  const ChannelwiseBlock& block_;
  int64_t first_;
  int64_t count_;
  Floats* output_ = reinterpret_cast<Floats*>(block_.scratch);
  Floats* input_;
  Floats* weight_ = input_ + block_.padded;
};

}  // namespace

void channelwise_forward(const ChannelwiseBlock& block) {
  const int64_t vectors = block.channels_last ? block.channels / kPlanes : 0;
  for (int64_t v = 0; v < vectors; ++v) Channels(block, v * kPlanes, v).prepare_forward();
  for (int64_t n = 0; n < block.images && vectors > 0; ++n) {
    Channels(block, 0).read_inputs(n, vectors);
    for (int64_t v = 0; v < vectors; ++v) Channels(block, v * kPlanes, v).forward(n);
  }
  for (int64_t c = vectors * kPlanes; c < block.channels; c += kPlanes) {
    const Channels channels(block, c);
    channels.prepare_forward();
    for (int64_t n = 0; n < block.images; ++n) {
      channels.read_input(n);
      channels.forward(n);
    }
  }
}

void channelwise_input_gradient(const ChannelwiseBlock& block) {
  for (int64_t c = 0; c < block.channels; c += kPlanes) Channels(block, c).input_gradient();
}

void channelwise_weight_gradient(const ChannelwiseBlock& block) {
  for (int64_t c = 0; c < block.channels; c += kPlanes) Channels(block, c).weight_gradient();
}

}  // namespace surefoot::cpu::SUREFOOT_ISA
