#pragma once

#include "surefoot/backend/backend.h"

namespace surefoot::cpu {

Backend& backend();

}  // namespace surefoot::cpu
