#include "declare.h"
#include "surefoot/ops/inline_code.h"
#include "surefoot/ops/meta_ops.h"

namespace surefoot::python {

template <>
struct Argument<std::vector<std::string>> {
  static bool accepts(PyObject* object) {
    if (!is_list_or_tuple(object)) return false;
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(object); ++i) {
      if (!PyUnicode_Check(PySequence_Fast_GET_ITEM(object, i))) return false;
    }
    return true;
  }
  static std::vector<std::string> convert(const Given* given) {
    require<TypeError>(accepts(given->object), given->name, " must not change during the call");
    std::vector<std::string> strings;
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(given->object); ++i) {
      const nb::object item = nb::borrow(PySequence_Fast_GET_ITEM(given->object, i));
      const Given one{item.ptr(), given->name};
      strings.emplace_back(Argument<std::string_view>::convert(&one));
    }
    return strings;
  }
  static constexpr std::array kinds{
      ArgumentKind{accepts, "a list or tuple of strings", "Sequence[str]"}};
};

namespace {

const Declarations declarations([] {
  declare("reindex(x, shape, indexes, overflow_value=0, overflow_conditions=(), extras=())", kOp,
          reindex_by,
          "A tensor of `shape` whose element `[i0, i1, ...]` is `x[indexes]`, with a C expression "
          "for each dimension of `x`. It is `overflow_value` where an index is out of range or a "
          "condition is true. `@e0(i, j)` reads `extras[0]`.");
  declare("reindex_reduce(y, op, shape, indexes, overflow_conditions=(), extras=())", kOp,
          reindex_reduce_by,
          "Combines each `y[i0, i1, ...]` into element `[indexes]` of a tensor of `shape`, by "
          "'add', 'multiply', 'maximum' or 'minimum'. It is dropped where an index is out of range "
          "or a condition is true.");
  declare("_run_code(source, inputs, like, numbers)", kPrivate,
          [](std::string_view source, const TensorList& inputs, const TensorList& like,
             const Doubles& numbers) {
            const Op::Suspend unnamed;
            return run_inline_code(std::string(source), inputs, like,
                                   {numbers.begin(), numbers.end()});
          });
});

}  // namespace
}  // namespace surefoot::python
