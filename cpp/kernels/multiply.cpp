#include "kernels/multiply.h"

namespace fastnn {
namespace {

template <Precision kPrecision>
using Sum = std::conditional_t<kPrecision == Precision::float32, Vec, IntVec>;

template <Precision kPrecision>
[[gnu::always_inline]] inline Sum<kPrecision> accumulate(Sum<kPrecision> sum, Vec a, Vec b) {
  if constexpr (kPrecision == Precision::float32) return fma(a, b, sum);
  if constexpr (kPrecision == Precision::int16) return dot_int16(sum, (IntVec)a, (IntVec)b);
  if constexpr (kPrecision == Precision::int8) return dot_int8(sum, (IntVec)a, (IntVec)b);
}

// Kept out of line and free of other work, or g++ spills the accumulators.
template <Precision kPrecision, int kRows, int kStrips>
[[gnu::noinline]] void sum_tile(const float* a, const Vec* b, int64_t steps, int64_t stride, Lookahead ahead,
                                Tile& tile) {
  Sum<kPrecision> sums[kRows][kStrips] = {};
  for (const Vec* end = b + steps; b != end; a += kLanes, ++b) {
    for (size_t line = 0; line < kStrips * sizeof(Vec); line += 64) prefetch_far(ahead.start, line);
    ahead.start = displaced(ahead.start, ahead.step);
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const Vec cell = splat(a[r]);
#pragma GCC unroll 3
      for (int s = 0; s < kStrips; ++s) sums[r][s] = accumulate<kPrecision>(sums[r][s], cell, b[s * stride]);
    }
  }
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 3
    for (int s = 0; s < kStrips; ++s) tile.sums[r][s] = (Vec)sums[r][s];
  }
}

template <Precision kPrecision>
void compute(const Strips& left, const Strips& right, Lookahead ahead, Tile& tile) {
  constexpr int kHalf = kTileRows / 2;
  static constexpr decltype(&sum_tile<kPrecision, 1, 1>) kByShape[2][kTileStrips] = {
      {sum_tile<kPrecision, kHalf, 1>, sum_tile<kPrecision, kHalf, 2>, sum_tile<kPrecision, kHalf, 3>},
      {sum_tile<kPrecision, kTileRows, 1>, sum_tile<kPrecision, kTileRows, 2>,
       sum_tile<kPrecision, kTileRows, 3>}};
  const float* a = reinterpret_cast<const float*>(strip(left, tile.row / kLanes)) + tile.row % kLanes;
  const Vec* b = strip(right, tile.strip);
  kByShape[tile.rows > kHalf][tile.strips - 1](a, b, right.steps, right.stride(), ahead, tile);
  if constexpr (kPrecision == Precision::float32) return;

  const float* row_scales = a + left.steps * kLanes;
  for (int s = 0; s < tile.strips; ++s) {
    const Vec* tail = b + s * right.stride() + right.steps;
    const Vec scales = tail[0];
    const Bits excess = kPrecision == Precision::int8 ? (Bits)tail[1] : Bits{};
    for (int r = 0; r < tile.rows; ++r) {
      tile.sums[r][s] = to_float((IntVec)((Bits)tile.sums[r][s] - excess)) * scales * row_scales[r];
    }
  }
}

}  // namespace

void multiply_tile(const Strips& left, const Strips& right, Lookahead ahead, Tile& tile) {
  switch (right.precision) {
    case Precision::float32:
      return compute<Precision::float32>(left, right, ahead, tile);
    case Precision::int16:
      return compute<Precision::int16>(left, right, ahead, tile);
    case Precision::int8:
      return compute<Precision::int8>(left, right, ahead, tile);
  }
}

}  // namespace fastnn
