#pragma once

#include "kernels/epilogue.h"
#include "kernels/packing.h"

namespace fastnn {

// out (x.count, weights.count) = epilogue(x weights^T), with x quantised to the weights' precision.
// Both backward products are this one on transposed operands.
void linear(const Lines& x, const Panels& weights, const Epilogue& epilogue, float* out);

// Matrices of one shape, `stride` floats apart.
struct Stack {
  Lines first;
  int64_t stride;

  Lines operator[](int64_t index) const {
    Lines lines = first;
    lines.data += index * stride;
    return lines;
  }
};

// out[i] = left[i] right[i]^T in float32.
void stacked_products(const Stack& left, const Stack& right, int64_t count, float* out);

}  // namespace fastnn
