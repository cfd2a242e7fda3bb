#include "kernels/column_sums.h"
#include "kernels/elementwise.h"
#include "runtime/output.h"

namespace fastnn {

void apply_epilogue(const float* x, const Epilogue& epilogue, int64_t rows, int64_t width, float* out) {
  const Output result(out, rows, width);
  with_activation(epilogue.activation, [&](auto kind) {
    if (!epilogue.bias && !epilogue.dropout.keys && !epilogue.residual && !epilogue.pre_activation)
      return fill_lanes(out, rows * width,
                        [=](int64_t at, int n) { return activate<kind()>(load(x + at, n)); });
    parallel_rows(rows, width, [&](int64_t row) {
      for_lanes(width, [=, local = epilogue](int64_t c, int n) __attribute__((always_inline)) {
        const int64_t at = row * width + c;
        result.put(at, finish<kind()>(local, load(x + at, n), row, c, n, width), n);
      });
    });
  });
}

void epilogue_backward(const float* dy, const float* pre_activation, Activation activation, Dropout dropout,
                       int64_t rows, int64_t width, float* dz, float* dbias) {
  const Output result(dz, rows, width);
  with_activation(activation, [&](auto kind) {
    sum_over_rows(rows, width, dbias, [=](int64_t row, float* totals) {
      for_lanes(width, [=](int64_t c, int n) __attribute__((always_inline)) {
        const int64_t at = row * width + c;
        Vec delta = drop(dropout, load(dy + at, n), row, c);
        if (kind() != Activation::identity) delta *= slope<kind()>(load(pre_activation + at, n));
        if (dz) result.put(at, delta, n);
        add_to(totals + c, delta, n);
      });
    });
  });
}

void activation_backward(const float* dy, const float* x, Activation activation, int64_t count, float* dx) {
  with_activation(activation, [&](auto kind) {
    fill_lanes(dx, count,
               [=](int64_t at, int n) { return load(dy + at, n) * slope<kind()>(load(x + at, n)); });
  });
}

}  // namespace fastnn
