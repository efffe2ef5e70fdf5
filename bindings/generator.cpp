#include <cstring>

#include "declare.h"
#include "module.h"
#include "surefoot/graph/recording.h"
#include "surefoot/ops/checks.h"

namespace surefoot::python {
namespace {

constexpr int64_t kStateBytes = sizeof(Generator::State);

nb::object seeded(nb::object self, nb::handle seed) {
  const Op op{"manual_seed"};
  engine::require_not_recording("the seeding of a generator");
  require<TypeError>(number_category(seed.ptr()).value_or(Category::Complex) <= Category::Integer,
                     "seed must be an integer, got ", type_name(seed.ptr()));
  const nb::object number = checked(PyNumber_Long(seed.ptr()));
  require<OverflowError>(number >= nb::int_(INT64_MIN) && number <= nb::int_(UINT64_MAX),
                         "seed must be in [-2**63, 2**64)");
  nb::cast<Generator&>(self).manual_seed(PyLong_AsUnsignedLongLongMask(number.ptr()));
  return self;
}

nb::object get_state(const Generator& generator) {
  const Generator::State state = generator.state();
  const auto fill = [&](void* bytes) { std::memcpy(bytes, &state, kStateBytes); };
  return wrap(Tensor(
      View(engine::from_host(DType::UInt8, kStateBytes, {}, fill), DType::UInt8, {kStateBytes})));
}

void set_state(Generator& generator, nb::handle given) {
  const Op op{"set_state"};
  require<TypeError>(is_tensor(given.ptr()) && unwrap(given.ptr()).dtype() == DType::UInt8,
                     "new_state must be a uint8 tensor, got ", type_name(given.ptr()));
  require_shape("new_state", unwrap(given.ptr()), {kStateBytes});
  Generator::State state{};
  engine::to_host(unwrap(given.ptr()).view(), &state);
  if (auto* recording = dynamic_cast<graph::Recording*>(engine::Recorder::current))
    return recording->rewind(generator, state);
  generator.set_state(state);
}

}  // namespace

void bind_generator(nb::module_& module) {
  nb::class_<Generator>(module, "Generator",
                        "A seeded stream of random numbers, the same on every device.")
      .def(
          "__init__",
          [](Generator* self, nb::handle device) {
            const Op op{"Generator"};
            const Given given{device.ptr(), "device"};
            require<TypeError>(device.is_none() || Argument<Device>::accepts(device.ptr()),
                               "device must be a device, got ", type_name(device.ptr()));
            if (!device.is_none()) resolve(Argument<Device>::convert(&given));
            new (self) Generator;
          },
          nb::arg("device").none() = "cpu")
      .def_prop_ro(
          "device", [](const Generator&) { return to_python(Device{}); },
          "The device that it belongs to.")
      .def("manual_seed", seeded, nb::arg("seed").none(),
           "Restarts the stream from `seed`, and returns the generator.")
      .def(
          "seed",
          [](Generator& self) {
            engine::require_not_recording("the seeding of a generator");
            self.manual_seed(entropy());
            return self.state().seed;
          },
          "Restarts the stream from a seed of the system's choosing, and returns that seed.")
      .def(
          "initial_seed", [](const Generator& self) { return self.state().seed; },
          "The seed that the stream started from.")
      .def("get_state", get_state, "The place in the stream, as a uint8 tensor.")
      .def(
          "set_state",
          [](nb::object self, nb::handle state) {
            set_state(nb::cast<Generator&>(self), state);
            return self;
          },
          nb::arg("new_state").none(), "Returns to a place that `get_state` reported.")
      .def("__getstate__", get_state)
      .def("__setstate__",
           [](Generator& self, nb::handle state) { set_state(*new (&self) Generator, state); });
  module.attr("default_generator") = nb::cast(&default_generator(), nb::rv_policy::reference);
}

}  // namespace surefoot::python
