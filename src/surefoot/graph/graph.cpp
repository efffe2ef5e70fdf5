#include "surefoot/graph/graph.h"

#include <algorithm>

#include "surefoot/engine/lock.h"
#include "surefoot/engine/value.h"
#include "surefoot/graph/optimise.h"

namespace surefoot::graph {
namespace {

bool has_strides_of(const View& view, const View& expected) {
  for (int dim = 0; dim < view.shape.rank(); ++dim) {
    if (view.shape[dim] > 1 && view.strides[dim] != expected.strides[dim])
      return view.shape.numel() == 0;
  }
  return true;
}

/// Draws for one replay, and takes the draws back unless it succeeds.
class Draws {
 public:
  explicit Draws(const std::vector<Definition::Draws>& wanted) : wanted_(wanted) {
    for (const auto& [generator, count] : wanted) {
      const auto [key, first] = generator->draw(count);
      streams_.push_back({key, first});
    }
  }
  ~Draws() {
    for (int i = 0; i < streams_.size(); ++i) {
      const auto [seed, offset] = wanted_[i].generator->state();
      const auto first = static_cast<uint64_t>(streams_[i].first);
      if (offset == first + wanted_[i].count) wanted_[i].generator->set_state({seed, first});
    }
  }
  Draws(const Draws&) = delete;
  Draws& operator=(const Draws&) = delete;

  std::span<const engine::Stream> streams() const { return {streams_.begin(), streams_.end()}; }
  void keep() { streams_.clear(); }

