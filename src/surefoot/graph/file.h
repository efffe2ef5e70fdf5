#pragma once

#include <string>
#include <string_view>

#include "surefoot/graph/graph.h"

/// A graph in a file, which needs no Python to run.
namespace surefoot::graph {

/// Reads what `nn.Graph.save` wrote. The whole program is verified first: a file that is damaged,
/// or of a later version, gives a `ValueError`.
Graph load(const std::string& path, Device device = {});
/// The same, for the bytes of a file.
Definition decode(std::string_view file, Device device = {});

struct Encoded {
  struct Weight {
    Tensor values;
    int candidate;  ///< which one it is; -1 if none, and then it is a tensor of bytes
  };

  std::vector<Weight> weights;  ///< as they must follow one another after the header
  std::string program;          ///< the rest of the file, with zeros in place of the checksum
};

/// For a definition from a portable recording. A storage that one of `candidates` covers in
/// row-major order is written as that tensor.
Encoded encode(Definition definition, const TensorList& candidates);

}  // namespace surefoot::graph
