// The schedule of one word2vec job: which rows each centre word touches, and where they are.
#pragma once

#include <vector>

#include "kernels/word2vec.h"
#include "runtime/memory.h"

namespace fastnn {

// One thread's view of a weight matrix. Every job uses the busiest rows, and passing their cache lines
// between cores costs more than the arithmetic, so a racing thread updates copies and merges them after.
class WeightRows {
 public:
  // Rows [first_busy, first_busy + busy) are the busy ones.
  void open(float* shared, int64_t width, int32_t first_busy, int32_t busy, bool copy);

  bool is_busy(int32_t row) const { return static_cast<uint32_t>(row - first_busy_) < busy_; }

  float* use(int32_t row) {
    const uint32_t slot = row - first_busy_;
    ++uses_[slot < busy_ ? slot : busy_ + (row & 63)];  // spread, so that the increments do not queue
    return bases_[slot < busy_] + (slot < busy_ ? slot : row) * width_;
  }

  void copy_used_rows();

  // pull: the share of the way to its optimum that one use moves a row.
  void merge(float pull, int threads);

 private:
  float* bases_[2];  // of all rows, and of the busy ones
  float* originals_;
  int64_t width_;
  int32_t first_busy_;
  uint32_t busy_;
  std::vector<int32_t> uses_;
  Scratch copies_;
};

// A word that subsampling kept.
struct Centre {
  int32_t row;
  int32_t position;     // in the job
  int32_t first, last;  // its window, among the centres
  int32_t decisions_begin, decisions_end;
  int32_t fetches_end;
};

// All that is random in a job is drawn beforehand, so that rows can be fetched ahead of their turn.
struct WordPlan {
  std::vector<Centre> centres;
  std::vector<float*> inputs;  // by centre
  std::vector<int32_t> decisions;
  std::vector<float*> outputs;        // by decision
  std::vector<const float*> fetches;  // the rows that are unlikely to be in the cache, in order of need
  int most_decisions;
  WeightRows input_rows, output_rows;

  void draw(const WordTraining& model, const int32_t* rows, int count, uint32_t seed, bool copy_busy_rows);

 private:
  void subsample(const WordTraining& model, const int32_t* rows, int count, uint32_t seed);
  void choose_decisions(const WordTraining& model, uint32_t seed);
  void locate_rows(const WordTraining& model);
};

}  // namespace fastnn
