#include "kernels/optimisers.h"

#include <cmath>
#include <numeric>

#include "runtime/parallel.h"
#include "runtime/vec.h"

namespace fastnn {
namespace {

// A run of one array's floats. The tasks of all arrays form one parallel loop.
struct Task {
  size_t array;
  int64_t begin, end;
};

void add_tasks(std::vector<Task>& tasks, size_t array, int64_t count, int64_t unit = 1) {
  const int64_t grain = round_up(2 * kGrain, unit);
  for (int64_t begin = 0; begin < count; begin += grain)
    tasks.push_back({array, begin, std::min(count, begin + grain)});
}

// Calls rule(parameter, index, live lanes, scaled gradient) over every parameter. Rows that a sparse
// gradient lacks get zeros if they move all the same, and are skipped otherwise.
template <class Rule>
void for_gradients(const std::vector<Update>& updates, float scale, bool idle_rows_move, Rule rule) {
  std::vector<Task> tasks;
  for (size_t i = 0; i < updates.size(); ++i)
    add_tasks(tasks, i, updates[i].count, std::max<int64_t>(updates[i].width, 1));
  parallel_for(tasks.size(), [&](int64_t number) {
    // Stores through vectors may alias anything that is not a local.
    const Task task = tasks[number];
    const Update update = updates[task.array];
    const auto run = [update, rule, scale, idle_rows_move](int64_t begin, int64_t end,
                                                           const float* gradient) {
      if (!gradient && !idle_rows_move) return;
      const Rule local_rule = rule;
      const Update local = update;
      for_lanes(end - begin, [&](int64_t i, int n) __attribute__((always_inline)) {
        local_rule(local, begin + i, n, gradient ? load(gradient + i, n) * scale : Vec{});
      });
    };
    if (!update.width) return run(task.begin, task.end, update.gradient + task.begin);
    const int32_t *last = update.rows + update.row_count,
                  *row = std::lower_bound(update.rows, last, task.begin / update.width);
    int64_t done = task.begin;
    for (; row != last && *row * update.width < task.end; ++row) {
      run(done, *row * update.width, nullptr);
      done = (*row + int64_t{1}) * update.width;
      run(done - update.width, done, update.gradient + (row - update.rows) * update.width);
    }
    run(done, task.end, nullptr);
  });
}

// Decaying averages would otherwise sink into denormals, which are many times slower.
Vec flushed(Vec x) { return ((x < 1e-36f) & (x > -1e-36f)) ? Vec{} : x; }

}  // namespace

void adamw(const std::vector<Update>& updates, float scale, const AdamStep& settings) {
  const AdamStep s = settings;
  const float kept = 1.0f - s.rate * s.decay;
  const float stride = s.rate / (1.0 - std::pow(double{s.beta1}, s.step));
  const float correction = 1.0 / std::sqrt(1.0 - std::pow(double{s.beta2}, s.step));
  for_gradients(updates, scale, true, [=](const Update& u, int64_t i, int n, Vec g) {
    float *values = u.values + i, *mean = u.state[0] + i, *square = u.state[1] + i;
    const Vec decayed = load(values, n) * (u.is_matrix ? kept : 1.0f);
    Vec m = load(mean, n), v = load(square, n);
    // The row of a word that has not occurred only decays, and its averages' pages stay untouched.
    if (!any((g != 0.0f) | (m != 0.0f) | (v != 0.0f))) return store(values, decayed, n);
    m = flushed(s.beta1 * m + (1.0f - s.beta1) * g);
    v = flushed(s.beta2 * v + (1.0f - s.beta2) * g * g);
    store(mean, m, n);
    store(square, v, n);
    store(values, decayed - stride * m / (sqrt(v) * correction + s.epsilon), n);
  });
}

void sgd(const std::vector<Update>& updates, float scale, float rate, float momentum) {
  for_gradients(updates, scale, momentum != 0, [=](const Update& u, int64_t i, int n, Vec g) {
    if (float* velocity = u.state[0]) {
      g = flushed(momentum * load(velocity + i, n) + g);
      store(velocity + i, g, n);
    }
    store(u.values + i, load(u.values + i, n) - rate * g, n);
  });
}

void adagrad(const std::vector<Update>& updates, float scale, float rate, float epsilon) {
  for_gradients(updates, scale, false, [=](const Update& u, int64_t i, int n, Vec g) {
    const Vec total = fma(g, g, load(u.state[0] + i, n));
    store(u.state[0] + i, total, n);
    store(u.values + i, load(u.values + i, n) - rate * g / (sqrt(total) + epsilon), n);
  });
}

double sum_of_squares(const std::vector<Span>& arrays) {
  constexpr int64_t kSummedAsFloats = 32 * kLanes;  // a longer run would lose more than a pairwise sum does
  std::vector<Task> tasks;
  for (size_t i = 0; i < arrays.size(); ++i) add_tasks(tasks, i, arrays[i].count);
  std::vector<double> parts(tasks.size());
  parallel_for(tasks.size(), [&](int64_t number) {
    const Task task = tasks[number];
    const float* values = arrays[task.array].values;
    double total = 0;
    for (int64_t first = task.begin; first < task.end; first += kSummedAsFloats) {
      Vec squares{};
      for_lanes(std::min(kSummedAsFloats, task.end - first), [&](int64_t i, int n) {
        const Vec x = load(values + first + i, n);
        squares = fma(x, x, squares);
      });
      total += sum(squares);
    }
    parts[number] = total;
  });
  return std::accumulate(parts.begin(), parts.end(), 0.0);
}

}  // namespace fastnn
