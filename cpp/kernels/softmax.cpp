#include "kernels/softmax.h"

#include <cmath>

#include "runtime/parallel.h"
#include "runtime/vec.h"

namespace fastnn {
namespace {

// Returns the log of the sum of the exponentials.
float softmax_row(const float* x, int64_t width, float* out) {
  const auto score = [=](int64_t c, int n) { return lane_numbers() < n ? load(x + c, n) : splat(-INFINITY); };
  Vec peaks = splat(-INFINITY), totals{};
  for_lanes(width, [&](int64_t c, int n) { peaks = max(peaks, score(c, n)); });
  const float peak = largest(peaks);
  for_lanes(width, [&](int64_t c, int n) {
    const Vec weight = exp(score(c, n) - peak);
    store(out + c, weight, n);
    totals += weight;
  });
  const float total = sum(totals), share = 1.0f / total;
  for_lanes(width, [=](int64_t c, int n) { store(out + c, load(out + c, n) * share, n); });
  return peak + std::log(total);
}

}  // namespace

void softmax(const float* x, int64_t rows, int64_t width, float* probabilities, float* log_totals) {
  parallel_rows(rows, width, [=](int64_t row) {
    log_totals[row] = softmax_row(x + row * width, width, probabilities + row * width);
  });
}

}  // namespace fastnn
