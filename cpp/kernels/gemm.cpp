#include "kernels/gemm.h"

#include <array>
#include <utility>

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

template <class Number, int kRows, int kPanels>
[[gnu::always_inline]] inline void keep(const Number (&sums)[kRows][kPanels], Tile& tile) {
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 3
    for (int s = 0; s < kPanels; ++s) tile.sums[r][s] = (Vec)sums[r][s];
  }
}

// Kept out of line and free of other work, or g++ spills the accumulators.
template <Precision kPrecision, int kRows, int kPanels>
[[gnu::noinline]] void plain_tile(const float* a, const Vec* b, int64_t steps, int64_t stride,
                                  Lookahead ahead, Tile& tile) {
  Sum<kPrecision> sums[kRows][kPanels] = {};
  for (const Vec* end = b + steps; b != end; a += kLanes, ++b) {
    for (size_t line = 0; line < kPanels * sizeof(Vec); line += 64) prefetch_far(ahead.start, line);
    ahead.start = displaced(ahead.start, ahead.step);
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const Vec cell = splat(a[r]);
#pragma GCC unroll 3
      for (int s = 0; s < kPanels; ++s) sums[r][s] = accumulate<kPrecision>(sums[r][s], cell, b[s * stride]);
    }
  }
  keep(sums, tile);
}

// The same int16 sums in two thirds of the multiplications, by Winograd's identity for inner products:
//   a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1.
// The last two terms belong to one line each, and are packed with it. In integers this is exact. Two steps
// of three go this way, which keeps two multipliers and two adders equally busy.
template <int kRows, int kPanels>
[[gnu::noinline]] void winograd_tile(const float* a, const Vec* right, int64_t steps, int64_t stride,
                                     Lookahead ahead, Tile& tile) {
  IntVec sums[kRows][kPanels] = {};
  const auto* b = reinterpret_cast<const IntVec*>(right);
  for (const IntVec* end = b + steps; b != end; a += kWinogradSteps * kLanes, b += kWinogradSteps) {
    for (size_t line = 0; line < kWinogradSteps * kPanels * sizeof(Vec); line += 64)
      prefetch_far(ahead.start, line);
    ahead.start = displaced(ahead.start, kWinogradSteps * ahead.step);
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const IntVec a0 = (IntVec)splat(a[r]), a1 = (IntVec)splat(a[kLanes + r]),
                   a2 = (IntVec)splat(a[2 * kLanes + r]);
#pragma GCC unroll 2
      for (int s = 0; s < kPanels; ++s) pin(sums[r][s] = dot_int16(sums[r][s], a2, b[s * stride + 2]));
#pragma GCC unroll 2
      for (int s = 0; s < kPanels; ++s) {
        pin(sums[r][s] =
                dot_int16(sums[r][s], add_int16(a0, b[s * stride + 1]), add_int16(a1, b[s * stride])));
      }
    }
  }
  keep(sums, tile);
}

// From integer sums to real numbers, by the scales and corrections that end each panel.
template <int kRows>
void rescale(const float* row_scales, const Vec* tail, int64_t stride, Tile& tile) {
  Vec row_scale[kRows], row_correction[kRows];
  for (int r = 0; r < kRows; ++r)
    row_scale[r] = splat(row_scales[r]), row_correction[r] = splat(row_scales[kLanes + r]);
  for (int s = 0, panels = tile.panels; s < panels; ++s, tail += stride) {
    const Vec scales = tail[0];
    const Bits column_correction = (Bits)tail[1];
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const Bits exact = (Bits)tile.sums[r][s] - column_correction - (Bits)row_correction[r];
      tile.sums[r][s] = to_float((IntVec)exact) * scales * row_scale[r];
    }
  }
}

// Fills a tile of this size by the micro-kernel kMicroKernels[kIndex].
template <size_t kIndex, int kRows, int kPanels>
void compute(const Panels& left, const Panels& right, Lookahead ahead, Tile& tile) {
  constexpr MicroKernel kKernel = kMicroKernels[kIndex];
  const float* a = reinterpret_cast<const float*>(panel(left, tile.row / kLanes)) + tile.row % kLanes;
  const Vec* b = panel(right, tile.panel);
  if constexpr (kKernel.packing == Packing::winograd) {
    winograd_tile<kRows, kPanels>(a, b, right.steps, right.stride(), ahead, tile);
  } else {
    plain_tile<kKernel.precision, kRows, kPanels>(a, b, right.steps, right.stride(), ahead, tile);
  }
  if constexpr (kKernel.precision != Precision::float32)
    rescale<kRows>(a + left.steps * kLanes, b + right.steps, right.stride(), tile);
}

// One micro-kernel's loops, by whether a tile is more than half high, and by its panels less one.
using Loops = std::array<std::array<decltype(&gemm_tile), kTilePanels>, 2>;

template <size_t kIndex, size_t... kPanel>
constexpr Loops loops_of(std::index_sequence<kPanel...>) {
  return {{{compute<kIndex, kTileRows / 2, kPanel + 1>...}, {compute<kIndex, kTileRows, kPanel + 1>...}}};
}

template <size_t... kIndex>
constexpr std::array<Loops, sizeof...(kIndex)> all_loops(std::index_sequence<kIndex...>) {
  return {loops_of<kIndex>(std::make_index_sequence<kMicroKernels[kIndex].tile_panels>())...};
}

}  // namespace

void gemm_tile(const Panels& left, const Panels& right, Lookahead ahead, Tile& tile) {
  static constexpr auto kLoops = all_loops(std::make_index_sequence<std::size(kMicroKernels)>());
  kLoops[right.kernel - kMicroKernels][tile.rows > kTileRows / 2][tile.panels - 1](left, right, ahead, tile);
}

}  // namespace fastnn
