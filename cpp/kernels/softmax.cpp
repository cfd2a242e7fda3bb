#include "kernels/softmax.h"

#include <cmath>

#include "runtime/parallel.h"
#include "runtime/vec.h"

namespace fastnn {

void softmax(const float* x, int64_t rows, int64_t width, float* probabilities, float* log_totals) {
  parallel_rows(rows, width, [=](int64_t row) {
    const auto score = [=](int64_t c, int n) {
      return lane_numbers() < n ? load(x + row * width + c, n) : splat(-INFINITY);
    };
    float* out = probabilities + row * width;
    Vec peaks = splat(-INFINITY), totals{};
    for_lanes(width, [&](int64_t c, int n) { peaks = max(peaks, score(c, n)); });
    const float peak = largest(peaks);
    for_lanes(width, [&](int64_t c, int n) {
      const Vec weight = exp_or_zero(score(c, n) - peak);
      store(out + c, weight, n);
      totals += weight;
    });
    const float total = sum(totals), share = 1.0f / total;
    for_lanes(width, [=](int64_t c, int n) { store(out + c, load(out + c, n) * share, n); });
    log_totals[row] = peak + std::log(total);
  });
}

}  // namespace fastnn