 private:
  const std::vector<Definition::Draws>& wanted_;
  SmallVector<engine::Stream, 2> streams_;
};

}  // namespace

struct Graph::Folded {
  /// A Value cannot change while another storage holds it, so a change shows as another Value.
  std::vector<StoragePtr> sources;
  std::vector<StoragePtr> results;
};

Graph::Graph(Definition definition) : definition_(std::move(definition)) {
  Tape& tape = definition_.tape;
  std::vector<bool> steady(tape.buffers.size());
  for (size_t i = 0; i < definition_.captured.size(); ++i) {
    const StoragePtr storage = definition_.captured[i].storage.lock();
    const engine::Lock lock;
    steady[tape.inputs[arguments().size() + i]] = storage && !engine::contents(*storage)->exposed;
  }
  for (const Update& update : tape.updates) steady[tape.inputs[update.input]] = false;

  const Tape folding = optimise(tape, std::move(steady), !definition_.streams.empty());
  const std::vector<int> last = last_uses(folding);
  for (int place = 0; place < std::ssize(folding.inputs); ++place) {
    if (last[folding.inputs[place]] >= 0) folded_inputs_.push_back(place);
  }
  folding_.emplace(folding);
  step_.emplace(tape, static_cast<int>(arguments().size()));
  tape.nodes = {};
}

bool Graph::is_stale() const {
  return folds_each_time_ || std::ranges::any_of(definition_.captured, [](const auto& captured) {
           return captured.storage.expired();
         });
}

bool Graph::accepts(std::span<const Tensor> given) const {
  if (given.size() != arguments().size()) return false;
  for (size_t i = 0; i < given.size(); ++i) {
    const View& view = given[i].view();
    const View& expected = arguments()[i];
    if (view.dtype != expected.dtype || view.shape != expected.shape ||
        !has_strides_of(view, expected) ||
        given[i].device() != definition_.tape.buffers[definition_.tape.inputs[i]].device) {
      return false;
    }
  }
  return !is_stale();
}

Binding Graph::bind(int place, const Tensor& argument) const {
  const View& view = argument.view();
  const View& expected = arguments()[place];
  const Device device = definition_.tape.buffers[definition_.tape.inputs[place]].device;
  require<TypeError>(view.dtype == expected.dtype, "input ", place, " must have dtype ",
                     expected.dtype, ", got ", view.dtype);
  require<ValueError>(view.shape == expected.shape, "input ", place, " must have shape ",
                      expected.shape, ", got ", view.shape);
  require<ValueError>(argument.device() == device, "input ", place, " must be on '", device,
                      "', got '", argument.device(), "'");
  if (has_strides_of(view, expected)) return {view.storage, view.offset * itemsize(view.dtype)};
  require<ValueError>(
      expected.is_contiguous() && std::ranges::count(schedule().updated, place) == 0, "input ",
      place, " must have stride ", expected.strides, ", got ", view.strides);
  return {engine::copy(view), 0};
}

void Graph::require_no_overlap(std::span<const Binding> inputs) const {
  const Tape& tape = definition_.tape;
  const auto count = static_cast<int>(arguments().size());
  const auto end_of = [&](int place) {
    return inputs[place].offset + tape.buffers[tape.inputs[place]].bytes;
  };
  for (const int written : schedule().updated) {
    for (int other = 0; other < (written < count ? std::ssize(inputs) : count); ++other) {
      require<ValueError>(other == written || inputs[other].storage != inputs[written].storage ||
                              inputs[other].offset >= end_of(written) ||
                              inputs[written].offset >= end_of(other),
                          "input ", std::min(written, other),
                          " must not share memory with another tensor that the graph uses, as one "
                          "of them is written to; clone() it first");
    }
  }
}

std::shared_ptr<const Graph::Folded> Graph::folded(std::span<const Binding> inputs) const {
  std::shared_ptr<Folded> fresh;
  {
    const engine::Lock lock;
    bool is_current = folded_ != nullptr;
    for (size_t i = 0; is_current && i < folded_inputs_.size(); ++i)
      is_current = folded_->sources[i]->value() == inputs[folded_inputs_[i]].storage->value();
    if (is_current) return folded_;
    folded_ = nullptr;
    fresh = std::make_shared<Folded>();
  }
  // Memory that has been exposed since is copied here, and so is folded again by each call.
  std::vector<Binding> sources(inputs.size());
  for (const int place : folded_inputs_) {
    const StoragePtr& storage = inputs[place].storage;
    sources[place].storage = engine::copy(View(storage, DType::UInt8, {storage->bytes()}));
    fresh->sources.push_back(sources[place].storage);
    const engine::Lock lock;
    if (storage->value()->exposed) folds_each_time_ = true;
  }
  fresh->results = folding_->run(sources, {});
  const engine::Lock lock;
  return folded_ = fresh;
}

TensorList Graph::run(std::span<const Tensor> given) const {
  const Op op{"Graph"};
  engine::require_not_recording("a graph that has been compiled already");
  require<TypeError>(given.size() == arguments().size(), "the number of tensors given must be ",
                     arguments().size(), ", got ", given.size());
  std::vector<Binding> inputs;
  inputs.reserve(definition_.tape.inputs.size());
  for (int place = 0; place < std::ssize(given); ++place)
    inputs.push_back(bind(place, given[place]));
  for (const Definition::Captured& captured : definition_.captured) {
    require<ValueError>(inputs.emplace_back(Binding{captured.storage.lock()}).storage != nullptr,
                        "a tensor that the graph uses no longer exists");
  }
  require_no_overlap(inputs);
  if (!folded_schedule().steps.empty() || !folded_schedule().outputs.empty()) {
    const std::shared_ptr<const Folded> constants = folded(inputs);
    for (const StoragePtr& constant : constants->results) inputs.push_back({constant});
  }

  Draws draws(definition_.streams);
  const std::vector<StoragePtr> outputs = step_->run(inputs, draws.streams());
  draws.keep();
  for (const Definition::Kept& kept : definition_.kept) {
    const StoragePtr storage = kept.storage.lock();
    if (!storage) continue;
    const engine::Lock lock;
    if (!storage->value()) {
      storage->hold(outputs[kept.output]->value());
    } else {
      const Shape bytes{storage->bytes()};
      engine::write(View(storage, DType::UInt8, bytes),
                    View(outputs[kept.output], DType::UInt8, bytes));
    }
  }
  TensorList results;
  results.reserve(definition_.results.size());
  for (const Definition::Result& result : definition_.results) {
    View view = result.view;
    view.storage = outputs[result.output];
    results.emplace_back(std::move(view));
  }
  return results;
}

}  // namespace surefoot::graph
