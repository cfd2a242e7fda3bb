// One pass over a parameter and its state, in place. Gradients are multiplied by `scale` as they are read.
#pragma once

#include <cstdint>

namespace fastnn {

struct Gradient {
  const float* values;
  float scale;
};

struct AdamStep {
  float rate, beta1, beta2, epsilon, decay;
  int64_t step;  // from 1
};

void adamw(float* values, float* mean, float* square, Gradient gradient, int64_t count,
           const AdamStep& settings);
void sgd(float* values, float* velocity, Gradient gradient, int64_t count, float rate, float momentum);
void adagrad(float* values, float* square, Gradient gradient, int64_t count, float rate, float epsilon);

}  // namespace fastnn
