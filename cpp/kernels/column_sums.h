// Sums over rows that come out the same on any number of threads.
#pragma once

#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "runtime/vec.h"

namespace fastnn {

inline void add_to(float* total, Vec x, int n) { store(total, load(total, n) + x, n); }

// Calls add_row(row, totals) for each row, with `width` running totals, and writes their sum to out.
template <class AddRow>
void sum_over_rows(int64_t rows, int64_t width, float* out, AddRow add_row) {
  constexpr int64_t kRowsPerTask = 32;
  thread_local Scratch scratch;
  const int64_t tasks = ceil_div(rows, kRowsPerTask);
  float* partial = scratch.reserve<float>(tasks * width);
  parallel_ranges(rows, kRowsPerTask, [&](int64_t begin, int64_t end) {
    float* totals = partial + begin / kRowsPerTask * width;
    std::fill_n(totals, width, 0.0f);
    for (int64_t row = begin; row < end; ++row) add_row(row, totals);
  });
  const int64_t columns = round_up(ceil_div(4 * kGrain, std::max<int64_t>(tasks, 1)), kLanes);
  parallel_ranges(width, columns, [=](int64_t begin, int64_t end) {
    std::fill(out + begin, out + end, 0.0f);
    for (int64_t task = 0; task < tasks; ++task) {
      const float* totals = partial + task * width + begin;
      for_lanes(end - begin, [=](int64_t c, int n) { add_to(out + begin + c, load(totals + c, n), n); });
    }
  });
}

}  // namespace fastnn
