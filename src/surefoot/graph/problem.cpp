#include "surefoot/graph/problem.h"

#include "surefoot/core/error.h"

namespace surefoot::graph {
namespace {

[[noreturn]] void unheard() {
  fail<InternalError>("this is a bug in Surefoot; a graph's stand-in was asked for real work");
}

std::string taps(const Window& window) {
  std::string sizes;
  for (const WindowAxis& axis : window) {
    if (!sizes.empty() || axis.input > 1 || &axis == &window.back())
      sizes += text(sizes.empty() ? "" : "x", axis.kernel);
  }
  return sizes;
}

}  // namespace

void* some_address() {
  static constinit int64_t anchor = 0;
  return &anchor;
}

std::string summary(const Problem& problem) {
  if (const auto* p = std::get_if<MatmulProblem>(&problem)) {
    return text("matmul ", p->batch.numel() > 1 ? text(p->batch.numel(), " of ") : "", p->m, "x",
                p->k, "x", p->n, p->bias != nullptr ? " + bias" : "");
  }
  if (const auto* p = std::get_if<ConvolutionProblem>(&problem)) {
    const char* pass =
        std::array{"", " input gradient", " weight gradient"}[static_cast<int>(p->pass)];
    return text("convolution", pass, " ", taps(p->window), ", ", p->in_channels, " to ",
                p->out_channels, p->bias != nullptr ? " + bias" : "");
  }
  if (const auto* p = std::get_if<MaxPoolProblem>(&problem)) return "max pool " + taps(p->window);
  return std::holds_alternative<ScanProblem>(problem) ? "scan" : "sort";
}

BinAllocator& Listener::allocator() { unheard(); }
void Listener::upload(void* /*target*/, const void* /*host*/, int64_t /*bytes*/) { unheard(); }
void Listener::download(void* /*host*/, const void* /*source*/, int64_t /*bytes*/) { unheard(); }
void Listener::run(const ir::Kernel& /*kernel*/) { unheard(); }

}  // namespace surefoot::graph
