#pragma once

#include "surefoot/backend/problems.h"

/// Tuned kernels that work along one dimension, on the devices that `has_selection` names. Each
/// gives exactly what the scan or the sort would.
namespace surefoot {

/// Running sums from the end of each lane, and running products. Neither has `factors`.
void run_scan_backwards(const ScanProblem& problem);
void run_scan_of_products(const ScanProblem& problem);

/// Only place `ranks[lane]` of each lane's order. A rank outside the lane counts as its nearest.
void run_rank(const SortProblem& problem, const int64_t* ranks);

/// One place for each lane: that of its first NaN if it has one, and else the first of its order.
void run_extreme_place(const SortProblem& problem);

}  // namespace surefoot
