// GEMM: the product of two packed matrices, on one thread. Every element is summed in the order of its
// steps, so it does not depend on the tile, the batch or the thread that it falls in.
#pragma once

#include "kernels/isa.h"
#include "kernels/panels.h"

namespace fastnn {

// The most panels in a tile of any micro-kernel.
constexpr int kTilePanels = [] {
  int most = 0;
  for (const MicroKernel& kernel : kMicroKernels) most = std::max(most, kernel.tile_panels);
  return most;
}();

// Part of a product: `rows` lines of the left operand against `panels` panels of the right.
struct Tile {
  int64_t row, panel;
  int rows, panels;
  Vec sums[kTileRows][kTilePanels];
};

// Memory that a tile fetches while it computes, `step` bytes further at each of its steps.
struct Lookahead {
  const void* start;
  int64_t step;
};

// Fills tile.sums with the products, scaled back to real numbers.
void gemm_tile(const Panels& left, const Panels& right, Lookahead ahead, Tile& tile);

// Calls before(tile), computes it and calls after(tile), for panels [first, last) of the right operand.
template <class Before, class After>
void gemm(const Panels& left, const Panels& right, int64_t first, int64_t last, Before before, After after) {
  const int widest = right.kernel->tile_panels;
  if (left.count == 0) return;
  // The tiles of one column share the fetching of the next column's panels.
  const int64_t step = ceil_div(widest * sizeof(Vec), ceil_div(left.count, kTileRows));
  Tile tile;
  for (tile.panel = first; tile.panel < last; tile.panel += tile.panels) {
    // A lone panel cannot keep the multipliers busy, so four are split evenly.
    tile.panels = last - tile.panel == 4 ? 2 : std::min<int64_t>(widest, last - tile.panel);
    const bool more = tile.panel + tile.panels < last;
    Lookahead ahead{panel(right, tile.panel + (more ? tile.panels : 0)), more ? step : 0};
    for (tile.row = 0; tile.row < left.count; tile.row += kTileRows) {
      tile.rows = std::min<int64_t>(kTileRows, left.count - tile.row);
      before(tile);
      gemm_tile(left, right, ahead, tile);
      after(tile);
      ahead.start = displaced(ahead.start, ahead.step * right.stride());
    }
  }
}

// Calls emit(row, column, products, live lanes) over the whole product.
template <class Emit>
void gemm(const Panels& left, const Panels& right, Emit emit) {
  const auto each_vector = [&](const Tile& tile) {
    const Emit local = emit;  // stores through vectors may alias anything that is not a local
    const int64_t row = tile.row, rows = tile.rows;
    for (int s = 0; s < tile.panels; ++s) {
      const int64_t column = (tile.panel + s) * kLanes;
      const int n = live_lanes(right.count - column);
#pragma GCC unroll 8
      for (int r = 0; r < kTileRows; ++r) {
        if (r < rows) local(row + r, column, tile.sums[r][s], n);
      }
    }
  };
  gemm(left, right, 0, panel_count(right), [](const Tile&) {}, each_vector);
}

}  // namespace fastnn
