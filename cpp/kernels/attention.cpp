// Scores are held transposed, with a query in each lane. The softmax then needs no sum across lanes,
// and its result is already the packed operand of the next product.
#include "kernels/attention.h"

#include <cmath>

#include "kernels/column_sums.h"
#include "kernels/elementwise.h"
#include "kernels/gemm.h"

namespace fastnn {
namespace {

// With fewer keys, rounding the operands costs more than int16 saves.
constexpr int64_t kFewestIntegerKeys = 64;

Panels rounded(Scratch& scratch, const Panels& floats, const MicroKernel* kernel) {
  if (kernel->precision == Precision::float32) return floats;
  const Panels panels = reserve_panels(scratch, kernel, floats.count, floats.depth);
  quantise(floats, panels, 0, Side::left);
  return panels;
}

// As many queries as one tile takes.
int64_t query_block(const Panels& keys) { return keys.kernel->tile_panels * kLanes; }

Lines transposed(const Lines& m) { return {m.data, m.depth, m.count, m.depth_stride, m.line_stride}; }

// keys x queries^T, as panels of queries.
Panels scores_by_query(Scratch& scratch, const Panels& keys, const Panels& queries) {
  const Panels scores = reserve_unrounded(scratch, keys.kernel, queries.count, keys.count);
  gemm(keys, queries,
       [=](int64_t key, int64_t query, Vec x, int) { panel(scores, query / kLanes)[key] = x; });
  return scores;
}

// The same scores as panels of keys.
Panels by_key(Scratch& scratch, const Panels& scores) {
  const Panels turned = reserve_panels(scratch, float_kernel(), scores.depth, scores.count);
  for_lanes(scores.count, [&](int64_t query, int n) {
    const auto* from = reinterpret_cast<const float*>(panel(scores, query / kLanes));
    gather({from, scores.depth, n, kLanes, 1}, panel(turned, 0) + query, turned.stride());
  });
  return turned;
}

// A softmax but for its division, which costs less on the weighted sums. Returns the factors.
Vec exponentiate_down(Vec* scores, int64_t count) {
  constexpr int kChains = 4;  // each step of one waits for its last
  Vec peaks[kChains], total{};
  for (Vec& peak : peaks) peak = scores[0];
  for (int64_t k = 0; k < count; k += kChains) {
    for (int i = 0; i < kChains; ++i) peaks[i] = max(peaks[i], scores[std::min(k + i, count - 1)]);
  }
  const Vec peak = max(max(peaks[0], peaks[1]), max(peaks[2], peaks[3]));
#pragma GCC unroll 4
  for (int64_t k = 0; k < count; ++k) total += scores[k] = exp(scores[k] - peak);
  return 1.0f / total;
}

// The weights of a block of queries are `panels` times each query's share.
struct Weights {
  Panels panels;
  Vec shares[kTilePanels];
};

// One head of one sequence.
struct Head {
  const Attention& p;
  int64_t sequence, index;
  int64_t size = p.width / p.heads, column = index * size;
  int64_t first = p.offsets[sequence], length = p.offsets[sequence + 1] - first;
  int64_t first_query = p.query_offsets[sequence], last_query = p.query_offsets[sequence + 1];
  float scale = 1.0f / std::sqrt(static_cast<float>(size));

  // Where a token's query (0), key (1) or value (2) lies in qkv.
  int64_t at(int64_t token, int part) const { return (token * 3 + part) * p.width + column; }
  Lines keys() const { return {p.qkv + at(first, 1), length, size, 3 * p.width, 1}; }
  Lines values() const { return {p.qkv + at(first, 2), length, size, 3 * p.width, 1}; }
  int64_t bias_at(int64_t query, int64_t key) const {
    return index * (2 * p.reach + 1) + p.queries[query] - first - key + p.reach;
  }

  // The block of queries from `begin` on, already scaled.
  Lines queries(int64_t begin, int64_t block) const {
    thread_local Scratch scratch;
    const int64_t count = std::min(block, last_query - begin);
    float* rows = scratch.reserve<float>(count * size);
    for (int64_t q = 0; q < count; ++q) {
      const float* row = p.qkv + at(p.queries[begin + q], 0);
      for_lanes(size, [&](int64_t c, int n) { store(rows + q * size + c, load(row + c, n) * scale, n); });
    }
    return {rows, count, size, size, 1};
  }

  void add_bias(Vec* scores, int64_t query, int n) const {
    const bool adjacent = p.queries[query + n - 1] - p.queries[query] == n - 1;
    for (int64_t key = 0; key < length; ++key) {
      if (adjacent) {
        scores[key] += load(p.bias + bias_at(query, key), n);
      } else {
        for (int i = 0; i < n; ++i) scores[key][i] += p.bias[bias_at(query + i, key)];
      }
    }
  }

  Weights weights(const Panels& key_panels, const Lines& block, int64_t begin) const {
    thread_local Scratch query_scratch, score_scratch;
    const Panels scores = scores_by_query(score_scratch, key_panels,
                                          packed(query_scratch, block, key_panels.kernel, Side::right));
    Weights found{scores, {}};
    for_lanes(block.count, [&](int64_t q, int n) {
      if (p.bias) add_bias(panel(scores, q / kLanes), begin + q, n);
      found.shares[q / kLanes] = exponentiate_down(panel(scores, q / kLanes), length);
    });
    return found;
  }

