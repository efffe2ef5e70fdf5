#pragma once

#include <optional>

#include "operation.h"
#include "surefoot/tensor/node.h"

/// What a program can put around each op that it calls: autocast, a default device, anomaly mode,
/// hooks for saved tensors, and `__torch_function__`. They apply to the outermost op only, since
/// the ops that it is composed of never come through the bindings.
namespace surefoot::python {

/// How many of them are on, in all threads together. While it is 0, reading it is all they cost.
/// The GIL guards it.
constinit inline int modes_in_use = 0;

inline void switch_mode(bool& is_on, bool wanted) {
  modes_in_use += int{wanted} - int{std::exchange(is_on, wanted)};
}

/// Owns the objects that have taken the place of a call's arguments.
using Replacements = std::vector<nb::object>;

Autocast autocast_of(std::string_view op);
/// Casts the tensors among `given`, if autocast is on.
void apply_autocast(Autocast policy, std::span<Given> given, Replacements& owned);
/// Fills in the `device` that a factory was not given.
void apply_default_device(std::span<Given> given, Replacements& owned);

/// Whether a `__torch_function__` must see this call. Unless `any_class`, only a tensor's counts.
bool is_overridden(const Call& call, bool any_class = false);
nb::object call_override(nb::handle function, const Call& call);

/// Gives the nodes of one op to anomaly mode and to the hooks for saved tensors.
class Observer {
 public:
  Observer();
  /// Call once the op is over, since it runs the user's code.
  void finish();

 private:
  std::optional<NewNodes> created_;
};

}  // namespace surefoot::python
