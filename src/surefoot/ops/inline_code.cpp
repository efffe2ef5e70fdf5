#include "surefoot/ops/inline_code.h"

#include <array>
#include <cstring>
#include <map>

#include "surefoot/backend/cpu/jit/library.h"
#include "surefoot/engine/engine.h"
#include "surefoot/engine/foreign.h"
#include "surefoot/engine/lock.h"
#include "surefoot/tensor/strided.h"

namespace surefoot {
namespace {

using Entry = int (*)(void* const*, int64_t*, const double*, char*, int);

Entry entry_of(const std::string& source) {
  static auto* entries = new std::map<std::string, Entry>;  // guarded by the engine's lock
  {
    const engine::Lock lock;
    if (const auto found = entries->find(source); found != entries->end()) return found->second;
  }
  const auto entry = reinterpret_cast<Entry>(
      cpu::jit::load_symbol(source, "surefoot_entry", cpu::jit::Flavor::User));
  const engine::Lock lock;
  return entries->emplace(source, entry).first->second;
}

}  // namespace

TensorList run_inline_code(const std::string& source, const TensorList& inputs,
                           const TensorList& like, const std::vector<double>& numbers) {
  const Op op{"code"};
  std::vector<View> views;
  std::vector<int64_t> sizes;
  for (const Tensor& input : inputs) {
    require<ValueError>(input.device().is_cpu(), "inputs[", views.size(),
                        "] must be on 'cpu', got '", input.device(), "'");
    views.push_back(row_major(input.detach()).view());
    sizes.insert(sizes.end(), input.shape().begin(), input.shape().end());
  }
  size_t next_size = sizes.size();
  const Entry entry = entry_of(source);
  for (const Tensor& model : like) {
    views.emplace_back(engine::allocate(model.dtype(), model.numel(), {}), model.dtype(),
                       model.shape());
    sizes.insert(sizes.end(), model.shape().begin(), model.shape().end());
  }

  std::array<char, 1024> message{};
  int status = 0;
  engine::call_foreign(views, [&](void* const* tensors) {
    for (size_t i = 0; i < like.size(); ++i) {
      const int64_t bytes = like[i].numel() * itemsize(like[i].dtype());
      if (bytes > 0) std::memset(tensors[inputs.size() + i], 0, bytes);
    }
    status = entry(tensors, sizes.data(), numbers.data(), message.data(), message.size());
  });
  if (status != 0) {
    invariant(status > 0 && status <= 1 + static_cast<int>(ErrorKind::Internal),
              "inline code returns a kind of error");
    const char* const said = message.data();
    throw Error(static_cast<ErrorKind>(status - 1), error_message({said}));
  }

  TensorList results;
  for (size_t i = inputs.size(); i < views.size(); ++i) {
    const View& whole = views[i];
    const int rank = whole.shape.rank();
    const Shape shape = rank == 0 ? whole.shape : whole.shape.with(0, sizes[next_size]);
    results.emplace_back(View(whole.storage, whole.dtype, shape, whole.strides, 0));
    next_size += rank;
  }
  return results;
}

}  // namespace surefoot
