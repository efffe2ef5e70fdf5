#include "surefoot/ops/content_checks.h"

#include <algorithm>

#include "surefoot/engine/recording.h"
#include "surefoot/ops/range_check.h"
#include "surefoot/ops/take.h"
#include "surefoot/tensor/map.h"

namespace surefoot {
namespace {

using engine::Recorder;

/// `first` is the place of the first offender, in row-major order.
void record_check(const Tensor& values, const Tensor& first,
                  FunctionRef<void(const Offender&)> complain) {
  // The complaint is made now, of an offender that can be found again in its words.
  const Scalar stand_in = int64_t{7352906184470213951};
  try {
    complain({std::string(1, Recorder::kPlaceMark), stand_in});
  } catch (const Error& error) {
    std::string message = error.what();
    const std::string shown = text(stand_in);
    if (const size_t at = message.find(shown); at != std::string::npos)
      message.replace(at, shown.size(), 1, Recorder::kValueMark);
    Recorder::current->check(values.view(), first.view(), Error(error.kind(), message));
  }
}

}  // namespace

void require_none(const Tensor& values, const Tensor& bad,
                  FunctionRef<void(const Offender&)> complain) {
  if (Recorder::current == nullptr || bad.device().is_meta()) {
    if (const auto offender = find_offender(values, bad)) complain(*offender);
    return;
  }
  if (bad.numel() == 0) return;
  const Tensor places = map(
      DType::Int64, [](Expr is_bad, Expr i) { return select(is_bad, i, INT64_MAX); }, exact(bad),
      counting_from(0));
  record_check(values, reduce(places, Combine::Minimum, DimSet::all(bad.rank())), complain);
}

bool record_range_check(const Tensor& indices, int64_t low, int64_t high,
                        std::optional<int64_t> exempt,
                        FunctionRef<void(const Offender&)> complain) {
  const int64_t count = indices.numel();
  if (Recorder::current == nullptr || indices.dtype() != DType::Int64 || count == 0 ||
      !indices.is_contiguous() || !can_select(indices.device())) {
    return false;
  }
  const auto find = [=](const engine::Call& call) {
    const auto* all = static_cast<const int64_t*>(call.operands[0]);
    const auto is_outside = [&](int64_t i) { return (i < low || i >= high) && i != exempt; };
    const auto [least, most] = find_range(all, count);
    *static_cast<int64_t*>(call.results[0]) =
        least >= low && most < high ? count : std::find_if(all, all + count, is_outside) - all;
  };
  const auto results = engine::replayable_call({&indices.view()}, {{DType::Int64, 1}},
                                               static_cast<double>(count), find);
  record_check(indices, Tensor(View(results[0], DType::Int64, {})), complain);
  return true;
}

}  // namespace surefoot
