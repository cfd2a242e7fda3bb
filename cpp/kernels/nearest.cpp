// Exact search in one pass over the vectors. A score is kept only if it beats the worst of the best so far.
#include "kernels/nearest.h"

#include <cmath>
#include <functional>
#include <vector>

#include "kernels/gemm.h"

namespace fastnn {
namespace {

constexpr int64_t kBlock = kTilePanels * kLanes;
constexpr uint32_t kSign = 1u << 31;

// A score above its index, as one number that is larger for the better vector.
using Key = uint64_t;

Key key_of(float score, int64_t index) {
  uint32_t bits;
  score += 0.0f;  // minus zero ties with zero
  std::memcpy(&bits, &score, sizeof bits);
  return Key{std::isnan(score) ? 0
             : bits & kSign    ? ~bits
                               : bits | kSign}
             << 32 |
         ~static_cast<uint32_t>(index);
}

float score_of(Key key) {
  const uint32_t ordered = key >> 32, bits = ordered & kSign ? ordered ^ kSign : ~ordered;
  float score;
  std::memcpy(&score, &bits, sizeof score);
  return score;
}

// One query's candidates. Vectors must be offered in ascending order.
struct TopK {
  std::vector<Key> keys;
  float bar = NAN;  // nothing is at or below NaN, so at first all enter

  void offer(Vec scores, int64_t first, int n, size_t count) {
    if (any(~(scores <= bar))) admit(scores, first, n, count);
  }

  [[gnu::noinline]] void admit(Vec scores, int64_t first, int n, size_t count) {
    for (int i = 0; i < n; ++i) {
      if (!(scores[i] <= bar)) keys.push_back(key_of(scores[i], first + i));
    }
    if (keys.size() < 2 * count) return;
    std::nth_element(keys.begin(), keys.begin() + count - 1, keys.end(), std::greater<>());
    keys.resize(count);
    bar = score_of(keys.back());
  }
};

// The distances of a panel's lines from a point. Expanding the square instead would cancel near zero.
template <Metric kMetric = Metric::euclidean, class Point>
Vec distances(const Vec* lines, int64_t depth, Point point) {
  constexpr int kChains = 4;
  Vec sums[kChains] = {};
  for (int64_t first = 0; first < depth; first += kChains) {
    for (int i = 0; i < kChains; ++i) {
      const Vec gap = first + i < depth ? lines[first + i] - point(first + i) : Vec{};
      sums[i] = kMetric == Metric::euclidean ? fma(gap, gap, sums[i]) : sums[i] + (Vec)((Bits)gap & ~kSign);
    }
  }
  const Vec total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  return kMetric == Metric::euclidean ? sqrt(total) : total;
}

Vec inverse_lengths(const Panels& m, int64_t index) {
  const Vec lengths = distances(panel(m, index), m.depth, [](int64_t) { return 0.0f; });
  return lengths == 0.0f ? Vec{} : 1.0f / lengths;
}

// Scores vectors against fixed queries. It borrows its thread's scratch memory, so a thread has one at a
// time.
class Scorer {
 public:
  Scorer(const Lines& queries, Metric metric)
      : queries_(queries), metric_(metric), packed_(pack_queries(queries)) {
    thread_local Scratch scratch;
    shrink_ = scratch.reserve<float>(panel_count(packed_) * kLanes);
    for (int64_t s = 0; metric == Metric::cosine && s < panel_count(packed_); ++s)
      store(shrink_ + s * kLanes, inverse_lengths(packed_, s));
  }

  // The vectors that one thread takes.
  int64_t share_of(const Lines& vectors) const {
    const int64_t worth_a_thread =
        ceil_div(4 * kGrain, std::max<int64_t>(vectors.depth * ceil_div(queries_.count, kTileRows), 1));
    return round_up(std::max(worth_a_thread, ceil_div(vectors.count, thread_count())), kBlock);
  }

  // Calls emit(query, vector, scores, live lanes) over vectors [begin, end), in ascending order.
  template <class Emit>
  void score(const Lines& vectors, int64_t begin, int64_t end, Emit emit) const {
    thread_local Scratch scratch;
    for (int64_t first = begin; first < end; first += kBlock) {
      score_block(packed(scratch, vectors.slice(first, std::min(kBlock, end - first))),
                  [=](int64_t q, int64_t v, Vec x, int n) { emit(q, first + v, x, n); });
    }
  }

 private:
  static Panels pack_queries(const Lines& queries) {
    thread_local Scratch scratch;
    return packed(scratch, queries);
  }

  template <class Emit>
  void score_block(const Panels& block, Emit emit) const {
    if (metric_ == Metric::dot) return gemm(packed_, block, emit);
    if (metric_ == Metric::euclidean) return score_distances<Metric::euclidean>(block, emit);
    if (metric_ == Metric::manhattan) return score_distances<Metric::manhattan>(block, emit);
    Vec shrink[kTilePanels];
    for (int64_t s = 0; s < panel_count(block); ++s) shrink[s] = inverse_lengths(block, s);
    // In this order, the two sides may swap without changing a bit.
    gemm(packed_, block, [&, of_queries = shrink_](int64_t q, int64_t v, Vec x, int n) {
      emit(q, v, x * (shrink[v / kLanes] * of_queries[q]), n);
    });
  }

  template <Metric kMetric, class Emit>
  void score_distances(const Panels& block, Emit emit) const {
    for_lanes(block.count, [&](int64_t v, int n) {
      for (int64_t q = 0; q < queries_.count; ++q) {
        const auto query = [&](int64_t k) {
          return queries_.data[q * queries_.line_stride + k * queries_.depth_stride];
        };
        emit(q, v, -distances<kMetric>(panel(block, v / kLanes), block.depth, query), n);
      }
    });
  }

  const Lines queries_;
  const Metric metric_;
  const Panels packed_;
  float* shrink_;
};

}  // namespace

void similarities(const Lines& queries, const Lines& vectors, Metric metric, float* scores) {
  const Scorer scorer(queries, metric);
  parallel_ranges(vectors.count, scorer.share_of(vectors), [&](int64_t begin, int64_t end) {
    scorer.score(vectors, begin, end, [=, count = vectors.count](int64_t q, int64_t v, Vec x, int n) {
      store(scores + q * count + v, metric == Metric::cosine ? clip(x, 1) : x, n);
    });
  });
}

void nearest(const Lines& queries, const Lines& vectors, Metric metric, int64_t count, int64_t* indices,
             float* scores) {
  const Scorer scorer(queries, metric);
  const int64_t share = scorer.share_of(vectors);
  std::vector<std::vector<TopK>> parts(ceil_div(vectors.count, share));
  parallel_ranges(vectors.count, share, [&](int64_t begin, int64_t end) {
    TopK* best = (parts[begin / share] = std::vector<TopK>(queries.count)).data();
    scorer.score(vectors, begin, end,
                 [=](int64_t q, int64_t v, Vec x, int n) { best[q].offer(x, v, n, count); });
  });

  parallel_rows(queries.count, count * kLanes, [&](int64_t q) {
    std::vector<Key> keys;
    for (const auto& part : parts) keys.insert(keys.end(), part[q].keys.begin(), part[q].keys.end());
    std::sort(keys.begin(), keys.end(), std::greater<>());
    for (int64_t i = 0; i < count; ++i) {
      const float score = score_of(keys[i]);
      indices[q * count + i] = ~static_cast<uint32_t>(keys[i]);
      scores[q * count + i] = metric == Metric::cosine ? std::clamp(score, -1.0f, 1.0f) : score;
    }
  });
}

}  // namespace fastnn
