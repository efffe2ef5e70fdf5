// Checks of contents that Python code makes, in a form that a graph can replay.

#include "declare.h"
#include "surefoot/ops/content_checks.h"

namespace surefoot::python {
namespace {

/// The message is `subject`, the offender's place, `predicate` and, if asked for, its value.
void refuse_where(const Tensor& values, const Tensor& bad, std::string_view subject,
                  std::string_view predicate, bool shows_value) {
  require<ValueError>(bad.dtype() == DType::Bool && bad.shape() == values.shape() &&
                          bad.device() == values.device(),
                      "bad must be a bool tensor like values");
  require_none(values, bad, [&](const Offender& offender) {
    throw ValueError(
        text(subject, offender.place, predicate, shows_value ? text(offender.value) : ""));
  });
}

const Declarations declarations([] {
  declare("_refuse_where(values, bad, subject, predicate, shows_value)", kPrivate, refuse_where);
});

}  // namespace
}  // namespace surefoot::python
