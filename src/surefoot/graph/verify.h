#pragma once

#include "surefoot/graph/tape.h"

/// The checks of a graph that comes from a file: all that ops would have made sure of.
namespace surefoot::graph {

/// Throws a `ValueError` which says that the file is damaged, unless `condition`.
void verify(bool condition, const char* expectation);

/// That each instruction has earlier arguments, of the dtypes that it needs.
void verify_types(const ir::Program& program);

/// All that a problem touches.
struct Extents {
  struct Operand {
    Shape shape;
    Ints strides;
  };

  DType dtype;
  std::vector<Operand> operands;  ///< in the order of `readdress`
  std::vector<int64_t> result_bytes;
  double work;
};

/// Checks that `device` can be given `problem`, and marks the addresses that every problem has.
Extents verify_problem(Problem& problem, const Backend& device);

}  // namespace surefoot::graph
