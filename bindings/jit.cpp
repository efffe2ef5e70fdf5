// The JIT's settings, and the trace behind `explain` and the profiler.

#include "surefoot/backend/cpu/jit/jit.h"

#include "declare.h"
#include "surefoot/engine/engine.h"
#include "surefoot/engine/trace.h"

namespace surefoot::python {
namespace {

namespace jit = cpu::jit;

/// Paths and a compiler's output need not be UTF-8.
nb::object decoded(const std::string& bytes) {
  return checked(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "backslashreplace"));
}

nb::object jit_status() {
  const jit::Status status = jit::status();
  nb::dict all;
  all["compiler"] = decoded(status.compiler);
  all["cache"] = decoded(status.cache);
  all["cache_problem"] = decoded(status.cache_problem);
  all["last_failure"] = decoded(status.last_failure);
  all["compiled"] = status.compiled;
  all["cached"] = status.cached;
  all["failed"] = status.failed;
  all["unfinished"] = status.unfinished;
  all["runs"] = status.runs;
  return all;
}

nb::object end_trace() {
  nb::list events;
  for (const engine::Event& event : engine::end_trace()) {
    nb::list ops;
    for (const std::string& op : event.ops) ops.append(decoded(op));
    const char* kind = std::array{"op", "kernel", "primitive"}[static_cast<int>(event.kind)];
    events.append(nb::make_tuple(kind, nb::tuple(ops), event.start, event.duration, event.thread,
                                 event.bytes, event.steps, event.row_length,
                                 decoded(event.source)));
  }
  return events;
}

const Declarations declarations([] {
  declare(
      "get_jit() -> str", kFunction, []() -> nb::object { return nb::str(name(jit::mode())); },
      "When kernels are compiled: `'auto'`, `'off'` or `'sync'`.");
  declare(
      "set_jit(mode)", kFunction,
      [](std::string_view mode) { jit::set_mode(jit::parse_mode(mode, "mode")); },
      "Sets when kernels are compiled: `'auto'` (hot ones, in the background), `'off'`, or "
      "`'sync'` (before they first run). Results do not depend on it.");
  declare("_jit_status() -> dict[str, Any]", kPrivate, jit_status);
  declare("_wait_for_jit()", kPrivate, jit::wait);
  declare("_set_hot(hot)", kPrivate, engine::set_hot);
  declare("_begin_trace(with_source)", kPrivate, [](bool with_source) {
    const Op::Suspend unnamed;
    engine::begin_trace(with_source);
  });
  declare("_end_trace() -> list[Any]", kPrivate, end_trace);
});

}  // namespace
}  // namespace surefoot::python
