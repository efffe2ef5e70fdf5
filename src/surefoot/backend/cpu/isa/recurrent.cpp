#include "surefoot/backend/cpu/isa/recurrent.h"

#include "surefoot/backend/cpu/isa/strips.h"

namespace surefoot::cpu::SUREFOOT_ISA::strips {
namespace {

constexpr int64_t kStrip = RecurrentTile::kSequences * kWidth;
/// A strip of weights this deep stays in the first-level cache while the rows stream past it.
constexpr int64_t kDepth = 4096 / kWidth;

/// A vector of one sequence's hidden units in a step. It is `Whole` unless the layer ends in it.
template <bool Whole>
struct Units {
  /// `matrix` has `parts` blocks of `hidden` columns.
  Floats get(const float* matrix, int64_t row, int parts = 1, int part = 0) const {
    return read(matrix + (((row * parts) + part) * hidden) + first);
  }
  void set(Floats value, float* matrix, int64_t row, int parts = 1, int part = 0) const {
    write(value, matrix + (((row * parts) + part) * hidden) + first);
  }
  Floats read(const float* from) const {
    if constexpr (Whole) return load(from);
    Floats value{};
    __builtin_memcpy(&value, from, (hidden - first) * sizeof(float));
    return value;
  }
  void write(Floats value, float* to) const {
    if constexpr (Whole) return store(to, value);
    __builtin_memcpy(to, &value, (hidden - first) * sizeof(float));
  }
  /// Only these kernels read the activations, so each tile keeps its own together.
  int64_t activation(int part) const { return first_activation + (part * block); }

