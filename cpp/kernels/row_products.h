// Small matrix products on rows that lie scattered in memory. Rows are a whole number of vectors wide.
#pragma once

#include <type_traits>
#include <utility>

#include "runtime/vec.h"

namespace fastnn {

// The blocks below fill AVX-512's 32 registers, or the 16 of the others.
constexpr bool kManyRegisters = kLanes == 16;

// Cuts a count into nearly equal blocks of at most kLargest.
template <int kLargest>
class Blocks {
 public:
  explicit Blocks(unsigned total)
      : count_((total + kLargest - 1) / kLargest),
        size_(count_ > 1 ? total / count_ : total),
        longer_(total - size_ * count_) {}

  // Calls body(size of the block, as a constant; its start).
  template <class Body>
  [[gnu::always_inline]] void each(Body body) const {
    for (int block = 0, start = 0; block < count_; ++block) {
      const int size = size_ + (block < longer_);
      with_constant<kLargest>(size, start, body);
      start += size;
    }
  }

 private:
  template <int kSize, class Body>
  [[gnu::always_inline]] static void with_constant(int size, int start, Body& body) {
    if (size == kSize) return body(std::integral_constant<int, kSize>(), start);
    if constexpr (kSize > 1) with_constant<kSize - 1>(size, start, body);
  }

  int count_, size_, longer_;
};

// The vectors of a row, in tiles that stay in registers.
using RowTiles = Blocks<kManyRegisters ? 8 : 6>;

struct Rows {
  float* const* at;
  int count;
};

// Lane i is the sum of the lanes of vectors[i], for kLanes vectors.
template <size_t... kLane>
[[gnu::always_inline]] inline Vec add_neighbours(Vec a, Vec b, std::index_sequence<kLane...>) {
  const auto lane = [&](size_t i) { return i < kLanes ? a[i] : b[i - kLanes]; };
  return Vec{lane(2 * kLane)...} + Vec{lane(2 * kLane + 1)...};
}

template <int kCount = kLanes>
[[gnu::always_inline]] inline Vec lane_sums(const Vec* vectors) {
  if constexpr (kCount == 1) {
    return *vectors;
  } else {
    return add_neighbours(lane_sums<kCount / 2>(vectors), lane_sums<kCount / 2>(vectors + kCount / 2),
                          std::make_index_sequence<kLanes>());
  }
}

template <int kA, int kB>
void dot_block(int64_t width, float* const* a, float* const* b, Vec* out, int out_step) {
  Vec totals[kA][kB] = {};
  for (int64_t column = 0; column < width; column += kLanes) {
    Vec x[kA];
    for (int i = 0; i < kA; ++i) x[i] = held(load(a[i] + column));
#pragma GCC unroll 6
    for (int j = 0; j < kB; ++j) {
      const Vec y = held(load(b[j] + column));
#pragma GCC unroll 4
      for (int i = 0; i < kA; ++i) totals[i][j] = fma(x[i], y, totals[i][j]);
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < kA; ++i) {
#pragma GCC unroll 6
    for (int j = 0; j < kB; ++j) out[i * out_step + j] = totals[i][j];
  }
}

// The lanes of out[i * b.count + j] add up to the dot product of a[i] and b[j].
inline void partial_dots(int64_t width, Rows a, Rows b, Vec* out) {
  const Blocks<6> b_blocks(b.count);
  Blocks<kManyRegisters ? 4 : 2>(a.count).each([&](auto a_count, int i) {
    b_blocks.each([&](auto b_count, int j) {
      dot_block<decltype(a_count)::value, decltype(b_count)::value>(width, a.at + i, b.at + j,
                                                                    out + i * b.count + j, b.count);
    });
  });
}

template <bool kAdd, int kRows, int kSize>
void combine_block(float* const* to, Rows from, int column, const float* weights, int to_step,
                   int from_step) {
  Vec totals[kRows][kSize] = {};
  for (int j = 0; j < from.count; ++j, weights += from_step) {
    Vec weight[kRows];
    for (int i = 0; i < kRows; ++i) weight[i] = splat(weights[i * to_step]);
#pragma GCC unroll 8
    for (int v = 0; v < kSize; ++v) {
      const Vec x = held(load(from.at[j] + column + v * kLanes));
#pragma GCC unroll 3
      for (int i = 0; i < kRows; ++i) totals[i][v] = fma(weight[i], x, totals[i][v]);
    }
  }
  // Read last, so that another thread's update has the least time to get lost.
#pragma GCC unroll 3
  for (int i = 0; i < kRows; ++i) {
    float* out = to[i] + column;
#pragma GCC unroll 8
    for (int v = 0; v < kSize; ++v)
      store(out + v * kLanes, kAdd ? load(out + v * kLanes) + totals[i][v] : totals[i][v]);
  }
}

// to[i] is set to, or with kAdd increased by, the sum of weights[i * to_step + j * from_step] * from[j].
template <bool kAdd>
inline void combine_rows(const RowTiles& tiles, Rows to, Rows from, const float* weights, int to_step,
                         int from_step) {
  Blocks<kManyRegisters ? 3 : 2>(to.count).each([&](auto rows, int i) {
    tiles.each([&](auto size, int first) {
      combine_block<kAdd, decltype(rows)::value, decltype(size)::value>(
          to.at + i, from, first * kLanes, weights + i * to_step, to_step, from_step);
    });
  });
}

}  // namespace fastnn
