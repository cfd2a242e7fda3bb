#pragma once

#include <cstdint>

namespace fastnn {

// x, y: (rows, width); statistics: (rows, 2), each row's mean and inverse deviation.
void layer_norm(const float* x, const float* gain, const float* bias, float epsilon, int64_t rows,
                int64_t width, float* y, float* statistics);

// dparameters: (2, width), the gradients of the gain and of the bias.
void layer_norm_backward(const float* dy, const float* x, const float* gain, const float* statistics,
                         int64_t rows, int64_t width, float* dx, float* dparameters);

}  // namespace fastnn
