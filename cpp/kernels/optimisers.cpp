#include "kernels/optimisers.h"

#include <cmath>

#include "runtime/parallel.h"
#include "runtime/vec.h"

namespace fastnn {
namespace {

// Calls update(index, live lanes, scaled gradient) over a whole parameter.
template <class Update>
void for_gradient(Gradient gradient, int64_t count, Update update) {
  // A small matrix is split too, so that each thread keeps the rows whose gradient it has just written.
  parallel_ranges(count, count < 64 * kGrain ? kGrain / 2 : 8 * kGrain, [=](int64_t begin, int64_t end) {
    for_lanes(end - begin, [=](int64_t i, int n) __attribute__((always_inline)) {
      update(begin + i, n, load(gradient.values + begin + i, n) * gradient.scale);
    });
  });
}

// Decaying averages would otherwise sink into denormals, which are many times slower.
Vec flushed(Vec x) { return ((x < 1e-36f) & (x > -1e-36f)) ? Vec{} : x; }

}  // namespace

void adamw(float* values, float* mean, float* square, Gradient gradient, int64_t count,
           const AdamStep& settings) {
  const AdamStep s = settings;
  const float kept = 1.0f - s.rate * s.decay;
  const float stride = s.rate / (1.0 - std::pow(double{s.beta1}, s.step));
  const float correction = 1.0 / std::sqrt(1.0 - std::pow(double{s.beta2}, s.step));
  for_gradient(gradient, count, [=](int64_t i, int n, Vec g) {
    Vec m = load(mean + i, n), v = load(square + i, n);
    // The row of a word that has not occurred only decays, and its averages' pages stay untouched.
    if (!any((g != 0.0f) | (m != 0.0f) | (v != 0.0f)))
      return store(values + i, load(values + i, n) * kept, n);
    m = flushed(s.beta1 * m + (1.0f - s.beta1) * g);
    v = flushed(s.beta2 * v + (1.0f - s.beta2) * g * g);
    store(mean + i, m, n);
    store(square + i, v, n);
    store(values + i, load(values + i, n) * kept - stride * m / (sqrt(v) * correction + s.epsilon), n);
  });
}

void sgd(float* values, float* velocity, Gradient gradient, int64_t count, float rate, float momentum) {
  for_gradient(gradient, count, [=](int64_t i, int n, Vec g) {
    if (velocity) {
      g = flushed(momentum * load(velocity + i, n) + g);
      store(velocity + i, g, n);
    }
    store(values + i, load(values + i, n) - rate * g, n);
  });
}

void adagrad(float* values, float* square, Gradient gradient, int64_t count, float rate, float epsilon) {
  for_gradient(gradient, count, [=](int64_t i, int n, Vec g) {
    const Vec total = fma(g, g, load(square + i, n));
    store(square + i, total, n);
    store(values + i, load(values + i, n) - rate * g / (sqrt(total) + epsilon), n);
  });
}

}  // namespace fastnn
