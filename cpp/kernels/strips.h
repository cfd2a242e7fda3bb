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

inline Strips packed(Scratch& scratch, const Lines& lines, Precision precision = Precision::float32,
                     Side side = Side::left) {
  const Strips strips = reserve_strips(scratch, precision, lines.count, lines.depth);
  pack(lines, strips, side);
  return strips;
}

// Room for `count` lines of floats on their way to becoming integers, which may need more steps.
inline Strips reserve_unrounded(Scratch& scratch, Precision precision, int64_t count, int64_t depth) {
  const Strips rounded(precision, count, depth);
  const int per_cell = rounded.precision == Precision::int8    ? 4
                       : rounded.precision == Precision::int16 ? 2
                                                               : 1;
  Strips floats = reserve_strips(scratch, Precision::float32, count, rounded.steps * per_cell);
  floats.depth = depth;
  return floats;
}

// Rounds such floats, which it overwrites, to the strips of `out` from `first` on.
void quantise(const Strips& floats, const Strips& out, int64_t first, Side side);

// Copies lines into float32 strips that start `stride` vectors apart. Lanes with no line get zeros.
void gather(const Lines& lines, Vec* out, int64_t stride);

}  // namespace fastnn
