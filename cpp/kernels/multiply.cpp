#include "kernels/multiply.h"

#include "kernels/quantise.h"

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

template <class Number, int kRows, int kStrips>
[[gnu::always_inline]] inline void keep(const Number (&sums)[kRows][kStrips], Tile& tile) {
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 3
    for (int s = 0; s < kStrips; ++s) tile.sums[r][s] = (Vec)sums[r][s];
  }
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
  keep(sums, tile);
}

// The same int16 sums in two thirds of the multiplications, by Winograd's identity for inner products:
//   a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1.
// The last two terms belong to one line each, and are packed with it. In integers this is exact. Two steps
// of three go this way, which keeps two multipliers and two adders equally busy.
template <int kRows, int kStrips>
[[gnu::noinline]] void winograd_tile(const float* a, const Vec* right, int64_t steps, int64_t stride,
                                     Lookahead ahead, Tile& tile) {
  IntVec sums[kRows][kStrips] = {};
  const auto* b = reinterpret_cast<const IntVec*>(right);
  for (const IntVec* end = b + steps; b != end; a += kWinogradSteps * kLanes, b += kWinogradSteps) {
    for (size_t line = 0; line < kWinogradSteps * kStrips * sizeof(Vec); line += 64)
      prefetch_far(ahead.start, line);
    ahead.start = displaced(ahead.start, kWinogradSteps * ahead.step);
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const IntVec a0 = (IntVec)splat(a[r]), a1 = (IntVec)splat(a[kLanes + r]),
                   a2 = (IntVec)splat(a[2 * kLanes + r]);
#pragma GCC unroll 2
      for (int s = 0; s < kStrips; ++s) pin(sums[r][s] = dot_int16(sums[r][s], a2, b[s * stride + 2]));
#pragma GCC unroll 2
      for (int s = 0; s < kStrips; ++s) {
        pin(sums[r][s] =
                dot_int16(sums[r][s], add_int16(a0, b[s * stride + 1]), add_int16(a1, b[s * stride])));
      }
    }
  }
  keep(sums, tile);
}

// From integer sums to real numbers, by the scales and excesses that end each strip.
template <int kRows>
void rescale(const float* row_scales, const Vec* tail, int64_t stride, Tile& tile) {
  Vec row_scale[kRows], row_excess[kRows];
  for (int r = 0; r < kRows; ++r)
    row_scale[r] = splat(row_scales[r]), row_excess[r] = splat(row_scales[kLanes + r]);
  for (int s = 0, strips = tile.strips; s < strips; ++s, tail += stride) {
    const Vec scales = tail[0];
    const Bits column_excess = (Bits)tail[1];
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const Bits exact = (Bits)tile.sums[r][s] - column_excess - (Bits)row_excess[r];
      tile.sums[r][s] = to_float((IntVec)exact) * scales * row_scale[r];
    }
  }
}

template <Precision kPrecision>
void compute(const Strips& left, const Strips& right, Lookahead ahead, Tile& tile) {
  constexpr int kHalf = kTileRows / 2;
  using Kernel = decltype(&sum_tile<kPrecision, 1, 1>);
  static constexpr Kernel kWinograd[2][2] = {{winograd_tile<kHalf, 1>, winograd_tile<kHalf, 2>},
                                             {winograd_tile<kTileRows, 1>, winograd_tile<kTileRows, 2>}};
  static constexpr Kernel kPlain[2][kTileStrips] = {
      {sum_tile<kPrecision, kHalf, 1>, sum_tile<kPrecision, kHalf, 2>, sum_tile<kPrecision, kHalf, 3>},
      {sum_tile<kPrecision, kTileRows, 1>, sum_tile<kPrecision, kTileRows, 2>,
       sum_tile<kPrecision, kTileRows, 3>}};
  const float* a = reinterpret_cast<const float*>(strip(left, tile.row / kLanes)) + tile.row % kLanes;
  const Vec* b = strip(right, tile.strip);
  const bool tall = tile.rows > kHalf;
  (uses_winograd(right) ? kWinograd[tall] : kPlain[tall])[tile.strips - 1](a, b, right.steps, right.stride(),
                                                                           ahead, tile);
  if constexpr (kPrecision == Precision::float32) return;

  (tall ? rescale<kTileRows> : rescale<kHalf>)(a + left.steps * kLanes, b + right.steps, right.stride(),
                                               tile);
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
