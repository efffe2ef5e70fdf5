#pragma once

#include "surefoot/backend/backend.h"

namespace surefoot {

using StandIn = Backend* (*)(Device device);

/// While set, gives this thread the back end of any device but the CPU. A graph listens through it.
inline constinit thread_local StandIn backend_stand_in = nullptr;

}  // namespace surefoot
