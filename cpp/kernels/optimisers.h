// One pass over all parameters and their state, in place. Gradients are multiplied by `scale` as they are
// read.
#pragma once

#include <cstdint>
#include <vector>

namespace fastnn {

// A parameter of `count` floats, with up to two arrays of state like it.
struct Update {
  float *values, *state[2];
  int64_t count;
  bool is_matrix;
  const float* gradient;
  // If `width` is not 0, the gradient holds only these ascending rows of that width, and the others are
  // zeros.
  const int32_t* rows;
  int64_t row_count, width;
};

struct AdamStep {
  float rate, beta1, beta2, epsilon, decay;
  int64_t step;  // from 1
};

void adamw(const std::vector<Update>& updates, float scale, const AdamStep& settings);
void sgd(const std::vector<Update>& updates, float scale, float rate, float momentum);
void adagrad(const std::vector<Update>& updates, float scale, float rate, float epsilon);

struct Span {
  const float* values;
  int64_t count;
};

double sum_of_squares(const std::vector<Span>& arrays);

}  // namespace fastnn
