#pragma once

#include <cstdint>

namespace fastnn {

// x, probabilities: (rows, width); log_totals: (rows), the log of each row's sum of exponentials.
void softmax(const float* x, int64_t rows, int64_t width, float* probabilities, float* log_totals);

}  // namespace fastnn
