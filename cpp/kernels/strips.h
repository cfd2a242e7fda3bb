// Vector access to packed matrices, for the kernels that multiply them.
#pragma once

#include "kernels/packing.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "runtime/vec.h"

namespace fastnn {

inline int64_t strip_count(const Strips& m) { return ceil_div(m.count, kLanes); }
inline Vec* strip(const Strips& m, int64_t index) {
  return reinterpret_cast<Vec*>(m.data) + index * m.stride();
}

inline Strips reserve_strips(Scratch& scratch, Precision precision, int64_t count, int64_t depth) {
  Strips strips(precision, count, depth);
  strips.data = scratch.reserve<float>(strips.floats());
  return strips;
}

// Copies lines into float32 strips that start `stride` vectors apart. Lanes with no line get zeros.
void gather(const Lines& lines, Vec* out, int64_t stride);

}  // namespace fastnn
