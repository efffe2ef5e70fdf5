#pragma once

#include "declare.h"
#include "surefoot/graph/graph.h"

namespace surefoot::python {

/// A tensor as it was when a step was recorded.
struct Watched {
  bool is_unchanged() const;

  std::weak_ptr<TensorState> tensor;
  std::weak_ptr<engine::Storage> storage;
  View geometry;
  bool requires_grad;
};

/// A graph, with what else must stay as it is for a replay to equal a call of `build`.
struct GraphPlan {
  explicit GraphPlan(graph::Definition definition) : graph(std::move(definition)) {}

  graph::Graph graph;
  std::vector<Watched> watched;
  std::vector<bool> requires_grad;  ///< of each argument; empty if that makes no difference
  std::vector<std::shared_ptr<void>> generators;
};

template <class T>
inline constexpr char kCapsuleName[] = "surefoot.graph";  // NOLINT(modernize-avoid-c-arrays)

/// An object that only these bindings look into. Types are told apart by the address of the name.
template <class T>
nb::object to_capsule(std::unique_ptr<T> object) {
  const auto destroy = [](void* owned) noexcept { delete static_cast<T*>(owned); };
  return nb::capsule(object.release(), kCapsuleName<T>, destroy);
}

template <class T>
T& from_capsule(nb::handle object) {
  require<TypeError>(
      PyCapsule_CheckExact(object.ptr()) && PyCapsule_GetName(object.ptr()) == kCapsuleName<T>,
      "the object must be a graph's own, got ", type_name(object.ptr()));
  return *static_cast<T*>(PyCapsule_GetPointer(object.ptr(), kCapsuleName<T>));
}

}  // namespace surefoot::python
