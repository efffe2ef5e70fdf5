#include "surefoot/ops/ranking.h"

#include <cmath>

#include "surefoot/core/allocator.h"
#include "surefoot/core/host.h"
#include "surefoot/engine/engine.h"
#include "surefoot/ops/gather.h"
#include "surefoot/ops/shape.h"
#include "surefoot/ops/sorting.h"
#include "surefoot/tensor/map.h"
#include "surefoot/tensor/node.h"

namespace surefoot {
namespace {

struct Box {
  double area() const { return (right - left) * (bottom - top); }

  double left;
  double top;
  double right;
  double bottom;
};

double intersection_over_union(const Box& a, const Box& b) {
  const double width = std::min(a.right, b.right) - std::max(a.left, b.left);
  const double height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  if (width <= 0 || height <= 0) return 0;
  return width * height / (a.area() + b.area() - (width * height));
}

/// Whether each box is kept, which is what sets the size of the result. Each answer depends on all
/// those before it, so this is a loop on the host; it needs no table of all pairs.
Tensor survivors(const Tensor& ranked_boxes, double threshold) {
  const int64_t count = ranked_boxes.size(0);
  const Block memory = host_allocator().allocate(count * int64_t{sizeof(Box)});
  Box* boxes = memory.data<Box>();
  engine::to_host(cast(ranked_boxes, DType::Float64).view(), boxes);
  const auto fill = [&](void* keeps) {
    Box* kept_end = boxes;
    for (int64_t i = 0; i < count; ++i) {
      if (i % 256 == 255) check_interrupt();
      const bool keep = std::none_of(boxes, kept_end, [&](const Box& better) {
        return intersection_over_union(better, boxes[i]) > threshold;
      });
      if (keep) *kept_end++ = boxes[i];
      static_cast<bool*>(keeps)[i] = keep;
    }
  };
  return Tensor(View(engine::from_host(DType::Bool, count, ranked_boxes.device(), fill),
                     DType::Bool, {count}));
}

}  // namespace

Tensor in_top_k(const Tensor& targets, const Tensor& predictions, int64_t k) {
  const Op op{"in_top_k"};
  require_rank("predictions", predictions, 2);
  require_floating("predictions", predictions);
  require_shape("targets", targets, {predictions.size(0)});
  require_same_device(targets, predictions);
  require<ValueError>(k >= 0, "k must be at least 0, got ", k);
  require_in_range("targets", targets, 0, predictions.size(1));
  const NoGrad no_grad;
  const auto count = [](const Tensor& hits) {
    return reduce(cast(hits, DType::Int64), Combine::Add, DimSet::only(1));
  };
  const Tensor own = take_along(predictions, 1, unsqueeze(targets, 1));
  return map([](Expr better, Expr unfit, Expr most) { return (better < most) & (unfit == 0); },
             count(map([](Expr x, Expr target) { return x > target; }, predictions, own)),
             count(map([](Expr x) { return ~(abs(x) < HUGE_VAL); }, predictions)), k);
}

Tensor nms(const Tensor& boxes, const Tensor& scores, double iou_threshold) {
  const Op op{"nms"};
  require<ValueError>(boxes.rank() == 2 && boxes.size(1) == 4, "boxes must have shape (n, 4), got ",
                      boxes.shape());
  require_real("boxes", boxes.dtype());
  require_shape("scores", scores, {boxes.size(0)});
  require_real("scores", scores.dtype());
  require_same_device(boxes, scores);
  require<ValueError>(!std::isnan(iou_threshold), "iou_threshold must be a number, got nan");
  const NoGrad no_grad;
  const Tensor order = argsort(scores, 0, true);
  return masked_select(order, survivors(index_select(boxes, 0, order), iou_threshold));
}

}  // namespace surefoot
