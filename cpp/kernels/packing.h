// The one layout in which both operands of a matrix product are held.
//
// A matrix is a set of lines (rows of the input, rows of the weights) that run along the summed axis.
// As many lines as a vector has lanes form a panel. A panel is `steps` vectors, each lane a 32-bit cell
// of one float, two int16 or four int8; then a vector of scales; then a vector of corrections:
// what the packing adds to each line's integer products, which the product takes off again.
#pragma once

#include <cstdint>

#include "kernels/micro_kernel.h"

namespace fastnn {

// Deeper lines could overflow the int32 sums through rounding alone, so they stay float32.
constexpr int64_t kMaxIntegerDepth = 65536;

// `count` lines of `depth` floats. One of the two strides is 1.
struct Lines {
  const float* data;
  int64_t count, depth, line_stride, depth_stride;

  Lines slice(int64_t first, int64_t lines) const {
    return {data + first * line_stride, lines, depth, line_stride, depth_stride};
  }
};

struct Panels {
  float* data;
  const MicroKernel* kernel;  // both operands of a product have the same
  int64_t count, depth, steps;

  // The layout for such lines, not yet given memory.
  Panels(const MicroKernel* kernel, int64_t count, int64_t depth);
  int64_t stride() const { return steps + 2; }  // in vectors
  int64_t floats() const;
};

// Integers are prepared for one side of a product: see quantise.cpp.
enum class Side { left, right };

void pack(const Lines& lines, const Panels& out, Side side);
void pack_in_parallel(const Lines& lines, const Panels& out, Side side);

}  // namespace fastnn
