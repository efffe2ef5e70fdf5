#include "surefoot/ops/content_checks.h"

#include "surefoot/engine/recording.h"
#include "surefoot/tensor/map.h"

namespace surefoot {

void require_none(const Tensor& values, const Tensor& bad,
                  FunctionRef<void(const Offender&)> complain) {
  using engine::Recorder;
  if (Recorder::current == nullptr || bad.device().is_meta()) {
    if (const auto offender = find_offender(values, bad)) complain(*offender);
    return;
  }
  if (bad.numel() == 0) return;
  const Tensor places = map(
      DType::Int64, [](Expr is_bad, Expr i) { return select(is_bad, i, INT64_MAX); }, exact(bad),
      counting_from(0));
  const Tensor first = reduce(places, Combine::Minimum, DimSet::all(bad.rank()));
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

}  // namespace surefoot
