#include "kernels/convolution.h"

#include <vector>

#include "kernels/column_sums.h"
#include "kernels/gemm.h"

namespace fastnn {
namespace {

constexpr int64_t kWordsPerTask = 12, kFiltersPerTask = 16;

struct Place {
  int64_t word;
  int32_t position;
};

// Most of a word's row is filler. Windows that lie wholly in it are all alike, so the first stands for all.
std::vector<Place> distinct_places(const Convolution& c, int64_t begin, int64_t end) {
  std::vector<Place> places;
  for (int64_t word = begin; word < end; ++word) {
    const int32_t* row = c.characters + word * c.length;
    int64_t filler = c.length - 1;
    while (filler > 0 && row[filler - 1] == row[filler]) --filler;
    for (int32_t at = 0; at <= std::min(filler, c.length - c.width); ++at) places.push_back({word, at});
  }
  return places;
}

// Calls body(offset in a filter, offset in the table, live lanes) over the window at a place.
template <class Body>
[[gnu::always_inline]] inline void each_part(const Convolution& c, Place place, Body body) {
  const int32_t* window = c.characters + place.word * c.length + place.position;
  const int64_t width = c.width, depth = c.depth;
  for_lanes(depth, [&](int64_t d, int n) __attribute__((always_inline)) {
    for (int64_t k = 0; k < width; ++k) body(k * depth + d, window[k] * depth + d, n);
  });
}

}  // namespace

void convolve(const Convolution& c, const Panels& weights, const float* bias, float* out, int32_t* winners) {
  parallel_ranges(c.words, kWordsPerTask, [&](int64_t begin, int64_t end) {
    thread_local Scratch window_scratch, packed_scratch;
    const std::vector<Place> places = distinct_places(c, begin, end);
    const int64_t count = places.size(), depth = weights.depth;
    float* windows = window_scratch.reserve<float>(count * depth);
    for (int64_t i = 0; i < count; ++i) {
      each_part(c, places[i], [&](int64_t to, int64_t from, int n) {
        store(windows + i * depth + to, load(c.table + from, n), n);
      });
    }
    const Panels inputs = packed(packed_scratch, {windows, count, depth, depth, 1}, weights.kernel);
    // The rows of a column arrive in order. Positions pass through the float loads and stores unchanged.
    gemm(inputs, weights, [&](int64_t row, int64_t column, Vec response, int n) {
      const Place place = places[row];
      float* best = out + place.word * c.filters + column;
      float* winner = reinterpret_cast<float*>(winners) + place.word * c.filters + column;
      Vec position = (Vec)(IntVec{} + place.position);
      response += load(bias + column, n);
      if (place.position > 0) {
        const auto wins = (response > load(best, n)) | (response != response);
        response = wins ? response : load(best, n);
        position = wins ? position : load(winner, n);
      }
      store(best, response, n);
      store(winner, position, n);
    });
  });
}

void convolve_backward(const Convolution& c, const float* weights, const int32_t* winners, const float* dy,
                       float* dtable, float* dweights) {
  const int64_t size = c.width * c.depth;
  const auto each_winner = [&](int64_t word, int64_t begin, int64_t end, auto add) {
    for (int64_t filter = begin; filter < end; ++filter) {
      const float share = dy[word * c.filters + filter];
      if (share == 0) continue;
      each_part(c, {word, winners[word * c.filters + filter]},
                [&](int64_t weight, int64_t entry, int n) { add(share, filter * size + weight, entry, n); });
    }
  };
  sum_over_rows(c.words, c.alphabet * c.depth, dtable, [&](int64_t word, float* totals) {
    each_winner(word, 0, c.filters, [=](float share, int64_t weight, int64_t entry, int n) {
      add_to(totals + entry, share * load(weights + weight, n), n);
    });
  });
  parallel_ranges(c.filters, kFiltersPerTask, [&](int64_t begin, int64_t end) {
    std::fill(dweights + begin * size, dweights + end * size, 0.0f);
    for (int64_t word = 0; word < c.words; ++word) {
      each_winner(word, begin, end, [=, table = c.table](float share, int64_t weight, int64_t entry, int n) {
        add_to(dweights + weight, share * load(table + entry, n), n);
      });
    }
  });
}

}  // namespace fastnn
