#include "kernels/column_sums.h"
#include "kernels/elementwise.h"

namespace fastnn {

void apply_epilogue(const float* x, const Epilogue& epilogue, int64_t rows, int64_t width, float* out) {
  with_activation(epilogue.activation, [&](auto kind) {
    parallel_rows(rows, width, [&](int64_t row) {
      for_lanes(width, [=, local = epilogue](int64_t c, int n) __attribute__((always_inline)) {
        const int64_t at = row * width + c;
        store(out + at, finish<kind()>(local, load(x + at, n), row, c, n, width), n);
      });
    });
  });
}

void epilogue_backward(const float* dy, const float* pre_activation, Activation activation, Dropout dropout,
                       int64_t rows, int64_t width, float* dz, float* dbias) {
  with_activation(activation, [&](auto kind) {
    sum_over_rows(rows, width, dbias, [=](int64_t row, float* totals) {
      for_lanes(width, [=](int64_t c, int n) __attribute__((always_inline)) {
        const int64_t at = row * width + c;
        Vec delta = drop(dropout, load(dy + at, n), row, c);
        if (kind() != Activation::identity) delta *= slope<kind()>(load(pre_activation + at, n));
        if (dz) store(dz + at, delta, n);
        add_to(totals + c, delta, n);
      });
    });
  });
}

}  // namespace fastnn
