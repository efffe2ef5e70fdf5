#pragma once

#include <string>
#include <vector>

#include "surefoot/tensor/tensor.h"

namespace surefoot {

/// Compiles `source`, once for each process, and runs it on the CPU. It defines
///
///     extern "C" int surefoot_entry(void* const* tensors, int64_t* sizes, const double* numbers,
///                                   char* message, int capacity);
///
/// `tensors` are the row-major inputs, which it must not change, and then the results, which are
/// zeroed and have the shapes and dtypes of `like`. `sizes` are all their sizes in that order; it
/// may lower the first size of a result. It returns 0, or 1 + an `ErrorKind` with a message.
TensorList run_inline_code(const std::string& source, const TensorList& inputs,
                           const TensorList& like, const std::vector<double>& numbers);

}  // namespace surefoot
