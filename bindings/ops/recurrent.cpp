#include "surefoot/ops/recurrent.h"

#include "declare.h"
#include "surefoot/ops/checks.h"

namespace surefoot::python {
namespace {

RecurrentCell cell_named(std::string_view mode) {
  return static_cast<RecurrentCell>(choose("mode", mode, {"RNN_TANH", "RNN_RELU", "LSTM", "GRU"}));
}

const Declarations declarations([] {
  declare("_recurrent_cell(mode, input, hx, weight_ih, weight_hh, bias_ih, bias_hh)", kPrivate,
          [](std::string_view mode, const Tensor& input, const TensorList& state,
             const Tensor& weight_ih, const Tensor& weight_hh, const OptionalTensor& bias_ih,
             const OptionalTensor& bias_hh) {
            return recurrent_cell(cell_named(mode), input, state,
                                  {weight_ih, weight_hh, bias_ih, bias_hh});
          });
  declare(
      "_recurrent_layer(mode, input, hx, weight_ih, weight_hh, bias_ih, bias_hh, weight_hr, "
      "batch_sizes, reverse)",
      kPrivate,
      [](std::string_view mode, const Tensor& input, const TensorList& state,
         const Tensor& weight_ih, const Tensor& weight_hh, const OptionalTensor& bias_ih,
         const OptionalTensor& bias_hh, const OptionalTensor& weight_hr, const Ints& batch_sizes,
         bool reverse) {
        return recurrent_layer(cell_named(mode), input, batch_sizes, state, reverse,
                               {weight_ih, weight_hh, bias_ih, bias_hh, weight_hr});
      });
});

}  // namespace
}  // namespace surefoot::python