  int64_t hidden;
  int64_t first;
  int64_t block;
  int64_t first_activation;
};

/// Calls `body(units, sequence, row, place in a strip)` for the tile's part of a step.
template <class Body>
[[gnu::flatten]] void for_each_vector(const Recurrence& r, const RecurrentTile& tile,
                                      RecurrentStep step, Body body) {
  const int64_t end = lesser(step.count, tile.first_sequence + tile.sequences);
  const int64_t block = lesser(kWidth, r.hidden - tile.first_unit);
  const int64_t start = (step.first * r.hidden) + (step.count * tile.first_unit);
  for (int64_t b = tile.first_sequence; b < end; ++b) {
    const int64_t kept = (start + (b * block)) * r.activations;
    for (int64_t j = 0; j < block; j += kFloats) {
      const int64_t place = ((b - tile.first_sequence) * kWidth) + j;
      if (j + kFloats <= block) {
        body(Units<true>{r.hidden, tile.first_unit + j, block, kept + j}, b, step.first + b, place);
      } else {
        body(Units<false>{r.hidden, tile.first_unit + j, block, kept + j}, b, step.first + b,
             place);
      }
    }
  }
}

void prefetch_step(const Recurrence& r, const RecurrentTile& tile, RecurrentStep step,
                   const float* matrix, int64_t parts = 1, int64_t part = 0) {
  const int64_t rows = lesser(tile.sequences, step.count - tile.first_sequence);
  if (rows <= 0) return;
  const int64_t row = step.first + tile.first_sequence;
  prefetch(matrix + (((row * parts) + part) * r.hidden) + tile.first_unit, parts * r.hidden, rows,
           lesser(kWidth, r.hidden - tile.first_unit));
}

/// The tile's rows of `matrix` in a step, times the weights of a gate. If the matrix has a part for
/// each gate, their products add up.
void multiply_step(const Recurrence& r, const RecurrentTile& tile, RecurrentStep step,
                   const float* matrix, int64_t parts, int64_t gate, float* strip) {
  const int64_t rows = lesser(tile.sequences, step.count - tile.first_sequence);
  const int64_t part = parts == 1 ? 0 : gate;
  for (int64_t k = 0; k < r.hidden && rows > 0; k += kDepth) {
    const int64_t row = step.first + tile.first_sequence;
    multiply({{matrix + (((row * parts) + part) * r.hidden) + k, parts * r.hidden, 1},
              tile.packed + (((gate * r.hidden) + k) * kWidth),
              kWidth,
              strip,
              kWidth,
              rows,
              lesser(kDepth, r.hidden - k),
              lesser(kWidth, r.hidden - tile.first_unit),
              k > 0 || part > 0 ? ones() : nullptr});
  }
}

void pack_forward(const Recurrence& r, int64_t first_unit, float* packed) {
  const int64_t units = lesser(kWidth, r.hidden - first_unit);
  if (units < kWidth) fill(packed, r.gates * r.hidden * kWidth, 0);
  for (int64_t gate = 0; gate < r.gates; ++gate) {
    copy_transposed<float>({r.weight + (((gate * r.hidden) + first_unit) * r.hidden), r.hidden, 1},
                           units, r.hidden, packed + (gate * r.hidden * kWidth), kWidth);
  }
}

void pack_backward(const Recurrence& r, int64_t first_unit, float* packed) {
  copy_padded(r.weight + first_unit, r.hidden, r.gates * r.hidden,
              lesser(kWidth, r.hidden - first_unit), packed, kWidth);
}

/// `products` holds the state's part of each gate, a strip apart.
template <bool Whole>
SUREFOOT_INLINE void cell_forward(const RecurrentForward& p, Units<Whole> u, int64_t b, int64_t row,
                                  const float* products) {
  const Recurrence& r = p.recurrence;
  const auto from_input = [&](int gate) {
    return u.get(p.from_input, row, r.gates, gate) + u.get(p.input_bias, gate);
  };
  const auto from_state = [&](int gate) {
    return load(products + (gate * kStrip)) + u.get(p.state_bias, gate);
  };
  const auto keep = [&](int part, Floats value) {
    if (p.activations != nullptr) u.write(value, p.activations + u.activation(part));
    return value;
  };
  Floats hidden = from_input(0) + from_state(0);
  if (r.cell == RecurrentCell::Lstm) {
    const Floats in = keep(0, sigmoid(hidden));
    const Floats forget = keep(1, sigmoid(from_input(1) + from_state(1)));
    const Floats proposed = keep(2, tanh(from_input(2) + from_state(2)));
    const Floats out = keep(3, sigmoid(from_input(3) + from_state(3)));
    const Floats memory = (forget * keep(4, u.get(r.after[1], b))) + (in * proposed);
    u.set(memory, r.after[1], b);
    hidden = out * tanh(memory);
  } else if (r.cell == RecurrentCell::Gru) {
    const Floats reset = keep(0, sigmoid(hidden));
    const Floats update = keep(1, sigmoid(from_input(1) + from_state(1)));
    const Floats proposed = keep(2, tanh(from_input(2) + (reset * keep(3, from_state(2)))));
    hidden = proposed + (update * (u.get(r.after[0], b) - proposed));
  } else {
    hidden = keep(0, r.cell == RecurrentCell::Tanh ? tanh(hidden) : greater(Floats{}, hidden));
  }
  u.set(hidden, r.after[0], b);
  u.set(hidden, p.output, row);
}

void forward(const RecurrentForward& p, const RecurrentTile& tile) {
  const Recurrence& r = p.recurrence;
  if (tile.phase > 0) {
    const RecurrentStep step = r.steps[tile.phase - 1];
    alignas(64) float products[4 * kStrip];
    for (int64_t gate = 0; gate < r.gates; ++gate) {
      prefetch_step(r, tile, step, p.from_input, r.gates, gate);
      if (gate == 0) prefetch_step(r, tile, step, p.output);
      if (gate == r.gates - 1 && tile.phase < r.length)
        prefetch_step(r, tile, r.steps[tile.phase], p.previous);
      multiply_step(r, tile, step, p.previous, 1, gate, products + (gate * kStrip));
    }
    for_each_vector(r, tile, step, [&](auto u, int64_t b, int64_t row, int64_t place) {
      cell_forward(p, u, b, row, products + place);
    });
  }
  if (tile.phase == r.length) return;
  for_each_vector(r, tile, r.steps[tile.phase], [&](auto u, int64_t b, int64_t row, int64_t) {
    u.set(u.get(r.after[0], b), p.previous, row);
  });
}

/// Leaves in `after` the gradient that reaches the previous state other than through the weights.
template <bool Whole>
SUREFOOT_INLINE void cell_backward(const RecurrentBackward& p, Units<Whole> u, int64_t b,
                                   int64_t row) {
  const Recurrence& r = p.recurrence;
  const auto kept = [&](int part) { return u.read(p.activations + u.activation(part)); };
  const auto to_state = [&](int gate, Floats value) {
    u.set(value, p.to_state, row, r.gates, gate);
  };
  const auto to_input = [&](int gate, Floats value) {
    u.set(value, p.to_input, row, r.gates, gate);
    return value;
  };
  const Floats grad = u.get(p.output_gradient, row) + u.get(r.after[0], b);
  Floats direct{};
  if (r.cell == RecurrentCell::Lstm) {
    const Floats in = kept(0);
    const Floats forget = kept(1);
    const Floats proposed = kept(2);
    const Floats out = kept(3);
    const Floats old = kept(4);
    const Floats shown = tanh((forget * old) + (in * proposed));
    const Floats to_memory = u.get(r.after[1], b) + (grad * out * (1.0F - (shown * shown)));
    to_state(0, to_memory * proposed * (in * (1.0F - in)));
    to_state(1, to_memory * old * (forget * (1.0F - forget)));
    to_state(2, to_memory * in * (1.0F - (proposed * proposed)));
    to_state(3, grad * shown * (out * (1.0F - out)));
    u.set(to_memory * forget, r.after[1], b);
  } else if (r.cell == RecurrentCell::Gru) {
    const Floats reset = kept(0);
    const Floats update = kept(1);
    const Floats proposed = kept(2);
    const Floats change = u.get(p.previous, row) - proposed;
    const Floats to_new = to_input(2, grad * (1.0F - update) * (1.0F - (proposed * proposed)));
    to_state(0, to_input(0, to_new * kept(3) * (reset * (1.0F - reset))));
    to_state(1, to_input(1, grad * change * (update * (1.0F - update))));
    to_state(2, to_new * reset);
    direct = grad * update;
  } else if (r.cell == RecurrentCell::Tanh) {
    to_state(0, grad * (1.0F - (kept(0) * kept(0))));
  } else {
    to_state(0, kept(0) <= 0.0F ? Floats{} : grad);
  }
  u.set(direct, r.after[0], b);
}

void backward(const RecurrentBackward& p, const RecurrentTile& tile) {
  const Recurrence& r = p.recurrence;
  if (tile.phase > 0) {
    const RecurrentStep step = r.steps[r.length - tile.phase];
    alignas(64) float products[kStrip];
    for (int64_t gate = 0; gate < r.gates; ++gate) {
      if (tile.phase < r.length) {
        const RecurrentStep next = r.steps[r.length - 1 - tile.phase];
        prefetch_step(r, tile, next, p.to_state, r.gates, gate);
        if (gate == 0) prefetch_step(r, tile, next, p.output_gradient);
      }
      multiply_step(r, tile, step, p.to_state, r.gates, gate, products);
    }
    for_each_vector(r, tile, step, [&](auto u, int64_t b, int64_t, int64_t place) {
      u.set(u.get(r.after[0], b) + load(products + place), r.after[0], b);
    });
  }
  if (tile.phase == r.length) return;
  for_each_vector(r, tile, r.steps[r.length - 1 - tile.phase],
                  [&](auto u, int64_t b, int64_t row, int64_t) { cell_backward(p, u, b, row); });
}

constexpr RecurrentKernels kRecurrent{kWidth, pack_forward, pack_backward, forward, backward};

}  // namespace
}  // namespace surefoot::cpu::SUREFOOT_ISA::strips

namespace surefoot::cpu::SUREFOOT_ISA {
const RecurrentKernels& recurrent_kernels() { return strips::kRecurrent; }
}  // namespace surefoot::cpu::SUREFOOT_ISA
