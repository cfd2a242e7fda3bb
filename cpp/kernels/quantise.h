// From a strip of floats to a strip of integers. Each lane is one line, with a scale of its own.
#pragma once

#include "kernels/packing.h"
#include "runtime/vec.h"

namespace fastnn {

// int8 lines are rotated in blocks of this many values, and padded to a multiple of it.
constexpr int kRotation = 128;

// int16 lines are rotated in groups of kSpread values, and multiplied kWinogradSteps steps at a time (see
// multiply.cpp). They are padded to whole groups of both.
constexpr int kSpread = 4, kWinogradSteps = 3;

// values: 2 * steps vectors, overwritten by their rotation.
void quantise_int16(Vec* values, int64_t steps, Vec* out, Side side);

// values: 4 * steps vectors, overwritten by their rotation.
void quantise_int8(Vec* values, int64_t steps, Vec* out, Side side);

}  // namespace fastnn
