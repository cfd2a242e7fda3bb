// Small matrix products on rows that lie scattered in memory. Rows are a whole number of vectors wide.
#pragma once

#include <type_traits>
#include <utility>

#include "runtime/vec.h"

namespace fastnn {

// Cuts a row into nearly equal tiles, each small enough to stay in registers.
class RowTiles {
 public:
  explicit RowTiles(int64_t width)
      : count_((width / kLanes + kLargest - 1) / kLargest),
        size_(width / kLanes / count_),
        longer_(width / kLanes % count_) {}

  // Calls body(vectors in the tile, as a constant; its first column).
  template <class Body>
  [[gnu::always_inline]] void each(Body body) const {
    for (int tile = 0, column = 0; tile < count_; ++tile) {
      const int size = size_ + (tile < longer_);
      with_constant<kLargest>(size, column, body);
      column += size * kLanes;
    }
  }

 private:
  static constexpr int kLargest = 8;

  template <int kSize, class Body>
  [[gnu::always_inline]] static void with_constant(int size, int column, Body& body) {
    if (size == kSize) return body(std::integral_constant<int, kSize>(), column);
    if constexpr (kSize > 1) with_constant<kSize - 1>(size, column, body);
  }

  int count_, size_, longer_;
};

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

// The lanes of out[i * b.count + j] add up to the dot product of a[i] and b[j].
inline void partial_dots(const RowTiles& tiles, Rows a, Rows b, Vec* out) {
  tiles.each([=](auto size, int column) {
    for (int i = 0; i < a.count; ++i) {
      Vec x[size];
      for (int v = 0; v < size; ++v) x[v] = load(a.at[i] + column + v * kLanes);
      for (int j = 0; j < b.count; ++j) {
        const float* y = b.at[j] + column;
        Vec total = column ? out[i * b.count + j] : Vec{};
        for (int v = 0; v < size; ++v) total = fma(x[v], load(y + v * kLanes), total);
        out[i * b.count + j] = total;
      }
    }
  });
}

// to[i] is set to, or with kAdd increased by, the sum of weights[i * to_step + j * from_step] * from[j].
template <bool kAdd>
inline void combine_rows(const RowTiles& tiles, Rows to, Rows from, const float* weights, int to_step,
                         int from_step) {
  tiles.each([=](auto size, int column) {
    for (int i = 0; i < to.count; ++i) {
      Vec total[size] = {};
      for (int j = 0; j < from.count; ++j) {
        const Vec weight = splat(weights[i * to_step + j * from_step]);
        const float* x = from.at[j] + column;
        for (int v = 0; v < size; ++v) total[v] = fma(weight, load(x + v * kLanes), total[v]);
      }
      // Read last, so that another thread's update has the least time to get lost.
      float* out = to.at[i] + column;
      for (int v = 0; v < size; ++v)
        store(out + v * kLanes, kAdd ? load(out + v * kLanes) + total[v] : total[v]);
    }
  });
}

}  // namespace fastnn
