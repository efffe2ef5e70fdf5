#pragma once

#include "surefoot/backend/problems.h"

/// The primitives that work along one dimension as a whole.
namespace surefoot::cpu {

void scan(const ScanProblem& problem);
void sort(const SortProblem& problem);

}  // namespace surefoot::cpu
