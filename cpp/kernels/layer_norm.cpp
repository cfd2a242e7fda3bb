#include "kernels/layer_norm.h"

#include <cmath>

#include "kernels/column_sums.h"

namespace fastnn {

void layer_norm(const float* x, const float* gain, const float* bias, float epsilon, int64_t rows,
                int64_t width, float* y, float* statistics) {
  parallel_rows(rows, width, [=](int64_t row) {
    const float* in = x + row * width;
    Vec total{}, squares{};
    for_lanes(width, [&](int64_t c, int n) { total += load(in + c, n); });
    const float mean = sum(total) / width;
    for_lanes(width, [&](int64_t c, int n) {
      const Vec centred = lane_numbers() < n ? load(in + c, n) - mean : Vec{};
      squares = fma(centred, centred, squares);
    });
    const float scale = 1.0f / std::sqrt(sum(squares) / width + epsilon);
    for_lanes(width, [=](int64_t c, int n) {
      store(y + row * width + c, fma((load(in + c, n) - mean) * scale, load(gain + c, n), load(bias + c, n)),
            n);
    });
    statistics[2 * row] = mean;
    statistics[2 * row + 1] = scale;
  });
}

void layer_norm_backward(const float* dy, const float* x, const float* gain, const float* statistics,
                         int64_t rows, int64_t width, float* dx, float* dparameters) {
  sum_over_rows(rows, 2 * width, dparameters, [=](int64_t row, float* totals) {
    const float mean = statistics[2 * row], scale = statistics[2 * row + 1];
    const int64_t at = row * width;
    const auto normalised = [=](int64_t c, int n) { return (load(x + at + c, n) - mean) * scale; };
    Vec plain{}, weighted{};
    for_lanes(width, [&](int64_t c, int n) {
      const Vec delta = load(dy + at + c, n), unit = normalised(c, n), scaled = delta * load(gain + c, n);
      add_to(totals + c, delta * unit, n);
      add_to(totals + width + c, delta, n);
      plain += scaled;
      weighted = fma(scaled, unit, weighted);
    });
    const float shift = sum(plain) / width, tilt = sum(weighted) / width;
    for_lanes(width, [=](int64_t c, int n) {
      store(dx + at + c, (load(dy + at + c, n) * load(gain + c, n) - shift - normalised(c, n) * tilt) * scale,
            n);
    });
  });
}

}  // namespace fastnn
