// Process-wide settings and facts.

#include "declare.h"
#include "surefoot/backend/cpu/isa.h"
#include "surefoot/backend/cpu/tuned/winograd.h"
#include "surefoot/core/thread_pool.h"
#include "surefoot/engine/engine.h"

namespace surefoot::python {
namespace {

nb::object build_info() {
  nb::dict info;
  info["version"] = SUREFOOT_VERSION;
  info["commit"] = SUREFOOT_COMMIT;
  info["build_type"] = SUREFOOT_BUILD_TYPE;
  info["compiler"] = SUREFOOT_COMPILER;
  info["isa"] = name(cpu::active_isa());
  return info;
}

nb::object memory_stats() {
  const MemoryStats stats = host_allocator().stats();
  nb::dict all;
  all["allocated_bytes"] = stats.allocated_bytes;
  all["peak_allocated_bytes"] = stats.peak_allocated_bytes;
  all["reserved_bytes"] = stats.reserved_bytes;
  all["allocations"] = stats.allocations;
  all["system_allocations"] = stats.system_allocations;
  return all;
}

const Declarations declarations([] {
  declare("get_num_threads()", kFunction, num_threads, "The number of threads that ops may use.");
  declare("set_num_threads(num)", kFunction, set_num_threads,
          "Sets the number of threads that ops may use. Results do not depend on it.");
  declare("get_fusion()", kFunction, engine::fusion_enabled,
          "Whether pointwise ops are deferred and fused.");
  declare("set_fusion(enabled)", kFunction, engine::set_fusion_enabled,
          "Turns deferral and fusion on or off. Results do not depend on it.");
  declare("get_winograd()", kFunction, cpu::winograd_enabled,
          "Whether float32 convolutions may use Winograd's algorithm.");
  declare("set_winograd(enabled)", kFunction, cpu::set_winograd_enabled,
          "Allows or forbids Winograd's algorithm, which is faster but rounds differently.");
  declare("synchronize()", kFunction, engine::synchronize,
          "Runs all deferred work. Only timings need it.");
  declare("get_default_dtype()", kFunction, default_dtype,
          "The dtype of Python floats and of factories that are given none.");
  declare("set_default_dtype(d)", kFunction, set_default_dtype,
          "Sets the dtype of Python floats and of factories that are given none.");

  declare("_version()", kPrivate, []() -> nb::object { return nb::str(SUREFOOT_VERSION); });
  declare("_build_info() -> dict[str, str]", kPrivate, build_info);
  declare("_memory_stats() -> dict[str, builtins.int]", kPrivate, memory_stats);
  declare("_memory_limit()", kPrivate, [] { return host_allocator().limit(); });
  declare("_set_memory_limit(limit)", kPrivate, [](int64_t bytes) {
    const Op::Suspend unnamed;
    const Op op{"set_limit"};
    host_allocator().set_limit(bytes);
  });
  declare("_empty_cache()", kPrivate, [] { host_allocator().empty_cache(); });
  declare("_reset_peak_memory()", kPrivate, [] { host_allocator().reset_peak(); });
  declare("_set_tensor_class(cls)", kPrivate, set_tensor_class);
  declare("_parse_device(device) -> tuple[str, builtins.int]", kPrivate,
          [](nb::handle spelling) -> nb::object {
            const Op::Suspend unnamed;
            const Op op{"device"};
            const Given given{spelling.ptr(), "type"};
            require<TypeError>(Argument<Device>::accepts(given.object),
                               "type must be a string, a device or an index, got ",
                               type_name(given.object));
            if (PyLong_Check(given.object))
              return nb::make_tuple("cuda", int{Argument<Device>::convert(&given).index});
            const nb::object string = checked(PyObject_Str(given.object));
            const Given spelt{string.ptr(), "type"};
            const std::string_view whole = Argument<std::string_view>::convert(&spelt);
            const std::string_view type = whole.substr(0, whole.find(':'));
            // A device that no tensor can be on is still a value, which programs compare with.
            const Device device = Device::parse(
                is_foreign(type) ? text("cpu", whole.substr(type.size())) : std::string(whole));
            return nb::make_tuple(std::string(type).c_str(), int{device.index});
          });
});

}  // namespace
}  // namespace surefoot::python
