// From a panel of floats to a panel of integers. Each lane is one line, with a scale of its own.
#pragma once

#include "kernels/packing.h"
#include "runtime/vec.h"

namespace fastnn {

// int8 lines are rotated in blocks of this many values, and padded to a multiple of it.
constexpr int kRotation = 128;

// int16 lines are rotated in groups of this many values, and padded to a multiple of it.
constexpr int kSpread = 4;

// values: 2 * steps vectors, overwritten by their rotation.
void quantise_int16(Vec* values, int64_t steps, Vec* out, Packing packing, Side side);

// values: 4 * steps vectors, overwritten by their rotation.
void quantise_int8(Vec* values, int64_t steps, Vec* out, Packing packing, Side side);

}  // namespace fastnn
