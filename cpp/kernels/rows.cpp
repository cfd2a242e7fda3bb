#include "kernels/rows.h"

#include "kernels/column_sums.h"

namespace fastnn {

void gather_rows(const float* table, const int32_t* ids, const float* base, int64_t count, int64_t width,
                 float* out) {
  parallel_rows(count, width, [=](int64_t i) {
    const float* row = table + ids[i] * width;
    for_lanes(width, [=](int64_t c, int n) {
      const Vec x = load(row + c, n);
      store(out + i * width + c, base ? x + load(base + i * width + c, n) : x, n);
    });
  });
}

void scatter_rows(const float* rows, const int32_t* ids, int64_t count, int64_t width, int64_t targets,
                  float* out) {
  const int64_t parts = (count + targets) * width < kGrain ? 1 : thread_count();
  parallel_ranges(targets, std::max<int64_t>(1, ceil_div(targets, parts)), [=](int64_t begin, int64_t end) {
    std::fill(out + begin * width, out + end * width, 0.0f);
    for (int64_t i = 0; i < count; ++i) {
      if (ids[i] < begin || ids[i] >= end) continue;
      float* total = out + ids[i] * width;
      for_lanes(width, [=](int64_t c, int n) { add_to(total + c, load(rows + i * width + c, n), n); });
    }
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
