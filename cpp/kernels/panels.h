// Vector access to packed matrices, for the kernels that multiply them.
#pragma once

#include "kernels/packing.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "runtime/vec.h"

namespace fastnn {

inline const MicroKernel* float_kernel() {
  static const MicroKernel* kernel = &micro_kernel(Precision::float32);
  return kernel;
}

inline int64_t panel_count(const Panels& m) { return ceil_div(m.count, kLanes); }
inline Vec* panel(const Panels& m, int64_t index) {
  return reinterpret_cast<Vec*>(m.data) + index * m.stride();
}

inline Panels reserve_panels(Scratch& scratch, const MicroKernel* kernel, int64_t count, int64_t depth) {
  Panels panels(kernel, count, depth);
  panels.data = scratch.reserve<float>(panels.floats());
  return panels;
}

inline Panels packed(Scratch& scratch, const Lines& lines, const MicroKernel* kernel = float_kernel(),
                     Side side = Side::left) {
  const Panels panels = reserve_panels(scratch, kernel, lines.count, lines.depth);
  pack(lines, panels, side);
  return panels;
}

// Room for `count` lines of floats on their way to becoming integers, which may need more steps.
inline Panels reserve_unrounded(Scratch& scratch, const MicroKernel* kernel, int64_t count, int64_t depth) {
  const Panels rounded(kernel, count, depth);
  const Precision precision = rounded.kernel->precision;
  const int per_cell = precision == Precision::int8 ? 4 : precision == Precision::int16 ? 2 : 1;
  Panels floats = reserve_panels(scratch, float_kernel(), count, rounded.steps * per_cell);
  floats.depth = depth;
  return floats;
}

// Rounds such floats, which it overwrites, to the panels of `out` from `first` on.
void quantise(const Panels& floats, const Panels& out, int64_t first, Side side);

// Copies lines into float32 panels that start `stride` vectors apart. Lanes with no line get zeros.
void gather(const Lines& lines, Vec* out, int64_t stride);

}  // namespace fastnn
