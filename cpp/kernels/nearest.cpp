// Exact search in one pass over the vectors. A score is kept only if it beats the worst of the best so far.
#include "kernels/nearest.h"

#include <cmath>
#include <functional>
#include <vector>

#include "kernels/multiply.h"

namespace fastnn {
namespace {

constexpr int64_t kBlock = kTileStrips * kLanes;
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
struct Leaders {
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

// The distances of a strip's lines from a point. Expanding the square instead would cancel near zero.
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

Vec inverse_lengths(const Strips& m, int64_t index) {
  const Vec lengths = distances(strip(m, index), m.depth, [](int64_t) { return 0.0f; });
  return lengths == 0.0f ? Vec{} : 1.0f / lengths;
}

// Calls emit(query, vector, scores, live lanes), as `multiply` does.
template <class Emit>
void score_block(const Lines& queries, const Strips& packed_queries, const Strips& block, Metric metric,
                 Emit emit) {
  if (metric == Metric::dot) return multiply(packed_queries, block, emit);
  if (metric != Metric::cosine) {
    return for_lanes(block.count, [&](int64_t v, int n) {
      for (int64_t q = 0; q < queries.count; ++q) {
        const auto query = [&](int64_t k) {
          return queries.data[q * queries.line_stride + k * queries.depth_stride];
        };
        const Vec* lines = strip(block, v / kLanes);
        emit(q, v,
             metric == Metric::euclidean ? -distances(lines, block.depth, query)
                                         : -distances<Metric::manhattan>(lines, block.depth, query),
             n);
      }
    });
  }
  Vec shrink[kTileStrips];
  for (int64_t s = 0; s < strip_count(block); ++s) shrink[s] = inverse_lengths(block, s);
  multiply(packed_queries, block,
           [&](int64_t q, int64_t v, Vec x, int n) { emit(q, v, x * shrink[v / kLanes], n); });
}

// The vectors that one thread takes.
int64_t share_of(const Lines& queries, const Lines& vectors) {
  const int64_t worth_a_thread =
      ceil_div(4 * kGrain, std::max<int64_t>(vectors.depth * ceil_div(queries.count, kTileRows), 1));
  return round_up(std::max(worth_a_thread, ceil_div(vectors.count, thread_count())), kBlock);
}

// `score_block` over vectors [begin, end). A cosine still lacks the query's inverse length.
template <class Emit>
void score_range(const Lines& queries, const Strips& packed_queries, const Lines& vectors, int64_t begin,
                 int64_t end, Metric metric, Emit emit) {
  thread_local Scratch scratch;
  for (int64_t first = begin; first < end; first += kBlock) {
    const Strips block = packed(scratch, vectors.slice(first, std::min(kBlock, end - first)));
    score_block(queries, packed_queries, block, metric,
                [=](int64_t q, int64_t v, Vec x, int n) { emit(q, first + v, x, n); });
  }
}

}  // namespace

void similarities(const Lines& queries, const Lines& vectors, Metric metric, float* scores) {
  thread_local Scratch query_scratch, shrink_scratch;
  const Strips packed_queries = packed(query_scratch, queries);
  float* shrink = shrink_scratch.reserve<float>(strip_count(packed_queries) * kLanes);
  for (int64_t s = 0; metric == Metric::cosine && s < strip_count(packed_queries); ++s)
    store(shrink + s * kLanes, inverse_lengths(packed_queries, s));
  parallel_ranges(vectors.count, share_of(queries, vectors), [&](int64_t begin, int64_t end) {
    score_range(queries, packed_queries, vectors, begin, end, metric,
                [=, count = vectors.count](int64_t q, int64_t v, Vec x, int n) {
                  if (metric == Metric::cosine) {
                    x *= shrink[q];
                    x = x > 1.0f ? splat(1) : x < -1.0f ? splat(-1) : x;  // keeps NaN
                  }
                  store(scores + q * count + v, x, n);
                });
  });
}

void nearest(const Lines& queries, const Lines& vectors, Metric metric, int64_t count, int64_t* indices,
             float* scores) {
  thread_local Scratch query_scratch;
  const Strips packed_queries = packed(query_scratch, queries);

  const int64_t share = share_of(queries, vectors);
  std::vector<std::vector<Leaders>> parts(ceil_div(vectors.count, share));
  parallel_ranges(vectors.count, share, [&](int64_t begin, int64_t end) {
    Leaders* leaders = (parts[begin / share] = std::vector<Leaders>(queries.count)).data();
    score_range(queries, packed_queries, vectors, begin, end, metric,
                [=](int64_t q, int64_t v, Vec x, int n) { leaders[q].offer(x, v, n, count); });
  });

  parallel_rows(queries.count, count * kLanes, [&](int64_t q) {
    std::vector<Key> keys;
    for (const auto& part : parts) keys.insert(keys.end(), part[q].keys.begin(), part[q].keys.end());
    std::sort(keys.begin(), keys.end(), std::greater<>());
    const float shrink =
        metric == Metric::cosine ? inverse_lengths(packed_queries, q / kLanes)[q % kLanes] : 1;
    for (int64_t i = 0; i < count; ++i) {
      const float score = score_of(keys[i]) * shrink;
      indices[q * count + i] = ~static_cast<uint32_t>(keys[i]);
      scores[q * count + i] = metric == Metric::cosine ? std::clamp(score, -1.0f, 1.0f) : score;
    }
  });
}

}  // namespace fastnn
