// Arithmetic on whole arrays, element by element.
#pragma once

#include <cstdint>

namespace fastnn {

enum class Operation { add, subtract, multiply, divide };

// `count` values, or one value that stands for all.
struct Operand {
  const float* data;
  bool is_scalar;
};

void arithmetic(Operation operation, Operand left, Operand right, int64_t count, float* out);

// The sum of the elements' products, which is the same on any number of threads.
double dot(Operand left, Operand right, int64_t count);

// x where the gate is above zero, and slope * x elsewhere.
void leak(const float* x, const float* gate, float slope, int64_t count, float* out);

}  // namespace fastnn
