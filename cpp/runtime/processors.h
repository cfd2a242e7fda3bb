// Where workers run. Only Linux lets a program say.
#pragma once

#include <vector>

namespace fastnn {

// Those of the main thread, and `places`. A caller's own could be a pin to one core.
std::vector<int> usable_processors(const std::vector<int>& places);

void run_on(const std::vector<int>& processors);

// -1 if unknown.
int current_processor();

// Moves the calling thread to any other of its processors, if it is on this one.
void leave_processor(int processor);

}  // namespace fastnn
