// All context words of a centre word face the same decisions: its noise words, or its path in the tree.
// An update is then three small matrix products, not a chain of dot products that wait for one another.
#include "kernels/word2vec.h"

#include <cmath>
#include <vector>

#include "kernels/row_products.h"
#include "kernels/word_plan.h"
#include "runtime/parallel.h"

namespace fastnn {
namespace {

constexpr int64_t kJobSize = 8192;
constexpr int kLookAhead = 3;        // centre words between a prefetch and the use of its row
constexpr float kCurvature = 0.1f;   // roughly that of the loss along a row, in its steepest direction
constexpr float kLargestScore = 30;  // keeps exp finite and gradients clear of denormals

// Asks for the line in a state that allows writing, which saves a second trip to the core that had it.
inline void prefetch_to_write(const float* line) {
#ifdef __AVX2__
  asm volatile("prefetchw %0" : : "m"(*line));
#else
  __builtin_prefetch(line, 1);
#endif
}

// A sum of logarithms, kept as a product so that only one logarithm is ever taken.
class LogSum {
 public:
  void add_log_of(Vec factor) {  // at least 1
    const IntVec bits = (IntVec)(mantissas_ * factor), exponents = (bits >> 23) - 127;
    mantissas_ = (Vec)(bits - (exponents << 23));
    for (int i = 0; i < kLanes; ++i) exponents_[i] += exponents[i];
  }

  double total() const {
    double total = 0;
    for (int i = 0; i < kLanes; ++i) total += std::log(mantissas_[i]) + std::log(2.0) * exponents_[i];
    return total;
  }

 private:
  Vec mantissas_ = splat(1);
  int64_t exponents_[kLanes] = {};
};

class Learner {
 public:
  Learner(const WordTraining& model, const WordPlan& plan)
      : model_(model), plan_(plan), tiles_(model.width / kLanes) {
    const int64_t scores = round_up(model.group * plan.most_decisions, kLanes);
    const int64_t floats = (model.group + 1) * model.width + scores * (kLanes + 2);
    thread_local Scratch scratch;
    float* memory = scratch.reserve<float>(floats);
    std::fill_n(memory, floats, 0.0f);
    const auto take = [&](int64_t count) { return std::exchange(memory, memory + count); };
    for (int i = 0; i < model.group; ++i) errors_.push_back(take(model.width));
    mean_ = take(model.width);
    dots_ = reinterpret_cast<Vec*>(take(scores * kLanes));
    signs_ = take(scores);
    steps_ = take(scores);
    context_.resize(std::min<int64_t>(2 * int64_t{model.window}, kJobSize));
    trainable_.resize(model.frozen ? context_.size() : 0);
  }

  // The rate at a position in the job is first_rate + position * slope.
  WordLoss run(float first_rate, float slope) {
    int64_t predictions = 0;
    const int count = plan_.centres.size();
    for (int i = 0; i < count; ++i) {
      fetch_limit_ = plan_.centres[std::min(i + kLookAhead, count - 1)].fetches_end;
      while (fetched_ < plan_.centres[std::min(i + 1, count - 1)].fetches_end) fetch_next();
      fetch_next();
      const Centre& centre = plan_.centres[i];
      const Rows context = gather_context(i);
      if (!context.count) continue;
      const float rate = first_rate + slope * centre.position;
      model_.cbow ? cbow(centre, context, rate) : skipgram(centre, context, rate);
      predictions += model_.cbow ? 1 : context.count;
    }
    return {loss_.total(), predictions};
  }

 private:
  // Called between the steps of an update: a burst of prefetches would stall the arithmetic.
  void fetch_next() {
    if (fetched_ == fetch_limit_) return;
    const float* row = plan_.fetches[fetched_++];
    for (int at = 0; at < model_.width; at += kRowAlignment) prefetch_to_write(row + at);
  }

  Rows gather_context(int i) {
    const int first = plan_.centres[i].first, count = plan_.centres[i].last - first;
    const auto neighbour = [&](int k) { return first + k + (first + k >= i); };
    for (int k = 0; k < count; ++k) context_[k] = plan_.inputs[neighbour(k)];
    for (int k = 0; model_.frozen && k < count; ++k)
      trainable_[k] = plan_.centres[neighbour(k)].row >= model_.frozen;
    return {context_.data(), count};
  }

  void skipgram(const Centre& centre, Rows context, float rate) {
    for (int first = 0; first < context.count; first += model_.group) {
      const int count = std::min(model_.group, context.count - first);
      if (decide(centre, {context.at + first, count}, rate)) correct_context(first, count, 1);
    }
  }

