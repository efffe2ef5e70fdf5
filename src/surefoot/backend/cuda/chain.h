#pragma once

#include <span>

#include "surefoot/backend/cuda/context.h"

namespace surefoot::cuda {

using Graph = std::shared_ptr<CUgraph_st>;

/// A launch of ours, or a library's call with the launches that it made when it was captured.
struct Link {
  KernelCall kernel;
  LibraryCall library;
  Graph captured;
  CUgraphNode node = nullptr;
};

/// Null if the call fails, or does what cannot be captured. Needs a `Context::Scope`.
Graph capture(Context& context, const LibraryCall& call);

/// A CUDA graph in which each node follows the one before. Every use needs a current context.
class Chain {
 public:
  bool is_built() const { return executable_ != nullptr; }
  void clear();
  /// Gives each link its node. Returns the driver's status, as `launch` does.
  CUresult build(std::span<Link* const> links);
  /// Has later launches do the work of `link` at its node. False if the driver cannot.
  bool update(Link& link);
  CUresult launch();

 private:
  Graph graph_;  ///< whose nodes name those of `executable_`
  std::shared_ptr<CUgraphExec_st> executable_;
};

}  // namespace surefoot::cuda
