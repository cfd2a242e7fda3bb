#pragma once

#include "kernels/epilogue.h"
#include "kernels/packing.h"

namespace fastnn {

// out (x.count, weights.count) = epilogue(x weights^T), with x quantised to the weights' precision.
// Both backward products are this one on transposed operands.
void linear(const Lines& x, const Strips& weights, const Epilogue& epilogue, float* out);

}  // namespace fastnn