  // Calls body(key, dropout factors) for the panel of n queries from `query` on.
  template <class Body>
  void for_keys(int64_t query, int n, Body body) const {
    Bits keys{};
    if (p.dropout.keys) std::memcpy(&keys, p.dropout.keys + query, n * sizeof(uint32_t));
    for (int64_t key = 0; key < length; ++key) {
      const Bits element = Bits{} + static_cast<uint32_t>(key * p.heads + index);
      body(key, p.dropout.keys ? dropout_factors(p.dropout.rate, keys, element) : splat(1.0f));
    }
  }
};

template <class Body>
void for_heads(const Attention& p, Body body) {
  parallel_for(p.sequences * p.heads, [&](int64_t task) { body(Head{p, task / p.heads, task % p.heads}); });
}

void forward(const Head& head, float* out, float* kept_weights) {
  const Attention& p = head.p;
  thread_local Scratch key_scratch, value_scratch, weight_scratch;
  const bool integers = p.integers && head.length >= kFewestIntegerKeys;
  const MicroKernel* kernel = integers ? &micro_kernel(Precision::int16) : float_kernel();
  const Panels keys = packed(key_scratch, head.keys(), kernel),
               values = packed(value_scratch, transposed(head.values()), kernel, Side::right);
  for (int64_t begin = head.first_query; begin < head.last_query; begin += query_block(keys)) {
    const Weights found = head.weights(keys, head.queries(begin, query_block(keys)), begin);
    const Panels& weights = found.panels;
    const float* shares = reinterpret_cast<const float*>(found.shares);
    for_lanes(p.dropout.keys || kept_weights ? weights.count : 0, [&](int64_t q, int n) {
      Vec* column = panel(weights, q / kLanes);
      head.for_keys(begin + q, n, [&](int64_t key, Vec factors) {
        column[key] *= factors;
        for (int i = 0; kept_weights && i < n; ++i) {
          kept_weights[(head.index * head.last_query + begin + q + i) * head.length + key] =
              column[key][i] * shares[q + i];
        }
      });
    });
    float* target = out + begin * p.width + head.column;
    gemm(rounded(weight_scratch, weights, values.kernel), values,
         [=, width = p.width](int64_t q, int64_t c, Vec x, int n) {
           store(target + q * width + c, x * shares[q], n);
         });
  }
}

// Turns the gradient of the dropped weights into that of the scores, and drops the weights.
void softmax_backward(const Head& head, int64_t query, int n, Vec share, Vec* weights, Vec* deltas) {
  Vec expected{};
  head.for_keys(query, n, [&](int64_t key, Vec factors) {
    weights[key] *= share;
    expected = fma(weights[key] * factors, deltas[key], expected);
  });
  head.for_keys(query, n, [&](int64_t key, Vec factors) {
    deltas[key] = weights[key] * (deltas[key] * factors - expected);
    weights[key] *= factors;
  });
}

void backward(const Head& head, const float* dout, float* dqkv, float* dbias) {
  const Attention& p = head.p;
  thread_local Scratch key_scratch, key_column_scratch, value_scratch, left_scratch, right_scratch,
      delta_scratch;
  const Panels keys = packed(key_scratch, head.keys()), values = packed(value_scratch, head.values());
  const Panels key_columns = packed(key_column_scratch, transposed(head.keys()));
  const auto add_to_tokens = [&](int part, const Panels& scores, const Lines& by_query) {
    gemm(by_key(left_scratch, scores), packed(right_scratch, transposed(by_query)),
         [&](int64_t key, int64_t c, Vec x, int n) {
           add_to(dqkv + head.at(head.first + key, part) + c, x, n);
         });
  };
  for (int64_t row = 3 * head.first; row < 3 * (head.first + head.length); ++row) {
    for_lanes(head.size, [&](int64_t c, int n) { store(dqkv + row * p.width + head.column + c, Vec{}, n); });
  }
  for (int64_t begin = head.first_query; begin < head.last_query; begin += query_block(keys)) {
    const Lines queries = head.queries(begin, query_block(keys));
    const Lines upstream{dout + begin * p.width + head.column, queries.count, head.size, p.width, 1};
    const Weights weights = head.weights(keys, queries, begin);
    const Panels deltas = scores_by_query(delta_scratch, values, packed(right_scratch, upstream));
    for_lanes(queries.count, [&](int64_t q, int n) {
      Vec* column = panel(deltas, q / kLanes);
      softmax_backward(head, begin + q, n, weights.shares[q / kLanes], panel(weights.panels, q / kLanes),
                       column);
      for (int64_t key = 0; dbias && key < head.length; ++key) {
        for (int i = 0; i < n; ++i) dbias[head.bias_at(begin + q + i, key)] += column[key][i];
      }
    });
    gemm(deltas, key_columns, [&](int64_t q, int64_t c, Vec x, int n) {
      store(dqkv + head.at(p.queries[begin + q], 0) + c, x * head.scale, n);
    });
    add_to_tokens(1, deltas, queries);
    add_to_tokens(2, weights.panels, upstream);
  }
}

}  // namespace

void attention(const Attention& problem, float* out, float* weights) {
  for_heads(problem, [=](const Head& head) { forward(head, out, weights); });
}

void attention_backward(const Attention& problem, const float* dout, float* dqkv, float* dbias) {
  const int64_t bias_size = problem.heads * (2 * problem.reach + 1);
  if (dbias) std::fill_n(dbias, problem.sequences * bias_size, 0.0f);
  for_heads(problem, [=](const Head& head) {
    backward(head, dout, dqkv, dbias ? dbias + head.sequence * bias_size : nullptr);
  });
}

}  // namespace fastnn