  // Every context word gets the whole error of the mean, as in the original program.
  void cbow(const Centre& centre, Rows context, float rate) {
    const float share = 1.0f / context.count;
    combine_rows<false>(tiles_, {&mean_, 1}, context, &share, 0, 0);
    if (decide(centre, {&mean_, 1}, rate)) correct_context(0, context.count, 0);
  }

  // One step of logistic regression from each input to each decision. Updates the output rows, and
  // leaves the step of each input in errors_. At a rate of zero it only scores, and returns false.
  bool decide(const Centre& centre, Rows inputs, float rate) {
    const int32_t* decisions = plan_.decisions.data() + centre.decisions_begin;
    const Rows outputs{plan_.outputs.data() + centre.decisions_begin,
                       centre.decisions_end - centre.decisions_begin};
    const int count = inputs.count * outputs.count;
    set_signs(decisions, outputs.count, inputs.count);
    fetch_next();
    partial_dots(model_.width, inputs, outputs, dots_);
    fetch_next();
    for (int at = 0; at < count; at += kLanes) {
      const Vec sign = load(signs_ + at), limit = splat(kLargestScore);
      const Vec odds_against = exp(min(max(-sign * lane_sums(dots_ + at), -limit), limit));
      store(steps_ + at, rate * sign * odds_against / (1 + odds_against));
      loss_.add_log_of(lane_numbers() < count - at ? 1 + odds_against : splat(1));
    }
    if (rate == 0) return false;
    combine_rows<false>(tiles_, {errors_.data(), inputs.count}, outputs, steps_, outputs.count, 1);
    fetch_next();
    combine_rows<true>(tiles_, outputs, inputs, steps_, 1, outputs.count);
    fetch_next();
    return true;
  }

  // +1 where the answer is yes and -1 where it is no, once for each input.
  void set_signs(const int32_t* decisions, int count, int inputs) {
    if (model_.negative) {  // always one yes, then the noise
      if (std::exchange(signs_count_, count) == count) return;
      inputs = model_.group;
    }
    for (int i = 0; i < inputs; ++i) {
      for (int k = 0; k < count; ++k) signs_[i * count + k] = 2 * (decisions[k] & 1) - 1;
    }
  }

  // Adds errors_[k * error_step] to context word first + k.
  void correct_context(int first, int count, int error_step) {
    tiles_.each([&](auto size, int vector) {
      const int column = vector * kLanes;
      for (int k = 0; k < count; ++k) {
        if (model_.frozen && !trainable_[first + k]) continue;
        float* row = context_[first + k] + column;
        const float* error = errors_[k * error_step] + column;
        for (int at = 0; at < size * kLanes; at += kLanes) store(row + at, load(row + at) + load(error + at));
      }
    });
  }

  const WordTraining model_;
  const WordPlan& plan_;
  const RowTiles tiles_;
  std::vector<float*> context_, errors_;
  std::vector<char> trainable_;
  float *mean_, *signs_, *steps_;
  Vec* dots_;
  int signs_count_ = 0, fetched_ = 0, fetch_limit_ = 0;
  LogSum loss_;
};

}  // namespace

WordLoss train_words(const WordTraining& model, const int32_t* rows, int64_t count, float first_rate,
                     float last_rate, uint32_t seed, bool hogwild) {
  // The more threads work on copies of the busy rows, the sooner each must merge its own.
  const int64_t job_size =
      hogwild ? std::clamp(4 * kJobSize / thread_count(), kJobSize / 8, kJobSize) : kJobSize;
  std::vector<WordLoss> losses(ceil_div(count, job_size));
  const int threads = hogwild ? std::min<int64_t>(thread_count(), losses.size()) : 1;
  const float slope = (last_rate - first_rate) / std::max<int64_t>(count, 1);
  const auto run_job = [&](int64_t job) {
    const int64_t start = job * job_size;
    const float rate = first_rate + slope * start;
    thread_local WordPlan plan;
    plan.draw(model, rows + start, std::min(job_size, count - start), seed + start, threads > 1);
    losses[job] = Learner(model, plan).run(rate, slope);
    const float pull = kCurvature * rate * (model.cbow ? 1 : model.window + 1);
    plan.input_rows.merge(pull, threads);
    plan.output_rows.merge(pull, threads);
  };
  if (hogwild) {
    parallel_for(losses.size(), run_job);
  } else {
    for (size_t job = 0; job < losses.size(); ++job) run_job(job);
  }
  WordLoss total;
  for (const WordLoss& loss : losses) total = {total.sum + loss.sum, total.predictions + loss.predictions};
  return total;
}

}  // namespace fastnn
