#include "modes.h"

#include <cstring>

#include "surefoot/tensor/backward.h"

namespace surefoot::python {
namespace {

constinit bool notes_origins = false;
constinit thread_local bool packs_saved = false;
constinit thread_local bool has_default_device = false;
constinit thread_local Device default_device;

std::shared_ptr<const std::string> current_origin() {
  static constinit nb::handle describe;
  if (!describe) describe = package_attribute("autograd.anomaly_mode", "_origin");
  const nb::object origin = call_user(describe, nb::tuple());
  const Given given{origin.ptr(), "the origin"};
  return std::make_shared<const std::string>(Argument<std::string_view>::convert(&given));
}

Node::Unpack pack(const Tensor& saved) {
  static constinit nb::handle packer;
  if (!packer) packer = package_attribute("autograd.graph", "_pack");
  const NoGrad unrecorded;
  return [unpack = keep_alive(call_user(packer, nb::make_tuple(wrap(saved)))),
          shape = saved.shape(), dtype = saved.dtype(), device = saved.device()] {
    const nb::object result = call_user(static_cast<PyObject*>(unpack.get()), nb::tuple());
    const Tensor tensor = is_tensor(result.ptr()) ? unwrap(result.ptr()) : Tensor();
    if (tensor.defined() && tensor.shape() == shape && tensor.dtype() == dtype &&
        tensor.device() == device) {
      return tensor;
    }
    fail<AutogradError>("unpack_hook must return a ", dtype, " tensor of shape ", shape, " on '",
                        device, "', got ", type_name(result.ptr()));
  };
}

const Declarations declarations([] {
  declare(
      "is_anomaly_enabled()", kFunction, [] { return notes_origins; },
      "Whether autograd notes where each op is called, to name that line in its errors.");
  declare("_checks_for_nan()", kPrivate, checks_for_nan);
  declare("_set_anomaly(mode, check_nan)", kPrivate, [](bool mode, bool check_nan) {
    switch_mode(notes_origins, mode);
    set_checks_for_nan(mode && check_nan);
  });
  declare("_set_packs_saved(mode)", kPrivate, [](bool mode) { switch_mode(packs_saved, mode); });
  declare("_default_device()", kPrivate, [] { return default_device; });
  declare("_set_default_device(device)", kPrivate, [](Device device) {
    switch_mode(has_default_device, !device.is_cpu());
    default_device = device;
  });
});

}  // namespace

void apply_default_device(std::span<Given> given, Replacements& owned) {
  if (!has_default_device) return;
  for (Given& argument : given) {
    if (argument.object != Py_None || std::strcmp(argument.name, "device") != 0) continue;
    argument.object = owned.emplace_back(to_python(default_device)).ptr();
  }
}

Observer::Observer() {
  if (notes_origins || packs_saved) created_.emplace();
}

void Observer::finish() {
  if (!created_) return;
  const auto nodes = std::move(created_->nodes);
  created_.reset();
  std::shared_ptr<const std::string> origin;
  for (const auto& created : nodes) {
    const std::shared_ptr<Node> node = created.lock();
    if (!node) continue;
    if (notes_origins && !origin) origin = current_origin();
    node->origin = origin;
    if (packs_saved) node->pack_saved(pack);
  }
}

}  // namespace surefoot::python
