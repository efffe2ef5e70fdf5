// What the bindings add to the trace for the profiler: calls, and the user's labels.

#include "profiling.h"

#include "declare.h"

namespace surefoot::python {
namespace {

/// A span that lasts as long as the object returned, which is None if nothing is traced.
nb::object open_label(std::string_view name) {
  auto span = std::make_unique<engine::Span>(engine::Event::Kind::Op);
  if (!*span) return nb::none();
  (*span)->ops = {std::string(name)};
  return nb::capsule(span.release(),
                     [](void* opened) noexcept { delete static_cast<engine::Span*>(opened); });
}

const Declarations declarations([] { declare("_open_label(name)", kPrivate, open_label); });

}  // namespace

void describe_call(const engine::Span& span, const char* name,
                   std::span<PyObject* const> arguments) {
  span->ops = {name};
  std::string& shapes = span->source;
  for (PyObject* argument : arguments) {
    if (!shapes.empty()) shapes += ',';
    shapes += '[';
    if (is_tensor(argument)) {
      for (const int64_t size : unwrap(argument).shape()) {
        if (shapes.back() != '[') shapes += ',';
        shapes += std::to_string(size);
      }
    }
    shapes += ']';
  }
}

}  // namespace surefoot::python
