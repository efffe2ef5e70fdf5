#pragma once

#include "surefoot/tensor/tensor.h"

/// Judging scored predictions.
namespace surefoot {

/// For each row of `predictions`, whether all are finite and fewer than `k` exceed the target's.
Tensor in_top_k(const Tensor& targets, const Tensor& predictions, int64_t k);

/// Non-maximum suppression of `(x1, y1, x2, y2)` boxes: from the best score down, the index of each
/// box whose intersection over union with every box kept so far is at most `iou_threshold`.
Tensor nms(const Tensor& boxes, const Tensor& scores, double iou_threshold);

}  // namespace surefoot
