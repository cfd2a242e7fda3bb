// Threads from OpenMP, in a region that never ends and so has no barrier to wait at.
#pragma once

#include <functional>

namespace fastnn {

// Runs serve(0), serve(1) and so on, each on a new thread, and returns how many there are: fewer than
// `wanted` if the process is near its limit of threads or memory.
int open_region(int wanted, std::function<void(int)> serve) noexcept;

}  // namespace fastnn
