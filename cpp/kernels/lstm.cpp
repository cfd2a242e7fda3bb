#include "kernels/lstm.h"

#include <vector>

#include "kernels/elementwise.h"
#include "kernels/gemm.h"
#include "kernels/linear.h"

namespace fastnn {
namespace {

// Sequences that share one reading of the weights at each step.
constexpr int64_t kGroupSize = 16, kSmallestGroup = 4;
// Up to this size, each thread can read all of the weights from the shared cache at every step.
constexpr int64_t kSharedWeightBytes = 6 << 20;

// Neighbouring sequences that go through time together. Either a thread has the group to itself and never
// waits for another, or all threads share each step. The results are the same.
struct Group {
  const Lstm& layer;
  const std::vector<int64_t>& starts;
  int64_t first, size;
  bool on_one_thread;

  int64_t start(int64_t step) const { return starts[step] + first; }
  int64_t rows(int64_t step) const {
    return step < layer.steps ? std::clamp<int64_t>(layer.sizes[step] - first, 0, size) : 0;
  }

  void product(const float* x, int64_t rows, const Panels& weights, float* out) const {
    const Lines lines{x, rows, weights.depth, weights.depth, 1};
    if (!on_one_thread) return linear(lines, weights, Epilogue{}, out);
    thread_local Scratch scratch;
    gemm(packed(scratch, lines, weights.kernel), weights,
         [out, width = weights.count](int64_t row, int64_t column, Vec sums, int n) {
           store(out + row * width + column, sums, n);
         });
  }

