#include "module.h"

#include "declare.h"
#include "operators.h"

NB_MODULE(_C, module) {  // NOLINT(bugprone-reserved-identifier)
  using namespace surefoot::python;
  // The default generator and the ops are meant to last as long as the process.
  nb::set_leak_warnings(false);
  connect_interpreter();
  load_value_types();
  module.attr("TensorBase") = create_tensor_base(operator_slots());
  bind_autograd_types(module);
  bind_generator(module);
  begin_declarations(module);
  for (const Declarations* group = Declarations::first; group != nullptr; group = group->next)
    group->declare_all();
}
