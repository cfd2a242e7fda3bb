// The product of two packed matrices, on one thread. Every element is summed in the order of its
// steps, so it does not depend on the tile, the batch or the thread that it falls in.
#pragma once

#include "kernels/strips.h"

namespace fastnn {

// 8 x 3 accumulators take 24 of AVX-512's 32 registers; 4 x 3 take 12 of the others' 16.
constexpr int kTileRows = kLanes == 16 ? 8 : 4;
constexpr int kTileStrips = 3;

inline bool uses_winograd(const Strips& m) { return m.precision == Precision::int16 && has_spare_adders(); }
// Winograd's form needs more registers for its operands.
inline int strips_per_tile(const Strips& m) { return uses_winograd(m) ? 2 : kTileStrips; }

// Part of a product: `rows` lines of the left operand against `strips` strips of the right.
struct Tile {
  int64_t row, strip;
  int rows, strips;
  Vec sums[kTileRows][kTileStrips];
};

// Memory that a tile fetches while it computes, `step` bytes further at each of its steps.
struct Lookahead {
  const void* start;
  int64_t step;
};

// Fills tile.sums with the products, scaled back to real numbers.
void multiply_tile(const Strips& left, const Strips& right, Lookahead ahead, Tile& tile);

// Calls before(tile), computes it and calls after(tile), for strips [first, last) of the right operand.
template <class Before, class After>
void multiply(const Strips& left, const Strips& right, int64_t first, int64_t last, Before before,
              After after) {
  const int widest = strips_per_tile(right);
  if (left.count == 0) return;
  // The tiles of one column share the fetching of the next column's strips.
  const int64_t step = ceil_div(widest * sizeof(Vec), ceil_div(left.count, kTileRows));
  Tile tile;
  for (tile.strip = first; tile.strip < last; tile.strip += tile.strips) {
    // A lone strip cannot keep the multipliers busy, so four are split evenly.
    tile.strips = last - tile.strip == 4 ? 2 : std::min<int64_t>(widest, last - tile.strip);
    const bool more = tile.strip + tile.strips < last;
    Lookahead ahead{strip(right, tile.strip + (more ? tile.strips : 0)), more ? step : 0};
    for (tile.row = 0; tile.row < left.count; tile.row += kTileRows) {
      tile.rows = std::min<int64_t>(kTileRows, left.count - tile.row);
      before(tile);
      multiply_tile(left, right, ahead, tile);
      after(tile);
      ahead.start = displaced(ahead.start, ahead.step * right.stride());
    }
  }
}

// Calls emit(row, column, products, live lanes) over the whole product.
template <class Emit>
void multiply(const Strips& left, const Strips& right, Emit emit) {
  const auto each_vector = [&](const Tile& tile) {
    const Emit local = emit;  // stores through vectors may alias anything that is not a local
    const int64_t row = tile.row, rows = tile.rows;
    for (int s = 0; s < tile.strips; ++s) {
      const int64_t column = (tile.strip + s) * kLanes;
      const int n = live_lanes(right.count - column);
#pragma GCC unroll 8
      for (int r = 0; r < kTileRows; ++r) {
        if (r < rows) local(row + r, column, tile.sums[r][s], n);
      }
    }
  };
  multiply(left, right, 0, strip_count(right), [](const Tile&) {}, each_vector);
}

}  // namespace fastnn