  template <class Body>
  void each_row(int64_t rows, Body body) const {
    if (!on_one_thread) return parallel_rows(rows, 4 * layer.cell_size, body);
    for (int64_t row = 0; row < rows; ++row) body(row);
  }
};

// The first sequence of each group, and then the number of sequences. Many sequences make many groups, which
// the threads even out by taking turns. A few make one group for each thread, with about the same tokens.
std::vector<int64_t> group_bounds(const Lstm& layer, int64_t tokens) {
  const int64_t sequences = layer.sizes[0], threads = thread_count();
  const int64_t groups = std::min(threads, sequences / kSmallestGroup);
  std::vector<int64_t> bounds{0};
  for (int64_t sequence = 0, length = layer.steps, before = 0; sequence < sequences; ++sequence) {
    while (layer.sizes[length - 1] <= sequence) --length;
    const bool full = sequences > 2 * kGroupSize * threads
                          ? sequence - bounds.back() == kGroupSize
                          : (2 * before + length) * groups > 2 * tokens * static_cast<int64_t>(bounds.size());
    if (full && sequence > 0) bounds.push_back(sequence);
    before += length;
  }
  bounds.push_back(sequences);
  return bounds;
}

template <class Body>
void each_group(const Lstm& layer, Body body) {
  if (layer.steps == 0) return;
  std::vector<int64_t> starts(layer.steps);
  for (int64_t step = 1; step < layer.steps; ++step) starts[step] = starts[step - 1] + layer.sizes[step - 1];
  const int64_t sequences = layer.sizes[0];
  const int64_t floats = layer.recurrent->floats() + (layer.projection ? layer.projection->floats() : 0);
  if (4 * floats > kSharedWeightBytes || sequences < kGroupSize)
    return body(Group{layer, starts, 0, sequences, false});
  const std::vector<int64_t> bounds = group_bounds(layer, starts.back() + layer.sizes[layer.steps - 1]);
  parallel_for(bounds.size() - 1,
               [&](int64_t i) { body(Group{layer, starts, bounds[i], bounds[i + 1] - bounds[i], true}); });
}

Vec unless_clipped(Vec gradient, Vec x, float limit) {
  return ((x >= limit) | (x <= -limit)) ? Vec{} : gradient;
}
Vec squash(Vec x) { return activate<Activation::tanh>(x); }

// One token. `recurrent` and `previous` are null at the first step.
void advance_cells(int64_t width, float limit, bool keep, float* gates, const float* recurrent,
                   const float* previous, float* cells, float* gated) {
  for_lanes(width, [=](int64_t c, int n) __attribute__((always_inline)) {
    const auto total = [=](int gate) __attribute__((always_inline)) {
      const Vec x = load(gates + gate * width + c, n);
      return recurrent ? x + load(recurrent + gate * width + c, n) : x;
    };
    const Vec input = sigmoid(total(0)), forget = sigmoid(total(1));
    const Vec candidate = squash(total(2)), output = sigmoid(total(3));
    const Vec cell = clip(fma(forget, previous ? load(previous + c, n) : Vec{}, input * candidate), limit);
    store(cells + c, cell, n);
    store(gated + c, output * squash(cell), n);
    if (!keep) return;
    store(gates + c, input, n);
    store(gates + width + c, forget, n);
    store(gates + 2 * width + c, candidate, n);
    store(gates + 3 * width + c, output, n);
  });
}

// One token. `carried` passes the cells' gradient from each step to the one before.
void cells_backward(int64_t width, float limit, const float* dgated, const float* previous,
                    const float* cells, float* carried, float* gates) {
  for_lanes(width, [=](int64_t c, int n) __attribute__((always_inline)) {
    const Vec input = load(gates + c, n), forget = load(gates + width + c, n);
    const Vec candidate = load(gates + 2 * width + c, n), output = load(gates + 3 * width + c, n);
    const Vec cell = load(cells + c, n), squashed = squash(cell), upstream = load(dgated + c, n);
    const Vec dcell =
        unless_clipped(fma(upstream * output, 1.0f - squashed * squashed, load(carried + c, n)), cell, limit);
    const Vec dprevious = dcell * forget;
    store(carried + c, dprevious, n);
    store(gates + c, dcell * candidate * input * (1.0f - input), n);
    store(gates + width + c, previous ? dprevious * load(previous + c, n) * (1.0f - forget) : Vec{}, n);
    store(gates + 2 * width + c, dcell * input * (1.0f - candidate * candidate), n);
    store(gates + 3 * width + c, upstream * squashed * output * (1.0f - output), n);
  });
}

}  // namespace

void lstm(const Lstm& layer, bool keep, float* gates, float* cells, float* gated, float* out) {
  const int64_t width = layer.cell_size, outputs = layer.output_size;
  each_group(layer, [&](const Group& group) {
    thread_local Scratch scratch;
    float* recurrent = scratch.reserve<float>(group.size * 4 * width);
    const auto kept_at = [&](int64_t step) { return group.start(keep ? step : 0) * width; };
    for (int64_t step = 0; const int64_t rows = group.rows(step); ++step) {
      float* now = out + group.start(step) * outputs;
      float* unprojected = layer.projection ? gated + kept_at(step) : now;
      if (step) group.product(out + group.start(step - 1) * outputs, rows, *layer.recurrent, recurrent);
      group.each_row(rows, [&](int64_t r) {
        advance_cells(width, layer.cell_clip, keep, gates + (group.start(step) + r) * 4 * width,
                      step ? recurrent + r * 4 * width : nullptr,
                      step ? cells + kept_at(step - 1) + r * width : nullptr,
                      cells + kept_at(step) + r * width, unprojected + r * width);
      });
      if (!layer.projection) continue;
      group.product(unprojected, rows, *layer.projection, now);
      for_lanes(rows * outputs,
                [&](int64_t i, int n) { store(now + i, clip(load(now + i, n), layer.projection_clip), n); });
    }
  });
}

void lstm_backward(const Lstm& layer, const float* cells, const float* out, float* gates, float* dout) {
  const int64_t width = layer.cell_size, outputs = layer.output_size;
  each_group(layer, [&](const Group& group) {
    thread_local Scratch scratch;
    float* carried = scratch.reserve<float>(group.size * (2 * width + outputs));
    float *from_later = carried + group.size * width, *dgated = from_later + group.size * outputs;
    // Sequences join as time runs back, and find zeros here.
    std::fill(carried, dgated, 0.0f);
    for (int64_t step = layer.steps - 1; step >= 0; --step) {
      const int64_t rows = group.rows(step), start = group.start(step);
      if (rows == 0) continue;
      float* now = dout + start * outputs;
      for_lanes(rows * outputs, [&](int64_t i, int n) {
        const Vec total = load(now + i, n) + load(from_later + i, n), y = load(out + start * outputs + i, n);
        store(now + i, layer.projection ? unless_clipped(total, y, layer.projection_clip) : total, n);
      });
      if (layer.projection) group.product(now, rows, *layer.projection, dgated);
      group.each_row(rows, [&](int64_t r) {
        cells_backward(width, layer.cell_clip, (layer.projection ? dgated : now) + r * width,
                       step ? cells + (group.start(step - 1) + r) * width : nullptr,
                       cells + (start + r) * width, carried + r * width, gates + (start + r) * 4 * width);
      });
      if (step) group.product(gates + start * 4 * width, rows, *layer.recurrent, from_later);
    }
  });
}

}  // namespace fastnn
