#include "kernels/rows.h"

#include <cmath>

#include "kernels/column_sums.h"

namespace fastnn {

void gather_rows(const float* table, RowIds rows, const float* base, int64_t width, float* out) {
  parallel_rows(rows.count, rows.each * width, [=](int64_t i) {
    const int32_t* ids = rows.ids + i * rows.each;
    const float* first = table + ids[0] * width;
    for_lanes(width, [=](int64_t c, int n) {
      Vec x = load(first + c, n);
      for (int64_t k = 1; k < rows.each; ++k) x += load(table + ids[k] * width + c, n);
      store(out + i * width + c, base ? x + load(base + i * width + c, n) : x, n);
    });
  });
}

void scatter_rows(const float* values, RowIds rows, int64_t width, int64_t targets, float* out) {
  const int64_t parts = (rows.count * rows.each + targets) * width < kGrain ? 1 : thread_count();
  parallel_ranges(targets, std::max<int64_t>(1, ceil_div(targets, parts)), [=](int64_t begin, int64_t end) {
    std::fill(out + begin * width, out + end * width, 0.0f);
    for (int64_t i = 0; i < rows.count; ++i) {
      for (int64_t k = 0; k < rows.each; ++k) {
        const int64_t id = rows.ids[i * rows.each + k];
        if (id < begin || id >= end) continue;
        float* total = out + id * width;
        for_lanes(width, [=](int64_t c, int n) { add_to(total + c, load(values + i * width + c, n), n); });
      }
    }
  });
}

namespace {

// Calls body(place in the result, first row's place, end of the run, live lanes) for each panel of columns.
template <class Body>
void each_run(const Runs& runs, Body body) {
  const int64_t width = runs.width, mean_length = runs.offsets[runs.count] / std::max<int64_t>(runs.count, 1);
  parallel_rows(runs.count, (mean_length + 1) * width, [=](int64_t s) {
    const int64_t begin = runs.offsets[s] * width, end = runs.offsets[s + 1] * width;
    for_lanes(width, [=](int64_t c, int n) { body(s * width + c, begin + c, end, n); });
  });
}

}  // namespace

void segment_max(const Runs& runs, float* out) {
  each_run(runs, [=](int64_t place, int64_t first, int64_t end, int n) {
    Vec peak = first < end ? splat(-INFINITY) : Vec{};
    for (int64_t at = first; at < end; at += runs.width) {
      const Vec x = load(runs.rows + at, n);
      peak = (x > peak) | (x != x) ? x : peak;
    }
    store(out + place, peak, n);
  });
}

void segment_max_backward(const float* dy, const Runs& runs, const float* maxima, float* dx) {
  each_run(runs, [=](int64_t place, int64_t first, int64_t end, int n) {
    const Vec peak = load(maxima + place, n);
    const auto wins = [=](int64_t at) { return load(runs.rows + at, n) == peak ? splat(1) : Vec{}; };
    Vec ties{};
    for (int64_t at = first; at < end; at += runs.width) ties += wins(at);
    const Vec share = load(dy + place, n) / max(ties, splat(1));
    for (int64_t at = first; at < end; at += runs.width) store(dx + at, wins(at) * share, n);
  });
}

void squared_norms(const float* rows, int64_t count, int64_t width, float* out) {
  parallel_rows(count, width, [=](int64_t i) {
    Vec squares{};
    for_lanes(width, [&](int64_t c, int n) {
      const Vec x = load(rows + i * width + c, n);
      squares = fma(x, x, squares);
    });
    out[i] = sum(squares);
  });
}

}  // namespace fastnn
